"""Learning a job with the point counter."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from PIL import Image, ImageDraw

import countpipe
from countpipe.counting.point_finder import Finds
from countpipe.counting.point_policy import Decision, PointPolicy, decided
from countpipe.data.dataset import Dataset
from countpipe.data.readers import read_labels
from countpipe.errors import CountpipeError
from countpipe.kinds.description import Suitability, TrainingTask
from countpipe.kinds.point import POINT, PointSettings
from countpipe.models.point_layout import CELL
from countpipe.training.point import train
from countpipe.training.point_calibration import calibrated
from countpipe.training.point_debris import with_debris
from countpipe.training.point_folds import folds_of, scenes_of
from countpipe.training.point_labels import MarkedPhoto, marked_photos
from countpipe.training.point_sizes import with_sizes
from countpipe.training.point_views import crop_batch, job_examples, training_views
from countpipe_tests.support.commands import succeed
from countpipe_tests.support.crowds import crowd, right_points, write_points
from countpipe_tests.support.pictures import encoded, write_files


def dataset_of(folder, crowds):
    return Dataset.prepare(read_labels(write_points(folder, crowds)))


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    """Two classes, from points in three pictures and from one picture with nothing in it."""
    folder = tmp_path_factory.mktemp("job")
    crowds = [*(crowd(seed, 7, 6, second_share=0.4) for seed in range(3)), crowd(3, 7, 6, empty_share=1)]
    dataset = dataset_of(folder / "data", crowds)
    train(TrainingTask(folder=folder / "model", dataset=dataset, settings=PointSettings(steps=50)))
    return folder / "model", dataset


@pytest.mark.parametrize("fast", [False, True])
def test_each_class_is_counted_in_a_new_picture(learned, fast):
    picture, boxes = crowd(10, 9, 5, second_share=0.4)
    for name, result in countpipe.load(learned[0], fast=fast).count_objects(picture, ["discs", "bars"]).items():
        assert result.count == right_points(result, boxes[name[:-1]]) == len(boxes[name[:-1]])


@pytest.mark.parametrize("columns, cell", [(7, 160), (24, 40)], ids=["more pixels", "a larger area"])
def test_a_larger_photo_is_counted_at_its_own_scale(learned, columns, cell):
    picture, boxes = crowd(11, columns, columns, cell)
    result = countpipe.load(learned[0]).count(picture, "disc")
    assert result.count == right_points(result, boxes["disc"]) == len(boxes["disc"])


def test_every_photo_was_held_out_once(learned):
    folder, dataset = learned
    assert set(countpipe.load(folder).manifest.held_out) == set(dataset.photos["content"])


def test_a_name_that_was_not_learned_is_refused(learned):
    with pytest.raises(CountpipeError, match="counts bar, disc"):
        countpipe.load(learned[0]).count(crowd(0, 3, 3)[0], "cats")


@pytest.mark.parametrize("cell, empty_share", [(16, 0.1), (110, 0.1), (40, 0.93)])
def test_the_size_of_things_is_found_from_points(tmp_path, cell, empty_share):
    side = 14 if empty_share > 0.5 else 7
    photos, _ = marked_photos(dataset_of(tmp_path, [crowd(0, side, side, cell, empty_share=empty_share)]))
    assert with_sizes(photos, None)[0].thing_size == pytest.approx(0.6 * cell, rel=0.35)


def test_marks_stay_on_their_things_however_a_view_is_turned(tmp_path):
    picture, centres = Image.new("RGB", (520, 260), "black"), np.random.default_rng(0).uniform(15, (505, 245), (25, 2))
    for centre in centres:
        ImageDraw.Draw(picture).circle(tuple(centre), 10, "white")
    picture.save(path := tmp_path / "dots.png")
    photo = MarkedPhoto(
        str(path), "", picture.size, centres, np.full((25, 2), 20.0), np.zeros(25, int), np.zeros((0, 4)), 20
    )
    policy = PointPolicy(default=Decision(working_size=22), fast=Decision(working_size=13))
    views = training_views([photo], policy, patches=4000, seed=0)
    batch = crop_batch(views, job_examples(views, 3, np.random.default_rng(0)), seed=0)
    crop, row, column = np.nonzero((batch["heat"] > 0.7) & (batch["weight"] > 0))
    assert len(views) > 5 and len(crop) > 20
    assert batch["pixels"][crop, ((row + 0.5) * CELL).astype(int), ((column + 0.5) * CELL).astype(int)].min() > 100


@given(st.integers(0, 1000))
def test_debris_is_strewn_but_never_on_a_thing(seed):
    picture, boxes = crowd(seed, 9, 9, empty_share=0.9)
    pixels, boxes = np.asarray(picture), np.reshape(boxes["disc"], (-1, 4))
    is_changed = (with_debris(pixels, boxes, 22, np.random.default_rng(seed)) != pixels).any(-1)
    assert is_changed.any()
    assert not any(
        is_changed[top + 1 : bottom, left + 1 : right].any() for left, top, right, bottom in boxes.astype(int)
    )


@pytest.mark.parametrize(
    "scenes, sizes, frames_compared", [([0, 0, 0, 1, 1, 2], [1, 2, 3], 5), ([0, 0, 0, 0, 0, 1], [1, 1, 2, 2], 0)]
)
def test_frames_of_one_scene_share_a_fold_unless_it_is_most_of_the_job(tmp_path, scenes, sizes, frames_compared):
    frames = [crowd(scene, 8, 8, empty_share=0.5) for scene in scenes]
    for number, (picture, boxes) in enumerate(frames):
        boxes["disc"].append(box := (40 * number, 0, 40 * number + 20, 20))
        ImageDraw.Draw(picture).ellipse(box, "red")
    photos, _ = marked_photos(dataset_of(tmp_path, frames))
    folds = folds_of(scenes_of(photos))
    assert sorted(len(fold.new_scenes) for fold in folds) == sizes
    assert sum(len(fold.new_frames) for fold in folds) == frames_compared
    assert all(
        len({*fold.new_scenes, *fold.new_frames}) == len(fold.new_scenes + fold.new_frames) < 6 for fold in folds
    )


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("cell", [36, 100])
def test_a_job_of_two_sizes_is_counted_at_either(learned, cell, fast):
    counter = countpipe.load(learned[0], fast=fast)
    counter.policy = replace(counter.policy, thing_sizes=(60, 22), photo_sides=(250, 800))
    picture, boxes = crowd(12, 8, 8, cell)
    assert counter.count(picture, "disc").count == len(boxes["disc"])


def test_bare_counts_are_refused_with_the_model_to_use(tmp_path):
    files = {"counts.csv": "image,object,count\na.png,disc,5", "a.png": encoded(crowd(0, 3, 3)[0])}
    dataset = Dataset.prepare(read_labels(write_files(tmp_path, files)))
    assert POINT.suitability(dataset) == Suitability.UNSUITED
    with pytest.raises(CountpipeError, match="--model instance"):
        marked_photos(dataset)


def simulated(random, lean):
    """A photo, and peaks whose scores are right but for a ``lean`` of their odds."""
    logits = random.normal(1, 3, random.integers(40, 120))
    count = int((random.random(len(logits)) < 1 / (1 + np.exp(-logits))).sum())
    photo = MarkedPhoto(
        "", "", (9, 9), np.zeros((count, 2)), np.zeros((count, 2)), np.zeros(count, int), np.zeros((0, 4))
    )
    ones = np.ones((len(logits), 1))
    return photo, Finds(ones * (1, 1), 1 / (1 + np.exp(-logits - lean)), ones[:, 0], ones)


@given(st.integers(0, 1000), st.sampled_from([-0.8, 0, 0.8]))
def test_calibration_removes_a_lean_and_gives_a_range_that_holds(seed, lean):
    random = np.random.default_rng(seed)
    decision = calibrated(
        Decision(working_size=22), dict(simulated(random, lean) for _ in range(40)), classes=1, scenes=40
    )
    new = [
        (len(photo.centres), decided(finds, 0, decision, 1))
        for photo, finds in (simulated(random, lean) for _ in range(100))
    ]
    assert abs(np.mean([result.count - truth for truth, result in new])) < 3.5  # The lean alone gives 7.
    assert np.mean([result.low <= truth <= result.high for truth, result in new]) >= 0.75


@pytest.mark.parametrize("scenes, least_reach", [(0, 20), (3, 10), (39, 1)])
def test_a_perfect_score_on_few_scenes_still_leaves_a_wide_range(scenes, least_reach):
    sure = Finds(np.ones((100, 2)), np.ones(100), np.ones(100), np.ones((100, 1)))
    photos = [
        MarkedPhoto("", "", (9, 9), sure.points, sure.points, np.zeros(100, int), np.zeros((0, 4)))
        for _ in range(scenes)
    ]
    decision = calibrated(Decision(working_size=22), dict.fromkeys(photos, sure), classes=1, scenes=scenes)
    assert decided(sure, 0, decision, 1).high == 100 + least_reach


@pytest.mark.slow
def test_one_photo_makes_a_champion_that_counts_with_no_object_named(tmp_path, home):
    write_points(tmp_path / "tray", [crowd(0, 8, 8)])
    succeed("run", "--dataset", tmp_path / "tray", "--set", "point.steps=30", home=home)
    picture, boxes = crowd(1, 9, 6)
    picture.save(tmp_path / "new.png")
    printed = succeed("count", tmp_path / "new.png", "--model", "models:/tray@champion", "--format", "csv", home=home)
    assert f",disc,{len(boxes['disc'])}," in printed
    assert "tray-point" in succeed("models", "list", home=home)


@pytest.mark.slow
def test_the_shipped_weights_can_be_rebuilt(real_data, tmp_path):
    from countpipe.training.point_shipped import rebuild

    rebuild(real_data / "coco", tmp_path / "point", scenes=60, steps=10)
    rebuilt = countpipe.load(tmp_path / "point")
    assert rebuilt.manifest.config == {"classes": 0, "examples": 0}
    assert rebuilt.policy == countpipe.load(POINT.shipped).policy
