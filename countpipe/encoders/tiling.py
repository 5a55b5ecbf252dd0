"""A picture cut into overlapping tiles, each of which answers for the things whose centres are in its core."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from countpipe.encoders.spec import EncoderSpec

MARGIN = 0.15
"""How far a tile reaches into its neighbours, as a share of its core."""
SLACK = 0.02
"""A centre this near a seam belongs to both tiles, so that it is never lost. The counter removes the double."""
TILE_ZOOM = 4.0
WIDEST_TILE, MOST_STRIPS = 2.5, 8


class Tile(NamedTuple):
    """Each corner is an (x, y), as shares of the picture."""

    start: np.ndarray
    end: np.ndarray
    core_start: np.ndarray
    core_end: np.ndarray

    def placed(self, boxes: np.ndarray) -> np.ndarray:
        """Boxes in shares of this tile, as shares of the picture."""
        return boxes * np.tile(self.end - self.start, 2) + np.tile(self.start, 2)

    def owns(self, boxes: np.ndarray) -> np.ndarray:
        centres, slack = (boxes[:, :2] + boxes[:, 2:]) / 2, SLACK * (self.core_end - self.core_start)
        return ((centres >= self.core_start - slack) & (centres <= self.core_end + slack)).all(1)


class Tiling(NamedTuple):
    size: tuple[float, float]
    """The picture's width and height in pixels."""
    detail: int = 1
    """About how many tiles there are a side."""

    @property
    def shape(self) -> tuple[int, int]:
        """Tiles across and down. A panorama is cut along its length even at detail 1, not squashed."""
        width, height = self.size
        stretch = max(width / height, height / width)
        if stretch <= WIDEST_TILE:
            return self.detail, self.detail
        along, across = min(math.ceil(stretch / WIDEST_TILE), MOST_STRIPS) * self.detail, math.ceil(self.detail / 2)
        return (along, across) if width > height else (across, along)

    @property
    def is_tiled(self) -> bool:
        return self.shape != (1, 1)

    @property
    def zoom(self) -> float | None:
        """How far a tile may be enlarged, if further than the encoder enlarges a whole photo."""
        return None if self.detail == 1 else TILE_ZOOM

    def tiles(self) -> Iterator[Tile]:
        shape = np.array(self.shape)
        for place in product(*map(range, shape)):
            start, end = place / shape, np.add(place, 1) / shape
            yield Tile((start - MARGIN / shape).clip(0), (end + MARGIN / shape).clip(max=1), start, end)


def finest_detail(size: tuple[float, float], spec: EncoderSpec) -> int:
    """The detail past which smaller tiles would show nothing new."""
    pass_side = math.sqrt(spec.patches) * spec.architecture.patch
    return math.ceil(math.sqrt(size[0] * size[1]) * TILE_ZOOM * (1 + 2 * MARGIN) / pass_side)
