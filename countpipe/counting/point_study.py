"""Studying a user's examples in their own photo, once for all the photos that they will count."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from countpipe.counting.point_examples import Described, joined
from countpipe.counting.point_finder import Network, examples_in, find_points, holding_tiles
from countpipe.counting.slicing import Slice

CLEAR, MOST_ADDED = 0.98, 4
FOUND = 0.4
SMALLEST_SEEN, MOST_SIZE_GAP = 3.25, 4


class Study(NamedTuple):
    examples: Described
    fault: str | None
    """Why these examples cannot give a count to trust."""


def studied(tiles: Iterable[Slice], boxes: np.ndarray, network: Network) -> Study:
    """A few clear finds near the examples join them, since three boxes seldom show how much the things vary."""
    held = holding_tiles(tiles, boxes)
    examples = examples_in(held)
    finds = find_points(list(held), examples, network)
    is_inside = np.all((finds.points[:, None] >= boxes[:, :2]) & (finds.points[:, None] <= boxes[:, 2:]), axis=-1)
    clear = np.flatnonzero((finds.scores > CLEAR) & ~is_inside.any(1))
    clear = clear[np.argsort(finds.scores[clear], kind="stable")]
    if len(clear):
        centres = finds.points[[part[len(part) // 2] for part in np.array_split(clear, min(MOST_ADDED, len(clear)))]]
        reach = np.median(boxes[:, 2:] - boxes[:, :2], axis=0) / 2
        if added := holding_tiles(held, np.hstack([centres - reach, centres + reach])):
            examples = joined([examples, examples_in(added)])
    return Study(examples, _fault(boxes, is_inside[finds.scores > FOUND].any(0)))


def _fault(boxes: np.ndarray, is_found: np.ndarray) -> str | None:
    sizes = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(1))
    if np.median(sizes) < SMALLEST_SEEN:
        return "the examples are only a few pixels across"
    if sizes.max() > MOST_SIZE_GAP * sizes.min():
        return "the examples differ too much in size: count the large and the small ones apart"
    if is_found.mean() < 0.5:
        return "it did not find the examples themselves: box one whole thing in each"
    return None
