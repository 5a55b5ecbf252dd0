"""Batches for the shipped point counter: a scene, one of its kinds to count, and some examples of that kind."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from countpipe.counting.point_examples import Described, describe_examples
from countpipe.training.loop import Arrays
from countpipe.training.point_scenes import EncodedScene, read_crowd_scene
from countpipe.training.point_targets import target_maps

EXAMPLE_COUNTS = {1: 0.14, 2: 0.08, 3: 0.55, 5: 0.13, 8: 0.1}
ABSENT_SHARE = 0.06
"""How often the examples come from another scene, so that there is nothing to count."""


def example_batch(files: Sequence[Path], seed: int) -> Arrays:
    """The scenes must have one shape."""
    random, scenes = np.random.default_rng(seed), list(map(read_crowd_scene, files))
    how_many = random.choice(list(EXAMPLE_COUNTS), p=list(EXAMPLE_COUNTS.values()))
    questions = [_question(scene, how_many, random) for scene in scenes]
    rows = []
    for index, ((scene, tokens), (kind, examples)) in enumerate(zip(scenes, questions, strict=True)):
        if random.random() < ABSENT_SHARE:
            kind, examples = -1, questions[index - 1][1]
        is_kind = scene.kinds == kind
        counted = is_kind & ~scene.is_doubtful
        sizes = scene.boxes[counted, 2:] - scene.boxes[counted, :2]
        ignored = scene.boxes[is_kind & scene.is_doubtful]
        targets = target_maps(scene.pixels.shape, scene.centres[counted], sizes, np.zeros(len(sizes)), ignored)
        rows.append({"pixels": scene.pixels, "tokens": tokens, **examples, **targets})
    return {name: np.stack([row[name] for row in rows]) for name in rows[0]}


def _question(encoded: EncodedScene, how_many: int, random: np.random.Generator) -> tuple[int, Described]:
    """A kind, more often a numerous one, and examples of it, boxed as loosely as people do."""
    scene = encoded.scene
    odds = np.sqrt(np.bincount(scene.kinds[scene.is_clear]))
    kind = random.choice(len(odds), p=odds / odds.sum())
    options = random.permutation(np.flatnonzero(scene.is_clear & (scene.kinds == kind)))
    # Users' examples are often in another window, or another photo, than most of the things.
    if random.random() < 0.35:
        options = options[np.argsort(np.abs(scene.centres[options] - scene.centres[options[0]]).sum(1))]
    boxes = scene.boxes[np.resize(options, how_many)]
    centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    centres = centres + random.normal(0, 0.04, sizes.shape) * sizes
    sizes = sizes * np.exp(random.normal(0.02, 0.1) + random.normal(0, 0.06, sizes.shape))
    return kind, describe_examples(scene.pixels, encoded.tokens, np.hstack([centres - sizes / 2, centres + sizes / 2]))
