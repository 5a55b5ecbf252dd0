import codecs
import io
import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO

from countpipe.data.dataset import Dataset
from countpipe.data.labels import count_table
from countpipe.data.readers import read_labels
from countpipe.data.readers.coco_masks import read_masks
from countpipe.data.spreadsheets import write_csv
from countpipe.errors import CountpipeError
from countpipe_tests.support.exports import counts, under
from countpipe_tests.support.pictures import coco_json, write_files

PHOTOS = {"a.png": 1, "b.png": 2, "c.png": 3}
EXPECTED = {("a.png", "cat"): 2, ("a.png", "hot dog"): 1, ("b.png", "cat"): 1, ("c.png", ""): 0}
BOX = "0.25 0.25 0.25 0.25"
YOLO_TEXTS = {"a.txt": f"0 {BOX}\n0 0.6 0.6 0.2 0.2\n1 {BOX}\n", "b.txt": f"0 {BOX}", "c.txt": ""}
CSV = "image,object,count\na.png,cat,2\na.png,hot dog,1\nb.png,cat,1\nc.png,,0\n"


def clean():
    return coco_json(PHOTOS, [(1, 1), (1, 1), (1, 2), (2, 1)])


def changed(section, **changes):
    """The clean file, with a function applied to some keys of each entry. None removes the key."""
    content = clean()
    for entry in content[section]:
        for key, change in changes.items():
            entry.pop(key) if change is None else entry.update({key: change(entry.get(key))})
    return content


def with_more(**sections):
    return {name: entries + sections.get(name, []) for name, entries in clean().items()}


def from_zero():
    return {k: [e | {i: e[i] - 1 for i in e if i.endswith("id")} for e in entries] for k, entries in clean().items()}


def roboflow():
    content = changed("categories", supercategory=lambda _: "pets")
    content["categories"].insert(0, {"id": 0, "name": "pets", "supercategory": "none"})
    return content


def one_name_under_two_ids():
    content = with_more(categories=[{"id": 9, "name": "Cat"}])
    content["annotations"][1]["category_id"] = 9
    return content


COCO_FORMS = {
    "clean": clean(),
    "no optional keys": changed("annotations", id=None, bbox=None, iscrowd=None),
    "no sizes": changed("images", width=None, height=None),
    "ids as text": changed("annotations", image_id=str, category_id=str),
    "ids as floats": changed("annotations", image_id=float),
    "repeated annotation ids": changed("annotations", id=lambda _: 1),
    "a photo listed twice": with_more(images=clean()["images"][:1]),
    "ids from 0": from_zero(),
    "dummy parent": roboflow(),
    "one name under two ids": one_name_under_two_ids(),
    "nothing but crowds": changed("annotations", iscrowd=lambda _: 1),
    "crowd flags as floats": changed("annotations", iscrowd=float),
    "crowd flags as text": changed("annotations", iscrowd=str),
    "padded names": changed("images", file_name=lambda name: f" {name} "),
    "crowd flags as booleans": changed("annotations", iscrowd=bool),
    "windows paths": changed("images", file_name=lambda name: f"C:\\Users\\me\\photos\\{name}"),
    "label studio paths": changed("images", file_name=lambda name: f"../../media/upload/3/{name}"),
    "byte order mark": codecs.BOM_UTF8 + json.dumps(clean()).encode(),
}
LAYOUTS = {
    "cvat coco": {"annotations/instances_default.json": clean(), **under("images/default", PHOTOS)},
    "roboflow coco": under("train", {"_annotations.coco.json": roboflow(), **PHOTOS}),
    "label studio coco": {
        "result.json": changed("images", file_name=lambda n: f"images\\{n}"),
        **under("images", PHOTOS),
    },
    "ultralytics": {
        "data.yaml": "path: /somewhere/else\nnames:\n  0: cat\n  1: hot dog\n",
        **under("images/train", PHOTOS),
        **under("labels/train", YOLO_TEXTS),
    },
    "roboflow yolo": {
        "data.yaml": "train: ../train/images\nnames: ['cat', 'hot dog']",
        "README.roboflow.txt": "exported",
        **under("train/images", PHOTOS),
        **under("train/labels", YOLO_TEXTS | {"c.txt": "", "b.txt": "0 0.1 0.1 0.5 0.1 0.5 0.5\r\n"}),
    },
    "cvat yolo": {
        "obj.names": "cat\nhot dog\n",
        "train.txt": "data/a.png",
        **under("obj_train_data", PHOTOS | YOLO_TEXTS),
    },
    "label studio yolo": {
        "classes.txt": "cat\nhot dog",
        "notes.json": {"categories": []},
        **under("images", PHOTOS),
        **under("labels", YOLO_TEXTS),
    },
    "csv above its photos": {"counts.csv": CSV, **under("images", PHOTOS)},
}
CSV_FORMS = {
    "semicolons and decimal commas": "image;object;count\na.png;cat;2,0\na.png;hot dog;1,00\nb.png;cat;1\nc.png;;0",
    "tabs": CSV.replace(",", "\t"),
    "letter case": CSV.replace("image,object,count", "Image, OBJECT ,Count").replace("b.png,cat", "b.png,Cat"),
    "title and empty rows": "Shelf audit, May,\n,,\n" + CSV.replace("\n", "\r\n,,\r\n\r\n"),
    "byte order mark": "\ufeff" + CSV,
    "other columns": "count,note,label,file\n2,x,cat,a.png\n1,,hot dog,a.png\n1,,cat,.\\b.png\n0,,,c.png",
    "scientific numbers": CSV.replace(",2\n", ",2.00E+00\n"),
    "full-width letters": CSV.replace("b.png,cat", "b.png,ｃａｔ"),
    "a repeated row": CSV + "a.png,cat,2\n",
}


