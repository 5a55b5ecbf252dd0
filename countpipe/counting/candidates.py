"""From a photo's patches to the few that may be the asked object, described for the head."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from countpipe.counting.batches import FEWEST, Example
from countpipe.counting.objectness import objectness
from countpipe.counting.policy import NEWEST_POLICY, Policy
from countpipe.encoders.family import Features
from countpipe.encoders.spec import EncoderSpec
from countpipe.encoders.text import unit
from countpipe.encoders.tiling import Tiling
from countpipe.models.probe_scores import patch_logits, presence_logits
from countpipe.models.rivals import EVERYDAY, FAMILIAR, RIVALS

CUES = 20
PROBED_PATCHES = 96
# With this many of the photo's pixels across a patch, more do not make it sharper to the encoder.
SHARP_PATCH = 21


class Question(NamedTuple):
    vector: np.ndarray
    row: int
    """The name's own row in the head, or 0."""
    probe: int | None
    is_familiar: bool
    kinship: np.ndarray
    """The cosine between this name and each rival."""


class Vocabulary:
    """What a model knows of names. Its rivals are ``RIVALS``, then the objects of its first dataset."""

    def __init__(
        self,
        names: Sequence[str],
        rivals: np.ndarray,
        probed: Sequence[str],
        probes: Mapping[str, np.ndarray],
        vector_of: Callable[[str], np.ndarray],
    ) -> None:
        self.rows = {name: row for row, name in enumerate(names, start=1)}
        self.probed = {name: column for column, name in enumerate(probed)}
        self.rivals, self.probes, self.vector_of = unit(rivals), probes, vector_of

    def vector(self, name: str) -> np.ndarray:
        """A probed name's vector is in the model, which spares loading the text encoder."""
        return self.probes["vectors"][self.probed[name]] if name in self.probed else self.vector_of(name)

    def question(self, name: str) -> Question:
        vector = self.vector(name)
        return Question(vector, self.rows.get(name, 0), self.probed.get(name), name in FAMILIAR, self.rivals @ vector)


