"""The answer, and how a distribution over counts becomes one."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from countpipe.counting.regions import Point, Region, holds
from countpipe.data.photos import Box

FIELDS = ("image", "object", "count", "estimate", "low", "high")
PLACE_FIELDS = ("points", "boxes")
REVIEW_FIELDS = ("needs_review", "reason")
# The likeliest count is most often exactly right, and the median is least far off. This leans on both.
COST_OF_DISTANCE = 0.5
NEAR_MISS_SCORE = 0.1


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
    points: list[Point] = field(default_factory=list)
    """An (x, y) for each thing counted, in the order of ``boxes``, from every model that locates."""
    scores: list[float] = field(default_factory=list)
    """From 0 to 1, one for each point."""
    near_misses: list[tuple[float, float, float]] = field(default_factory=list)
    """The (x, y, score) of what was almost counted, best first."""
    needs_review: bool = False
    """True when neither the count nor its range should be trusted."""
    reason: str | None = None
    """Why it needs review."""


def located(result: Count, boxes: list[Box], scores: np.ndarray) -> Count:
    """The answer with its places, from candidates that are best first. Those left over may be near misses."""
    places = [
        (round((left + right) / 2, 1), round((top + bottom) / 2, 1), round(score, 3))
        for (left, top, right, bottom), score in zip(boxes, scores.tolist(), strict=True)
    ]
    counted, left_over = places[: result.count], places[result.count :]
    return replace(
        result,
        boxes=boxes[: result.count],
        points=[(x, y) for x, y, _ in counted],
        scores=[score for _, _, score in counted],
        near_misses=[place for place in left_over if place[2] >= NEAR_MISS_SCORE],
    )


def within(result: Count, polygon: Region) -> Count:
    """The part of an answer whose points are in a polygon. It gets its share of the range."""
    inside = holds(polygon, np.reshape(result.points, (-1, 2))).tolist()
    misses_inside = holds(polygon, np.reshape(result.near_misses, (-1, 3))[:, :2]).tolist()
    count, near_misses = sum(inside), list(compress(result.near_misses, misses_inside))
    share = count / result.count if result.count else float(bool(near_misses))
    # Errors in a part are less likely to cancel than in the whole, so the range shrinks more slowly than the count.
    under, over = (math.ceil(gap * math.sqrt(share)) for gap in (result.count - result.low, result.high - result.count))
    return replace(
        result,
        count=count,
        estimate=round(result.estimate * share, 3),
        low=max(0, count - under),
        high=count + max(over, min(len(near_misses), result.high - result.count)),
        boxes=list(compress(result.boxes, inside)),
        points=list(compress(result.points, inside)),
        scores=list(compress(result.scores, inside)),
        near_misses=near_misses,
    )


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
