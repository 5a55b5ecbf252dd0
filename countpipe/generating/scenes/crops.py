"""Real objects, cut from labelled photos."""

from __future__ import annotations

from collections import defaultdict
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from countpipe.data.dataset import Dataset
from countpipe.data.photos import Photo
from countpipe.generating.scenes.sprites import Sprite


class Crops:
    """Large instances that stand alone among their kind, cut from one side of a dataset."""

    def __init__(self, dataset: Dataset, split: str) -> None:
        self.by_object: dict[str, list[tuple[str, np.ndarray, frozenset[str]]]] = defaultdict(list)
        self.photos: list[tuple[str, frozenset[str]]] = []
        for photo in dataset.photos_in(split).itertuples():
            objects, boxes, crowd = dataset.instances_of(photo.image)
            self.photos.append((photo.path, frozenset(objects)))
            boxes = boxes * ([photo.width, photo.height] * 2)
            for name, box in zip(objects[~crowd], boxes[~crowd], strict=True):
                size = box[2:] - box[:2]
                near = ((boxes[:, :2] < box[2:] + size / 6) & (boxes[:, 2:] > box[:2] - size / 6)).all(1)
                if size.min() >= 36 and size.max() >= 72 and (objects[near] == name).sum() == 1:
                    self.by_object[name].append((photo.path, box, frozenset(objects[near])))

    def pick_object(self, random: Random) -> str:
        return random.choices(list(self.by_object), [len(crops) ** 0.5 for crops in self.by_object.values()])[0]

    def cut(self, name: str, random: Random, rounded: bool) -> Sprite:
        path, box, neighbours = random.choice(self.by_object[name])
        photo, size = Photo(path), box[2:] - box[:2]
        margin = size * (0.03 if rounded else random.uniform(0, 1 / 6))
        start, end = (box[:2] - margin).clip(0), np.minimum(box[2:] + margin, photo.size)
        width, height = (end - start).astype(int).tolist()
        picture = photo.resized((width, height), (*start, *end)).convert("RGBA")
        if rounded:
            outline = Image.new("L", picture.size)
            ImageDraw.Draw(outline).rounded_rectangle((1, 1, width - 2, height - 2), min(width, height) * 0.45, 255)
            picture.putalpha(outline.filter(ImageFilter.GaussianBlur(1.5)))
        return Sprite(picture, {name: tuple((box - np.tile(start, 2)) / np.tile(end - start, 2))}, neighbours)
