"""Generated pictures of nothing: blank, noisy or textured surfaces."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from scipy import fft

Shape = tuple[int, int]


def _rough(shape: Shape, random: Generator, slope: float, stretch: float = 1, coarsest: float = 1e4) -> np.ndarray:
    """Noise of unit deviation whose amplitude falls with frequency to the power ``slope``."""
    down, across, turn = (
        fft.fftfreq(shape[0])[:, None],
        fft.rfftfreq(shape[1]),
        random.choice([0, 1.57, random.random() * 3]),
    )
    along, athwart = across * np.cos(turn) + down * np.sin(turn), down * np.cos(turn) - across * np.sin(turn)
    amplitude = (np.hypot(along * stretch, athwart) + 1 / coarsest) ** -slope
    amplitude[0, 0] = 0
    field = fft.irfft2(fft.rfft2(random.standard_normal(shape, np.float32)) * amplitude.astype(np.float32), shape)
    return field / field.std()


def _ramp(shape: Shape, random: Generator) -> np.ndarray:
    """Distance in pixels along some direction."""
    turn = random.choice([0, np.pi / 2, random.random() * np.pi])
    return np.arange(shape[0])[:, None] * np.sin(turn) + np.arange(shape[1]) * np.cos(turn)


def flat(shape: Shape, random: Generator) -> np.ndarray:
    return np.zeros(shape)


def gradient(shape: Shape, random: Generator) -> np.ndarray:
    if random.random() < 0.5:
        return _ramp(shape, random) / max(shape) * 4 - 2
    return np.hypot(*np.meshgrid(*(np.linspace(-2, 2, side) for side in shape[::-1]))) - 1.5


def noise(shape: Shape, random: Generator) -> np.ndarray:
    return random.uniform(-1.7, 1.7, shape) if random.random() < 0.5 else random.standard_normal(shape)


def speckle(shape: Shape, random: Generator) -> np.ndarray:
    grain = _rough(shape, random, random.uniform(0, 2), coarsest=random.uniform(3, 12))
    return grain * (np.abs(grain) > random.uniform(0, 2.2)) + _rough(shape, random, 1.3) * random.uniform(0, 0.6)


def clouds(shape: Shape, random: Generator) -> np.ndarray:
    return _rough(shape, random, random.uniform(0.5, 2.2), coarsest=random.choice([60, 300, 1e4]))


def fibres(shape: Shape, random: Generator) -> np.ndarray:
    return _rough(shape, random, random.uniform(0.6, 1.8), random.uniform(3, 30), random.uniform(10, 200))


def veins(shape: Shape, random: Generator) -> np.ndarray:
    waves = np.sin(_ramp(shape, random) / random.uniform(1.5, 25) + _rough(shape, random, 2) * random.uniform(0, 5))
    return np.abs(waves) ** random.uniform(0.3, 2) * 2 - 1 + fibres(shape, random) * random.uniform(0, 0.5)


def weave(shape: Shape, random: Generator) -> np.ndarray:
    period = random.uniform(0.5, 2.5)
    threads = np.sin(np.arange(shape[0])[:, None] / period), np.sin(np.arange(shape[1]) / period)
    crossed = threads[0] * threads[1] if random.random() < 0.5 else threads[0] + threads[1]
    return crossed + noise(shape, random) * random.uniform(0, 0.6)


SURFACES: dict[Callable[[Shape, Generator], np.ndarray], int] = {
    flat: 3, gradient: 2, noise: 3, speckle: 4, clouds: 4, fibres: 3, veins: 2, weave: 2,
}  # fmt: skip


def empty_picture(random: Generator) -> Image.Image:
    """One of the surfaces at some size, colour, contrast and sharpness."""
    width = int(random.choice([256, 400, 640, 800, 1024, 1280]))
    shape = (round(width * random.choice([0.56, 0.75, 0.75, 1, 1.33])), width)
    surface = random.choice(np.array(list(SURFACES)), p=np.divide(list(SURFACES.values()), sum(SURFACES.values())))
    ground = random.choice([0, 255, 128, *random.uniform(30, 230, 9)]) + random.normal(0, random.choice([0, 12, 50]), 3)
    contrast = np.exp(random.uniform(np.log(4), np.log(75)))
    if surface in (noise, clouds) and random.random() < 0.35:
        pattern = np.stack([surface(shape, random) for _ in range(3)], axis=-1)
    else:
        pattern = surface(shape, random)[..., None] * (1 + random.normal(0, random.choice([0, 0.25]), 3))
    picture = Image.fromarray((ground + contrast * pattern).clip(0, 255).astype(np.uint8))
    return picture.filter(ImageFilter.GaussianBlur(random.uniform(0.4, 2))) if random.random() < 0.25 else picture


def strands(random: Generator) -> Image.Image:
    """Grass, straw, fur or carpet: so many short strokes that none stands out."""
    size = (int(random.choice([512, 640, 900])), int(random.choice([480, 640])))
    length, width = random.uniform(6, 40), int(random.integers(1, 4))
    count = int(2 * size[0] * size[1] / length / width)
    starts = random.uniform(-0.05, 1.05, (count, 2)) * size
    turns = random.uniform(0, np.pi) + random.normal(0, random.choice([0.25, 0.6, 3]), count)
    ends = starts + np.stack([np.cos(turns), np.sin(turns)], axis=1) * length * random.uniform(0.3, 1.7, (count, 1))
    shades = np.linspace(40, 160, count) + random.uniform(-40, 95, count)  # The lower strokes are in shadow.
    canvas = ImageDraw.Draw(picture := Image.new("L", size, 20))
    for stroke, shade in zip(np.hstack([starts, ends]).tolist(), shades.astype(int).tolist(), strict=True):
        canvas.line(stroke, shade, width)
    light = 1 + _rough(size[::-1], random, 1.2, coarsest=80) * random.uniform(0, 0.25)
    picture = Image.fromarray((np.asarray(picture) * light).clip(0, 255).astype(np.uint8))
    tint = [(255, 255, 255), (150, 210, 80), (235, 205, 130), tuple(random.integers(90, 256, 3))][random.integers(4)]
    return ImageOps.colorize(picture, "black", tint).filter(ImageFilter.GaussianBlur(random.uniform(0.3, 1)))


def mirrored(patch: Image.Image, size: tuple[int, int]) -> Image.Image:
    """A surface of any size from a small patch of a real one."""
    padding = [(0, max(0, size[1] - patch.height)), (0, max(0, size[0] - patch.width)), (0, 0)]
    return Image.fromarray(np.pad(np.asarray(patch), padding, mode="symmetric"))
