"""Which side each photo is on: train, validation (for choosing) or test (for reporting only)."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from countpipe.data.catalog import THUMBNAIL_SIDE
from countpipe.data.photos import Photo
from countpipe.errors import CountpipeError

TRAIN, VALIDATION, TEST, UNUSED = "train", "validation", "test", "unused"
VALIDATION_SHARE = 0.1
TEST_SHARE = 0.2
# Resizing or recompressing a photo moves no pixel of its thumbnail, or of a closer look, by more than these.
_COPY_TOLERANCE, _CLOSE_TOLERANCE, _CLOSE_SIDE = 20, 52, 48


def assign_splits(photos: pd.DataFrame, earlier: Mapping[str, str], validation_share: float) -> pd.Series:
    """Sides by a hash of the content. ``earlier`` maps content to a side that it keeps; copies share a side."""
    given = photos["given_split"].fillna(TRAIN)
    if not (given == TRAIN).any():
        given[:] = TRAIN  # One held-out file on its own is simply a dataset.
    # Labels with one held-out part report on it, as on COCO's val2017. With two, the first is for choosing.
    given = given.replace("val", VALIDATION if (given == TEST).any() else TEST)
    held_out = given.where(given != TRAIN)
    shares = {TEST: TEST_SHARE, VALIDATION: validation_share}
    shares = {side: share for side, share in shares.items() if not (held_out == side).any()}

    group = pd.Series(copy_groups(photos), index=photos.index)
    draw = photos["content"].groupby(group).transform("min").map(lambda content: int(content[:8], 16) / 16**8)
    drawn = pd.Series(np.array([*shares, TRAIN])[np.searchsorted(np.cumsum(list(shares.values())), draw)], photos.index)
    kept = photos["content"].map(earlier).astype("str").where(lambda side: side.isin([*shares, TRAIN]))
    splits = kept.groupby(group).transform("first").fillna(drawn)
    splits = kept.fillna(splits).mask(held_out.groupby(group).transform("count") > 0, UNUSED)
    splits = held_out.fillna(splits)

    for side in (*shares, TRAIN):  # By chance, a small dataset can leave a side empty.
        groups_on = group[held_out.isna() & (splits != UNUSED)].groupby(splits).nunique()
        if side not in groups_on and groups_on.max() > 1:
            splits[group == group[draw[splits == groups_on.idxmax()].idxmin()]] = side
    # A copy of a photo that is held out is not trained on.
    rank = splits.map({UNUSED: 0, TRAIN: 1, VALIDATION: 2, TEST: 3})
    splits = splits.mask(rank < rank.groupby(group).transform("max"), UNUSED)
    if not {TRAIN, VALIDATION, TEST} <= set(splits):
        raise CountpipeError(f"{group.nunique()} different photos are too few to train, validate and test on")
    return splits.astype("str")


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
