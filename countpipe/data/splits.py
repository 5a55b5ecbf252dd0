"""Which side each photo is on: train, validation (for choosing) or test (for reporting only)."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from countpipe.data.catalog import THUMBNAIL_SIDE
from countpipe.data.photos import Photo

TRAIN, VALIDATION, TEST, UNUSED = "train", "validation", "test", "unused"
VALIDATION_SHARE = 0.1
TEST_SHARE = 0.2
SMALL_DATASET = 300
FEWEST_PHOTOS_FOR_A_TEST = 10
ENOUGH_VALIDATION_PHOTOS = 30
# Resizing or recompressing a photo moves no pixel of its thumbnail, or of a closer look, by more than these.
_COPY_TOLERANCE, _CLOSE_TOLERANCE, _CLOSE_SIDE = 20, 52, 48


def assign_splits(photos: pd.DataFrame, earlier: Mapping[str, str], validation_share: float) -> pd.Series:
    """Each photo's split. ``earlier`` maps content to a split that it keeps, and copies share a split."""
    held_out = _held_out_by_the_labels(photos["given_split"])
    open_splits = [split for split in (TEST, VALIDATION) if not (held_out == split).any()]
    group = pd.Series(copy_groups(photos), index=photos.index)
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


def copy_groups(photos: pd.DataFrame) -> np.ndarray:
    """A number for each photo, shared by its copies: the same, resized, recompressed or augmented by Roboflow."""
    pixels = np.frombuffer(b"".join(photos["thumbnail"]), np.uint8).reshape(len(photos), -1).astype(np.int16)
    third = THUMBNAIL_SIDE // 3
    coarse = pixels.reshape(-1, 3, third, 3, third, 3).mean((2, 4)).reshape(len(photos), -1)
    _, nearest = KDTree(coarse).query(coarse, k=8, p=np.inf, distance_upper_bound=_COPY_TOLERANCE / 4)
    first, rank = np.nonzero(nearest < len(photos))
    second = nearest[first, rank]
    alike = (first != second) & (np.abs(pixels[first] - pixels[second]).max(1) <= _COPY_TOLERANCE)

    # Two frames from a fixed camera can differ by things too small for a thumbnail.
    @lru_cache(maxsize=4096)
    def close_up(row: int) -> np.ndarray:
        return np.asarray(Photo(photos["path"].iloc[row]).resized((_CLOSE_SIDE, _CLOSE_SIDE)), np.int16)

    for link in np.flatnonzero(alike):
        alike[link] = np.abs(close_up(first[link]) - close_up(second[link])).max() <= _CLOSE_TOLERANCE
    links = [(first[alike], second[alike])]
    originals = photos["image"].str.extract(r"([^/]+)\.rf\.\w+\.\w+$")[0].fillna(photos["content"])
    for keys in (photos["content"], originals):
        _, first_with_key, key_of = np.unique(pd.factorize(keys)[0], return_index=True, return_inverse=True)
        links.append((np.arange(len(photos)), first_with_key[key_of]))
    ends = np.concatenate(links, axis=1)
    return connected_components(coo_array((np.ones(ends.shape[1]), tuple(ends)), (len(photos),) * 2))[1]
