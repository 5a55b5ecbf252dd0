"""The counters that need no training."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np

from countpipe.counting.counter import Counter
from countpipe.counting.query import Query, names_of
from countpipe.counting.result import Count, from_distribution
from countpipe.counting.views import View
from countpipe.data.dataset import Dataset
from countpipe.data.names import canonical, counted
from countpipe.data.splits import TRAIN
from countpipe.encoders.spec import EncoderSpec
from countpipe.encoders.text import text_encoder
from countpipe.evaluation.duels import MOST_PHOTOS, pairs_of

CLIP_TEMPERATURE = 100


class ZeroShotClip(Counter):
    """Answers the number whose prompt, "A photo of {i} {object}", is most like the photo."""

    spec: EncoderSpec

    def __init__(self, spec: EncoderSpec, counts: range = range(10)) -> None:
        self.spec, self.counts = spec, counts
        encoder = text_encoder(spec)
        self.vector_of = cache(lambda name: encoder.embed([f"A photo of {counted(count, name)}" for count in counts]))

    def answer(self, view: View, queries: Sequence[Query]) -> list[Count]:
        names = names_of(queries)
        photo, results = view.features(self.spec)["vector"].astype(np.float32), []
        for name in names:
            likeness = self.vector_of(name) @ photo
            chances = np.pad(np.exp(CLIP_TEMPERATURE * (likeness - likeness.max())), (self.counts.start, 0))
            spread = from_distribution(chances, tail=0.05)
            results.append(Count(int(chances.argmax()), spread.estimate, spread.low, spread.high))
        return results


class Constant(Counter):
    """Always answers the training photos' median count."""

    def __init__(self, dataset: Dataset) -> None:
        pairs = pairs_of(dataset, dataset.photos_in(TRAIN).sort_values("content").head(MOST_PHOTOS))
        quantiles = np.quantile(pairs["count"], [0.05, 0.5, 0.95], weights=pairs["weight"], method="inverted_cdf")
        low, median, high = map(int, quantiles)
        self.result = Count(median, median, low, high)

    def understand(self, name: str) -> str:
        return canonical(name)

    def answer(self, view: View, queries: Sequence[Query]) -> list[Count]:
        return [self.result] * len(queries)
