"""Counting with the instance head: one look answers every name, and small or crowded things get a closer one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from countpipe.counting.batches import batched, similar_sizes
from countpipe.counting.bundle import Manifest, read_weights
from countpipe.counting.candidates import Patches, Question, Vocabulary
from countpipe.counting.closer_looks import is_unresolved, next_detail, reconciled, shows_examples, shows_things, spots
from countpipe.counting.colours import colour_chances, of_colour, split_colour, thinned
from countpipe.counting.counter import TrainedCounter
from countpipe.counting.doubt import (
    doubt_about_colour,
    doubt_about_count,
    doubt_about_name,
    doubt_about_surface,
    is_surface,
)
from countpipe.counting.handover import alone, combined, counted_by_example
from countpipe.counting.point_counter import example_counter
from countpipe.counting.query import Query, names_of
from countpipe.counting.result import Count, from_distribution, located, marked, widened
from countpipe.counting.several_names import contested, summed
from countpipe.counting.verdict import Verdict, count_chances
from countpipe.counting.views import View
from countpipe.data.names import COLOURS, summed_names
from countpipe.encoders.spec import FAST_PATCHES, EncoderSpec
from countpipe.encoders.text import text_encoder
from countpipe.encoders.tiling import Tiling

CANDIDATES_PER_CALL = 400


def read_vocabulary(config: Mapping[str, Any], weights: Mapping[str, np.ndarray], vector_of: Callable) -> Vocabulary:
    probes = {key.removeprefix("probes."): value for key, value in weights.items() if key.startswith("probes.")}
    return Vocabulary(config["names"], weights["rivals"], config["probed"], probes, vector_of)


class InstanceCounter(TrainedCounter):
    spec: EncoderSpec

    def __init__(self, folder: Path, manifest: Manifest, spec: EncoderSpec) -> None:
        super().__init__(folder, manifest, spec)
        assert manifest.policy
        self.policy = manifest.policy
        self.vocabulary = read_vocabulary(manifest.config, read_weights(folder, manifest), self.vector_of)
        self.vector_of = self.vocabulary.vector
        self._question = lru_cache(maxsize=4096)(self.vocabulary.question)

    @property
    def encoders(self) -> list[EncoderSpec]:
        return [self.spec, *(example_counter().encoders if self.policy.handover else [])]

    def make_fast(self) -> None:
        super().make_fast()
        self.spec = replace(self.spec, patches=min(FAST_PATCHES, self.spec.patches))

    def answer(self, view: View, queries: Sequence[Query]) -> list[Count]:
        sums = [[name] if self._is_trained(name) else summed_names(name) for name in names_of(queries)]
        asked = {name: self._colour_and_noun(name) for parts in sums for name in parts}
        verdicts = self._verdicts(view, [noun for _, noun in asked.values()])
        results = {name: self._result(view, verdicts.get(noun), colour, noun) for name, (colour, noun) in asked.items()}
        if self.policy.names_compete:
            plain = {name: verdicts[name] for name in asked if name in verdicts and not verdicts[name].spot}
            results = contested(results, plain, lambda name: not self._is_trained(name), self.policy.doubt.related)
        return [summed([results[name] for name in parts]) for parts in sums]

    def _is_trained(self, name: str) -> bool:
        return name in self.vocabulary.rows or name in self.policy.taught

    def _colour_and_noun(self, name: str) -> tuple[str | None, str]:
        for noun in (name, name.removesuffix(" fruit")):  # An "orange fruit" is the orange that it was trained on.
            if self._is_trained(noun):
                return None, noun
        return split_colour(name)

    def _result(self, view: View, verdict: Verdict | None, colour: str | None, noun: str) -> Count:
        policy = self.policy.for_name(noun)
        if verdict is None:
            return Count(0, 0.0, 0, 0)
        if is_surface(verdict, policy):
            return marked(Count(0, 0.0, 0, 0), doubt_about_surface(verdict, policy))
        chances, boxes, scores = verdict.chances, verdict.boxes, verdict.scores * verdict.presence
        result = self._decided(view, chances, boxes, scores)
        reason = None
        if not self._is_trained(noun):
            reason = doubt_about_name(noun, result, verdict, text_encoder(self.spec), policy.doubt)
        reason = reason or doubt_about_count(result, verdict, policy)
        if verdict.spot or self._is_crowd(result, verdict, noun):
            result = self._handed_over(view, verdict, result)
            result = of_colour(view, result, colour, policy.colours) if colour else result
        elif colour:
            vectors = np.stack([self.vector_of(f"{one} {noun}") for one in COLOURS])
            in_colours = verdict.patches.scores(vectors, verdict.rows)
            kept = colour_chances(view, boxes, in_colours, policy.colours)[colour]
            reason = reason or doubt_about_colour(
                colour, kept[: result.count], in_colours[: result.count], policy.doubt
            )
            order = np.argsort(-kept * scores)
            result = self._decided(view, thinned(chances, kept), boxes[order], (kept * scores)[order])
        return marked(result, reason)

    def _is_crowd(self, result: Count, verdict: Verdict, noun: str) -> bool:
        if not (rule := self.policy.for_name(noun).handover) or not result.count:
            return False
        if self._is_trained(noun):
            return result.count >= rule.fewest_trained
        return result.count >= rule.fewest or verdict.patches.tiling.detail > 1

    def _handed_over(self, view: View, verdict: Verdict, by_name: Count) -> Count:
        rule = self.policy.handover
        assert rule
        by_example = counted_by_example(view, verdict, rule, self.fast)
        if verdict.spot:
            return alone(by_example, rule)
        return combined(by_name, by_example, rule, self.policy.doubt.disagreement)

    def _decided(self, view: View, chances: np.ndarray, boxes: np.ndarray, scores: np.ndarray) -> Count:
        result = from_distribution(chances, self.manifest.calibration["tail"], self.policy.cost_of_distance)
        if result.count >= self.policy.crowds.crowded:
            result = widened(result, self.manifest.calibration.get("crowd_widening", 1))
        return located(result, view.in_pixels(boxes), scores)

    def _verdicts(self, view: View, names: Sequence[str]) -> dict[str, Verdict]:
        """Each name is looked at as closely as its own things call for. One that is surely absent is left out."""
        verdicts: dict[str, Verdict] = {}
        waiting = {1: list(dict.fromkeys(names))}
        while waiting:
            detail = min(waiting)
            for name, verdict in self._look(view, detail, waiting.pop(detail)):
                policy = self.policy.for_name(name)
                if is_unresolved(verdict, policy):
                    verdict = self._look_at_spots(view, name, verdict)
                verdicts[name] = reconciled(verdicts[name], verdict, policy.crowds) if name in verdicts else verdict
                is_settled = verdict.spot or is_surface(verdict, policy)
                if not is_settled and (closer := next_detail(verdict, self.spec, policy)) > detail:
                    waiting.setdefault(closer, []).append(name)
        return verdicts

    def _look_at_spots(self, view: View, name: str, whole: Verdict) -> Verdict:
        """The verdict of the first spot that shows clear examples, or else that of the whole view."""
        rule = self.policy.small_things
        assert rule
        for square in spots(whole, view.region, rule):
            spot = view.kept(square, partial(View, view.photo, square))
            for _, verdict in self._look(spot, 1, [name]):
                if shows_examples(verdict, rule):
                    return verdict._replace(spot=spot)
                whole = whole._replace(hides_things=whole.hides_things or shows_things(verdict, rule))
        return whole

    def _look(self, view: View, detail: int, names: Sequence[str]) -> Iterator[tuple[str, Verdict]]:
        tiling = Tiling(view.size, detail)
        patches = view.kept(
            (self, detail),
            lambda: Patches(view.features(self.spec, detail), tiling, self.spec, self.vocabulary, self.policy),
        )
        asked = [
            (name, question)
            for name, question in zip(names, map(self._question, names), strict=True)
            if question.probe is None
            or tiling.is_tiled
            or patches.is_featureless
            or patches.probe_presence[question.probe] > self.policy.presence.surely_absent
        ]
        examples = [patches.candidates(question) for _, question in asked]
        for group in similar_sizes(examples, CANDIDATES_PER_CALL):
            outputs = self.run(batched([examples[place] for place in group]))
            for place, presence, log_chances, expected, logits, _ in zip(group, *outputs, strict=True):
                rows, (name, question) = examples[place]["patches"], asked[place]
                chances = count_chances(self._presence(presence, expected, patches, question), log_chances[: len(rows)])
                order = np.argsort(-logits[: len(rows)])
                scores = 1 / (1 + np.exp(-logits[order].clip(-30, 30)))
                yield name, Verdict(question, chances, float(expected), patches, rows[order], scores)

    def _presence(self, from_head: float, expected: float, patches: Patches, question: Question) -> float:
        leaning, head_share = self.manifest.calibration["leaning"], self.policy.presence.head_share
        if question.probe is None:
            return from_head + leaning["head"]
        from_probe = patches.probe_presence[question.probe] + leaning["probe"]
        # Many of a thing would have made its probe sure, so a doubtful one must be more of a look-alike.
        return (1 - head_share) * from_probe + head_share * from_head - np.log(np.clip(expected, 1, 10))
