"""The part of a photo to count in: a box, or a polygon that holds a thing if it holds the thing's point."""

from __future__ import annotations

import reprlib
from typing import Any

import numpy as np

from countpipe.data.photos import Box, Photo
from countpipe.errors import InputError

Point = tuple[float, float]
Polygon = tuple[Point, ...]
Region = Box | Polygon

MAX_CORNERS = 1000
POLYGON_MARGIN = 0.25
"""How far around a polygon a counter looks, as a share of its size, so that things on its edge are seen whole."""
WHOLE_PHOTO_SHARE = 0.25
"""From this share of the photo's area, a polygon is answered from the look at the whole photo."""


def as_numbers(value: Any) -> np.ndarray | None:
    """Nested numbers, or text with commas between them, as an array. None if they are anything else."""
    try:
        numbers = np.array(value.split(",") if isinstance(value, str) else value, dtype=float)
    except (TypeError, ValueError, OverflowError):
        return None
    return numbers if np.isfinite(numbers).all() else None


def checked_region(region: Any) -> Region:
    """A box from four numbers, or a polygon from three or more corners, given as pairs or one after another."""
    numbers, shown = as_numbers(region), reprlib.repr(region)
    if numbers is not None and numbers.shape == (4,):
        left, top, right, bottom = numbers.tolist()
        if right - left < 2 or bottom - top < 2:
            raise InputError(f"the region {shown} is empty: it is left,top,right,bottom, in pixels")
        return left, top, right, bottom
    if numbers is None or numbers.shape[1:] not in ((), (2,)) or numbers.size < 6 or numbers.size % 2:
        raise InputError(
            f"a region is four numbers in pixels, left,top,right,bottom, or the x,y of three or more corners, "
            f"not {shown}"
        )
    corners = numbers.reshape(-1, 2)
    if len(corners) > MAX_CORNERS:
        raise InputError(f"the region has {len(corners)} corners; the limit is {MAX_CORNERS}")
    if np.ptp(corners, axis=0).min() < 2 or np.linalg.matrix_rank(corners - corners[0]) < 2:
        raise InputError(f"the region {shown} is empty: its corners, in pixels, enclose nothing")
    return tuple((x, y) for x, y in corners.tolist())


def is_polygon(region: Region | None) -> bool:
    return region is not None and isinstance(region[0], tuple)


def window_for(region: Region | None, photo: Photo) -> Box:
    """The box of the photo that a counter looks at to answer for a checked region."""
    whole = (0, 0, *photo.size)
    if region is None:
        return whole
    corners = np.reshape(region, (-1, 2))
    start, end = corners.min(0).clip(0, photo.size), corners.max(0).clip(0, photo.size)
    if (end - start).min() < 1:
        raise InputError(f"the region lies outside {photo.name}, which is {photo.size[0]} by {photo.size[1]} pixels")
    if is_polygon(region):
        margin = POLYGON_MARGIN * (end - start).max()
        start, end = (start - margin).clip(0), (end + margin).clip(max=photo.size)
        if (end - start).prod() >= WHOLE_PHOTO_SHARE * np.prod(photo.size):
            return whole
    left, top, right, bottom = np.concatenate([start, end]).tolist()
    return left, top, right, bottom


def holds(polygon: Region, points: np.ndarray) -> np.ndarray:
    """Which points are inside, by the even-odd rule. A point on an edge that two polygons share is in one of them."""
    corners, (x, y) = np.array(polygon), points.T
    inside = np.zeros(len(points), bool)
    for edge in zip(corners, np.roll(corners, 1, axis=0), strict=True):
        (x0, y0), (x1, y1) = sorted(edge, key=lambda corner: corner[1])
        inside ^= (y0 <= y) & (y < y1) & ((x - x0) * (y1 - y0) < (x1 - x0) * (y - y0))
    return inside
