"""A picture that things are drawn on, and that knows how much of each is still to be seen."""

from __future__ import annotations

import io
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageFilter
from scipy import ndimage

from countpipe.generating.crowds.textures import log_uniform, noise

# Shares of a thing that show, next to the others of its kind.
CLEARLY_SEEN, COUNTED, GLIMPSED = 0.75, 0.33, 0.14
# The same, of a thing that the picture's edge cuts. It counts if about half is inside, so that parts add up.
COUNTED_AT_EDGE, GLIMPSED_AT_EDGE = 0.58, 0.42


class CrowdScene(NamedTuple):
    """A picture, and a row for each thing in it."""

    pixels: np.ndarray
    boxes: np.ndarray
    centres: np.ndarray
    kinds: np.ndarray
    is_clear: np.ndarray
    """A person might pick it as an example."""
    is_doubtful: np.ndarray
    """People would disagree on counting it, so it teaches nothing."""


class Stage:
    def __init__(self, background: np.ndarray) -> None:
        self.picture = Image.fromarray(background.clip(0, 255).astype(np.uint8))
        self._owners = Image.new("I", self.picture.size)
        self._kinds: list[int] = []
        self._areas: list[int] = []
        self._areas_in_frame: list[int] = []

    def draw(
        self,
        sprite: Image.Image,
        centre: np.ndarray,
        shape: np.ndarray,
        kind: int | None,
        light: np.ndarray,
        shadow: float,
    ) -> None:
        """``shape`` is the 2 by 2 matrix from the sprite's pixels to the stage's. With no ``kind`` it is scenery."""
        reach = np.abs(shape) @ sprite.size / 2 + 3
        corner, size = np.floor(centre - reach).astype(int), np.ceil(2 * reach).astype(int) + 1
        if (corner + size < 0).any() or (corner > self.picture.size).any():
            return
        back = np.linalg.inv(shape)
        mapping = np.column_stack([back, back @ (corner - centre) + np.divide(sprite.size, 2)])
        placed = sprite.transform(
            tuple(size), Image.Transform.AFFINE, mapping.ravel().tolist(), Image.Resampling.BILINEAR
        )
        pixels, at = np.asarray(placed), tuple(corner)
        if shadow:
            shade = Image.fromarray((pixels[..., 3] * shadow).astype(np.uint8)).filter(ImageFilter.BoxBlur(2))
            self.picture.paste(0, (at[0] + 1, at[1] + 2), shade)
        lit = Image.fromarray((pixels * light).clip(max=255).astype(np.uint8))
        self.picture.paste(lit, at, lit)
        solid = pixels[..., 3] > 110
        if kind is not None:
            self._kinds.append(kind)
            self._areas.append(max(1, solid.sum()))
            (left, top), (right, bottom) = (-corner).clip(0), self.picture.size - corner
            self._areas_in_frame.append(solid[top:bottom, left:right].sum())
        self._owners.paste(0 if kind is None else len(self._kinds), at, Image.fromarray(solid))

    def scene(self, random: Generator) -> CrowdScene:
        owners, kinds = np.asarray(self._owners), np.array(self._kinds, int)
        seen, *sums = (
            np.bincount(owners.ravel(), weights, len(kinds) + 1)[1:]
            for weights in (None, *(np.indices(owners.shape).reshape(2, -1)[::-1] + 0.5))
        )
        shares = seen / np.array(self._areas)
        for kind in set(kinds[seen > 0]):  # In a stack, even the clearest things are mostly hidden.
            shares[kinds == kind] /= max(0.4, np.percentile(shares[(kinds == kind) & (seen > 0)], 85))
        in_frame = np.divide(self._areas_in_frame, self._areas)
        kept = np.flatnonzero((shares > GLIMPSED) & (in_frame > GLIMPSED_AT_EDGE))
        spans = ndimage.find_objects(owners, len(kinds))
        boxes = [(spans[n][1].start, spans[n][0].start, spans[n][1].stop, spans[n][0].stop) for n in kept]
        return CrowdScene(
            photographed(self.picture, random),
            np.array(boxes, np.float32).reshape(-1, 4),
            (np.stack(sums, 1)[kept] / seen[kept, None]).astype(np.float32),
            kinds[kept],
            shares[kept] > CLEARLY_SEEN,
            (shares[kept] < COUNTED) | (in_frame[kept] < COUNTED_AT_EDGE),
        )


def photographed(picture: Image.Image, random: Generator) -> np.ndarray:
    """With a camera's uneven light, blur, grain and compression."""
    if random.random() < 0.12:
        return np.asarray(picture)
    size = picture.size
    if random.random() < 0.4:  # As when a small photo is enlarged, perhaps more one way than the other.
        shrink = log_uniform(random, 1, 2.3) * np.exp(random.choice([0, 0, 0.5]) * random.random(2))
        picture = picture.resize(tuple((size / shrink).astype(int)), Image.Resampling.BILINEAR)
    pixels = np.asarray(picture, np.float32)
    pixels = (
        pixels * (1 + random.uniform(0, 0.2) * noise(random, picture.size, log_uniform(random, 40, 200)))[..., None]
    )
    if random.random() < 0.25:
        pixels += (pixels.mean((0, 1)) - pixels) * random.uniform(0, 0.55)
    if random.random() < 0.06:
        pixels[:] = pixels.mean(-1, keepdims=True)
    pixels += random.standard_normal((*pixels.shape[:2], 1), np.float32) * log_uniform(random, 0.5, 7)
    file = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=int(random.integers(55, 96)))
    return np.asarray(Image.open(file).resize(size, Image.Resampling.BICUBIC))
