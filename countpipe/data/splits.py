"""Which side each photo is on: train, validation (for choosing) or test (for reporting only)."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from countpipe.data.copies import copy_groups
from countpipe.data.labels import Labels

TRAIN, VALIDATION, TEST, UNUSED = "train", "validation", "test", "unused"
VALIDATION_SHARE = 0.1
TEST_SHARE = 0.2
SMALL_DATASET = 300
FEWEST_PHOTOS_FOR_A_TEST = 10
ENOUGH_VALIDATION_PHOTOS = 30


def assign_splits(
    photos: pd.DataFrame, labels: Labels, earlier: Mapping[str, str], validation_share: float
) -> pd.Series:
    """Each photo's split. ``earlier`` maps content to a split that it keeps, and copies share a split."""
    held_out = _held_out_by_the_labels(photos["given_split"])
    open_splits = [split for split in (TEST, VALIDATION) if not (held_out == split).any()]
    group = pd.Series(copy_groups(photos, labels), index=photos.index)
    is_free = held_out.groupby(group).transform("count") == 0

    kept = photos["content"].map(earlier).astype("str").where(lambda split: split.isin([*open_splits, TRAIN]))
    groups = pd.DataFrame({"content": photos["content"], "kept": kept})[is_free].groupby(group)
    of_group = _drawn(groups["content"].min(), groups["kept"].first(), open_splits, validation_share)
    splits = held_out.fillna(kept.fillna(group.map(of_group).astype("str")).where(is_free, UNUSED))

    # A copy of a photo that is held out is not trained on.
    rank = splits.map({UNUSED: 0, TRAIN: 1, VALIDATION: 2, TEST: 3})
    splits = splits.mask(rank < rank.groupby(group).transform("max"), UNUSED)
    if not (splits == TRAIN).any():  # The training photos were removed, or all are copies of held-out ones.
        splits[group == group[rank.idxmin()]] = TRAIN
    return splits.astype("str")


def _held_out_by_the_labels(given: pd.Series) -> pd.Series:
    given = given.fillna(TRAIN).astype("str")
    if not (given == TRAIN).any():
        given[:] = TRAIN  # One held-out file on its own is simply a dataset.
    # Labels with one held-out part report on it, as on COCO's val2017. With two, the first is for choosing.
    given = given.replace("val", VALIDATION if (given == TEST).any() else TEST)
    return given.where(given != TRAIN)


def _drawn(content: pd.Series, kept: pd.Series, open_splits: list[str], validation_share: float) -> pd.Series:
    """A split for each group of copies. Those that have none yet are placed by the hash of their content."""
    new = content[kept.isna()].sort_values()
    if len(content) >= SMALL_DATASET:
        edges = np.cumsum([TEST_SHARE if split == TEST else validation_share for split in open_splits])
        places = np.searchsorted(edges, [int(value[:8], 16) / 16**8 for value in new])
        return kept.fillna(pd.Series(np.array([*open_splits, TRAIN])[places], new.index))
    # Chance alone would give a small dataset lopsided splits, so each is filled to its size instead.
    sizes = _small_split_sizes(len(content), open_splits, validation_share)
    wanted = [split for split in open_splits for _ in range(sizes[split] - (kept == split).sum())]
    if kept.notna().any():  # A split that is short must not take all of the photos that were added.
        wanted = sorted(wanted, reverse=True)[: math.ceil(len(new) / 2)]
    return kept.fillna(pd.Series([*wanted, *[TRAIN] * len(new)][: len(new)], new.index, dtype="str"))


def _small_split_sizes(photo_count: int, open_splits: list[str], validation_share: float) -> dict[str, int]:
    test = int(photo_count * TEST_SHARE) if TEST in open_splits and photo_count >= FEWEST_PHOTOS_FOR_A_TEST else 0
    # Models are compared on the validation photos, and a tenth of a small dataset is too few to tell them apart.
    validation = max(min((photo_count - test) // 3, ENOUGH_VALIDATION_PHOTOS), int(photo_count * validation_share))
    return {TEST: test, VALIDATION: validation}
