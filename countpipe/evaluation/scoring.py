"""Asking a counter a dataset's questions, by the same path as a user's photo."""

from __future__ import annotations

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from countpipe.counting.bundle import MANIFEST, WEIGHTS, read_manifest
from countpipe.counting.counter import Counter, TrainedCounter
from countpipe.counting.loading import load_counter
from countpipe.counting.query import Query
from countpipe.counting.result import Count
from countpipe.counting.views import StoredView, View
from countpipe.data.dataset import Dataset
from countpipe.data.photos import Photo
from countpipe.encoders.spec import local_precision
from countpipe.encoders.store import Store, Wanted
from countpipe.errors import InputError
from countpipe.files import atomically, digest, file_digest
from countpipe.kinds import kind_named, photo_kinds
from countpipe.kinds.description import PhotoKind
from countpipe.progress import in_threads, progress

ANSWER_TYPES = {
    "predicted": "int64",
    "estimate": "float64",
    "low": "int64",
    "high": "int64",
    "needs_review": "bool",
    "points": "object",
    "boxes": "object",
}
"""The points and boxes are float32 bytes; ``places`` reads them."""
_REFUSED = Count(0, 0.0, 0, 0, needs_review=True)


def predictions(counter: Counter, dataset: Dataset, pairs: pd.DataFrame, embeddings: Path) -> pd.DataFrame:
    """The pairs with the counter's answers. Features come from the store under ``embeddings``, or are added to it."""
    pairs = pairs.reset_index(drop=True)
    rows_of = pairs.groupby("image").indices
    photos = dataset.photos[dataset.photos["image"].isin(list(rows_of))]
    names = pairs["object"].map({name: counter.understand(name) for name in pairs["object"].unique()}).to_numpy()
    store = Store(embeddings, counter.spec) if counter.spec and _stores_features(counter) else None
    if store:
        store.embed(map(Wanted, photos["path"], photos["content"]))

    def answer(photo: Any) -> list[Count]:
        queries = [Query(name) for name in names[rows_of[photo.image]]]
        is_fresh = counter.spec and not store
        view = View(Photo(photo.path)) if is_fresh else StoredView(photo, store, dataset.given_boxes(photo.image))
        try:
            return counter.answer(view, queries)
        except InputError:  # A photo beyond this counter's limits is scored as one in which it found nothing.
            return [_REFUSED] * len(queries)

    answers: list[Any] = [None] * len(pairs)
    answered = zip(photos["image"], in_threads(answer, photos.itertuples()), strict=True)
    for image, results in progress("Scoring", len(photos), iterable=answered, unit="photo"):
        for row, one in zip(rows_of[image], results, strict=True):
            located = (np.array(values, np.float32).tobytes() for values in (one.points, one.boxes))
            answers[row] = (one.count, one.estimate, one.low, one.high, one.needs_review, *located)
    return pairs.join(pd.DataFrame(answers, columns=list(ANSWER_TYPES)).astype(ANSWER_TYPES))


def places(row: Any) -> tuple[np.ndarray, np.ndarray]:
    """The points and the boxes of a row of predictions, in pixels."""
    points, boxes = (np.frombuffer(row[name], np.float32) for name in ("points", "boxes"))
    return points.reshape(-1, 2), boxes.reshape(-1, 4)


def _stores_features(counter: Counter) -> bool:
    return not isinstance(counter, TrainedCounter) or any(
        kind.name == counter.manifest.kind and kind.embeddings for kind in photo_kinds()
    )


def model_digest(folder: Path) -> str:
    """The same for a model and for its registered copy."""
    manifest = json.loads((folder / MANIFEST).read_bytes())
    return digest(file_digest(folder / WEIGHTS), manifest | {"dataset_objects": None})


class SavedModel:
    """A model's folder, and its answers on one dataset. It answers for each photo and object only once."""

    def __init__(self, folder: Path, dataset: Dataset, embeddings: Path, cache: Path, code_version: object) -> None:
        self.folder, self.dataset, self.embeddings = folder, dataset, embeddings
        self.manifest, self.digest = read_manifest(folder), model_digest(folder)
        # A model for shapes is handed the labels' boxes, so its answers depend on them.
        self._sees_only_photos = isinstance(kind_named(self.manifest.kind), PhotoKind)
        reads = local_precision() if self._sees_only_photos else dataset.fingerprint
        self.cache_file = cache / f"{digest(self.digest, reads, code_version, list(ANSWER_TYPES))}.parquet"

    @cached_property
    def counter(self) -> TrainedCounter:
        return load_counter(self.folder)

    @cached_property
    def _known(self) -> pd.DataFrame:
        if self.cache_file.exists():
            return pd.read_parquet(self.cache_file)
        types = {"photo": "str", "object": "str"} | ANSWER_TYPES
        return pd.DataFrame(columns=list(types)).astype(types)

    def answers(self, pairs: pd.DataFrame) -> pd.DataFrame:
        """The pairs, with its answers."""
        contents = self.dataset.photos.set_index("image")["content"]
        asked = pairs.assign(photo=pairs["image"].map(contents) if self._sees_only_photos else pairs["image"])
        asked = asked.astype({"photo": "str", "object": "str"})
        by = ["photo", "object"]
        is_known = pd.MultiIndex.from_frame(asked[by]).isin(pd.MultiIndex.from_frame(self._known[by]))
        if len(missing := asked[~is_known].drop_duplicates(by)):
            new = predictions(self.counter, self.dataset, missing, self.embeddings)[self._known.columns]
            self._known = pd.concat([self._known, new], ignore_index=True)
            with atomically(self.cache_file) as draft:
                self._known.to_parquet(draft, index=False)
        return asked.merge(self._known, on=by, how="left").drop(columns="photo")
