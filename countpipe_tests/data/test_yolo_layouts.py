import pytest

from countpipe.data.labels import count_table
from countpipe.data.readers import ReadOptions, read_labels
from countpipe.errors import CountpipeError
from countpipe_tests.support.exports import counts, under
from countpipe_tests.support.pictures import write_files

ROW = "0 0.5 0.5 0.2 0.2\n"
NAMES = "names: [cat]\n"


def labelled(*stems):
    """Photos as Ultralytics lays them out, each with one cat. ``*`` stands for images and for labels."""
    photos = {f"{stem.replace('*', 'images')}.jpg": b"" for stem in stems}
    return photos | {f"{stem.replace('*', 'labels')}.txt": ROW for stem in stems}


def read(path, **options):
    """Each photo's name, with its split and its count."""
    labels = read_labels(path, ReadOptions(**options))
    assert not labels.missing
    rows = count_table(labels).merge(labels.photos.fillna({"given_split": ""}))
    return {row.image.rpartition("/")[2][:-4]: (row.given_split, row.count) for row in rows.itertuples()}


ONE, TRAIN, VAL, TEST = ("", 1), ("train", 1), ("val", 1), ("test", 1)
SPLIT_FOLDERS = NAMES + "train: images/train\nval: images/val\n"
LAYOUTS = {
    "photos named like other files": (
        labelled("*/test", "*/license_plate", "*/classes", "*/readme") | {"data.yaml": NAMES, "test.txt": "to do"},
        dict.fromkeys(["test", "license_plate", "classes", "readme"], ONE),
    ),
    "a split's word inside a split": (
        labelled("*/train/a", "*/val/train_station/b", "*/val/train/c") | {"data.yaml": NAMES},
        {"a": TRAIN, "b": VAL, "c": VAL},
    ),
    "a split's word in an ordinary folder": (labelled("*/test_tubes/a") | {"data.yaml": NAMES}, {"a": ONE}),
    "splits that only the yaml names": (
        labelled("may/*/a", "june/*/b", "july/*/c", "spare/*/d")
        | {"data.yaml": NAMES + "train: [may/images, june]\nval: july/images/\ntest:"},
        {"a": TRAIN, "b": TRAIN, "c": VAL},
    ),
    "one folder for training and validation": (
        labelled("*/all/a") | {"images/test/b.jpg": b"", "data.yaml": NAMES + "train: images/all\nval: images/all"},
        {"a": TRAIN},
    ),
    "a split inside another": (
        labelled("*/a", "*/held/b") | {"data.yaml": NAMES + "train: images\nval: images/held"},
        {"a": TRAIN, "b": VAL},
    ),
    "another machine's paths": (
        labelled("train/*/a", "valid/*/b")
        | {
            "data.yaml": NAMES
            + "path: D:\\cats\ntrain: /content/cats/train/images\nval: ../valid/images\ntest: ../test/images"
        },
        {"a": TRAIN, "b": VAL},
    ),
    "lists, where a listed photo is empty": (
        labelled("*/a", "*/b", "*/spare")
        | {"images/c.jpg": b"", "images/d.jpg": b"", "images/new.jpg": b""}
        | {
            "one.txt": "data/images/a.jpg\r\n./images/c.jpg\r\n",
            "two.txt": "images\\b.jpg",
            "three.txt": "images/d.jpg",
        }
        | {"data.yaml": NAMES + "Train: one.txt\nValidation: two.txt\ntest: three.txt"},
        {"a": TRAIN, "c": ("train", 0), "b": VAL},
    ),
    "darknet's lists": (
        labelled("obj/a", "obj/b") | {"obj.names": "cat", "train.txt": "data/obj/a.jpg", "test.txt": "data/obj/b.jpg"},
        {"a": TRAIN, "b": TEST},
    ),
    "what training leaves behind": (
        labelled("*/a", "runs/detect/predict/*/a")
        | {"data.yaml": NAMES, "autosplit_train.txt": "./images/b.jpg", "images/b.jpg": b"", "labels.cache": b"\0"}
        | under(
            "runs/detect/val", {"predictions.json": [{"image_id": 1, "score": 1}], "results.csv": "epoch,loss\n1,2"}
        ),
        {"a": ONE},
    ),
    "labels in a folder of any name": (
        {"shots/a.jpg": b"", "boxes/a.txt": ROW, "boxes/classes.txt": "cat", "notes.txt": "east field"},
        {"a": ONE},
    ),
    "one folder of labels for all splits": (
        {"images/train/a.jpg": b"", "images/val/b.jpg": b"", "labels/a.txt": ROW, "labels/b.txt": ROW, "plot.png": b""}
        | {"data.yaml": SPLIT_FOLDERS},
        {"a": TRAIN, "b": VAL},
    ),
    "captions and metadata": (
        labelled("*/a") | {"images/a.txt": "a cat", "data.yaml": NAMES, "sizes.csv": "file,width,kb\na.jpg,64,3"},
        {"a": ONE},
    ),
    "numbers and tallies that are not labels": (
        labelled("*/a") | {"data.yaml": "nc: 1\r" + NAMES, "lens.txt": "1 0 0 0 1", "stats.csv": "name,count\ncat,1"},
        {"a": ONE},
    ),
    "names that differ only in case": (labelled("*/a", "*/A") | {"data.yaml": NAMES}, {"a": ONE, "A": ONE}),
    "label studio's prefixes": ({"a.jpg": b"", "labels/0a1b2c3d-a.txt": ROW, "classes.txt": "cat"}, {"a": ONE}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_as_people_keep_them(layout, tmp_path):
    files, expected = LAYOUTS[layout]
    assert read(write_files(tmp_path, files)) == expected


def test_the_yaml_that_is_named_defines_the_dataset(tmp_path):
    files = labelled("cats/*/train/a", "dogs/*/train/b")
    files |= {f"{name}s.yaml": f"path: {name}s\ntrain: images/train\nnames: [{name}]" for name in ("cat", "dog")}
    write_files(tmp_path, files | {"configs/far.yaml": "path: ../dogs\ntrain: images/train\nnames: [dog]"})
    assert counts(tmp_path / "cats.yaml") == {("a.jpg", "cat"): 1}
    assert counts(tmp_path / "dogs.yaml") == counts(tmp_path / "configs/far.yaml") == {("b.jpg", "dog"): 1}
    with pytest.raises(CountpipeError, match=r"two datasets, cats\.yaml and dogs\.yaml"):
        read_labels(tmp_path)


def test_each_folder_may_have_its_own_classes(tmp_path):
    files = labelled("may/a", "june/b") | {"may/classes.txt": "cat\ndog\n", "june/classes.txt": "dog\ncat\n\n"}
    assert counts(write_files(tmp_path, files)) == {("a.jpg", "cat"): 1, ("b.jpg", "dog"): 1}


def test_a_photo_with_no_label_file_is_background_only_by_option(tmp_path):
    files = labelled("*/train/a") | dict.fromkeys(["images/train/new.jpg", "images/val/b.jpg", "plot.png"], b"")
    write_files(tmp_path, files | {"data.yaml": SPLIT_FOLDERS})
    assert read(tmp_path) == {"a": TRAIN}
    assert read(tmp_path, unlabelled_as_background=True) == {"a": TRAIN, "new": ("train", 0)}


def test_a_label_is_not_given_to_a_namesake_in_another_split(tmp_path):
    files = labelled("*/train/b") | {"labels/train/a.txt": ROW, "images/val/a.jpg": b"", "data.yaml": SPLIT_FOLDERS}
    assert read_labels(write_files(tmp_path, files)).missing == ["labels/train/a.txt: there is no photo of that name"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"classes.txt": "cat\n\ndog"}, r"classes\.txt, line 2 is blank"),
        ({"data.yaml": "names: [cat, '']"}, "class 1 has a blank name"),
        ({"data.yaml": NAMES + "path: dogs\ntrain: images/train"}, "training photos images/train under dogs"),
        ({"data.yaml": NAMES, "images/a.png": b""}, "would share the label file"),
        ({"data.yaml": NAMES, "images/b.jpg": b"", "labels/b.txt": "cat 1 1 5 5"}, r"b\.txt, line 1: expected a class"),
    ],
)
def test_faults_are_named(files, message, tmp_path):
    with pytest.raises(CountpipeError, match=message):
        read_labels(write_files(tmp_path, labelled("*/a") | files))
