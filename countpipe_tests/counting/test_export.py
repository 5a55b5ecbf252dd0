"""Handing a model to someone who has only the counting-only install, no cache and no network."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from countpipe.counting.bundle import SHIPPED
from countpipe.counting.export import export_model
from countpipe.errors import CountpipeError
from countpipe_tests.support.commands import REPOSITORY, environment, succeed
from countpipe_tests.support.pictures import discs, encoded, write_files

slow = pytest.mark.slow


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """The colleague's folder: an export, the install that the guide gives, and a photo."""
    folder = tmp_path_factory.mktemp("colleague")
    export_model(SHIPPED, folder / "counter")
    install = re.search(r"^pip (install .*counter/.*)", (REPOSITORY / "docs/counting.md").read_text(), re.MULTILINE)[1]
    subprocess.run(["uv", "venv", "-q", "--python", sys.executable, "venv"], cwd=folder, check=True)
    subprocess.run(f"uv pip {install} -q --python venv", shell=True, cwd=folder, check=True)
    discs(["red"] * 12, cell=48).save(folder / "photo.jpg")
    return folder


def run(desk, program, *arguments):
    variables = environment(desk / "home", COUNTPIPE_CACHE=desk / "cache", HF_HOME=desk / "cache", HF_HUB_OFFLINE=1)
    variables.pop("PYTHONPATH", None)
    line = [desk / "venv/bin" / program, *map(str, arguments)]
    return subprocess.run(line, cwd=desk, env=variables, capture_output=True, text=True)


def counted(desk, *arguments):
    result = run(desk, "countpipe", "count", "photo.jpg", "--format", "json", *arguments)
    assert result.returncode == 0, result.stderr
    assert not (desk / "cache").exists()
    return json.loads(result.stdout)[0]


@slow
def test_the_install_is_small_and_has_no_heavy_library(desk):
    files = [file for file in (desk / "venv").rglob("*") if file.is_file() and not file.is_symlink()]
    assert sum(file.stat().st_size for file in files) < 300e6
    for library in ("torch", "dagster", "mlflow"):
        assert "No module named" in run(desk, "python", "-c", f"import {library}").stderr


@slow
def test_an_export_counts_by_name_and_saves_its_results(desk, shipped):
    saving = ("--output", "counts.csv", "--draw", "drawn", "--save-labels", "checked")
    row = counted(desk, "--model", "counter", "-o", "red buttons", *saving)
    assert row["count"] == shipped.count(desk / "photo.jpg", "red buttons").count > 0


@slow
def test_an_export_counts_by_example(desk):
    boxes = [f"--example={left},20,{left + 32},52" for left in (20, 68, 116)]
    assert counted(desk, "--model", "counter", *boxes)["count"] == 12


@slow
def test_a_trained_point_counter_needs_no_name_and_answers_as_it_did_at_home(desk, tmp_path):
    photos = {f"{count}.png": encoded(discs(["red"] * count, cell=48, columns=4)) for count in (10, 12)}
    points = [f"{n}.png,disc,{36 + 48 * (i % 4)},{36 + 48 * (i // 4)}" for n in (10, 12) for i in range(n)]
    write_files(tmp_path / "discs", photos | {"points.csv": "\n".join(["image,object,x,y", *points])})
    succeed("run", "--dataset", tmp_path / "discs", "--model", "point", "--set=point.steps=4")
    succeed("models", "export", "discs-point/1", desk / "discs")
    (at_home,) = json.loads(succeed("count", "photo.jpg", "--model=models:/discs-point/1", "--format=json", cwd=desk))
    assert counted(desk, "--model", "discs") == at_home
    assert (at_home["object"], at_home["count"]) == ("disc", 12)
    assert [encoder.name for encoder in (desk / "discs/encoders").iterdir()] == ["facebook-dinov2-small-v1"]


@slow
def test_ordinary_and_deep_tiffs_are_read(desk):
    grey = Image.open(desk / "photo.jpg").convert("L")
    grey.save(desk / "plain.tif", compression="tiff_lzw")
    Image.fromarray(np.asarray(grey, np.uint16) * 257).save(desk / "deep.tif")
    result = run(desk, "countpipe", "count", "plain.tif", "deep.tif", "--model=counter", "--example=20,20,52,52")
    assert result.returncode == 0, result.stderr


@slow
@pytest.mark.parametrize(
    "arguments",
    [
        ["count", "photo.jpg", "-o", "dogs"],
        ["run"],
        ["models", "list"],
        ["table", "."],
        ["ui"],
        ["app"],
        ["datasets", "list"],
    ],
)
def test_what_the_install_cannot_do_gets_one_line(desk, arguments):
    result = run(desk, "countpipe", *arguments)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "this install" in result.stderr


def test_a_folder_with_files_in_it_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(CountpipeError, match="not empty"):
        export_model(SHIPPED, tmp_path)
