"""A sample to try the app on: generated photos of beans on a cloth, with a few stones for a model to be fooled by."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from countpipe.app.stored import Box

SIZE = (1200, 900)
BEANS_AND_STONES = ((86, 2), (47, 1), (124, 3), (64, 2), (109, 3), (58, 0))
_LIGHT = np.array([-0.45, -0.55, 0.7])
# Of the skin, and of its speckles.
_BEAN_COLOURS, _STONE_COLOURS = np.array([[[228, 200, 166], [140, 58, 52]], [[186, 186, 182], [140, 140, 142]]])


class Bean(NamedTuple):
    x: float
    y: float
    length: float
    """Half of it, as is the width."""
    width: float
    angle: float

    @property
    def box(self) -> Box:
        across = np.hypot(self.length * np.cos(self.angle), self.width * np.sin(self.angle))
        down = np.hypot(self.length * np.sin(self.angle), self.width * np.cos(self.angle))
        left, top, right, bottom = np.round(
            [self.x - across, self.y - down, self.x + across, self.y + down], 1
        ).tolist()
        return left, top, right, bottom


def write_sample(folder: Path) -> list[list[Bean]]:
    """Write ``beans-1.jpg`` and the rest, and return where the beans are in each."""
    folder.mkdir(parents=True, exist_ok=True)
    layouts = []
    for number, (count, stones) in enumerate(BEANS_AND_STONES, 1):
        picture, beans = bean_photo(count, number, stones=stones)
        picture.save(folder / f"beans-{number}.jpg", quality=90)
        layouts.append(beans)
    return layouts


def bean_photo(count: int, seed: int, size: tuple[int, int] = SIZE, stones: int = 0) -> tuple[Image.Image, list[Bean]]:
    random = np.random.default_rng(seed)
    beans = _scattered(count + stones, size, random)
    shadows = Image.new("L", size)
    for bean in beans:
        ImageDraw.Draw(shadows).line(np.add(_spine(bean), (4, 6)).ravel().tolist(), 170, round(bean.width * 2))
    picture = _cloth(size, random)
    picture.paste((8, 16, 24), mask=shadows.filter(ImageFilter.GaussianBlur(6)))
    for index, bean in enumerate(beans):
        sprite = _sprite(bean, _BEAN_COLOURS if index < count else _STONE_COLOURS, random)
        picture.paste(sprite, (round(bean.x) - sprite.width // 2, round(bean.y) - sprite.height // 2), sprite)
    return picture, beans[:count]


def _spine(bean: Bean, share: float = 0.85) -> np.ndarray:
    along = share * bean.length * np.array([np.cos(bean.angle), np.sin(bean.angle)])
    return np.array([bean[:2] - along, bean[:2] + along])


def _scattered(count: int, size: tuple[int, int], random: np.random.Generator) -> list[Bean]:
    """Thicker towards the middle, as if poured. Beans may touch, but none hides another."""
    beans: list[Bean] = []
    taken = np.zeros((0, 2))
    while len(beans) < count:
        x, y = random.normal(0.5, 0.24, 2) * size
        length = random.uniform(25, 31)
        bean = Bean(x, y, length, length * random.uniform(0.58, 0.68), random.uniform(0, np.pi))
        ends = _spine(bean, 0.4)
        is_clear = (np.linalg.norm(taken[:, None] - ends, axis=2) > 35).all()
        if is_clear and 45 < x < size[0] - 45 and 45 < y < size[1] - 45:
            beans.append(bean)
            taken = np.concatenate([taken, ends])
    return beans


def _noise(size: tuple[int, int], cells: tuple[int, int], random: np.random.Generator) -> np.ndarray:
    coarse = Image.fromarray(random.standard_normal(cells[::-1], np.float32))
    return np.asarray(coarse.resize(size, Image.Resampling.BICUBIC))


def _cloth(size: tuple[int, int], random: np.random.Generator) -> Image.Image:
    width, height = size
    threads = _noise(size, (width // 2, height // 30), random) + _noise(size, (width // 30, height // 2), random)
    shade = 1 + 0.045 * threads + 0.05 * _noise(size, (4, 3), random) - 0.2 * np.linspace(-1, 1, width) ** 2
    return Image.fromarray((shade[..., None] * np.array([66, 92, 112])).clip(0, 255).astype(np.uint8))


def _sprite(bean: Bean, colours: np.ndarray, random: np.random.Generator) -> Image.Image:
    """A speckled, slightly bent ellipsoid, lit from the top left."""
    half = int(bean.length) + 3
    down, across = np.mgrid[-half : half + 1, -half : half + 1]
    cos, sin = np.cos(bean.angle), np.sin(bean.angle)
    along = (across * cos + down * sin) / bean.length
    aside = (down * cos - across * sin) / bean.width + random.uniform(-0.25, 0.25) * (along**2 - 0.4)
    radius = (np.abs(along) ** 2.3 + np.abs(aside) ** 2.3) ** (1 / 2.3)
    normal = np.dstack([along * cos - aside * sin, along * sin + aside * cos, np.sqrt((1 - radius**2).clip(0))])
    lit = (normal @ _LIGHT / np.linalg.norm(normal, axis=2).clip(1e-6)).clip(0, 1)[..., None]
    speckles = (_noise(across.shape, (16, 16), random) - random.uniform(0.3, 1)).clip(0, 0.5)[..., None] * 1.6
    skin = colours[0] * random.uniform(0.88, 1.04) * (1 - speckles) + colours[1] * speckles
    colour = skin * (0.4 + 0.65 * lit) + 40 * lit**40
    opacity = ((1 - radius) * bean.width).clip(0, 1) * 255
    return Image.fromarray(np.dstack([colour, opacity]).clip(0, 255).astype(np.uint8))
