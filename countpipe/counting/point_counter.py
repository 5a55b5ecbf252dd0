"""Counting with the point network: what looks like a few examples, or the objects of a job that it has learned."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from weakref import WeakKeyDictionary

import msgspec
import numpy as np

from countpipe.counting.bundle import Manifest, read_manifest, read_weights
from countpipe.counting.counter import TrainedCounter
from countpipe.counting.point_finder import find_points
from countpipe.counting.point_job import EXAMPLE_INPUTS, find_job
from countpipe.counting.point_policy import Decision, PointPolicy, decided, with_prevalence
from countpipe.counting.point_scales import zoom_for_examples
from countpipe.counting.point_study import Study, studied
from countpipe.counting.query import Examples, Query, names_of
from countpipe.counting.result import Count
from countpipe.counting.slicing import slices
from countpipe.counting.views import View
from countpipe.data.names import canonical
from countpipe.encoders.dino import dino
from countpipe.encoders.spec import EncoderSpec
from countpipe.errors import InputError
from countpipe.kinds.point import SHIPPED_POINT


class PointCounter(TrainedCounter):
    """It encodes at a scale that depends on the question, so it has no ``spec`` and uses no stored features."""

    def __init__(self, folder: Path, manifest: Manifest, spec: EncoderSpec | None = None) -> None:
        super().__init__(folder, manifest, None)
        self.policy = msgspec.convert(manifest.calibration, PointPolicy)
        weights = read_weights(folder, manifest) if manifest.objects else {}
        self._job_examples = {name: weights[name].astype(np.float32) for name in EXAMPLE_INPUTS if weights}
        self._studies: WeakKeyDictionary[Examples, Study] = WeakKeyDictionary()

    @property
    def encoders(self) -> list[EncoderSpec]:
        return [dino().spec]

    @property
    def decision(self) -> Decision:
        return self.policy.fast if self.fast else self.policy.default

    def understand(self, name: str) -> str:
        if not self.manifest.objects:
            raise InputError("this model counts by example: box a few of the things to count")
        if (phrase := canonical(name)) not in self.manifest.objects:
            known = ", ".join(self.manifest.objects)
            raise InputError(
                f"this model has not learned {name!r}; it counts {known}. The shipped model takes any name"
            )
        return phrase

    def answer(self, view: View, queries: Sequence[Query]) -> list[Count]:
        if not self.manifest.objects:
            return [self._by_example(view, query.examples) for query in queries if query.examples]
        finds = view.kept(
            (self, self.fast), lambda: find_job(view, self._job_examples, self.run, self.policy, self.fast)
        )
        classes = map(self.manifest.objects.index, names_of(queries))
        return [decided(finds, index, self.decision, self.policy.widest_trusted) for index in classes]

    def _by_example(self, view: View, examples: Examples) -> Count:
        boxes = np.array(examples.boxes)
        zoom = zoom_for_examples(boxes, examples.photo.size, self.decision)
        if (study := self._studies.get(examples)) is None:
            source = view if view.photo is examples.photo and view.size == view.photo.size else View(examples.photo)
            study = self._studies[examples] = studied(slices(source, zoom), boxes, self.run)
        finds = with_prevalence(find_points(slices(view, zoom), study.examples, self.run), self.policy)
        result = decided(finds, 0, self.decision, self.policy.widest_trusted)
        # Examples cannot say whether things that the photo's edge cuts are wanted, so the range allows for both.
        is_cut = np.minimum(finds.points, view.photo.size - finds.points).min(1) < finds.sizes / 2
        result = replace(result, low=max(0, result.low - int((finds.scores[is_cut] >= self.decision.threshold).sum())))
        return replace(result, needs_review=True, reason=study.fault) if study.fault else result


@cache
def example_counter(fast: bool = False) -> PointCounter:
    """The shipped weights, which count whatever the examples show."""
    counter = PointCounter(SHIPPED_POINT, read_manifest(SHIPPED_POINT))
    counter.fast = fast
    return counter
