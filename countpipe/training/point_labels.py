"""A dataset's labels as the point counter learns from them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from countpipe.data.dataset import Dataset
from countpipe.data.names import canonical
from countpipe.data.splits import TRAIN, VALIDATION
from countpipe.errors import CountpipeError
from countpipe.training.point_targets import thing_sizes


@dataclass(frozen=True, eq=False)
class MarkedPhoto:
    """A photo in which every thing is marked. Lengths are in its pixels."""

    path: str
    content: str
    size: tuple[int, int]
    centres: np.ndarray
    sides: np.ndarray
    """The width and height of each thing: zeros for a point."""
    classes: np.ndarray
    crowds: np.ndarray
    """Boxes whose things were not marked one by one."""
    thing_size: float = 0
    """The usual size of its things, or 0 where that is not known yet."""


def marked_photos(dataset: Dataset) -> tuple[list[MarkedPhoto], list[str]]:
    """The photos outside the test split whose every counted thing has a place, and the names of the classes."""
    objects = sorted(set(map(canonical, dataset.objects)))
    totals = dataset.counts.groupby("image")["count"].sum()
    photos = []
    for row in dataset.photos_in(TRAIN, VALIDATION).itertuples():
        names, boxes, is_crowd = dataset.instances_of(row.image)
        boxes = boxes.astype(float) * ([row.width, row.height] * 2)
        things = boxes[~is_crowd]
        is_fully_marked = len(things) == totals.get(row.image, 0) and (row.exhaustive or len(objects) == 1)
        if is_fully_marked and np.isfinite(boxes).all():
            sides = things[:, 2:] - things[:, :2]
            boxed = thing_sizes(sides[sides.min(1) > 0])
            classes = np.array([objects.index(canonical(name)) for name in names[~is_crowd]], int)
            size = float(np.median(boxed)) if len(boxed) else 0
            centres = things[:, :2] + sides / 2
            photos.append(
                MarkedPhoto(
                    row.path, row.content, (row.width, row.height), centres, sides, classes, boxes[is_crowd], size
                )
            )
    if not any(len(photo.centres) for photo in photos):
        raise CountpipeError(
            "the point model learns from points, boxes or polygons, and no photo outside the test split has any. "
            "For bare counts, use --model instance"
        )
    return photos, objects
