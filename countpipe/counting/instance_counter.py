"""Counting with the instance head: one look answers every name, and crowded names get a closer one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from countpipe.counting.batches import batched, similar_sizes
from countpipe.counting.bundle import Manifest, read_weights
from countpipe.counting.candidates import MOST, Patches, Question, Vocabulary
from countpipe.counting.colours import colour_chances, split_colour, thinned
from countpipe.counting.counter import TrainedCounter
from countpipe.counting.query import Query, names_of
from countpipe.counting.result import Count, from_distribution, located, widened
from countpipe.counting.tiling import CROWDED, next_detail
from countpipe.counting.views import View
from countpipe.data.names import COLOURS
from countpipe.encoders.spec import FAST_PATCHES, EncoderSpec
from countpipe.encoders.tiling import Tiling
from countpipe.errors import InputError

CANDIDATES_PER_CALL = 400
WORTH_A_CLOSER_LOOK, FULL_SHARE = 4, 0.25
SURELY_A_CROWD, FAR_MORE = 30, 1.2
SURELY_ABSENT = -6.0
COLOUR_SIDE = 512
HEADS_SAY = 0.25
"""The head's share in deciding presence, for a name that also has a probe."""


class Verdict(NamedTuple):
    chances: np.ndarray
    expected: float
    """How many, if there are any."""
    patches: Patches
    rows: np.ndarray
    """The candidates among the patches, likeliest first."""
    scores: np.ndarray
    """The chance that each candidate is one of them, if there are any."""


def count_chances(presence: float, log_chances: np.ndarray) -> np.ndarray:
    """The probabilities of 0 to k, from the log odds that there is any and the chances of how many."""
    chances = np.exp(np.concatenate([[min(-presence, 50)], log_chances], dtype=float))
    return chances / chances.sum()


def _is_worth_a_closer_look(verdict: Verdict) -> bool:
    """A few are probably there, or hundreds just might be, or the photo is full of things too small to name."""
    is_full = len(verdict.rows) > FULL_SHARE * len(verdict.patches.meanings)
    return is_full or (1 - verdict.chances[0]) * verdict.expected > WORTH_A_CLOSER_LOOK


def _reconciled(coarse: Verdict, close: Verdict) -> Verdict:
    """One look can be too far off to show what a thing is, and another so close that it cuts things in pieces."""
    # Crowds are undercounted, so a closer look that finds far fewer has lost some. A look that expects nearly
    # as many as it has candidates is only guessing.
    seen = min(coarse.expected, len(coarse.rows) / 2)
    kept = coarse if seen > max(close.expected * FAR_MORE, SURELY_A_CROWD) else close
    absence = min(coarse.chances[0], close.chances[0])
    return kept._replace(chances=np.append(absence, kept.chances[1:] * (1 - absence) / kept.chances[1:].sum()))


def read_vocabulary(config: Mapping[str, Any], weights: Mapping[str, np.ndarray], vector_of: Callable) -> Vocabulary:
    probes = {key.removeprefix("probes."): value for key, value in weights.items() if key.startswith("probes.")}
    return Vocabulary(config["names"], weights["rivals"], config["probed"], probes, vector_of)


