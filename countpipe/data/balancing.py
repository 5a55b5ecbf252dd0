"""The training pairs: every present pair, some absent ones, and rare counts repeated."""

from __future__ import annotations

import numpy as np
import pandas as pd

from countpipe.data.dataset import Dataset

TOP_BUCKET = 10
ABSENT_PER_PHOTO = 3
BALANCE_RATIO = 50.0


def count_buckets(pairs: pd.DataFrame) -> pd.Series:
    return pairs["count"].clip(upper=TOP_BUCKET)


def listed_and_absent_pairs(
    dataset: Dataset, split: str, absent_per_photo: int = ABSENT_PER_PHOTO, seed: int = 0
) -> pd.DataFrame:
    """One side's listed pairs, and seeded absent pairs from the photos that were labelled in full."""
    listed = dataset.listed_pairs(split)
    photos = dataset.photos_in(split)
    images = pd.Index(photos.loc[photos["exhaustive"], "image"])
    objects = pd.Index(dataset.objects)
    order = np.random.default_rng(seed).random((len(images), len(objects)), dtype=np.float32)
    rows, columns = images.get_indexer(listed["image"]), objects.get_indexer(listed["object"])
    order[rows[rows >= 0], columns[rows >= 0]] = np.inf
    chosen = order.argsort(1)[:, :absent_per_photo]
    rows, ranks = np.nonzero(np.isfinite(np.take_along_axis(order, chosen, 1)))
    absent = pd.DataFrame({"image": images[rows], "object": objects[chosen[rows, ranks]]})
    return pd.concat([listed, absent.assign(count=0, lower_bound=False)], ignore_index=True)


def rebalanced(pairs: pd.DataFrame, ratio: float = BALANCE_RATIO, seed: int = 0) -> pd.DataFrame:
    """Repeat rows of rare counts until no count is over ``ratio`` times as common as another. None is dropped."""
    random = np.random.default_rng(seed)
    buckets = pairs.groupby(count_buckets(pairs)).indices.values()
    floor = int(np.ceil(max(map(len, buckets), default=0) / ratio))
    repeats = [np.resize(random.permutation(rows), max(0, floor - len(rows))) for rows in buckets]
    return pairs.iloc[np.concatenate([np.arange(len(pairs)), *repeats])].reset_index(drop=True)
