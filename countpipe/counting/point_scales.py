"""Choosing the scale at which the point counter sees a photo."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from countpipe.counting.point_finder import Finds
from countpipe.counting.point_policy import Decision, PointPolicy

MOST_ZOOM = 4
"""Enlarging further shows nothing new, and takes time with the square."""
ZOOM_STEPS = 4
"""Zooms are rounded to this many steps for each doubling, so that a slightly changed example encodes nothing again."""
QUICK_SIDE = 560
"""A square picture of this many pixels a side is read in a fifth of a second."""
LONGEST_ASPECT, MOST_STRETCH = 1.5, 8
CLEAR, FEWEST_CLEAR = 0.6, 3
OTHER_CAMERA, SAME_LOOK = 1.4, 1.2
"""Ratios: of two photos' sides, and of two sizes to look for."""
TOLERATED_SIZES, FAST_TOLERATED_SIZES = (0.75, 1.35), (0.72, 2)
"""The least and the most times the size that was looked for, at which a look will do."""
SMALLEST_MEASURED, UNDERSTATEMENT = 14, 1.25
"""The network gives smaller things about this many pixels too, and understates how far off any size is."""
SIZE_SPREAD = 0.35


def zoom_for_examples(boxes: np.ndarray, photo_size: tuple[int, int], decision: Decision) -> np.ndarray:
    """Across and down. If all the examples are long in one direction, as in a stack of plates, it is squeezed."""
    sizes = np.log(boxes[:, 2:] - boxes[:, :2])
    aspects = sizes[:, 0] - sizes[:, 1]
    shared_aspect = np.clip(0, aspects.min(), aspects.max())
    stretch = np.sign(shared_aspect) * np.clip(abs(shared_aspect) - math.log(LONGEST_ASPECT), 0, math.log(MOST_STRETCH))
    zoom = decision.working_size * np.exp(np.array([-stretch, stretch]) / 2 - sizes.mean())
    return _stepped(zoom * np.clip(QUICK_SIDE / math.sqrt((zoom * photo_size).prod()), 1, decision.larger_if_small))


def zoom_for_size(thing_size: float, working_size: float) -> np.ndarray:
    return np.full(2, min(working_size / thing_size, MOST_ZOOM))


def _stepped(zoom: np.ndarray) -> np.ndarray:
    return np.minimum(2 ** (np.round(np.log2(zoom) * ZOOM_STEPS) / ZOOM_STEPS), MOST_ZOOM)


def find_at_own_scale(
    find: Callable[[float], Finds], photo_size: tuple[int, int], policy: PointPolicy, fast: bool
) -> Finds:
    """Look for things of the job's usual sizes, and again if those that are found are of another size.

    ``find`` looks for things of one size.
    """
    working_size = (policy.fast if fast else policy.default).working_size
    least, most = FAST_TOLERATED_SIZES if fast else TOLERATED_SIZES
    sizes = _sizes_to_try(photo_size, policy, working_size)
    looks: dict[float, Finds] = {}
    for size in sizes:
        if any(_is_near(size, tried, SAME_LOOK) for tried in looks):
            continue
        looks[size] = find(size)
        if (seen := _seen_size(looks[size])) and not least < seen / size < most:
            guess = size * (seen / size) ** UNDERSTATEMENT
            size = next((tried for tried in looks if _is_near(guess, tried, SAME_LOOK)), guess)
            looks[size] = looks.get(size) or find(size)
            seen = _seen_size(looks[size])
        if seen and max(least, SMALLEST_MEASURED / working_size) < seen / size < most and _is_sure(looks[size]):
            break
    else:  # In clutter, a look at a size that the job never had finds the things that its labels leave out.
        looks = {size: finds for size, finds in looks.items() if size in sizes or _is_sure(finds)}
    return looks[max(looks, key=lambda size: _support(looks[size], size))]


def _sizes_to_try(photo_size: tuple[int, int], policy: PointPolicy, working_size: float) -> list[float]:
    """The largest first, since it is the quickest."""
    side, sizes = math.sqrt(math.prod(photo_size)), list(policy.thing_sizes)
    # A photo much larger than the job's may be of a larger area, or from a camera with more pixels.
    enlargement = side / np.clip(side, *policy.photo_sides)
    if not _is_near(enlargement, 1, OTHER_CAMERA):
        sizes += [size * enlargement for size in sizes]
    # All but the last look must be close enough to tell whether the things are smaller still.
    closer = min(1, working_size / (1.25 * SMALLEST_MEASURED))
    return sorted({max(size * closer, min(sizes)) for size in sizes}, reverse=True)


def _is_near(size: float, other: float, ratio: float) -> bool:
    return 1 / ratio < size / other < ratio


def _seen_size(finds: Finds) -> float | None:
    clear = finds.sizes[finds.scores > CLEAR]
    return float(np.median(clear)) if len(clear) >= FEWEST_CLEAR else None


def _is_sure(finds: Finds) -> bool:
    return bool(np.square(finds.scores).sum() > 0.7 * finds.scores.sum())


def _support(finds: Finds, size: float) -> float:
    """How many clear finds have about the size that was looked for."""
    return float(np.square(finds.scores) @ np.exp(-np.square(np.log(finds.sizes / size) / SIZE_SPREAD) / 2))
