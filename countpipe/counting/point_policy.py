"""How a point model turns its peaks into an answer. All of it is saved with the model."""

from __future__ import annotations

import math

import msgspec
import numpy as np

from countpipe.counting.point_finder import Finds
from countpipe.counting.result import NEAR_MISS_SCORE, Count

FAINTEST, USUAL_PREVALENCE = 0.05, 1.5
UNCLEAR = "many of the things are unclear, so the count may be far off"


class Decision(msgspec.Struct, frozen=True, kw_only=True):
    """For one speed: the default, or ``--fast``."""

    working_size: float
    """A photo is scaled until its things are this many pixels across."""
    larger_if_small: float = 1
    """By example: how many times larger they may be made, while the whole picture stays quick to read."""
    threshold: float = 0.5
    range_width: float = 1.65
    """The range reaches this many times ``doubt`` to either side."""
    least_doubt: float = 0.01
    """As a share of the count: the errors that the scores know nothing of, such as things that are hidden."""


class PointPolicy(msgspec.Struct, frozen=True, kw_only=True):
    default: Decision
    fast: Decision
    widest_trusted: float = 0.3
    """A count whose range reaches further than this share of it, and further than 2, needs review."""
    prevalence_weight: float = 0
    """By example: how far ``with_prevalence`` moves the scores."""
    thing_sizes: tuple[float, ...] = ()
    """For a learned job: the sizes to look for first, in pixels of its photos."""
    photo_sides: tuple[float, float] = (1, 1)
    """For a learned job: the smallest and largest of its photos, as square roots of their areas."""


def with_prevalence(finds: Finds, policy: PointPolicy) -> Finds:
    """Where most peaks are clear things, a doubtful one is likely to be a thing too. In clutter it is not."""
    scores = finds.scores[finds.scores > FAINTEST]
    odds = ((scores.sum() + 1) / ((1 - scores).sum() + 1) / USUAL_PREVALENCE) ** policy.prevalence_weight
    return finds._replace(scores=finds.scores * odds / (finds.scores * odds + 1 - finds.scores))


def doubt(scores: np.ndarray, count: int, decision: Decision) -> float:
    """About how far off a count may be. Doubtful peaks are often wrong together, so it grows faster than a root."""
    variance = float((scores * (1 - scores))[scores > NEAR_MISS_SCORE].sum())
    return math.hypot(math.sqrt(variance + 0.05), 0.3 * variance, decision.least_doubt * count)


def decided(finds: Finds, class_index: int, decision: Decision, widest_trusted: float) -> Count:
    """The count of one class. Each peak belongs to its likeliest class."""
    finds = finds.where(np.argsort(-finds.scores, kind="stable"))
    is_own = finds.classes.argmax(1) == class_index
    chances = finds.scores * finds.classes[:, class_index]
    counted = finds.where(is_own & (finds.scores >= decision.threshold))
    missed = finds.where(is_own & (finds.scores < decision.threshold) & (finds.scores >= NEAR_MISS_SCORE))
    count = len(counted.scores)
    reach = round(decision.range_width * doubt(chances, count, decision))
    is_vague = reach > max(2, widest_trusted * count)
    return Count(
        count,
        round(float(_sharpened(finds.scores[is_own], decision.threshold).sum()), 3),
        max(0, count - reach),
        count + reach,
        points=[(x, y) for x, y in counted.points.round(1).tolist()],
        scores=counted.scores.round(3).tolist(),
        near_misses=[
            (x, y, score)
            for (x, y), score in zip(missed.points.round(1).tolist(), missed.scores.round(3).tolist(), strict=True)
        ],
        needs_review=is_vague,
        reason=UNCLEAR if is_vague else None,
    )


def _sharpened(scores: np.ndarray, threshold: float) -> np.ndarray:
    """A soft form of the threshold: a half at the threshold itself, and nearly 0 or 1 well away from it."""
    above, below = (scores * (1 - threshold)) ** 3, ((1 - scores) * threshold) ** 3
    return above / (above + below)
