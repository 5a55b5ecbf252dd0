"""Colours, surfaces and backgrounds, as float RGB from 0 to 255."""

from __future__ import annotations

import colorsys
import math

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

Size = tuple[int, int]


def log_uniform(random: Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def any_colour(random: Generator) -> np.ndarray:
    """Mostly the browns, greens and greys of real things."""
    hue = random.choice([random.random(), random.uniform(0, 0.16), random.uniform(0, 0.35)])
    saturation = random.choice([random.uniform(0, 0.2), random.uniform(0.1, 0.7), random.uniform(0.4, 1)])
    return np.array(colorsys.hsv_to_rgb(hue, saturation, random.uniform(0.03, 1) ** 0.6), np.float32) * 255


def noise(random: Generator, size: Size, grain: float, stretch: float = 1) -> np.ndarray:
    """Smooth noise of about unit spread, whose blotches are ``grain`` pixels high and ``stretch`` times as wide."""
    cells = (math.ceil(size[1] / grain) + 1, math.ceil(size[0] / grain / stretch) + 1)
    coarse = Image.fromarray(random.standard_normal(cells, np.float32))
    return np.asarray(coarse.resize(size, Image.Resampling.BICUBIC))


def blend(first: np.ndarray, second: np.ndarray, share: np.ndarray) -> np.ndarray:
    return first + (second - first) * share.clip(0, 1)[..., None].astype(np.float32)


def plain_surface(random: Generator, size: Size) -> np.ndarray:
    colour = [np.full(3, 255.0), np.full(3, random.uniform(0, 255)), any_colour(random)][random.integers(3)]
    return colour * (1 + random.choice([0, 0.05]) * noise(random, size, 150))[..., None]


def rough_surface(random: Generator, size: Size) -> np.ndarray:
    """Soil, asphalt, cloth or wood."""
    stretch, slope = random.choice([1, 1, 1, 12, 1 / 6]), random.uniform(-0.3, 0.7)
    grains = np.array([1.5, 3, 7, 16, 45])
    weights = grains**slope * random.random(5)
    level = sum(noise(random, size, grain, stretch) * weight for grain, weight in zip(grains, weights, strict=True))
    colour = any_colour(random)
    other = colour * random.uniform(0.3, 0.9) if random.random() < 0.6 else any_colour(random)
    return blend(colour, other, 0.5 + level / np.linalg.norm(weights) * random.uniform(0.1, 0.5))


def cellular_surface(random: Generator, size: Size) -> np.ndarray:
    """Tissue, foam or paving: cells with walls between them."""
    level = noise(random, size, log_uniform(random, 5, 22))
    walls = np.exp(-np.square(level / random.uniform(0.2, 0.6))) * random.uniform(0.3, 1)
    surface = rough_surface(random, size)
    surface = blend(surface, surface * random.uniform(0.4, 1.5), walls)
    gaps = noise(random, size, 70) - random.uniform(0.8, 2.5)
    return blend(surface, np.full(3, random.uniform(190, 250)), ndimage.gaussian_filter(gaps * 30, 1))
