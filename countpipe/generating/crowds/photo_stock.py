"""Labelled photos as raw material: backgrounds, single objects, and places where one class gathers."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image

from countpipe.data.dataset import Dataset
from countpipe.data.photos import Photo

# COCO's labellers stopped at about 13 of a class, and boxed these classes by the bunch or left many out.
MOST_FULLY_LABELLED = 11
LOOSELY_LABELLED = frozenset({"book", "banana", "broccoli", "carrot", "dining table", "skis", "potted plant"})


class StockPhoto(NamedTuple):
    path: str
    size: tuple[int, int]
    objects: np.ndarray
    boxes: np.ndarray
    """In pixels."""


class PhotoStock:
    def __init__(self, dataset: Dataset, split: str) -> None:
        self.photos: list[StockPhoto] = []
        self.instances: dict[str, list[tuple[StockPhoto, np.ndarray]]] = defaultdict(list)
        self.gatherings: dict[str, list[StockPhoto]] = defaultdict(list)
        """For each class, the photos that have it fully labelled and small enough, repeated by how many they have."""
        for row in dataset.photos_in(split).itertuples():
            objects, boxes, crowd = dataset.instances_of(row.image)
            photo = StockPhoto(row.path, (row.width, row.height), objects, boxes * ([row.width, row.height] * 2))
            self.photos.append(photo)
            for name in sorted(set(objects) - set(objects[crowd]) - LOOSELY_LABELLED):
                own = photo.boxes[objects == name]
                sides = own[:, 2:] - own[:, :2]
                if len(own) <= 2:
                    is_clear = (sides.min(1) >= 24) & (sides.max(1) < 2.5 * sides.min(1))
                    for box in own[is_clear]:
                        self.instances[name].append((photo, box))
                if (
                    2 <= len(own) <= MOST_FULLY_LABELLED
                    and 11 <= np.median(np.sqrt(sides.prod(1))) <= min(photo.size) / 3.5
                ):
                    self.gatherings[name] += [photo] * (len(own) - 1)

    def any_class(self, random: Generator) -> str:
        return _drawn_class(self.instances, random)

    def gathering_class(self, random: Generator) -> str:
        return _drawn_class(self.gatherings, random)

    def instance(self, random: Generator, name: str) -> Image.Image:
        photo, box = self.instances[name][random.integers(len(self.instances[name]))]
        return Photo(photo.path).resized(tuple((box[2:] - box[:2]).astype(int).tolist()), tuple(box))

    def patch(
        self, random: Generator, size: tuple[int, int], without: str | None = None, least_share: float = 0.25
    ) -> np.ndarray:
        """A random part of a photo that does not hold the class ``without``."""
        photo = self.photos[random.integers(len(self.photos))]
        if without is not None and without in photo.objects:
            return self.patch(random, size, without, least_share)
        extent = np.array(size) * min(np.divide(photo.size, size)) * random.uniform(least_share, 1)
        corner = random.random(2) * (photo.size - extent).clip(0)
        return np.asarray(Photo(photo.path).resized(size, (*corner, *(corner + extent))), np.float32)

    def clutter(self, random: Generator, size: tuple[int, int], without: str | None) -> np.ndarray:
        """Two photos side by side and not enlarged, so that they are as sharp and as busy as the things put on them."""
        along = int(size[0] > size[1])
        half = (size[0] // (1 + along), size[1] // (2 - along))
        return np.concatenate([self.patch(random, half, without, least_share=0.6) for _ in range(2)], axis=along)


def _drawn_class(by_class: dict[str, list], random: Generator) -> str:
    weights = np.sqrt([len(members) for members in by_class.values()])
    return list(by_class)[random.choice(len(weights), p=weights / weights.sum())]
