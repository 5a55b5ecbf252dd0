import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from countpipe.data.balancing import count_buckets, listed_and_absent_pairs, rebalanced
from countpipe.data.dataset import Dataset, prepared_photos
from countpipe.data.readers import read_labels
from countpipe.data.schema import schema_faults
from countpipe.errors import CountpipeError
from countpipe_tests.support.pictures import coco_json, encoded, patchwork, write_files

OBJECTS = ("cat", "dog", "cup", "fork", "kite")


def csv_labels(folder, photos):
    rows = "".join(f"{name},cat,1\n" for name in photos)
    return read_labels(write_files(folder, photos | {"counts.csv": f"image,object,count\n{rows}"}))


def numbered(count, start=0):
    return {f"{number}.png": number for number in range(start, start + count)}


@pytest.fixture
def boxed(tmp_path):
    annotations = [(image, 1 + image % 3) for image in range(1, 58) for _ in range(1 + image % 4)]
    files = numbered(60) | {"instances.json": coco_json(numbered(60), annotations, OBJECTS)}
    return Dataset.prepare(read_labels(write_files(tmp_path / "boxed", files)))


def test_no_photo_changes_sides_when_photos_are_added_or_renamed(tmp_path):
    before = prepared_photos(csv_labels(tmp_path / "a", numbered(30)), None, 0.1)
    renamed = {f"new-{name}": seed for name, seed in numbered(60).items()}
    after = prepared_photos(csv_labels(tmp_path / "b", renamed), before, 0.1)
    assert set(before["split"]) == {"train", "validation", "test"}
    assert after["split"][:30].tolist() == before["split"].tolist()


@pytest.mark.parametrize(
    ("photos", "sizes"), [(1, [1, 0, 0]), (2, [2, 0, 0]), (3, [2, 1, 0]), (9, [6, 3, 0]), (20, [11, 5, 4])]
)
def test_a_small_dataset_keeps_most_photos_for_training(photos, sizes, tmp_path):
    splits = Dataset.prepare(csv_labels(tmp_path, numbered(photos))).photos["split"].tolist()
    assert [splits.count(split) for split in ("train", "validation", "test")] == sizes


def test_splits_appear_as_a_dataset_grows_photo_by_photo(tmp_path):
    photos, splits = None, []
    for count in range(1, 13):
        photos = prepared_photos(csv_labels(tmp_path, numbered(count)), photos, 0.1)
        assert photos["split"].tolist()[:-1] == splits
        splits = photos["split"].tolist()
    assert [splits.count(split) for split in ("train", "validation", "test")] == [7, 3, 2]
    only_held_out = dict.fromkeys(photos.loc[photos["split"] == "validation", "image"][:1], 2)
    assert prepared_photos(csv_labels(tmp_path, only_held_out), photos, 0.1)["split"].tolist() == ["train"]


