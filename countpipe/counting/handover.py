"""Handing the best finds of a name to the point counter, which counts small and crowded things better."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from countpipe.counting.point_counter import example_counter
from countpipe.counting.point_policy import UNCLEAR
from countpipe.counting.policy import Handover
from countpipe.counting.query import Examples, Query
from countpipe.counting.result import Count, marked
from countpipe.counting.verdict import Verdict
from countpipe.counting.views import View

SHORTLIST = 12


def _best_finds(verdict: Verdict, count: int) -> np.ndarray:
    """Boxes, as shares, of finds that are sure, well named, whole, and of the usual size among such."""
    boxes = verdict.boxes[: len(verdict.finds)]
    is_cut = (boxes[:, :2] < 0.005).any(1) | (boxes[:, 2:] > 0.995).any(1)
    merit = 3 * verdict.scores[: len(boxes)] + verdict.name_scores / 2 - 3 * is_cut
    boxes = boxes[np.argsort(-merit, kind="stable")[: max(count, min(SHORTLIST, len(boxes) // 2))]]
    sizes = np.log((boxes[:, 2:] - boxes[:, :2]).clip(1e-6))
    return boxes[np.argsort(np.abs(sizes - np.median(sizes, axis=0)).sum(1), kind="stable")[:count]]


def counted_by_example(view: View, verdict: Verdict, rule: Handover, fast: bool) -> Count:
    """The point counter's answer for a view, with a box of the examples' size around each point."""
    boxes = np.array((verdict.spot or view).in_pixels(_best_finds(verdict, rule.examples)))
    boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2] + 2)  # A find may be thinner than an example can be.
    [result] = example_counter(fast).answer(view, [Query(None, Examples(view.photo, boxes))])
    points, reach = np.reshape(result.points, (-1, 2)), np.median(boxes[:, 2:] - boxes[:, :2], axis=0) / 2
    corners = np.hstack([points - reach, points + reach]).clip(0, view.photo.size * 2)
    # Its own reasons speak of examples, which this user did not draw.
    reason = UNCLEAR if result.needs_review else None
    return replace(result, boxes=[tuple(box) for box in corners.round(1).tolist()], reason=reason)


def _sureness(result: Count) -> float:
    return float(np.mean(result.scores)) if result.scores else 0


def alone(by_example: Count, rule: Handover) -> Count:
    """The answer for things so small that the head saw only one spot of them, and has no count to compare."""
    is_sure = _sureness(by_example) >= rule.sure_alone
    return marked(by_example, None if is_sure else "the things are too small to be sure of")


def combined(by_name: Count, by_example: Count, rule: Handover, disagreement: float) -> Count:
    """The more believable of two counts, with a range that spans both."""
    head, points = _sureness(by_name), _sureness(by_example)
    # The head undercounts crowds, so a higher count is believed more readily than a lower one.
    is_better = by_example.count >= by_name.count or points >= head + rule.lead
    result = by_example if is_better and points >= rule.sure and not by_example.needs_review else by_name
    fewer, more = sorted((by_name.count, by_example.count))
    margin = 1 + rule.range_width * (1 - min(head, points))
    result = replace(result, low=math.floor(fewer / margin), high=math.ceil(more * margin))
    disagreeing = f"two ways of counting disagree: {by_name.count} by name, and {by_example.count} by likeness"
    result = marked(result, disagreeing if more > disagreement * fewer else None)
    return marked(result, UNCLEAR if max(head, points) < rule.sure else None)
