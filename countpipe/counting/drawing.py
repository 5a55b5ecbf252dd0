"""A photo with what was counted: numbered boxes where there are few, and dots where there are many."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from itertools import count, cycle
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from countpipe.counting.result import Count
from countpipe.data.photos import Box, Photo
from countpipe.files import atomically

INKS = ("#ffd400", "#00e5ff", "#ff5ec4", "#7dff4f", "#ff9430", "#c9a3ff")
LONGEST_SIDE = 4096
MOST_BOXES = 30
# In pixels of the drawing. A smaller box would be hidden by its own number, and closer things by their dots.
SMALLEST_BOX, LEAST_SPACING = 20, 18
SMALLEST_DOT_RADIUS = 2.5


def drawn(photo: Photo, results: Mapping[str, Count], longest: int = LONGEST_SIDE) -> Image.Image:
    """Each object has its own colour, and its total in a caption below the photo.

    A photo of tightly packed things is enlarged, up to ``longest``, so that they show around their dots.
    """
    spacing = _spacing(np.reshape([point for result in results.values() for point in result.points], (-1, 2)))
    scale = min(max(1, LEAST_SPACING / spacing), longest / max(photo.size))
    picture = photo.resized((max(1, round(photo.size[0] * scale)), max(1, round(photo.size[1] * scale))))
    text_size = max(11, max(picture.size) / 40)
    is_crowded = sum(result.count for result in results.values()) > MOST_BOXES
    for result, ink in zip(results.values(), cycle(INKS)):
        boxes = np.reshape(result.boxes, (-1, 4)) * scale
        side = float(np.median(np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(1)))) if len(boxes) else math.inf
        if len(boxes) and side >= SMALLEST_BOX and not is_crowded:
            _number_boxes(picture, boxes.tolist(), ink, text_size)
        else:
            radius = min(spacing * scale / 7, side / 6, max(picture.size) / 160)
            draw_dots(picture, np.reshape(result.points, (-1, 2)) * scale, ink, radius)
    return _captioned(picture, results, text_size)


def draw_dots(picture: Image.Image, points: np.ndarray, ink: str, radius: float) -> None:
    """A bright dot in a black ring at each (x, y): one or the other stands out on any photo."""
    radius, fineness = max(radius, SMALLEST_DOT_RADIUS), 8
    side = 2 * math.ceil(radius) + 1
    dot = Image.new("RGBA", (side * fineness, side * fineness))
    centre, ring = side * fineness / 2, round(max(1, radius / 4) * fineness)
    ImageDraw.Draw(dot).circle((centre, centre), radius * fineness, ink, "black", ring)
    dot = dot.reduce(fineness)  # Pillow draws no smooth edges of its own.
    for left, top in (points.astype(int) - side // 2).tolist():
        picture.paste(dot, (left, top), dot)


def _spacing(points: np.ndarray) -> float:
    """The median distance from a point to its nearest neighbour, over a sample of a hundred or so."""
    places = np.unique(points @ [1, 1j])
    if len(places) < 2:
        return math.inf
    return float(np.median([np.partition(abs(places - one), 1)[1] for one in places[:: 1 + len(places) // 100]]))


def _number_boxes(picture: Image.Image, boxes: Sequence[Box], ink: str, text_size: float) -> None:
    """The numbers run in reading order."""
    canvas, row_height = ImageDraw.Draw(picture), sum(box[3] - box[1] for box in boxes) / len(boxes)
    font = ImageFont.load_default(max(9, min(text_size, row_height / 3)))
    for number, box in enumerate(sorted(boxes, key=lambda box: ((box[1] + box[3]) / 2 // row_height, box[0])), 1):
        canvas.rectangle(box, outline=ink, width=max(1, round(max(picture.size) / 400)))
        _, _, right, bottom = canvas.textbbox(box[:2], str(number), font)
        canvas.rectangle((box[0], box[1], right + 4, bottom + 2), ink)
        canvas.text((box[0] + 2, box[1]), str(number), "black", font)


def _captioned(picture: Image.Image, results: Mapping[str, Count], text_size: float) -> Image.Image:
    # A long name is cut short, so that its count is never pushed off the edge.
    lines = [
        f"{' '.join(name.split())[:40]}: {result.count}{' (needs review)' * result.needs_review}"
        for name, result in results.items()
    ]
    font, line_height = ImageFont.load_default(text_size), math.ceil(text_size * 1.4)
    width = max([picture.width, *(math.ceil(font.getlength(line) + text_size) for line in lines)])
    page = Image.new("RGB", (width, picture.height + line_height * len(lines)))
    page.paste(picture)
    for place, (line, ink) in enumerate(zip(lines, cycle(INKS))):
        ImageDraw.Draw(page).text((text_size / 2, picture.height + (place + 0.5) * line_height), line, ink, font, "lm")
    return page


def save_drawing(folder: Path, photo: Path, results: Mapping[str, Count]) -> None:
    """Write ``<photo>-counted.jpg``. A name that is taken gets a number, so nothing is overwritten."""
    stem = f"{photo.stem[:50]}-counted"
    names = (f"{stem}-{number}.jpg" if number > 1 else f"{stem}.jpg" for number in count(1))
    with atomically(next(folder / name for name in names if not (folder / name).exists())) as draft:
        drawn(Photo(photo), results).save(draft, quality=90, subsampling=0)


def is_drawing(file: Path) -> bool:
    """Whether a file is named as ``save_drawing`` names them."""
    return bool(re.search(r"-counted(-\d+)?\.jpg$", file.name))
