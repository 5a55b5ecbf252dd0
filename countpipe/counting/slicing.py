"""A view at the point counter's scale, cut into tiles, so that memory does not grow with the photo."""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from countpipe.counting.views import View
from countpipe.encoders.dino import PATCH, dino

TILE, MARGIN = 48, 2
"""In patches: the longest side of a tile, and how far it reaches into each neighbour."""
FEWEST_PATCHES = 3
MOST_KEPT_PATCHES, KEPT_SCALES = 30_000, 3


class Span(NamedTuple):
    """One side of a tile, in patches. The tile answers for its core."""

    start: int
    end: int
    core_start: int
    core_end: int


class Slice:
    """One tile, encoded on first use. Its own pixels are those of the scaled picture."""

    def __init__(self, view: View, scale: np.ndarray, across: Span, down: Span) -> None:
        self._photo, self._origin, self.scale = view.photo, np.array(view.region[:2]), scale
        self._start, end, core_start, core_end = np.array([across, down]).T * PATCH
        self.size = end - self._start
        self._core = core_start - self._start, core_end - self._start
        self._encoded: tuple[np.ndarray, np.ndarray] | None = None

    def encoded(self) -> tuple[np.ndarray, np.ndarray]:
        """Its pixels and its tokens."""
        if self._encoded is None:
            corners = self.to_photo(np.array([(0, 0), self.size])).clip(0, self._photo.size)
            pixels = np.asarray(self._photo.resized(tuple(self.size.tolist()), tuple(corners.ravel().tolist())))
            self._encoded = pixels, dino().tokens(pixels)
        return self._encoded

    def to_photo(self, points: np.ndarray) -> np.ndarray:
        return (points + self._start) / self.scale + self._origin

    def from_photo(self, points: np.ndarray) -> np.ndarray:
        return (points - self._origin) * self.scale - self._start

    def depth(self, points: np.ndarray) -> np.ndarray:
        """How far each of the tile's points is inside its core; below zero, outside."""
        return np.minimum(points - self._core[0], self._core[1] - points).min(-1)


def slices(view: View, zoom: Iterable[float]) -> Iterable[Slice]:
    """The view keeps the tiles of a picture of ordinary size, so that another question encodes nothing."""
    columns, rows = grid = tuple(
        max(FEWEST_PATCHES, round(side * factor / PATCH)) for side, factor in zip(view.size, zoom, strict=True)
    )
    scale = np.multiply(grid, PATCH) / view.size
    tiles = (Slice(view, scale, across, down) for down, across in product(_spans(rows), _spans(columns)))
    if columns * rows > MOST_KEPT_PATCHES:
        return tiles
    kept: dict[tuple[int, ...], list[Slice]] = view.kept(Slice, dict)
    kept[grid] = found = kept.pop(grid, None) or list(tiles)
    for oldest in list(kept)[:-KEPT_SCALES]:
        kept.pop(oldest, None)
    return found


def _spans(patches: int) -> list[Span]:
    tiles = max(1, math.ceil((patches - 2 * MARGIN) / (TILE - 2 * MARGIN)))
    seams = np.linspace(MARGIN, patches - MARGIN, tiles + 1).round().astype(int)[1:-1].tolist()
    return [
        Span(max(0, start - MARGIN), min(patches, end + MARGIN), start, end)
        for start, end in pairwise([0, *seams, patches])
    ]