@pytest.mark.parametrize("form", COCO_FORMS)
def test_coco_as_tools_write_it(form, tmp_path):
    write_files(tmp_path, PHOTOS | {"labels.json": COCO_FORMS[form]})
    assert counts(tmp_path) == counts(tmp_path / "labels.json") == EXPECTED
    labels = read_labels(tmp_path)
    assert labels.objects == ["cat", "hot dog"]
    assert not count_table(labels)["lower_bound"].any()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_exports_work_unedited(layout, tmp_path):
    assert counts(write_files(tmp_path, LAYOUTS[layout])) == EXPECTED


@pytest.mark.parametrize("form", CSV_FORMS)
def test_csv_as_spreadsheets_save_it(form, tmp_path):
    assert counts(write_files(tmp_path, PHOTOS | {"counts.csv": CSV_FORMS[form]})) == EXPECTED


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_an_option_that_the_error_names(encoding, tmp_path):
    write_files(tmp_path, {"é.png": 1, "counts.csv": "image,object,count\né.png,café,2".encode(encoding)})
    with pytest.raises(CountpipeError, match="--encoding"):
        read_labels(tmp_path)
    assert counts(tmp_path, encoding=encoding) == {("é.png", "café"): 2}


def test_yolo_and_coco_boxes_agree(tmp_path):
    for layout in ("ultralytics", "cvat coco"):
        dataset = Dataset.prepare(read_labels(write_files(tmp_path / layout, LAYOUTS[layout])))
        assert dataset.instances[["x0", "y0", "x1", "y1"]].iloc[0].tolist() == [0.125, 0.125, 0.375, 0.375]


def test_a_crowd_is_a_lower_bound_and_is_not_counted(tmp_path):
    content = coco_json(["a.png"], [(1, 1), (1, 1, {"iscrowd": 1}), (1, 2)])
    table = count_table(read_labels(write_files(tmp_path, {"a.png": 1, "instances.json": content})))
    assert table.to_numpy().tolist() == [["a.png", "cat", 1, True], ["a.png", "hot dog", 1, False]]


def test_splits_that_share_file_names_keep_their_own_photos(tmp_path):
    files = under("train", {"_annotations.coco.json": clean(), **PHOTOS})
    labels = read_labels(write_files(tmp_path, files | {k.replace("train", "valid"): v for k, v in files.items()}))
    assert labels.photos["path"].tolist() == [str(tmp_path / image) for image in labels.photos["image"]]
    assert labels.photos["given_split"].tolist() == ["train"] * 3 + ["val"] * 3


