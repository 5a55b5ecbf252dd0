"""What holds for a dataset in any format: one source of labels, classes, zips, and the summary."""

import io
import json
import os
import zipfile
from pathlib import Path

import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from countpipe.cli.datasets import table
from countpipe.data.dataset import Dataset
from countpipe.data.nesting import refuse_deep_json
from countpipe.data.readers import dataset_name, read_labels
from countpipe.errors import CountpipeError, InputError
from countpipe_tests.support import exports
from countpipe_tests.support.exports import counts, under
from countpipe_tests.support.pictures import coco_json, write_files

PHOTOS = {"a.png": 1, "b.png": 2}
LABELS = {"a.png": [("cat", 1, 1, 9, 9), ("Cats", 11, 1, 19, 9), ("dog", 1, 11, 9, 19)], "b.png": []}
EXPECTED = {("a.png", "Cats"): 2, ("a.png", "dog"): 1, ("b.png", ""): 0}
COCO = PHOTOS | exports.coco(LABELS)


def run_table(*arguments):
    (app := typer.Typer()).command()(table)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    "other",
    [
        exports.voc(LABELS),
        exports.yolo(LABELS),
        {"corrections.csv": "image,object,count\na.png,cat,4"},
        {"corrections.csv": "image,cats\na.png,4"},
    ],
)
def test_two_sources_are_an_error_that_names_both_and_either_can_be_named(other, tmp_path):
    write_files(tmp_path, COCO | other)
    file = list(other)[-1]
    with pytest.raises(CountpipeError, match=rf"two sources of labels, COCO \(export\.json\) and .*{file}"):
        read_labels(tmp_path)
    assert counts(tmp_path / "export.json") == EXPECTED
    assert read_labels(tmp_path / file).report.format != "COCO"


def test_a_folder_of_labels_stands_for_its_dataset_unless_it_has_the_photos(tmp_path):
    write_files(tmp_path, under("own/labels", COCO) | under("set", COCO | exports.voc(LABELS)))
    assert read_labels(tmp_path / "set/Annotations").report.format == "Pascal VOC"
    assert [dataset_name(tmp_path / path) for path in ("own/labels", "set/Annotations")] == ["labels", "set"]


def test_a_coco_split_with_no_labels_is_left_out(tmp_path):
    files = under("train", COCO) | under("test", PHOTOS | {"instances.json": coco_json(PHOTOS, [])})
    assert read_labels(write_files(tmp_path, files)).photos["given_split"].tolist() == ["train", "train"]


def test_classes_are_merged_renamed_and_dropped(tmp_path):
    write_files(tmp_path, COCO | {"t.csv": "image,cat,dog,weight\na.png,2,1,1.5\nb.png,,,2.5"})
    for file in ("export.json", "t.csv"):
        assert counts(tmp_path / file, classes={"cat": "pet", "DOGS": "pets"})["a.png", "pet"] == 3
    assert counts(tmp_path / "t.csv", classes={"cat": "dog", "dog": ""}) == {("a.png", "dog"): 2}
    assert counts(tmp_path / "export.json", classes={"cat": "", "dog": ""}) == {("a.png", ""): 0, ("b.png", ""): 0}
    with pytest.raises(CountpipeError, match="no class 'cow'; it has Cats, cat, dog"):
        counts(tmp_path / "export.json", classes={"cow": ""})


def test_table_prints_the_counts_and_says_what_was_read_and_left_out(tmp_path):
    content = coco_json(PHOTOS, [(1, 1), (1, 1, {"iscrowd": 1}), (1, 2), (1, 1, {"bbox": [0, 0, 0, 0]})])
    write_files(tmp_path, under("train", PHOTOS | {"instances.json": content}) | {"new\x1b.png": 3, "todo.txt": "rest"})
    os.mkfifo(tmp_path / "pipe.json")
    result = run_table(tmp_path, "--class", "hot dog=")
    assert result.stdout == "image,object,count\na.png,cat,1\nb.png,,0\n"
    assert result.stderr.splitlines() == [
        "Read COCO from train/instances.json",
        "Photos: 2 (2 train); 1 with nothing in them",
        "Classes, with their totals: cat 1",
        "Counts that are only lower bounds, as beside a crowd: 1",
        "Left out, pipes, devices and folders that cannot be opened: 1 (pipe.json)",
        "Left out, boxes with no size: 1 (a.png)",
        "Left out, classes that were dropped: 1 (hot dog)",
        "Left out, photos with no labels: 1 (new\\x1b.png)",
        "Left out, other files, which were not read as labels: 1 (todo.txt)",
    ]
    assert "new\x1b.png,,0" in run_table(tmp_path, "--unlabelled-as-background").stdout
    with pytest.raises(CountpipeError, match="is a pipe"):
        read_labels(tmp_path / "pipe.json")


def test_a_zip_is_read_as_its_folder_and_again_when_it_changes(tmp_path, home):
    files = {file.name: file.read_bytes() for file in write_files(tmp_path / "plain", COCO).iterdir()}
    archive = tmp_path / "download" / "My export.zip"
    write_files(archive.parent, {archive.name: zipped(under("export", files) | {"__MACOSX/export/._a.png": b""})})
    assert "a.png,Cats,2" in run_table(archive).stdout and not home.exists()
    assert counts(archive) == counts(archive.parent) == EXPECTED
    assert len(Dataset.prepare(read_labels(archive)).photos) == 2 and dataset_name(archive) == "My export"
    archive.write_bytes(zipped({"x\\b.png": files["b.png"], "t.csv": "image,object,count\nb.png,cat,5"}))
    assert counts(archive) == {("b.png", "cat"): 5}
    assert not list(home.rglob("a.png"))


def link():
    member = zipfile.ZipInfo("link.png")
    member.external_attr = 0o120777 << 16
    return zipped({member: "../a.png"})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: zipped({"../out.png": b""}), "outside its folder"),
        (lambda: zipped({"C:\\out.png": b""}), "outside its folder"),
        (link, "is a link"),
        (lambda: zipped({"zeros.png": bytes(101 * 2**20)}), "limit of 100 times"),
        (lambda: zipped({"a.png": b"photo"})[:40], "cannot be unpacked"),
        (lambda: zipped({"a.png": b""}), r"export\.zip holds no labels"),
    ],
)
def test_a_zip_that_is_unsafe_or_damaged_is_refused(make, message, tmp_path):
    with pytest.raises(CountpipeError, match=message):
        read_labels(write_files(tmp_path, {"export.zip": make()}) / "export.zip")
    assert not list(Path(tmp_path).rglob("out.png"))


@given(st.integers(97, 103), st.text('[]{}"\\ a', max_size=12))
def test_nesting_is_measured_whatever_the_strings_hold(depth, text):
    value = text
    for level in range(depth):
        value = [text, value] if level % 2 else {text: value}
    if depth > 100:
        with pytest.raises(InputError, match="100 levels"):
            refuse_deep_json(json.dumps(value).encode(), "it")
    else:
        assert refuse_deep_json(json.dumps(value).encode(), "it") is None
