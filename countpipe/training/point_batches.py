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
SIBLING_SHARE = 0.3
"""How often they come from the other scene of a family, as when one photo's examples count a folder."""


def example_batch(families: Sequence[tuple[Path, Path]], seed: int) -> Arrays:
    """The first scene of each pair is the one to count in, and all those must have one shape."""
    random, scenes = np.random.default_rng(seed), [read_crowd_scene(file) for file, _ in families]
    how_many = random.choice(list(EXAMPLE_COUNTS), p=list(EXAMPLE_COUNTS.values()))
    questions = []
    for encoded, (_, sibling) in zip(scenes, families, strict=True):
        if random.random() < SIBLING_SHARE:
            questions.append((0, _examples(read_crowd_scene(sibling), 0, how_many, random)))
        else:
            odds = np.sqrt(np.bincount(encoded.scene.kinds[encoded.scene.is_clear]))
            kind = random.choice(len(odds), p=odds / odds.sum())
            questions.append((kind, _examples(encoded, kind, how_many, random)))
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


def _examples(encoded: EncodedScene, kind: int, how_many: int, random: np.random.Generator) -> Described:
    """Things of one kind, boxed as loosely as people do."""
    scene = encoded.scene
    options = random.permutation(np.flatnonzero(scene.is_clear & (scene.kinds == kind)))
    if random.random() < 0.2:  # People often box neighbours.
        options = options[np.argsort(np.abs(scene.centres[options] - scene.centres[options[0]]).sum(1))]
    boxes = scene.boxes[np.resize(options, how_many)]
    centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    centres = centres + random.normal(0, 0.04, sizes.shape) * sizes
    sizes = sizes * np.exp(random.normal(0.02, 0.1) + random.normal(0, 0.06, sizes.shape))
    return describe_examples(scene.pixels, encoded.tokens, np.hstack([centres - sizes / 2, centres + sizes / 2]))