class InstanceCounter(TrainedCounter):
    spec: EncoderSpec

    def __init__(self, folder: Path, manifest: Manifest, spec: EncoderSpec) -> None:
        super().__init__(folder, manifest, spec)
        self.vocabulary = read_vocabulary(manifest.config, read_weights(folder, manifest), self.vector_of)
        self.vector_of = self.vocabulary.vector
        self._question = lru_cache(maxsize=4096)(self.vocabulary.question)

    def make_fast(self) -> None:
        super().make_fast()
        self.spec = replace(self.spec, patches=min(FAST_PATCHES, self.spec.patches))

    def answer(self, view: View, queries: Sequence[Query]) -> list[Count]:
        names = names_of(queries)
        asked = [(None, name) if name in self.vocabulary.rows else split_colour(name) for name in names]
        nouns = list(dict.fromkeys(noun for _, noun in asked))
        verdicts = dict(zip(nouns, self.verdicts(view, list(map(self._question, nouns))), strict=True))
        return [self._result(view, verdicts[noun], colour, noun) for colour, noun in asked]

    def _result(self, view: View, verdict: Verdict | None, colour: str | None, noun: str) -> Count:
        if verdict is None:
            return Count(0, 0.0, 0, 0)
        chances, boxes = verdict.chances, verdict.patches.features["boxes"][verdict.rows]
        if chances[0] < 0.5 and len(boxes) >= MOST and verdict.expected > MOST / 2:
            raise InputError(f"there are more than the limit of {MOST // 2} of {noun}: count a region at a time")
        scores = verdict.scores * (1 - chances[0])
        if colour:
            colour_scores = verdict.patches.scores(
                np.stack([self.vector_of(f"{one} {noun}") for one in COLOURS]), verdict.rows
            )
            picture = view.photo.resized((COLOUR_SIDE, COLOUR_SIDE), view.region)
            kept = colour_chances(picture, boxes, colour_scores)[:, COLOURS.index(colour)]
            order = np.argsort(-kept * scores)
            boxes, scores, chances = boxes[order], (kept * scores)[order], thinned(chances, kept)
        result = from_distribution(chances, self.manifest.calibration["tail"])
        if result.count >= CROWDED:
            result = widened(result, self.manifest.calibration.get("crowd_widening", 1))
        return located(result, view.in_pixels(boxes), scores)

    def verdicts(self, view: View, questions: Sequence[Question]) -> list[Verdict | None]:
        """Each name is looked at as closely as its own count calls for. None means that it is surely absent."""
        verdicts: dict[int, Verdict] = {}
        waiting = {1: dict(enumerate(questions))}
        while waiting:
            asked = waiting.pop(detail := min(waiting))
            patches = self._patches(view, detail)
            for index, verdict in self._look(patches, asked):
                verdicts[index] = _reconciled(verdicts[index], verdict) if index in verdicts else verdict
                closer = next_detail(verdict.expected, detail, view.size, self.spec)
                if closer > detail and _is_worth_a_closer_look(verdict):
                    waiting.setdefault(closer, {})[index] = asked[index]
        return [verdicts.get(index) for index in range(len(questions))]

    def _patches(self, view: View, detail: int) -> Patches:
        return view.kept(
            (self, detail),
            lambda: Patches(view.features(self.spec, detail), Tiling(view.size, detail), self.spec, self.vocabulary),
        )

    def _look(self, patches: Patches, asked: Mapping[int, Question]) -> Iterator[tuple[int, Verdict]]:
        indices = [
            index
            for index, question in asked.items()
            if question.probe is None
            or patches.tiling.is_tiled
            or patches.probe_presence[question.probe] > SURELY_ABSENT
        ]
        examples = [patches.candidates(asked[index]) for index in indices]
        for group in similar_sizes(examples, CANDIDATES_PER_CALL):
            outputs = self.run(batched([examples[place] for place in group]))
            for place, presence, log_chances, expected, logits, _ in zip(group, *outputs, strict=True):
                rows, index = examples[place]["patches"], indices[place]
                chances = count_chances(
                    self._presence(presence, expected, patches, asked[index]), log_chances[: len(rows)]
                )
                order = np.argsort(-logits[: len(rows)])
                scores = 1 / (1 + np.exp(-logits[order].clip(-30, 30)))
                yield index, Verdict(chances, float(expected), patches, rows[order], scores)

    def _presence(self, from_head: float, expected: float, patches: Patches, question: Question) -> float:
        leaning = self.manifest.calibration["leaning"]
        if question.probe is None:
            return from_head + leaning["head"]
        from_probe = patches.probe_presence[question.probe] + leaning["probe"]
        # Many of a thing would have made its probe sure, so a doubtful one must be more of a look-alike.
        return (1 - HEADS_SAY) * from_probe + HEADS_SAY * from_head - np.log(np.clip(expected, 1, 10))
