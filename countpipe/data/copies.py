"""Finding the photos that are copies of each other, so that none is both trained on and held out."""

from __future__ import annotations

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from countpipe.data.catalog import THUMBNAIL_SIDE, boxes_as_shares
from countpipe.data.labels import CORNERS, Labels
from countpipe.data.photos import Photo

# Resizing or recompressing a photo moves no pixel of its thumbnail, or of a closer look, by more than these.
_COPY_TOLERANCE, _CLOSE_TOLERANCE, _CLOSE_SIDE = 20, 52, 48
# As a share of the photo: how far apart two people, or one on two days, put the centre of one object.
_PLACE_TOLERANCE = 0.03


class _PhotoLabels(NamedTuple):
    counts: Counter[str]
    centres: list[np.ndarray]


def copy_groups(photos: pd.DataFrame, labels: Labels) -> np.ndarray:
    """A number for each photo, shared by its copies: the same, resized, recompressed or augmented by Roboflow."""
    pixels = np.frombuffer(b"".join(photos["thumbnail"]), np.uint8).reshape(len(photos), -1).astype(np.int16)
    third = THUMBNAIL_SIDE // 3
    coarse = pixels.reshape(-1, 3, third, 3, third, 3).mean((2, 4)).reshape(len(photos), -1)
    _, nearest = KDTree(coarse).query(coarse, k=8, p=np.inf, distance_upper_bound=_COPY_TOLERANCE / 4)
    first, rank = np.nonzero(nearest < len(photos))
    second = nearest[first, rank]
    alike = (first != second) & (np.abs(pixels[first] - pixels[second]).max(1) <= _COPY_TOLERANCE)

    # Two frames from a fixed camera can differ by things too small for a thumbnail, or for anything but their labels.
    @lru_cache(maxsize=4096)
    def close_up(row: int) -> np.ndarray:
        return np.asarray(Photo(photos["path"].iloc[row]).resized((_CLOSE_SIDE, _CLOSE_SIDE)), np.int16)

    labelled = _labels_of_rows(np.union1d(first[alike], second[alike]), photos, labels)
    for link in np.flatnonzero(alike):
        one, other = first[link], second[link]
        alike[link] = (
            _have_same_labels(labelled[one], labelled[other])
            and np.abs(close_up(one) - close_up(other)).max() <= _CLOSE_TOLERANCE
        )
    links = [(first[alike], second[alike])]
    originals = photos["image"].str.extract(r"([^/]+)\.rf\.\w+\.\w+$")[0].fillna(photos["content"])
    for keys in (photos["content"], originals):
        _, first_with_key, key_of = np.unique(pd.factorize(keys)[0], return_index=True, return_inverse=True)
        links.append((np.arange(len(photos)), first_with_key[key_of]))
    ends = np.concatenate(links, axis=1)
    return connected_components(coo_array((np.ones(ends.shape[1]), tuple(ends)), (len(photos),) * 2))[1]


def _labels_of_rows(rows: np.ndarray, photos: pd.DataFrame, labels: Labels) -> dict[int, _PhotoLabels]:
    images = photos["image"].iloc[rows]
    found = {image: _PhotoLabels(Counter(), []) for image in images}
    for image, name, count in labels.stated[labels.stated["image"].isin(images)].itertuples(index=False):
        found[image].counts[name] = count
    instances = boxes_as_shares(labels.instances[labels.instances["image"].isin(images)], photos)
    centres = instances[CORNERS].to_numpy().reshape(-1, 2, 2).mean(1)
    for image, name, centre in zip(instances["image"], instances["object"], centres, strict=True):
        found[image].counts[name] += 1
        if np.isfinite(centre).all():
            found[image].centres.append(centre)
    return {row: found[image] for row, image in zip(rows, images, strict=True)}


def _have_same_labels(one: _PhotoLabels, other: _PhotoLabels) -> bool:
    if one.counts != other.counts:
        return False
    if not (one.centres and other.centres):
        return True
    return KDTree(one.centres).query(other.centres, p=np.inf)[0].max() <= _PLACE_TOLERANCE
