"""How large a job's things are, where the labels are points and do not say."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from countpipe.counting.point_counter import example_counter
from countpipe.counting.point_finder import examples_in, find_points, holding_tiles
from countpipe.counting.point_scales import zoom_for_size
from countpipe.counting.slicing import slices
from countpipe.counting.views import View
from countpipe.data.photos import Photo
from countpipe.evaluation.point_matching import matched
from countpipe.models.point_layout import USUAL_SIZE
from countpipe.progress import in_threads
from countpipe.training.point_labels import MarkedPhoto

SMALLEST, STEP = 5, 1.45
SEARCHED_PHOTOS, TRIAL_SIDE, TRIAL_EXAMPLES = 3, 8.5, 3
"""A trial looks at a square of this many sizes a side."""
CLEARLY_OTHER = 1.3


def with_sizes(photos: Sequence[MarkedPhoto], given: float | None) -> list[MarkedPhoto]:
    """The photos, each with a ``thing_size``, and with a square of that size for each point."""
    by_resolution = defaultdict(list)
    for photo in photos:
        if len(photo.centres) and not photo.thing_size:
            by_resolution[round(math.log2(math.prod(photo.size)))].append(photo)
    sizes = {photo: photo.thing_size for photo in photos if photo.thing_size}
    for group in by_resolution.values():
        sizes |= dict.fromkeys(group, given) if given else _found_sizes(group)
    usual = float(np.median(list(sizes.values())))
    return [
        replace(photo, thing_size=(size := sizes.get(photo, usual)), sides=np.where(photo.sides > 0, photo.sides, size))
        for photo in photos
    ]


def _found_sizes(photos: Sequence[MarkedPhoto]) -> dict[MarkedPhoto, float]:
    """Try squares of each size around some points as examples, and see which size finds the other points."""
    searched = sorted(photos, key=lambda photo: -len(photo.centres))[:SEARCHED_PHOTOS]
    spacings = np.concatenate([KDTree(photo.centres).query(photo.centres, [2])[0][:, 0] for photo in searched])
    largest = max(SMALLEST, min(1.6 * np.median(spacings), min(searched[0].size) / 3))
    candidates = largest / STEP ** np.arange(math.floor(math.log(largest / SMALLEST, STEP)) + 1)
    trials = np.array([list(in_threads(lambda size: _trial(photo, size), candidates)) for photo in searched])  # noqa: B023
    weights = trials[..., 0].mean(0) ** 8 + 1e-12
    size = float(np.exp(np.average(np.log(trials[..., 1]).mean(0), weights=weights)))

    def own_size(photo: MarkedPhoto) -> float:
        quality, seen = _trial(photo, size)
        return size if quality < 0.5 or 1 / CLEARLY_OTHER < seen / size < CLEARLY_OTHER else seen

    return dict(zip(photos, in_threads(own_size, photos), strict=True))


def _trial(photo: MarkedPhoto, size: float) -> tuple[float, float]:
    """How well examples of this size find the points in another part of the photo, and the size of what they find."""
    picture, zoom = Photo(photo.path), zoom_for_size(size, USUAL_SIZE)
    order = np.argsort(np.hypot(*(photo.centres - np.divide(photo.size, 2)).T))
    parts = []
    for middle in photo.centres[order[[0, len(order) // 2]]]:
        extent = np.minimum(size * TRIAL_SIDE, photo.size)
        corner = (middle - extent / 2).clip(0, photo.size - extent)
        view = View(picture, (*corner, *(corner + extent)))
        inside = photo.centres[((photo.centres >= corner) & (photo.centres <= corner + extent)).all(1)]
        parts.append((slices(view, zoom), inside[np.argsort(np.hypot(*(inside - middle).T))]))
    (source, nearest), (tiles, labelled) = parts
    boxes = np.hstack([nearest - size / 2, nearest + size / 2])[:TRIAL_EXAMPLES]
    finds = find_points(tiles, examples_in(holding_tiles(source, boxes)), example_counter().run)
    finds = finds.where(finds.scores > 0.3)
    is_right = matched(finds.points, labelled, 0.4 * size)
    quality = 2 * finds.scores[is_right].sum() / (finds.scores.sum() + len(labelled))
    return float(quality), float(np.median(finds.sizes[is_right])) if is_right.any() else size
