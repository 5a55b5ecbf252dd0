"""A photo with what was counted, numbered."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import count, cycle
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from countpipe.counting.result import Count
from countpipe.data.photos import Photo
from countpipe.files import atomically

INKS = ("#ffd400", "#00e5ff", "#ff5ec4", "#7dff4f", "#ff9430", "#c9a3ff")
LONGEST_SIDE = 4096


def drawn(photo: Photo, results: Mapping[str, Count], longest: int = LONGEST_SIDE) -> Image.Image:
    """Each object has its own colour. Its boxes are numbered in reading order, and its total is in the corner."""
    picture = photo.fitted(longest).copy()
    scale, line = picture.width / photo.size[0], max(1, round(max(picture.size) / 400))
    canvas, text_size = ImageDraw.Draw(picture), max(11, max(picture.size) / 40)

    def label(text: str, corner: tuple[float, float], ink: str, size: float) -> None:
        font = ImageFont.load_default(size)
        _, _, right, bottom = canvas.textbbox(corner, text, font)
        canvas.rectangle((corner[0], corner[1], right + 4, bottom + 2), ink)
        canvas.text((corner[0] + 2, corner[1]), text, "black", font)

    for result, ink in zip(results.values(), cycle(INKS)):
        boxes = [[corner * scale for corner in box] for box in result.boxes]
        band = sum(box[3] - box[1] for box in boxes) / max(1, len(boxes)) or 1
        for number, box in enumerate(sorted(boxes, key=lambda box: ((box[1] + box[3]) / 2 // band, box[0])), start=1):
            canvas.rectangle(box, outline=ink, width=line)
            label(str(number), (box[0], box[1]), ink, max(9, min(text_size, band / 3)))
    for place, ((name, result), ink) in enumerate(zip(results.items(), cycle(INKS))):
        label(f"{name}: {result.count}", (0, picture.height - (len(results) - place) * text_size * 1.3), ink, text_size)
    return picture


def save_drawing(folder: Path, photo: Path, results: Mapping[str, Count]) -> None:
    """Write ``<photo>-counted.jpg``. A name that is taken gets a number, so nothing is overwritten."""
    stem = f"{photo.stem[:50]}-counted"
    names = (f"{stem}-{number}.jpg" if number > 1 else f"{stem}.jpg" for number in count(1))
    with atomically(next(folder / name for name in names if not (folder / name).exists())) as draft:
        drawn(Photo(photo), results).save(draft, quality=90)
