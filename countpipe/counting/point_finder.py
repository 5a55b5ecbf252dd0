"""Running the point counter's network over a view's tiles, and gathering the peaks that it finds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from countpipe.counting.point_examples import Described, describe_examples, joined
from countpipe.counting.slicing import Slice
from countpipe.models.point_layout import CELL, USUAL_SIZE
from countpipe.progress import in_threads

Network = Callable[[dict[str, np.ndarray]], Sequence[np.ndarray]]
"""``PointNet.forward`` on arrays: a saved graph when counting, and the torch model while cross-validating."""

SEAM = 7
"""A peak within this many pixels of a seam is kept by both tiles, so that neither loses it. One is then dropped."""


class Finds(NamedTuple):
    """A row for each peak. Lengths are in pixels of the photo."""

    points: np.ndarray
    scores: np.ndarray
    """The chance that it is a thing to count, and not a second peak on one."""
    sizes: np.ndarray
    classes: np.ndarray
    """(peaks, classes): the chance of each class, given that it is a thing."""

    def where(self, chosen: np.ndarray) -> Finds:
        return Finds(*(column[chosen] for column in self))


def holding_tiles(tiles: Iterable[Slice], boxes: np.ndarray) -> dict[Slice, np.ndarray]:
    """The tiles that hold the centre of a box, each with its own boxes. These are in pixels of the photo."""
    held, left = {}, boxes
    for tile in tiles:
        if (is_held := tile.depth(tile.from_photo((left[:, :2] + left[:, 2:]) / 2)) >= -1e-3).any():
            held[tile], left = left[is_held], left[~is_held]
    return held


def examples_in(held: Mapping[Slice, np.ndarray]) -> Described:
    def describe(tile: Slice) -> Described:
        pixels, tokens = tile.encoded()
        return describe_examples(pixels, tokens, tile.from_photo(held[tile].reshape(-1, 2)).reshape(-1, 4))

    return joined(list(_each(describe, list(held))))


def find_points(tiles: Iterable[Slice], examples: Described, network: Network) -> Finds:
    def find(tile: Slice) -> tuple[Finds, np.ndarray, float]:
        pixels, tokens = tile.encoded()
        peaks, maps = network(
            {name: one[None] for name, one in (examples | {"pixels": pixels, "tokens": tokens}).items()}
        )
        rows, columns = np.nonzero(peaks[0])
        points, values = _refined(maps[0, 0], rows, columns) * CELL, maps[0][:, rows, columns].T.astype(float)
        classes = (
            np.exp(values[:, 3:] - values[:, 3:].max(1, keepdims=True))
            if values.shape[1] > 3
            else np.ones((len(rows), 1))
        )
        zoom = float(np.sqrt(tile.scale.prod()))
        finds = Finds(
            tile.to_photo(points),
            1 / (1 + np.exp(-values[:, 1].clip(-30, 30))),
            np.exp(values[:, 2].clip(-3, 3)) * USUAL_SIZE / zoom,
            classes / classes.sum(1, keepdims=True),
        )
        depth = tile.depth(points)
        return finds.where(depth >= -SEAM), depth[depth >= -SEAM], zoom

    return _joined_at_seams(_each(find, tiles))


def _each(work: Callable, items: Iterable) -> Iterable:
    return map(work, items) if isinstance(items, list) and len(items) == 1 else in_threads(work, items)


def _refined(heat: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Each peak's (x, y) in cells, at the top of the parabola through it and its neighbours."""
    heat, rows, columns = np.pad(heat, 1, mode="edge"), rows + 1, columns + 1
    before = np.stack([heat[rows, columns - 1], heat[rows - 1, columns]], axis=1)
    after = np.stack([heat[rows, columns + 1], heat[rows + 1, columns]], axis=1)
    bend = 2 * heat[rows, columns, None] - before - after
    return np.stack([columns, rows], axis=1) - 0.5 + ((after - before) / (2 * bend + 1e-6)).clip(-0.45, 0.45)


def _joined_at_seams(tiles: Iterable[tuple[Finds, np.ndarray, float]]) -> Finds:
    """Where two tiles have a peak on one thing, the better one stays. A peak past its tile's core needs no partner."""
    parts, depths, zooms = zip(*tiles, strict=True)
    finds = Finds(*map(np.concatenate, zip(*parts, strict=True)))
    if len(parts) == 1:
        return finds
    tile_of = np.repeat(np.arange(len(parts)), [len(depth) for depth in depths])
    near_seam = np.flatnonzero(np.concatenate(depths) < 2 * SEAM)
    near_seam = near_seam[np.argsort(-finds.scores[near_seam], kind="stable")]
    points, tile_of = finds.points[near_seam], tile_of[near_seam]
    reach = np.maximum(0.4 * finds.sizes[near_seam], 1.5 * CELL / zooms[0])
    is_double = np.zeros(len(near_seam), bool)
    for index in range(len(near_seam)):
        if not is_double[index]:
            is_near = np.hypot(*(points[index + 1 :] - points[index]).T) < reach[index]
            is_double[index + 1 :] |= is_near & (tile_of[index + 1 :] != tile_of[index])
    return finds.where(np.delete(np.arange(len(finds.scores)), near_seam[is_double]))
