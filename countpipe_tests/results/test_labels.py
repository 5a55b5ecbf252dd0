import json

import pytest
from pycocotools.coco import COCO

from countpipe.counting.counter import Row
from countpipe.counting.result import Count
from countpipe.data.labels import count_table
from countpipe.data.readers import read_labels
from countpipe.errors import CountpipeError
from countpipe.results.label_folder import LabelFolder, copies_in
from countpipe_tests.support.pictures import write_files

BOXED = Count(1, 1, 1, 1, [(8, 6, 24, 18)], [(16, 12)], [0.9])
POINTED = Count(2, 2, 1, 3, [], [(5, 6), (30.5, 20)], [0.8, 0.7], needs_review=True)
ABSENT = Count(0, 0, 0, 0)


def save(folder, results, question=None):
    with LabelFolder(folder, question or {}) as labels:
        for photo, result in results.items():
            labels.add([Row(photo, str(photo), "seeds", result)])


def counts(folder):
    return count_table(read_labels(folder)).set_index("image")["count"].to_dict()


@pytest.fixture
def photos(tmp_path):
    write_files(tmp_path, {"in/a/x.png": 1, "in/b/x.png": 2, "in/empty.png": 3})
    return sorted((tmp_path / "in").rglob("*.png"))


def test_boxes_points_and_empty_photos_are_read_back_by_us_and_by_pycocotools(photos, tmp_path):
    save(tmp_path / "out", dict(zip(photos, (BOXED, POINTED, ABSENT), strict=True)))
    assert counts(tmp_path / "out") == {"x.png": 1, "x-2.png": 2, "empty.png": 0}
    assert (tmp_path / "out/x-2.png").read_bytes() == photos[1].read_bytes()
    coco = COCO(tmp_path / "out/annotations.json")
    assert [entry.get("keypoints") or entry["bbox"] for entry in coco.anns.values()] == [
        [8, 6, 16, 12],
        [5, 6, 2],
        [30.5, 20, 2],
    ]
    assert [image["needs_review"] for image in coco.imgs.values()] == [False, True, False]


def test_a_later_count_adds_its_photos_and_replaces_those_counted_again(photos, tmp_path):
    save(tmp_path / "out", {photos[0]: ABSENT, photos[1]: BOXED})
    save(tmp_path / "out", {photos[0]: BOXED, photos[2]: BOXED})
    assert counts(tmp_path / "out") == {"x.png": 1, "x-2.png": 1, "empty.png": 1}
    assert copies_in(tmp_path / "out") == set((tmp_path / "out").glob("*.png"))


def test_photos_that_are_in_the_folder_are_not_copied(photos, tmp_path):
    save(tmp_path / "in", dict.fromkeys(photos, BOXED))
    assert list(counts(tmp_path / "in")) == ["a/x.png", "b/x.png", "empty.png"]
    assert sorted((tmp_path / "in").rglob("*.png")) == photos
    assert not copies_in(tmp_path / "in")


def test_corrections_are_never_overwritten(photos, tmp_path):
    save(tmp_path / "out", {photos[0]: BOXED})
    file = tmp_path / "out/annotations.json"
    file.write_text(corrected := json.dumps(json.loads(file.read_text()) | {"annotations": []}))
    with pytest.raises(CountpipeError, match="edited"):
        save(tmp_path / "out", {photos[1]: BOXED})
    assert file.read_text() == corrected


def test_a_count_with_no_places_is_not_saved_as_an_empty_photo(photos, tmp_path):
    with pytest.raises(CountpipeError, match="does not say where"):
        save(tmp_path / "out", {photos[0]: Count(3, 3, 2, 4)})
    assert not (tmp_path / "out/annotations.json").exists()
