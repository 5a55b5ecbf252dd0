import json
import shutil

import numpy as np
import pytest
from PIL import Image

import countpipe
from countpipe.encoders.family import Family
from countpipe.encoders.spec import OWL_VIT
from countpipe.errors import CountpipeError, InputError
from countpipe.generating.shapes import ShapeSettings, painted, pictures
from countpipe_tests.support.commands import REPOSITORY
from countpipe_tests.support.pictures import discs, encoded, write_files

FIVE = discs(["red", "blue", "red", "green", "red"])


def test_the_answer_has_its_range_and_the_boxes_that_were_counted(shipped):
    result = shipped.count(FIVE, "circles")
    assert result.low <= result.count == len(result.boxes) == 5 <= result.high
    centres = sorted((round((box[1] + box[3]) / 48), round((box[0] + box[2]) / 48)) for box in result.boxes)
    assert centres == [(3, 3), (3, 7), (3, 11), (7, 3), (7, 7)]


def test_every_way_of_asking_and_of_passing_a_photo_gives_one_answer(shipped, tmp_path):
    FIVE.save(file := tmp_path / "five.png")
    results = [
        shipped.count(photo, "circles") for photo in (file, str(file), file.read_bytes(), FIVE, np.asarray(FIVE))
    ]
    results += shipped.count_objects(FIVE, ["Circles", "a circle", "how many circles are there?"]).values()
    assert all(result.boxes == results[0].boxes and result.count == 5 for result in results)


def test_an_absent_object_gives_zero(shipped):
    assert {result.count for result in shipped.count_objects(FIVE, ["dogs", "people", "violins"]).values()} == {0}
    assert shipped.count(Image.new("RGB", (300, 200), "grey"), "coins").count == 0


def test_a_colour_counts_only_that_colour(shipped):
    assert [shipped.count(FIVE, f"{colour} circles").count for colour in ("red", "blue", "yellow")] == [3, 1, 0]
    right, questions = [], ["red circle", "green triangle", "blue rectangle"]
    for shapes in pictures(ShapeSettings(test_images=15, image_size=192, min_shape_size=30, max_shapes=7), "test"):
        results = shipped.count_objects(painted(shapes, 192), questions)
        right += [results[name].count == sum(shape.answers_to(name) for shape in shapes) for name in questions]
    assert np.mean(right) >= 0.9


def test_one_pass_answers_any_number_of_objects(shipped, monkeypatch):
    passes, run = [], Family.run
    monkeypatch.setattr(Family, "run", lambda *arguments: passes.append(1) or run(*arguments))
    assert len(shipped.count_objects(FIVE, shipped.manifest.config["names"])) >= 80
    assert len(passes) == 1


@pytest.mark.parametrize("count", [49, 144, pytest.param(400, marks=pytest.mark.slow)])
def test_a_crowd_has_no_ceiling_and_no_double_counts_at_the_seams(shipped, count):
    result = shipped.count(discs(["orange"] * count, cell=48), "circles")
    assert result.count == pytest.approx(count, rel=0.1)
    cells = {(int((box[0] + box[2]) / 96 - 0.25), int((box[1] + box[3]) / 96 - 0.25)) for box in result.boxes}
    assert len(cells) >= 0.95 * result.count


@pytest.mark.slow
def test_things_smaller_than_a_patch_are_not_counted_in_clumps(shipped):
    assert shipped.count(discs(["orange"] * 1500, cell=77), "dots").count == pytest.approx(1500, rel=0.1)


def test_a_crowds_range_is_widened_and_no_other(copied_model):
    crowd, results = discs(["orange"] * 144, cell=20), []
    for power in (1, 3):
        edit_manifest(copied_model, lambda manifest: manifest["policy"].update(handover=None))
        edit_manifest(copied_model, lambda manifest, power=power: manifest["calibration"].update(crowd_widening=power))
        results.append([countpipe.load(copied_model).count(photo, "dots") for photo in (crowd, FIVE)])
    (narrow, five), (wide, same_five) = results
    assert five == same_five
    assert wide.low <= narrow.low <= wide.count == narrow.count <= narrow.high <= wide.high
    assert wide.high - wide.low > narrow.high - narrow.low


def test_a_panorama_is_not_squashed(shipped):
    assert shipped.count(discs(["blue"] * 14, columns=14), "circles").count == 14


