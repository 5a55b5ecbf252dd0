"""Choosing the scale at which the point counter sees a photo."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from countpipe.counting.point_finder import Finds
from countpipe.counting.point_policy import PointPolicy

MOST_ZOOM = 4
"""Enlarging further shows nothing new, and takes time with the square."""
ZOOM_STEPS = 4
"""Zooms are rounded to this many steps for each doubling, so that a slightly changed example encodes nothing again."""
LONGEST_ASPECT, MOST_STRETCH = 1.5, 8
CLEAR, FEWEST_CLEAR = 0.6, 3
OTHER_CAMERA = 1.4


def zoom_for_examples(boxes: np.ndarray, working_size: float) -> np.ndarray:
    """Across and down. If all the examples are long in one direction, as in a stack of plates, it is squeezed."""
    sizes = np.log(boxes[:, 2:] - boxes[:, :2])
    aspects = sizes[:, 0] - sizes[:, 1]
    shared_aspect = np.clip(0, aspects.min(), aspects.max())
    stretch = np.sign(shared_aspect) * np.clip(abs(shared_aspect) - math.log(LONGEST_ASPECT), 0, math.log(MOST_STRETCH))
    return _stepped(working_size * np.exp(np.array([-stretch, stretch]) / 2 - sizes.mean()))


def zoom_for_size(thing_size: float, working_size: float) -> np.ndarray:
    return np.full(2, min(working_size / thing_size, MOST_ZOOM))


def _stepped(zoom: np.ndarray) -> np.ndarray:
    return np.minimum(2 ** (np.round(np.log2(zoom) * ZOOM_STEPS) / ZOOM_STEPS), MOST_ZOOM)


def find_at_own_scale(
    find: Callable[[float], Finds], photo_size: tuple[int, int], policy: PointPolicy, tolerance: float
) -> Finds:
    """Look for things of the job's usual sizes, and again if those that are found are ``tolerance`` times off.

    ``find`` looks for things of one size.
    """
    side, sizes = math.sqrt(math.prod(photo_size)), list(policy.thing_sizes)
    # A photo much larger than the job's may be of a larger area, or from a camera with more pixels.
    enlargement = side / np.clip(side, *policy.photo_sides)
    if not 1 / OTHER_CAMERA < enlargement < OTHER_CAMERA:
        sizes += [size * enlargement for size in sizes]
    looks: list[Finds] = []
    for size in sorted(sizes, reverse=True):  # The quickest first.
        looks.append(finds := find(size))
        if (clear := finds.scores > CLEAR).sum() < FEWEST_CLEAR:
            continue
        seen = float(np.median(finds.sizes[clear]))
        if not 1 / tolerance < seen / size < tolerance:
            looks[-1] = finds = find(size := seen)
            clear = finds.scores > CLEAR
        if (
            clear.sum() >= FEWEST_CLEAR
            and 1 / tolerance < np.median(finds.sizes[clear]) / size < tolerance
            and _is_sure(finds)
        ):
            return finds
    return max(looks, key=lambda finds: np.square(finds.scores).sum())


def _is_sure(finds: Finds) -> bool:
    return bool(np.square(finds.scores).sum() > 0.7 * finds.scores.sum())
