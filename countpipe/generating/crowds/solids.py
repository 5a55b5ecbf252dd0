"""Invented kinds of object: an outline, a surface and a way of catching the light, which each specimen varies."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from countpipe.generating.crowds.textures import any_colour, blend, log_uniform, noise

SIDE = 44
MARKINGS = ("plain", "speckled", "crease", "ring", "core", "bands", "panes", "photo", "label", "spokes")
MARKING_SHARES = np.array([5, 3, 1.5, 1.5, 1.5, 1.5, 1, 2, 1.5, 0.7])


class Solid:
    """One kind. ``photo_patch`` gives a piece of some real photo, at the size asked."""

    def __init__(
        self, random: Generator, photo_patch: Callable[[tuple[int, int]], np.ndarray], aspect: float, boxy: bool
    ) -> None:
        self.random, self.photo_patch, self.aspect = random, photo_patch, aspect
        self.squareness = log_uniform(random, 5, 40) if boxy else random.choice([2, 2, 2, 1.4, 3, 6])
        self.taper: float = 0 if boxy else random.choice([0, 0, random.uniform(0, 0.5)])
        self.bend: float = 0 if boxy else random.choice([0, 0, random.uniform(0, 1)])
        self.lobes = (random.integers(3, 9), random.uniform(0.04, 0.2) * (random.random() < 0.15 and not boxy))
        self.lumpiness = 0 if boxy else random.choice([0, random.uniform(0, 0.05), random.uniform(0.03, 0.13)])
        self.hole = random.uniform(0.3, 0.8) * (random.random() < 0.06)
        self.softness = random.choice([0.05, 0.05, 0.05, 0.05, random.uniform(0.1, 0.5)])
        self.relief = random.choice([0, random.uniform(0.1, 0.5), random.uniform(0.3, 1)], p=[0.15, 0.35, 0.5])
        self.gloss = random.choice([0, random.uniform(0, 200)])
        self.marking = random.choice(MARKINGS, p=MARKING_SHARES / MARKING_SHARES.sum())
        self.marking_size, self.marking_strength = random.uniform(0.25, 0.8), random.uniform(0.3, 1)
        self.marking_drift = random.choice([0, random.uniform(0, 0.4)])
        self.marking_colour = any_colour(random) if random.random() < 0.6 else None
        self.repeats, self.grain = random.integers(2, 4, 2), log_uniform(random, 2, 14)
        self.blotchiness = random.choice([0, 0.04, random.uniform(0, 0.2)])
        self.print = photo_patch((SIDE, SIDE)) if random.random() < 0.5 else None

    def specimen(self, colour: np.ndarray) -> Image.Image:
        random = self.random
        size = (SIDE, SIDE)
        y, x = np.mgrid[-1.15 : 1.15 : SIDE * 1j, -1.15 : 1.15 : SIDE * 1j].astype(np.float32)
        y = (y * (1 + self.bend / 2) + self.bend * (x**2 - 0.5)) / (1 - self.taper * (x + 1) / 2).clip(0.1)
        angle = np.arctan2(y, x)
        lumps = sum(
            random.normal(0, self.lumpiness) / n**0.5 * np.cos(n * angle + random.uniform(0, 7)) for n in (2, 3, 4, 5)
        )
        radius = (np.abs(x) ** self.squareness + np.abs(y) ** self.squareness) ** (1 / self.squareness)
        radius /= 1 + lumps + self.lobes[1] * (np.cos(self.lobes[0] * angle) - 1)
        depth = np.minimum(1 - radius, radius - self.hole) if self.hole else 1 - radius

        pixels = (
            self._marked(colour, x, y, radius) * (1 + self.blotchiness * noise(random, size, self.grain))[..., None]
        )
        height = np.sqrt((depth * (2 - depth)).clip(0))
        slope_y, slope_x = np.gradient(ndimage.gaussian_filter(height, 1) * SIDE / 2)
        light = 1 + self.relief * (0.7 * (height - 0.85) + 0.25 * (slope_x + slope_y).clip(-1.5, 1.5))
        gleam = self.gloss * np.exp(-((slope_x - 0.35) ** 2 + (slope_y - 0.4) ** 2) * 25) * (depth > 0.15)
        pixels = np.dstack([pixels * light[..., None] + gleam[..., None], (depth / self.softness + 0.3) * 255])
        picture = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
        picture = picture.crop(picture.getbbox())
        return picture.resize((SIDE, max(4, round(SIDE / self.aspect))))

    def _marked(self, colour: np.ndarray, x: np.ndarray, y: np.ndarray, radius: np.ndarray) -> np.ndarray:
        random, extent = self.random, self.marking_size
        ink = colour * 0.35 if self.marking_colour is None else self.marking_colour
        shift = random.normal(0, self.marking_drift, 2)
        if self.marking in ("photo", "label"):
            ink = self.photo_patch((SIDE, SIDE)) if self.print is None else self.print
        match self.marking:
            case "speckled":
                mark = noise(random, (SIDE, SIDE), self.grain) * 2 - extent
            case "crease":
                mark = 1.5 - np.abs(y + shift[0] + 0.1 * np.sin(3 * x + shift[1] * 9)) * 12
            case "ring":
                mark = (radius - 0.5 - extent / 2) * 12
            case "core":
                mark = (extent - np.hypot(x + shift[0], y + shift[1])) * 10
            case "bands":
                mark = np.sin((x if self.repeats[0] == 2 else y) * extent * 9 + self.grain + shift[0] * 5) * 4
            case "panes":
                bars = [
                    np.abs(np.sin((axis + 1) * np.pi * n / 2))
                    for axis, n in zip((x, y), self.repeats - [0, 1], strict=True)
                ]
                mark = (np.minimum(*bars) - extent / 2) * 8
            case "label":
                mark = np.minimum(extent - np.abs(y + shift[0]), 0.95 - np.abs(x)) * 20
            case "spokes":
                mark = np.sin(np.arctan2(y, x) * self.lobes[0] + shift[0] * 9) * 2
            case _:
                mark = np.full_like(x, self.marking == "photo")
        return blend(colour, ink, mark.clip(0, 1) * self.marking_strength)
