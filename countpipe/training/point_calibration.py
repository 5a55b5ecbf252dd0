"""Choosing a job's threshold and range from what was found in photos while they were held out."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from countpipe.counting.point_finder import Finds
from countpipe.counting.point_policy import Decision, doubt
from countpipe.training.point_labels import MarkedPhoto

THRESHOLDS = np.arange(0.12, 0.91, 0.01)
COVERAGE = 0.9
USUAL_THRESHOLD_WEIGHT = 3
"""The usual threshold has the say of this many scenes, so that a few cannot move it far."""
UNTESTED_WIDTH, UNTESTED_WEIGHT = 3.5, 2
UNSEEN_VARIETY = 0.4
"""A few scenes cannot show how much a job varies, so a range reaches at least this share over one more than them."""


def calibrated(decision: Decision, held_out: Mapping[MarkedPhoto, Finds], classes: int, scenes: int) -> Decision:
    photos = {photo: finds for photo, finds in held_out.items() if not len(photo.crowds)}
    if not photos:
        return _with_range(decision, UNTESTED_WIDTH, scenes=1)
    truths = np.array([np.bincount(photo.classes, minlength=classes) for photo in photos])

    def counts(threshold: float) -> np.ndarray:
        return np.array([class_counts(finds, threshold) for finds in photos.values()])

    # The error's curve is jagged, so take the middle of its low part and not its very lowest point.
    errors = np.array([np.abs(counts(threshold) - truths).sum() for threshold in THRESHOLDS])
    likelihoods = np.exp(-(errors - errors.min()) / (errors.min() + 1) * len(photos))
    best, trust = np.average(THRESHOLDS, weights=likelihoods), scenes / (scenes + USUAL_THRESHOLD_WEIGHT)
    decision = replace(decision, threshold=round(float(trust * best + (1 - trust) * decision.threshold), 2))

    answers = counts(decision.threshold)
    doubts = np.array(
        [
            [doubt(finds.scores * finds.classes[:, index], count, decision) for index, count in enumerate(answer)]
            for finds, answer in zip(photos.values(), answers, strict=True)
        ]
    )
    is_asked = (truths + answers > 0) | (truths + answers == 0).all()
    # A range is rounded, so it holds an error that is up to half a thing beyond it.
    needed = ((np.abs(answers - truths) - 0.5).clip(0) / doubts)[is_asked]
    width, trust = (
        np.quantile(needed, COVERAGE, method="weibull"),
        len(needed) / (len(needed) + UNTESTED_WEIGHT),
    )
    return _with_range(decision, float(trust * width + (1 - trust) * UNTESTED_WIDTH), scenes)


def _with_range(decision: Decision, width: float, scenes: int) -> Decision:
    least_doubt = max(decision.least_doubt, UNSEEN_VARIETY / (scenes + 1) / width)
    return replace(decision, range_width=round(width, 3), least_doubt=round(least_doubt, 4))


def class_counts(finds: Finds, threshold: float) -> np.ndarray:
    return np.bincount(finds.classes[finds.scores >= threshold].argmax(1), minlength=finds.classes.shape[1])
