"""Strewing a job's views with things that are not to be counted.

In a few photos, every lump of the right size may be a thing to count. New photos then bring lumps of other kinds.
"""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageChops, ImageDraw, ImageFilter

TRIES = 14


def with_debris(pixels: np.ndarray, boxes: np.ndarray, size: float, random: Generator) -> np.ndarray:
    """Pieces of the background, about ``size`` across, are cut out, turned and pasted where they touch no box."""
    source = Image.fromarray(pixels)
    picture = source.copy()
    for _ in range(TRIES):
        side = round(size * random.uniform(0.7, 1.8))
        corners = random.random((2, 2)) * np.subtract(source.size, side)
        if (
            side > min(source.size)
            or ((corners[:, None] < boxes[:, 2:]) & (corners[:, None] + side > boxes[:, :2])).all(-1).any()
        ):
            continue
        (left, top), (x, y) = corners.astype(int).tolist()
        gain, turn = np.exp(random.normal(0.1, 0.5)), random.uniform(0, 180)
        piece = source.crop((left, top, left + side, top + side)).point(lambda value: min(255, value * gain))  # noqa: B023
        mask, margin = Image.new("L", (side, side)), side * random.uniform(0.14, 0.32)
        ImageDraw.Draw(mask).rounded_rectangle(
            (0.12 * side, margin, 0.88 * side, side - margin), side * random.uniform(0, 0.3), 255
        )
        mask = mask.rotate(turn, Image.Resampling.BILINEAR)
        shadow = ImageChops.offset(mask, *random.integers(-2, 3, 2).tolist()).filter(ImageFilter.GaussianBlur(1))
        picture.paste("black", (x, y), shadow.point(lambda value: value * 0.6))
        picture.paste(piece.rotate(turn, Image.Resampling.BILINEAR), (x, y), mask)
    return np.asarray(picture)
