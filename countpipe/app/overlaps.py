"""Noticing when two objects that are counted by examples claim the same things.

Each is counted alone, so no counter can know that its dots are also another's.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import permutations

import numpy as np

from countpipe.app.stored import Plan, Suggestion

MOST_SHARED = 0.05
"""The share of an object's dots that may be on another's before its count needs review."""


def with_overlaps_marked(plan: Plan, suggestions: Mapping[int, Suggestion]) -> dict[int, Suggestion]:
    marked = dict(suggestions)
    by_examples = [one for one in plan.objects if one.examples and not one.model and one.id in suggestions]
    for one, other in permutations(by_examples, 2):
        from scipy.spatial import KDTree  # Opening a folder need not wait for it.

        assert one.examples
        mine, theirs, boxes = suggestions[one.id], suggestions[other.id], np.array(one.examples.boxes)
        if mine.count and theirs.count and not mine.reason:
            gaps = KDTree(theirs.counted).query(mine.counted)[0]
            if (gaps < np.median(boxes[:, 2:] - boxes[:, :2]) / 4).mean() > MOST_SHARED:
                reason = f"some are also counted as {other.name}; learning from a checked photo can tell them apart"
                marked[one.id] = mine.model_copy(update={"reason": reason})
    return marked
