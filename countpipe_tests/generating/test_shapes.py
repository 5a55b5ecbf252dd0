from random import Random

import numpy as np
import pytest
from PIL import Image

from countpipe.data.readers import read_labels
from countpipe.errors import CountpipeError
from countpipe.generating.shape_files import write_easy_vqa
from countpipe.generating.shapes import INKS, ShapeSettings, detected_boxes, painted, pictures

SMALL = {"train_images": 120, "test_images": 20}


def test_each_shape_fills_its_box_in_its_own_colour():
    settings = ShapeSettings(max_shapes=10, image_size=80, **SMALL)
    all_shapes = list(pictures(settings, "train"))
    assert {len(shapes) for shapes in all_shapes} == set(range(1, 11))
    for shapes in all_shapes[:30]:
        pixels = np.asarray(painted(shapes, 80))
        for shape in shapes:
            x0, y0, x1, y1 = shape.box
            inside = pixels[y0 : y1 + 1, x0 : x1 + 1]
            assert min(inside.shape[:2]) >= 15
            assert {tuple(pixel) for pixel in inside.reshape(-1, 3)} - {(0, 0, 0)} == {INKS[shape.colour]}
    assert INKS["red"] == Image.new("RGB", (1, 1), "red").getpixel((0, 0))


@pytest.mark.parametrize("second", ["test", "valid"])
def test_a_written_folder_reads_back_with_true_balanced_answers(second, tmp_path):
    write_easy_vqa(tmp_path, settings := ShapeSettings(**SMALL))
    (tmp_path / "test").rename(tmp_path / second)
    labels, truth = read_labels(tmp_path), list(pictures(settings, "train"))
    train = labels.stated[labels.stated["image"].str.startswith("train/")]
    for image, question, count in train.to_numpy():
        assert count == sum(set(question.split()) <= {s.kind, s.colour, "any"} for s in truth[int(image[6:-4])])
    assert train["count"].value_counts().max() == 3 * train["count"].value_counts().min()
    assert labels.photos["given_split"].value_counts().to_dict() == {"train": 120, "test": 20}
    assert not labels.missing


def test_a_seed_fixes_every_byte(tmp_path):
    contents = []
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        write_easy_vqa(tmp_path / name, ShapeSettings(train_images=5, test_images=2, noisy_boxes=True, seed=seed))
        contents.append([file.read_bytes() for file in sorted((tmp_path / name).rglob("*.*"))])
    assert contents[0] == contents[1] != contents[2]


def test_noise_moves_a_third_of_the_edges_as_the_original_does():
    settings, random = ShapeSettings(image_size=400, noisy_boxes=True), Random(0)
    shape = next(pictures(settings, "train"))[0]._replace(box=(100, 100, 200, 200))
    boxes = np.array([box for box, _ in detected_boxes([shape] * 2000, settings, random)])
    outward = (boxes - shape.box) * [-1, -1, 1, 1]
    assert (outward.min(), outward.max()) == (-5, 14)
    assert (outward != 0).mean() == pytest.approx(0.33 * 19 / 20, abs=0.02)


def test_questions_follow_the_settings():
    assert ShapeSettings(shape_questions=False).questions == ["red", "green", "blue"]
    assert {"red", "triangle", "red circle", "any"} < set(ShapeSettings().questions)


@pytest.mark.parametrize(
    "settings",
    [
        {"max_shapes": 17},
        {"min_shape_size": 65},
        {"train_images": 0},
        {"colour_questions": False, "shape_questions": False},
        {"boxes": False, "noisy_boxes": True},
        {"balance_factor": 0.5},
    ],
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(CountpipeError, match="impossible"):
        ShapeSettings(**settings)


def test_a_folder_with_files_is_left_alone(tmp_path):
    (tmp_path / "mine.txt").write_text("keep")
    with pytest.raises(CountpipeError, match="not empty"):
        write_easy_vqa(tmp_path, ShapeSettings(**SMALL))
    assert [file.name for file in tmp_path.iterdir()] == ["mine.txt"]