class Patches:
    """One look at a photo, ready to be asked about any number of objects."""

    def __init__(
        self,
        features: Features,
        tiling: Tiling,
        spec: EncoderSpec,
        vocabulary: Vocabulary,
        policy: Policy = NEWEST_POLICY,
    ) -> None:
        self.features, self.tiling, self.policy = features, tiling, policy
        # Along a patch's side, on the encoder's whole grid, so that --fast looks closer at no more photos.
        patch_count = features["grid"].prod() * spec.rules.most_patches / spec.patches
        self.pixels_per_patch = float(np.sqrt(np.prod(tiling.size) / patch_count))
        self.about = _about_patches(features, tiling.size, spec)
        self.meanings = unit(features["meanings"])
        self.shift, self.scale = features["calibration"].astype(np.float32).T[..., None]
        self.rival_scores = self.scores(vocabulary.rivals)
        self.thingness = self.rival_scores.max(1)
        self.familiar_scores = familiar = self.rival_scores[:, len(EVERYDAY) : len(RIVALS)]
        self.probed_scores = self.scores(vocabulary.probes["vectors"])
        self.probed_rows = rows = np.argsort(-np.hstack([familiar, self.probed_scores]).max(1))[:PROBED_PATCHES]
        self.probe_logits = patch_logits(vocabulary.probes, self.meanings, self.about, self.probed_scores, familiar, np)
        self.probe_presence = presence_logits(
            vocabulary.probes, self.meanings[rows], self.probe_logits[rows], familiar[rows], np
        )

    @cached_property
    def objectness(self) -> np.ndarray:
        assert self.policy.surfaces
        return objectness(self.features, self.policy.surfaces.weights)

    @cached_property
    def is_featureless(self) -> bool:
        """No patch is clearly a thing: the picture is a bare surface, or a mass of things too small for this look."""
        return bool(self.policy.surfaces and np.sort(self.objectness)[-3:].mean() < self.policy.surfaces.featureless)

    def scores(self, vectors: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return (self.meanings[rows] @ vectors.T + self.shift[rows]) * self.scale[rows]

    def _chosen(self, scores: np.ndarray, widely: bool) -> np.ndarray:
        """Rows, best first: those that score well, and for a hard name those that look like the best ones."""
        rule = self.policy.candidates
        best, order = scores.max(), np.argsort(-scores, kind="stable")
        above = int((scores > max(best - rule.score_window, min(rule.score_floor, best - 1))).sum())
        chosen = np.zeros(len(scores), bool)
        chosen[order[: max(above + rule.spare, FEWEST)]] = True
        if widely:
            promise = (scores + self.thingness) / 2
            examples = np.argsort(-promise)[:6]
            likeness = self.meanings @ unit(np.exp(2 * (promise[examples] - promise.max())) @ self.meanings[examples])
            chosen |= promise > promise.max() - rule.promise_window
            chosen |= (likeness > np.median(likeness[examples]) - rule.likeness_window) & (
                scores > best - rule.likeness_score_window
            )
        return order[chosen[order]][: rule.most]

    def candidates(self, question: Question) -> Example:
        scores = self.scores(question.vector[None])[:, 0]
        rows = self._chosen(scores, widely=self.tiling.is_tiled or not question.is_familiar)
        scores, best = scores[rows], scores[rows[0]]
        rivals = np.where(question.kinship > 0.999, -20, self.rival_scores[rows])
        everyday, labelled = rivals[:, : len(EVERYDAY)].max(1), rivals[:, len(EVERYDAY) :].max(1)
        probed = (
            np.zeros_like(scores) if question.probe is None else self.probe_logits[rows, question.probe].clip(-8, 6) / 2
        )
        about_question = [
            (scores + 3) / 2,
            (scores - best) / 2,
            (everyday + 3) / 2,
            (labelled + 3) / 2,
            (scores - everyday) / 2,
            (scores - labelled).clip(-6, 6) / 2,
            np.full_like(scores, (best + 3) / 2),
            probed,
            probed - probed.max(),
            np.full_like(scores, question.probe is not None),
        ]
        return {
            "meanings": self.features["meanings"][rows],
            "cues": np.hstack([np.stack(about_question, axis=1), self.about[rows]], dtype=np.float32),
            "boxes": self.features["boxes"][rows],
            "patches": rows,
            "real": np.ones(len(rows), dtype=bool),
            "name": np.array(question.row),
        }


def _about_patches(features: Features, size: tuple[float, float], spec: EncoderSpec) -> np.ndarray:
    """What is known of each patch before any name is asked: its calibration, its box, and how sharp the look was."""
    boxes, grid = features["boxes"], features["grid"]
    shift, scale = features["calibration"].astype(np.float32).T[..., None]
    # Nothing here may tell how finely a photo was tiled: in training, that would give away its count.
    extent, centre = (boxes[:, 2:] - boxes[:, :2]).clip(1e-3) * grid, (boxes[:, 2:] + boxes[:, :2]) / 2
    patches = min(grid.prod(), spec.rules.most_patches)
    sharpness = np.log2(min(np.sqrt(size[0] * size[1] / patches), SHARP_PATCH) / SHARP_PATCH)
    return np.hstack(
        [
            (shift + 0.68) * 10,
            (scale - 13) / 2,
            np.log(extent) - 1,
            np.sqrt(extent.prod(1, keepdims=True) / patches) * 2,
            np.abs(centre - 0.5) * 3,
            np.minimum(boxes[:, :2], 1 - boxes[:, 2:]).min(1, keepdims=True).clip(max=0.03) * 30,
            np.tile([sharpness, np.log(patches / 400)], (len(boxes), 1)),
        ],
        dtype=np.float32,
    )
