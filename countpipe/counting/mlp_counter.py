"""Counting with the MLP on CLIP's two vectors."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from countpipe.counting.counter import TrainedCounter
from countpipe.counting.query import Query, names_of
from countpipe.counting.result import Count, marked
from countpipe.counting.views import View

ERROR_GROUPS = 3
"""Answers of 0, of 1 and of more go wrong in different ways, so each has its own range."""


def whole(estimates: np.ndarray) -> np.ndarray:
    return np.floor(estimates.clip(0) + 0.5).astype(int)


class MlpCounter(TrainedCounter):
    def answer(self, view: View, queries: Sequence[Query]) -> list[Count]:
        names = names_of(queries)
        assert self.spec
        photo = np.tile(view.features(self.spec)["vector"].astype(np.float32), (len(names), 1))
        estimates = self.run({"photo": photo, "text": np.stack([self.vector_of(name) for name in names])})[0].clip(0)
        results = []
        for estimate, count in zip(estimates.tolist(), whole(estimates).tolist(), strict=True):
            under, over = self.manifest.calibration["relative_errors"][min(count, ERROR_GROUPS - 1)]
            low, high = math.floor(count + under * (count + 1) + 1e-6), math.ceil(count + over * (count + 1) - 1e-6)
            results.append(Count(count, round(estimate, 3), max(0, min(low, count)), max(high, count)))
        reason = "this model was not trained on {!r}: the shipped model takes any name"
        return [
            marked(result, None if name in self.manifest.objects else reason.format(name))
            for name, result in zip(names, results, strict=True)
        ]
