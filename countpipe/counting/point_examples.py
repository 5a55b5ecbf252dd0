"""Describing example boxes to the point counter."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from countpipe.encoders.dino import PATCH
from countpipe.models.point_layout import USUAL_SIZE

Described = dict[str, np.ndarray]
"""The network's inputs ``example_tokens``, ``example_colours`` and ``example_sizes``, with a row for each example."""

_GRID = np.stack(np.meshgrid([-1, 0, 1], [-1, 0, 1]), axis=-1).reshape(9, 2)
_PLACES = np.concatenate([_GRID * 0.3, np.delete(_GRID, 4, axis=0) * 0.85])
_INNER_WEIGHTS = np.outer([1, 2, 1], [1, 2, 1]).ravel() / 16


def describe_examples(pixels: np.ndarray, tokens: np.ndarray, boxes: np.ndarray) -> Described:
    """``boxes`` are in ``pixels``, a picture at the network's scale, of which ``tokens`` are the encoder's."""
    centres, sizes = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2, boxes[:, None, 2:] - boxes[:, None, :2]
    samples = _sampled(tokens, (centres + _PLACES * sizes) / PATCH)
    inner, ring = samples[:, :9], samples[:, 9:].mean(1, keepdims=True)
    colour = _INNER_WEIGHTS @ _sampled(pixels, centres + _GRID * 0.18 * sizes)
    surroundings = np.median(_sampled(pixels, centres + _PLACES[9:] * 0.8 * sizes), axis=1)
    return {
        "example_tokens": np.concatenate([inner, (_INNER_WEIGHTS @ inner)[:, None], ring], axis=1, dtype=np.float32),
        "example_colours": np.stack([colour, surroundings], axis=1, dtype=np.float32),
        "example_sizes": np.log(sizes[:, 0].clip(2) / USUAL_SIZE).astype(np.float32),
    }


def joined(parts: Sequence[Described]) -> Described:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _sampled(grid: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Bilinear samples of (rows, columns, values) at (x, y) places, measured in cells from the top left corner."""
    last = np.array(grid.shape[1::-1]) - 1
    places = (places - 0.5).clip(0, last)
    before = places.astype(int)
    after, share = np.minimum(before + 1, last), (places - before).astype(np.float32)
    top, bottom = (
        grid[row, before[..., 0]] * (1 - share[..., :1]) + grid[row, after[..., 0]] * share[..., :1]
        for row in (before[..., 1], after[..., 1])
    )
    return top * (1 - share[..., 1:]) + bottom * share[..., 1:]
