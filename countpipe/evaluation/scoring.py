"""Asking a counter a dataset's questions, by the same path as a user's photo."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from countpipe.counting.counter import Counter
from countpipe.counting.query import Query
from countpipe.counting.views import StoredView
from countpipe.data.dataset import Dataset
from countpipe.encoders.store import Store, Wanted
from countpipe.progress import in_threads, progress

ANSWER_COLUMNS = ["predicted", "estimate", "low", "high"]


def predictions(counter: Counter, dataset: Dataset, pairs: pd.DataFrame, embeddings: Path) -> pd.DataFrame:
    """The pairs with the counter's answers. Features come from the store under ``embeddings``, or are added to it."""
    pairs = pairs.reset_index(drop=True)
    rows_of = pairs.groupby("image").indices
    photos = dataset.photos[dataset.photos["image"].isin(list(rows_of))]
    names = pairs["object"].map({name: counter.understand(name) for name in pairs["object"].unique()}).to_numpy()
    store = Store(embeddings, counter.spec) if counter.spec else None
    if store:
        store.embed(map(Wanted, photos["path"], photos["content"]))

    def answer(photo: Any) -> list[tuple]:
        view = StoredView(photo, store, dataset.given_boxes(photo.image))
        results = counter.answer(view, [Query(name) for name in names[rows_of[photo.image]]])
        return [(result.count, result.estimate, result.low, result.high) for result in results]

    answers = np.zeros((len(pairs), len(ANSWER_COLUMNS)))
    answered = zip(photos["image"], in_threads(answer, photos.itertuples()), strict=True)
    for image, values in progress("Scoring", len(photos), iterable=answered, unit="photo"):
        answers[rows_of[image]] = values
    return pairs.join(pd.DataFrame(answers, columns=ANSWER_COLUMNS).astype({"predicted": int, "low": int, "high": int}))
