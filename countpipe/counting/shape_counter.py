"""Counting with a model for shapes, which reads pixels and a bag of words."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.special import softmax

from countpipe.counting.batches import Example, batched
from countpipe.counting.counter import TrainedCounter
from countpipe.counting.query import Query, names_of
from countpipe.counting.result import Count, from_distribution
from countpipe.counting.views import View
from countpipe.data.names import canonical
from countpipe.errors import InputError
from countpipe.generating.shapes import ANY, KINDS, LARGEST_IMAGE

_SYNONYMS = {"shape": ANY, "square": "rectangle"}
# How much of its box each kind fills.
_FILLS = np.array([np.pi / 4, 0.45, 1])


def words_of(name: str) -> list[str]:
    words = [_SYNONYMS.get(word, word) for word in canonical(name).split()]
    return [word for word in words if word != ANY] or [ANY]


def bags_of_words(names: Sequence[str], words: Sequence[str]) -> np.ndarray:
    return np.array([[word in asked for word in words] for asked in map(words_of, names)], dtype=np.float32)


def picture_inputs(view: View, picture_size: int, crop_size: int) -> Example:
    """One picture's share of a shape model's batch."""
    width, height = (min(max(1, round(side)), LARGEST_IMAGE) for side in view.size)
    image = view.photo.resized((width, height), view.region)
    kinds, boxes = view.given_boxes or _found_boxes(np.asarray(image))
    windows = np.rint(boxes * ([width, height] * 2)).tolist()
    crops = [np.asarray(image.resize((crop_size, crop_size), Image.Resampling.BILINEAR, tuple(box))) for box in windows]
    return {
        "picture": np.asarray(image.resize((picture_size, picture_size))).transpose(2, 0, 1),
        "crops": np.array(crops, np.uint8).reshape(-1, crop_size, crop_size, 3).transpose(0, 3, 1, 2),
        "boxes": boxes.astype(np.float32),
        "classes": np.equal.outer(kinds.astype(str), KINDS).astype(np.float32),
        "real": np.ones(len(boxes), bool),
    }


def stacked_inputs(pictures: Sequence[Example]) -> Example:
    return batched(pictures, unpadded=["picture"])


def _found_boxes(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For a picture that comes with no boxes: each patch of one colour on the black is a shape."""
    kinds, boxes = [], []
    for channel in range(3):
        patches, _ = ndimage.label((pixels[..., channel] > 127) & (pixels.argmax(-1) == channel), np.ones((3, 3)))
        for number, (rows, columns) in enumerate(ndimage.find_objects(patches), start=1):
            if (own := patches[rows, columns] == number).sum() >= 9:
                kinds.append(KINDS[np.abs(_FILLS - own.mean()).argmin()])
                boxes.append((columns.start, rows.start, columns.stop, rows.stop))
    return np.array(kinds, dtype=str), np.reshape(boxes, (-1, 4)) / (pixels.shape[1::-1] * 2)


class ShapeCounter(TrainedCounter):
    def understand(self, name: str) -> str:
        words = self.manifest.calibration["words"]
        if unknown := [word for word in words_of(name) if word not in words]:
            raise InputError(f"this model does not know the word {unknown[0]!r}; it knows {', '.join(words)}")
        return canonical(name)

    def answer(self, view: View, queries: Sequence[Query]) -> list[Count]:
        names = names_of(queries)
        settings, most = self.manifest.calibration, self.manifest.config["answers"] - 1
        inputs = picture_inputs(view, settings["picture_size"], settings["crop_size"])
        if view.given_boxes is None and len(inputs["real"]) > most:
            raise InputError(f"{view.photo.name} has {len(inputs['real'])} shapes; this model counts up to {most}")
        logits = self.run(stacked_inputs([inputs]) | {"question": bags_of_words(names, settings["words"])[None]})[0][0]
        return [from_distribution(chances, tail=0.05) for chances in softmax(logits.astype(float), axis=-1)]