def test_a_region_counts_only_what_is_inside(shipped):
    result = shipped.count(FIVE, "circles", region=(0, 120, 400, 400))
    assert result.count == 2
    assert all(box[1] >= 120 for box in result.boxes)
    for region in ((900, 0, 1000, 50), (50, 50, 10, 90), "1,2,3"):
        with pytest.raises(InputError, match="region"):
            shipped.count(FIVE, "circles", region)


def test_photos_as_they_come_give_the_plain_count(shipped, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    files = {
        "turned.JPG": encoded(FIVE.transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif),
        "really a webp.png": encoded(FIVE, "WEBP"),
        "café, 1.heic": encoded(FIVE, "HEIF"),
        "print/cmyk.tif": encoded(FIVE.convert("CMYK"), "TIFF"),
        "deep.png": encoded(Image.fromarray(np.asarray(FIVE.convert("L")).astype(np.uint16) * 257)),
        "empty.jpg": b"",
        ".DS_Store": b"junk",
    }
    table = shipped.count_batch(write_files(tmp_path / "photos", files), ["circles", "dogs"])
    assert table.groupby("object")["count"].agg(lambda counts: counts.dropna().tolist()).to_dict() == {
        "circles": [5] * 5,
        "dogs": [0] * 5,
    }
    assert table["error"].dropna().str.contains("empty.jpg is empty").tolist() == [True, True]


@pytest.mark.slow
def test_a_200_megapixel_photo(shipped):
    assert shipped.count(encoded(FIVE.resize((16_320, 12_240)), "JPEG"), "circles").count == 5


def test_fast_looks_at_less_and_still_counts():
    counter = countpipe.load(fast=True)
    assert counter.spec.patches < counter.manifest.encoder.patches
    assert counter.count(FIVE, "circles").count == 5


def test_real_photos_are_counted(shipped, real_data):
    from countpipe.data.labels import count_table
    from countpipe.data.readers import read_labels

    table = count_table(read_labels(real_data / "coco/annotations/instances_val2017.json")).query("count > 0").head(60)
    right = [
        result.count == count
        for image, rows in table.groupby("image")
        for result, count in zip(
            shipped.count_objects(real_data / "coco/val2017" / image, rows["object"]).values(),
            rows["count"],
            strict=True,
        )
    ]
    assert np.mean(right) > 0.5


@pytest.fixture
def copied_model(tmp_path):
    return shutil.copytree(countpipe.model_folder(None), tmp_path / "model")


def edit_manifest(folder, change):
    change(manifest := json.loads((folder / "model.json").read_text()))
    (folder / "model.json").write_text(json.dumps(manifest))


def test_a_model_is_checked_at_another_precision(copied_model, monkeypatch):
    monkeypatch.setenv("COUNTPIPE_PRECISION", "float32")
    assert countpipe.load(copied_model).count(FIVE, "circles").count == 5
    edit_manifest(copied_model, lambda manifest: manifest["reference"].update(estimates=[9, 9]))
    with pytest.raises(CountpipeError, match="COUNTPIPE_PRECISION=int8"):
        countpipe.load(copied_model)


@pytest.mark.parametrize("name", ["model.json", "weights.safetensors", "graph.onnx"])
def test_a_damaged_model_file_is_named(copied_model, name):
    (copied_model / name).write_bytes((copied_model / name).read_bytes()[:300])
    with pytest.raises(CountpipeError, match=name):
        countpipe.load(copied_model)


@pytest.mark.parametrize("change", [{"format": 99}, {"encoder": {"weights": OWL_VIT, "preprocessing": 99}}])
def test_a_newer_format_is_refused(copied_model, change):
    edit_manifest(copied_model, lambda manifest: manifest.update(change))
    with pytest.raises(CountpipeError, match="upgrade"):
        countpipe.load(copied_model)


@pytest.mark.parametrize(
    "folder",
    sorted(file.parent for file in (REPOSITORY / "countpipe_tests/fixtures").glob("format-*/*/model.json")),
    ids=lambda f: f"{f.parent.name}-{f.name}",
)
def test_models_of_every_released_format_still_load_and_answer_the_same(folder):
    from countpipe.counting.loading import reference_outputs
    from countpipe.training.saving import load_model

    counter = countpipe.load(folder)
    then, now = counter.manifest.reference, reference_outputs(counter)
    assert now["estimates"] == pytest.approx(then["estimates"], abs=0.25)
    assert counter.spec.precision != "int8" or np.dot(now["features"], then["features"]) > 0.99
    assert load_model(folder, counter.manifest.kind)[0].config == counter.manifest.config