def test_copies_of_a_photo_share_its_side(tmp_path):
    files = {}
    for seed in range(25):
        files[f"{seed}.png"] = files[f"{seed} copy.png"] = encoded(patchwork(seed, (200, 150)))
        files[f"{seed} small.jpg"] = encoded(patchwork(seed, (200, 150)).resize((120, 90)), "JPEG", quality=70)
    photos = Dataset.prepare(csv_labels(tmp_path, files)).photos
    assert (photos.groupby(np.arange(75) // 3)["split"].nunique() == 1).all()


def test_a_copy_of_a_reporting_photo_is_not_trained_on(tmp_path):
    files = {f"train/{name}": seed for name, seed in numbered(20).items()} | {"val/copy.png": 0}
    files |= {
        "train/instances.json": coco_json(numbered(20), [(1, 1)]),
        "val/instances.json": coco_json(["copy.png"], [(1, 2)]),
    }
    splits = Dataset.prepare(read_labels(write_files(tmp_path, files))).photos.set_index("image")["split"]
    assert (splits["0.png"], splits["copy.png"]) == ("unused", "test")


@pytest.mark.parametrize(
    ("other_labels", "split"),
    [("cat,10,10", "unused"), ("cat,40,30", "train"), ("dog,10,10", "train"), (",,", "train")],
)
def test_frames_of_a_fixed_camera_are_copies_only_if_their_labels_agree(other_labels, split, tmp_path):
    frames = {
        f"{folder}/frame.jpg": encoded(patchwork(1), "JPEG", quality=q) for folder, q in (("train", 80), ("test", 90))
    }
    rows = f"image,object,x,y\ntrain/frame.jpg,{other_labels}\ntest/frame.jpg,cat,10,10\n2.png,cat,1,1"
    photos = Dataset.prepare(read_labels(write_files(tmp_path, frames | {"2.png": 2, "points.csv": rows}))).photos
    assert photos["split"].tolist()[:2] == [split, "test"]


def test_boxes_that_fit_only_the_upright_photo_were_drawn_on_it(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    files = {name: encoded(patchwork(seed), "JPEG", exif=exif) for seed, name in enumerate(["low.jpg", "high.jpg"])}
    content = coco_json(files, [(1, 1, {"bbox": [12, 48, 12, 16]}), (2, 1, {"bbox": [12, 0, 12, 16]})])
    dataset = Dataset.prepare(read_labels(write_files(tmp_path, files | {"result.json": content})))
    assert dataset.instances_of("low.jpg")[1].tolist() == [[0.25, 0.75, 0.5, 1]]
    assert dataset.instances_of("high.jpg")[1].tolist() == [[0.25, 0, 0.5, 0.25]]


def test_points_that_were_placed_on_a_larger_original_are_refused(tmp_path):
    write_files(tmp_path, {"a.png": 1, "points.csv": "image,object,x,y\na.png,cat,10,10\na.png,cat,300,200"})
    with pytest.raises(CountpipeError, match=r"(?s)1 of 2 labels lie outside.*a\.png"):
        Dataset.prepare(read_labels(tmp_path))


def test_unreadable_photos_are_named(tmp_path):
    with pytest.raises(CountpipeError, match=r"empty\.png"):
        Dataset.prepare(csv_labels(tmp_path / "bad", numbered(5) | {"empty.png": b""}))


def test_boxes_drawn_on_a_sideways_photo_are_turned_with_it(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    files = numbered(3) | {"turned.jpg": encoded(patchwork(9), "JPEG", exif=exif)}
    labels = read_labels(write_files(tmp_path, files | {"instances.json": coco_json(files, [(4, 1)])}))
    assert Dataset.prepare(labels).instances_of("turned.jpg")[1].tolist() == [[0.625, 0.125, 0.875, 0.375]]


def test_an_unlisted_pair_is_zero_with_boxes_and_unknown_in_a_csv(boxed, tmp_path):
    pairs = boxed.known_pairs("test")
    assert len(pairs) == len(boxed.photos_in("test")) * len(OBJECTS)
    assert np.allclose(pairs[pairs["count"] == 0].groupby("image")["weight"].sum(), 1)
    listed = Dataset.prepare(csv_labels(tmp_path / "csv", numbered(30)))
    assert listed_and_absent_pairs(listed, "train")["count"].eq(1).all()
    assert listed.known_pairs("test")["count"].eq(1).all()


def test_training_pairs_are_every_present_pair_and_seeded_absent_ones(boxed):
    pairs = listed_and_absent_pairs(boxed, "train", 2, seed=1)
    assert not pairs.duplicated(["image", "object"]).any()
    assert pairs.merge(boxed.known_pairs("train"), on=["image", "object", "count"]).shape[0] == len(pairs)
    assert (pairs["count"] > 0).sum() == len(boxed.listed_pairs("train"))
    assert (pairs["count"] == 0).sum() == 2 * len(boxed.photos_in("train"))
    assert pairs.equals(listed_and_absent_pairs(boxed, "train", 2, seed=1))
    assert not pairs.equals(listed_and_absent_pairs(boxed, "train", 2, seed=2))


@given(st.lists(st.sampled_from([0] * 8 + [1] * 5 + [2, 7, 30]), min_size=1, max_size=200), st.floats(1, 20))
def test_rebalancing_reaches_the_ratio_and_drops_nothing(counts, ratio):
    balanced = rebalanced(pd.DataFrame({"row": range(len(counts)), "count": counts}), ratio)
    sizes = count_buckets(balanced).value_counts()
    assert sizes.max() <= ratio * sizes.min() + 1e-9
    assert set(balanced["row"]) == set(range(len(counts)))


def test_the_schema_passes_a_real_table_and_catches_a_bad_one(boxed):
    assert schema_faults(boxed.counts) == []
    assert schema_faults(boxed.counts.assign(count=-1))
    assert schema_faults(pd.concat([boxed.counts, boxed.counts[:1]], ignore_index=True))
