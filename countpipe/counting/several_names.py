"""Answers for several names in one photo: a thing is counted under one of them, or once in their sum."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from countpipe.counting.boxes import overlaps
from countpipe.counting.result import Count, marked, subset
from countpipe.counting.verdict import Verdict
from countpipe.data.names import is_category

SAME_THING = 0.5
"""The intersection over union from which two boxes are on one thing."""
LEAD = 0.5
"""How far the other name must outscore a name to take its things."""


def _pairs(first: Count, second: Count) -> tuple[np.ndarray, np.ndarray]:
    """The places, in each answer, of the things that both have counted."""
    if not first.boxes or not second.boxes:
        return np.empty(0, int), np.empty(0, int)
    others, places, partners = np.array(second.boxes), [], []
    for start in range(0, len(first.boxes), 256):  # Thousands against thousands would take gigabytes at once.
        overlap = overlaps(np.array(first.boxes[start : start + 256]), others)
        places.append(start + (shared := np.flatnonzero(overlap.max(1) >= SAME_THING)))
        partners.append(overlap.argmax(1)[shared])
    return np.concatenate(places), np.concatenate(partners)


def _without(result: Count, places: np.ndarray) -> Count:
    return subset(result, ~np.isin(np.arange(result.count), places))


def contested(
    results: Mapping[str, Count], verdicts: Mapping[str, Verdict], may_lose: Callable[[str], bool], related: float
) -> dict[str, Count]:
    """Give each thing that unrelated names have both counted to the name that the encoder finds the better fit."""
    settled = dict(results)
    for name, other in permutations([name for name in verdicts if results[name].count], 2):
        mine, theirs = verdicts[name], verdicts[other]
        is_related = mine.question.vector @ theirs.question.vector >= related or set(name.split()) & set(other.split())
        if is_related or is_category(name) or is_category(other) or not may_lose(name):
            continue
        # The names are compared on this one's finds as a whole, since its things may have been located by points.
        scores = mine.patches.scores(np.stack([mine.question.vector, theirs.question.vector]), mine.finds).mean(0)
        if scores[1] > scores[0] + LEAD and len(lost := _pairs(settled[name], results[other])[0]):
            kept = _without(settled[name], lost)
            reason = f"things that could be {name!r} were counted as {other!r}, which they look more like"
            settled[name] = marked(replace(kept, high=settled[name].high, needs_review=False), reason)
    return settled


def summed(parts: Sequence[Count]) -> Count:
    """One answer for "people and horses"."""
    total = parts[0]
    for part in parts[1:]:
        if len(twice := _pairs(part, total)[0]):
            part = _without(part, twice)
        total = Count(
            total.count + part.count,
            round(total.estimate + part.estimate, 3),
            total.low + part.low,
            total.high + part.high,
            total.boxes + part.boxes,
            total.points + part.points,
            total.scores + part.scores,
            sorted(total.near_misses + part.near_misses, key=lambda miss: -miss[2]),
            total.needs_review or part.needs_review,
            total.reason or part.reason,
        )
    return total
