import numpy as np
import pytest
from PIL import Image

from countpipe.counting.drawing import INKS, drawn
from countpipe.counting.result import Count
from countpipe.data.photos import Photo


def grid(columns, rows, spacing, box_side=None):
    points = [((x + 0.5) * spacing, (y + 0.5) * spacing) for y in range(rows) for x in range(columns)]
    boxes = [(x - box_side / 2, y - box_side / 2, x + box_side / 2, y + box_side / 2) for x, y in points if box_side]
    return Count(len(points), len(points), len(points), len(points), boxes, points)


def change(colour, size, result):
    """How far the drawing is from the plain photo at each pixel, and how much it was enlarged."""
    picture = drawn(Photo(Image.new("RGB", size, colour)), {"seeds": result})
    scale = picture.width / size[0]
    pixels = np.asarray(picture, int)[: round(size[1] * scale)]
    return np.abs(pixels - Image.new("RGB", (1, 1), colour).getpixel((0, 0))).max(2), scale


@pytest.mark.parametrize("colour", ["white", "black", "grey", INKS[0]])
@pytest.mark.parametrize("result", [grid(2, 2, 200), grid(10, 10, 40, box_side=36)], ids=["points", "crowd of boxes"])
def test_each_dot_shows_on_any_photo_and_covers_little(colour, result):
    changed, scale = change(colour, (400, 400), result)
    for x, y in (np.array(result.points) * scale).astype(int):
        assert changed[y - 4 : y + 5, x - 4 : x + 5].max() > 120
    assert (changed > 30).mean() < 0.03


def test_twenty_thousand_dots_stay_apart():
    changed, scale = change("grey", (1200, 600), result := grid(200, 100, 6))
    x, y = (np.array(result.points) * scale).astype(int).T
    assert changed[y, x].min() > 100
    assert changed[y, x - round(3 * scale)].max() == 0
    assert (changed > 30).mean() < 0.12


def test_a_few_large_things_keep_their_boxes():
    changed, _ = change("grey", (400, 400), grid(2, 2, 200, box_side=100))
    assert changed[150, 50:150].min() > 100
    assert changed[100, 100] == 0


def test_the_caption_is_below_the_photo_and_wide_enough_to_read():
    picture = drawn(Photo(Image.new("RGB", (30, 20), "grey")), {"seeds": Count(0, 0, 0, 0, needs_review=True)})
    assert picture.crop((0, 0, 30, 20)).getcolors() == [(600, (128, 128, 128))]
    assert picture.width > 100 and picture.height > 30
