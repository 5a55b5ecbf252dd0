"""The instance counter's training examples, made once and kept on disk as ready batches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from countpipe.counting.batches import Example, batched, similar_sizes
from countpipe.counting.boxes import overlaps
from countpipe.counting.candidates import Patches, Question, Vocabulary
from countpipe.counting.closer_looks import detail_for
from countpipe.counting.policy import NEWEST_POLICY
from countpipe.data.dataset import Dataset
from countpipe.data.names import canonical
from countpipe.encoders.spec import EncoderSpec
from countpipe.encoders.store import Store, Wanted
from countpipe.encoders.tiling import Tiling
from countpipe.models.rivals import RIVALS
from countpipe.progress import progress

UNSEEN_SCORE = -5.5
MATCHING_OVERLAP = 0.25
# By count: how often a known name's pair is also taught as if the name were new.
AS_NEW_NAME = (0.55, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0)
# COCO often puts one box round a heap of these, which must not be taught as the way to count.
LABELLED_IN_GROUPS = ("apple", "banana", "book", "broccoli", "cake", "carrot", "orange", "pizza", "sandwich", "skis")
POOL = 4096


def training_detail(count: int, size: tuple[int, int], spec: EncoderSpec) -> int:
    """Tiling goes by an estimate, so photos a little short of crowded are taught in tiles too."""
    return detail_for(count * 1.25, size, spec, NEWEST_POLICY.crowds)


def wanted_views(dataset: Dataset, spec: EncoderSpec) -> list[Wanted]:
    """Every photo whole, and the tiles that its crowded objects need."""
    rows = dataset.counts[["image", "count"]].merge(dataset.photos[dataset.photos["split"] != "unused"], on="image")
    details = [
        training_detail(*row, spec)
        for row in zip(rows["count"], zip(rows["width"], rows["height"], strict=True), strict=True)
    ]
    views = [Wanted(*view) for view in zip(rows["path"], rows["content"], details, strict=True)]
    return list(dict.fromkeys([*(view._replace(detail=1) for view in views), *views]))


def labelled(example: Example, count: int, lower_bound: bool, boxes: np.ndarray) -> Example:
    """Add the answer, and which labelled box each candidate is on if every instance has one."""
    length = len(example["real"])
    group, fit, taught = np.zeros(length, np.int64), np.zeros(length, np.float32), np.zeros(length, bool)
    if len(boxes) == count and np.isfinite(boxes).all():
        if count:
            overlap = overlaps(example["boxes"], boxes)
            nearest, best = overlap.argmax(1), overlap.max(1)
            fit[:] = np.where(best >= MATCHING_OVERLAP, (best / (overlap.max(0)[nearest] + 1e-9)) ** 2, 0)
            group[:] = np.unique(nearest, return_inverse=True)[1]
        # Beside a crowd, a candidate with no box may well be an instance.
        taught[:] = (fit > 0) | (not lower_bound)
    answer: dict[str, Any] = {
        "count": np.float32(count),
        "lower_bound": np.bool_(lower_bound),
    }
    answer |= {"group": group, "fit": fit, "taught": taught}
    return example | {key: np.array(value) for key, value in answer.items()}


class ExampleMaker:
    def __init__(self, dataset: Dataset, vocabulary: Vocabulary, seed: int) -> None:
        self.dataset, self.vocabulary = dataset, vocabulary
        self.random = np.random.default_rng(seed)
        self.has_zeros = bool((dataset.counts["count"] == 0).any()) or (
            dataset.photos["exhaustive"].any() and len(dataset.objects) > 1
        )
        self.labelled_names = set(map(canonical, dataset.objects))
        self.questions: dict[str, Question] = {}

    def question(self, name: str) -> Question:
        if name not in self.questions:
            self.questions[name] = self.vocabulary.question(canonical(name))
        return self.questions[name]

    def examples(self, pairs: pd.DataFrame, store: Store, teaching: bool) -> Iterator[Example]:
        """Examples for the pairs, photo by photo in a random order."""
        pairs = pairs.drop_duplicates(["image", "object"])
        rows_of = pairs.groupby("image").indices
        columns = [pairs[column].to_numpy() for column in ("object", "count", "lower_bound")]
        photos = self.dataset.photos[self.dataset.photos["image"].isin(list(rows_of))]
        photos = photos.iloc[self.random.permutation(len(photos))]
        for photo in progress("Finding candidates", len(photos), iterable=photos.itertuples(), unit="photo"):
            asked = list(zip(*(column[rows_of[photo.image]] for column in columns), strict=True))
            yield from self._of_photo(photo, asked, store, teaching)

    def _of_photo(self, photo: Any, asked: list[tuple], store: Store, teaching: bool) -> Iterator[Example]:
        size = (photo.width, photo.height)
        details = {1, *(training_detail(count, size, store.spec) for _, count, _ in asked)}
        looks = {
            detail: Patches(
                store.features(Wanted(photo.path, photo.content, detail)),
                Tiling(size, detail),
                store.spec,
                self.vocabulary,
            )
            for detail in details
        }
        objects, boxes, crowd = self.dataset.instances_of(photo.image)
        absent = self._surely_absent(looks[1])
        for name, count, lower_bound in asked + [(name, 0, False) for name in absent]:
            own_boxes = boxes[(objects == name) & ~crowd]
            closest = training_detail(count, size, store.spec) if count else max(details)
            for question in self._phrasings(name, count, photo.exhaustive) if teaching else [self.question(name)]:
                for detail in {1, closest}:
                    example = labelled(looks[detail].candidates(question), count, lower_bound, own_boxes)
                    yield example | {"final": np.array(detail == closest)}

    def _surely_absent(self, patches: Patches) -> list[str]:
        if self.has_zeros:
            return []
        # With no zero among its labels, the head would unlearn saying "none". Unlisted pairs are unknown, so
        # it is shown an everyday thing from outside the dataset that the encoder sees nothing like.
        unseen = [
            name for name, score in zip(RIVALS, patches.rival_scores.max(0), strict=False) if score < UNSEEN_SCORE
        ]
        unseen = [name for name in unseen if name not in self.labelled_names]
        return [unseen[self.random.integers(len(unseen))]] if unseen else []

    def _phrasings(self, name: str, count: int, is_real: bool) -> Iterator[Question]:
        """The name itself, and at times the same as a word that is new to the head and weak to the encoder."""
        yield (question := self.question(name))
        if not question.row or (is_real and name in LABELLED_IN_GROUPS):
            return
        times = AS_NEW_NAME[min(count, len(AS_NEW_NAME) - 1)]
        for _ in range(int(times + self.random.random())):
            # A shorter vector lowers every score. Single objects are spared, or "faint" would come to mean "one".
            strength = self.random.uniform(0.75, 1) if count > 1 else 1
            yield question._replace(vector=question.vector * strength, row=0, probe=None, is_familiar=False)


def in_batches(examples: Iterable[Example], candidates_per_batch: int) -> Iterator[Example]:
    """Sort pools of examples by length into batches. Memory holds one pool, whatever the dataset's size."""
    examples = iter(examples)
    while pool := list(islice(examples, POOL)):
        yield from (batched([pool[index] for index in group]) for group in similar_sizes(pool, candidates_per_batch))
