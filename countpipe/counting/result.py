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


def marked(result: Count, reason: str | None) -> Count:
    """The answer, needing review if there is a reason. An earlier reason stands."""
    return replace(result, needs_review=True, reason=reason) if reason and not result.needs_review else result


def subset(result: Count, kept: np.ndarray) -> Count:
    """An answer for only some of the things counted. It gets their share of the range."""
    count = int(kept.sum())
    share = count / result.count if result.count else 0
    # Errors in a part are less likely to cancel than in the whole, so the range shrinks more slowly than the count.
    under, over = (math.ceil(gap * math.sqrt(share)) for gap in (result.count - result.low, result.high - result.count))
    return replace(
        result,
        count=count,
        estimate=round(result.estimate * share, 3),
        low=max(0, count - under),
        high=count + over,
        boxes=list(compress(result.boxes, kept)),
        points=list(compress(result.points, kept)),
        scores=list(compress(result.scores, kept)),
    )


def within(result: Count, polygon: Region) -> Count:
    """The part of an answer whose points are in a polygon."""
    part = subset(result, holds(polygon, np.reshape(result.points, (-1, 2))))
    misses = list(compress(result.near_misses, holds(polygon, np.reshape(result.near_misses, (-1, 3))[:, :2])))
    high = max(part.high, part.count + min(len(misses), result.high - result.count))
    return replace(part, high=high, near_misses=misses)


def from_distribution(chances: np.ndarray, tail: float, cost_of_distance: float = 0.5) -> Count:
    """``chances[n]`` is the probability of n. The range leaves out at most ``tail`` at either end.

    The likeliest count is most often exactly right, and the median is least far off. ``cost_of_distance`` weighs them.
    """
    chances = chances / chances.sum()
    counts, below = np.arange(len(chances)), chances.cumsum()
    mean, mean_below = float(chances @ counts), (chances * counts).cumsum()
    mean_distance = counts * (2 * below - 1) + mean - 2 * mean_below
    count = int((chances - cost_of_distance * mean_distance).argmax())
    low, high = np.searchsorted(below, [tail, 1 - tail]).tolist()
    return Count(count, round(mean, 3), min(low, count), min(max(high, count), len(chances) - 1))


def widened(result: Count, power: float) -> Count:
    """The same answer, with each end of its range ``power`` times as far off on a logarithmic scale."""
    low, high = (round(result.count * (end / result.count) ** power) for end in (result.low, result.high))
    return replace(result, low=low, high=high)
