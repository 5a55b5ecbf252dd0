"""Dealing a job's photos into folds for cross-validation."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import compress, cycle
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.sparse.csgraph import connected_components

from countpipe.data.photos import Photo
from countpipe.progress import in_threads
from countpipe.training.point_labels import MarkedPhoto

FOLDS = 4
SAME_SCENE = 0.8
"""The correlation of two photos' coarse detail from which they are frames of one scene."""


def scenes_of(photos: Iterable[MarkedPhoto]) -> list[list[MarkedPhoto]]:
    """The groups that must be held out together, or the range would be calibrated on backgrounds known by heart."""
    ordered = sorted(photos, key=lambda photo: photo.content)
    details = np.array(list(in_threads(_coarse_detail, ordered)))
    count, scene_of = connected_components(details @ details.T > SAME_SCENE)
    # A job that is mostly one scene, such as a fixed camera's, will meet that scene again.
    if np.bincount(scene_of).max() > len(ordered) / 2:
        return [[photo] for photo in ordered]
    return [list(compress(ordered, scene_of == scene)) for scene in range(count)]


class Fold(NamedTuple):
    """The photos that one copy of the network does not learn from."""

    new_scenes: list[MarkedPhoto]
    """They set the threshold and the range, which must hold on a new scene."""
    new_frames: list[MarkedPhoto]
    """Of scenes that it does learn from. A user's next photo is mostly such a one, so models are compared on these."""


def folds_of(scenes: Sequence[list[MarkedPhoto]]) -> list[Fold]:
    """Of about equal photos and things. There are none if holding one out would leave no thing to learn from."""
    folds = [Fold([], []) for _ in range(min(FOLDS, len(scenes)))]
    for scene in sorted(scenes, key=lambda scene: (-len(scene), -_things(scene))):
        own = min(folds, key=lambda fold: (len(fold.new_scenes), _things(fold.new_scenes)))
        own.new_scenes.extend(scene)
        if len(folds) > 2 and sum(len(photo.centres) > 0 for photo in scene) > 1:
            by_things = sorted(scene, key=lambda photo: -len(photo.centres))
            for photo, other in zip(by_things, cycle(fold for fold in folds if fold is not own)):
                other.new_frames.append(photo)
    return folds if sum(_things(fold.new_scenes) > 0 for fold in folds) > 1 else []


def _things(photos: Sequence[MarkedPhoto]) -> int:
    return sum(len(photo.centres) for photo in photos)


def _coarse_detail(photo: MarkedPhoto) -> np.ndarray:
    """A unit vector of a thumbnail, less its lighting."""
    thumbnail = Photo(photo.path).resized((24, 24)).convert("F")
    lighting = thumbnail.reduce(6).resize(thumbnail.size, Image.Resampling.BILINEAR)
    detail = (np.asarray(thumbnail) - np.asarray(lighting)).ravel()
    return detail / (np.linalg.norm(detail) + 1e-6)
