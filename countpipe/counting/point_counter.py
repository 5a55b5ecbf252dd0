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
from countpipe.counting.point_examples import Described
from countpipe.counting.point_finder import Finds, examples_in, find_points
from countpipe.counting.point_job import EXAMPLE_INPUTS, find_job
from countpipe.counting.point_policy import Decision, PointPolicy, decided
from countpipe.counting.point_scales import MOST_ZOOM, zoom_for_examples
from countpipe.counting.query import Examples, Query, names_of
from countpipe.counting.result import Count
from countpipe.counting.slicing import Slicing
from countpipe.counting.views import View
from countpipe.data.names import canonical
from countpipe.encoders.dino import dino
from countpipe.encoders.spec import EncoderSpec
from countpipe.errors import InputError
from countpipe.kinds.point import SHIPPED_POINT

SMALLEST_SEEN = 13 / MOST_ZOOM
MOST_SIZE_GAP = 4


class PointCounter(TrainedCounter):
    """It encodes at a scale that depends on the question, so it has no ``spec`` and uses no stored features."""

    def __init__(self, folder: Path, manifest: Manifest, spec: EncoderSpec | None = None) -> None:
        super().__init__(folder, manifest, None)
        self.policy = msgspec.convert(manifest.calibration, PointPolicy)
        weights = read_weights(folder, manifest) if manifest.objects else {}
        self._job_examples = {name: weights[name].astype(np.float32) for name in EXAMPLE_INPUTS if weights}
        self._described: WeakKeyDictionary[Examples, Described] = WeakKeyDictionary()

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
        zoom = zoom_for_examples(boxes, self.decision.working_size)
        if (described := self._described.get(examples)) is None:
            is_whole_source = view.photo is examples.photo and view.size == view.photo.size
            source = view if is_whole_source else View(examples.photo)
            described = self._described[examples] = examples_in(source, Slicing.at(source.size, zoom), boxes)
        finds = find_points(view, Slicing.at(view.size, zoom), described, self.run)
        result = decided(finds, 0, self.decision, self.policy.widest_trusted)
        reason = _fault_of_examples(boxes, finds if view.photo is examples.photo else None, view, self.decision)
        return replace(result, needs_review=True, reason=reason) if reason else result


def _fault_of_examples(boxes: np.ndarray, own_finds: Finds | None, view: View, decision: Decision) -> str | None:
    """Why these examples cannot give a count to trust. ``own_finds`` are those in the examples' own photo."""
    sizes = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(1))
    if np.median(sizes) < SMALLEST_SEEN:
        return "the examples are only a few pixels across"
    if sizes.max() > MOST_SIZE_GAP * sizes.min():
        return "the examples differ too much in size: count the large and the small ones apart"
    if own_finds is not None:
        boxes = boxes[(boxes[:, :2] >= view.region[:2]).all(1) & (boxes[:, 2:] <= view.region[2:]).all(1)]
        points = own_finds.points[own_finds.scores >= decision.threshold, None]
        found = ((points >= boxes[:, :2]) & (points <= boxes[:, 2:])).all(-1).sum(0)
        if (found == 0).sum() > len(boxes) / 2:
            return "it did not find the examples themselves: box one whole thing in each"
    return None


@cache
def example_counter(fast: bool = False) -> PointCounter:
    """The shipped weights, which count whatever the examples show."""
    counter = PointCounter(SHIPPED_POINT, read_manifest(SHIPPED_POINT))
    counter.fast = fast
    return counter
