"""The answer, and how a distribution over counts becomes one."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from countpipe.data.photos import Box

FIELDS = ("image", "object", "count", "estimate", "low", "high")
# The likeliest count is most often exactly right, and the median is least far off. This leans on both.
COST_OF_DISTANCE = 0.5


@dataclass(frozen=True)
class Count:
    count: int
    estimate: float
    """The count before it was made whole: the mean of the model's distribution, or its raw output."""
    low: int
    high: int
    """``low`` to ``high``, both included, is a 90% range."""
    boxes: list[Box] = field(default_factory=list)
    """What was counted, as (left, top, right, bottom) in pixels of the upright photo. Empty for the MLP."""


def from_distribution(chances: np.ndarray, tail: float) -> Count:
    """``chances[n]`` is the probability of n. The range leaves out at most ``tail`` at either end."""
    chances = chances / chances.sum()
    counts, below = np.arange(len(chances)), chances.cumsum()
    mean, mean_below = float(chances @ counts), (chances * counts).cumsum()
    mean_distance = counts * (2 * below - 1) + mean - 2 * mean_below
    count = int((chances - COST_OF_DISTANCE * mean_distance).argmax())
    low, high = np.searchsorted(below, [tail, 1 - tail]).tolist()
    return Count(count, round(mean, 3), min(low, count), min(max(high, count), len(chances) - 1))


def widened(result: Count, power: float) -> Count:
    """The same answer, with each end of its range ``power`` times as far off on a logarithmic scale."""
    low, high = (round(result.count * (end / result.count) ** power) for end in (result.low, result.high))
    return replace(result, low=low, high=high)