FAULTS = [
    ({"c.csv": CSV + "a.png,CAT,3"}, "line 6: a.png has 3 of CAT, but line 2 says 2"),
    ({"c.csv": CSV + "b.png,dog,2.5"}, "line 6: the count '2.5' is not a whole number"),
    ({"c.csv": CSV + "b.png,dog,-1"}, "line 6"),
    ({"c.csv": CSV + "b.png,dog,1.000"}, "line 6: .* decimals or thousands"),
    ({"c.csv": CSV + "b.png,dog,2,5"}, "line 6: it has more cells"),
    ({"c.csv": "a.png,cat,2"}, "no header row"),
    ({"c.csv": CSV, "d.csv": CSV}, "several tables"),
    ({"instances.json": json.dumps(clean())[:200]}, "instances.json is not a valid"),
    ({"instances.json": {"images": []}}, "categories"),
    (
        {"instances.json": with_more(annotations=[{"image_id": 7, "category_id": 1}])},
        r"annotations\[4\]: its image_id 7",
    ),
    ({"instances.json": with_more(images=[{"id": 1, "file_name": "b.png"}])}, r"images\[3\]: id 1 means both"),
    ({"instances.json": coco_json(["a.png", "a.png"], [(1, 1), (2, 2)])}, "a.png has different labels"),
    ({"classes.txt": "cat", "a.txt": f"0 {BOX}\n4 {BOX}"}, "a.txt, line 2: class 4 has no name"),
    ({"classes.txt": "cat", "a.txt": "0 20 20 10 10"}, "shares of the photo"),
    ({"a.txt": f"0 {BOX}"}, "does not name its classes"),
    ({}, "holds no labels"),
]


@pytest.mark.parametrize(("files", "message"), FAULTS)
def test_faulty_labels_are_reported_by_row(files, message, tmp_path):
    with pytest.raises(CountpipeError, match=message):
        read_labels(write_files(tmp_path, PHOTOS | files))


@pytest.mark.parametrize("written", ["gone.png", "../secret.png", "{outside}/secret.png", "..\\secret.png", "x/a.png"])
def test_a_photo_that_is_missing_or_outside_stops_training_and_names_its_row(written, tmp_path):
    files = {"a.png": 1, "x/b.png": 2, "c.csv": f"image,object,count\n{written.format(outside=tmp_path)},cat,1"}
    write_files(tmp_path, {"secret.png": 1, **under("set", files)})
    with pytest.raises(CountpipeError, match=r"c\.csv, line 2"):
        Dataset.prepare(read_labels(tmp_path / "set"))


def pycocotools_counts(file):
    coco = COCO(file)
    pairs = Counter()
    for entry in coco.anns.values():
        pairs[coco.imgs[entry["image_id"]]["file_name"], coco.cats[entry["category_id"]]["name"]] += (
            1 - entry["iscrowd"]
        )
    return dict(pairs) | {(image["file_name"], ""): 0 for key, image in coco.imgs.items() if not coco.imgToAnns[key]}


@pytest.mark.parametrize(
    "file",
    [
        "coco/annotations/instances_train2017.json",
        "coco/annotations/instances_val2017.json",
        "coco-masks/instances.json",
    ],
)
def test_the_table_equals_pycocotools_on_real_files(file, real_data):
    assert counts(real_data / file) == pycocotools_counts(real_data / file)


def test_masks_equal_pycocotools(real_data):
    coco = COCO(file := real_data / "coco-masks/instances.json")
    crowded = next(entry["image_id"] for entry in coco.anns.values() if entry["iscrowd"])
    masks = read_masks(file, str(crowded), coco.imgs[crowded]["width"], coco.imgs[crowded]["height"])
    assert all(
        (mask == coco.annToMask(entry)).all() for mask, entry in zip(masks, coco.imgToAnns[crowded], strict=True)
    )


def test_the_originals_easy_vqa_sample(real_data):
    labels = read_labels(real_data / "easy-vqa")
    assert ["train/2.png", "any", 3] in labels.stated.to_numpy().tolist()
    assert labels.instances.iloc[0].tolist() == ["train/0.png", "triangle", 23, 2, 50, 29, False]


pairs = st.lists(st.tuples(st.integers(1, 3), st.integers(1, 2)), max_size=12)


@given(pairs)
def test_any_annotations_are_counted_as_pycocotools_does(tmp_path_factory, annotations):
    folder = write_files(tmp_path_factory.mktemp("coco"), PHOTOS | {"instances.json": coco_json(PHOTOS, annotations)})
    assert counts(folder) == pycocotools_counts(folder / "instances.json")


names = st.text("bé=+@,;'\"<>", min_size=1, max_size=6).map(
    lambda name: f"{name}x" if name[0] in "=+@" else f"x{name}x"
)


@given(st.dictionaries(st.tuples(st.sampled_from(list(PHOTOS)), names), st.integers(0, 99_999), min_size=1, max_size=8))
def test_any_table_survives_being_written_and_read(tmp_path_factory, table):
    write_csv(text := io.StringIO(), ["image", "object", "count"], [(*pair, count) for pair, count in table.items()])
    assert counts(write_files(tmp_path_factory.mktemp("csv"), PHOTOS | {"counts.csv": text.getvalue()})) == table
