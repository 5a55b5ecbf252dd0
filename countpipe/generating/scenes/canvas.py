"""A picture that sprites are pasted on, and that keeps their boxes."""

from __future__ import annotations

from random import Random
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

from countpipe.data.photos import Box
from countpipe.generating.scenes.sprites import Sprite


def random_colour(random: Random, darkest: int = 0) -> tuple[int, ...]:
    return tuple(random.randint(darkest, 255) for _ in range(3))


class Ground(NamedTuple):
    picture: Image.Image
    may_hold: frozenset[str] = frozenset()


def plain_ground(random: Random) -> Ground:
    style = random.random()
    if style < 0.75:
        colour = (255, 255, 255) if style < 0.45 else random_colour(random, 190 if style < 0.63 else 0)
        return Ground(Image.new("RGB", (8, 8), colour))
    return Ground(ImageOps.colorize(Image.linear_gradient("L"), random_colour(random, 60), random_colour(random, 60)))


class Canvas:
    def __init__(self, ground: Ground, aspect: float, longest: int, random: Random) -> None:
        size = (longest, round(longest * aspect)) if aspect <= 1 else (round(longest / aspect), longest)
        self.picture = ground.picture.resize(size, Image.Resampling.BICUBIC)
        self.random = random
        self.boxes: list[tuple[str, Box]] = []
        self.may_hold = set(ground.may_hold)

    def paste(
        self, sprite: Sprite, cell: np.ndarray, turn: float = 0, fill: bool = False, shadow: bool = False
    ) -> None:
        """Put a sprite in the middle of a cell: as large as fits, or stretched to ``fill`` it."""
        picture, names = sprite.picture, sprite.names
        if turn:
            picture = picture.rotate(turn, Image.Resampling.BILINEAR, expand=True)
            picture = picture.crop(picture.getbbox())
        frame = np.array(self.picture.size)
        room = (cell[2:] - cell[:2]) * frame
        size = np.maximum(3, room if fill else np.array(picture.size) * (room / picture.size).min()).astype(int)
        corner = ((cell[:2] + cell[2:]) / 2 * frame - size / 2).astype(int)
        picture = picture.resize(tuple(size), Image.Resampling.BICUBIC)
        if shadow:
            outline = ImageOps.expand(picture.getchannel("A"), 6).filter(ImageFilter.BoxBlur(2))
            self.picture.paste("black", tuple(corner - 6 + size // 20 + 1), outline.point(lambda level: level // 2))
        lit = ImageEnhance.Brightness(picture).enhance(self.random.uniform(0.88, 1.08))
        self.picture.paste(lit, tuple(corner), picture)
        for name, box in names.items():
            self.boxes.append(
                (name, tuple(((np.tile(corner, 2) + box * np.tile(size, 2)) / np.tile(frame, 2)).clip(0, 1)))
            )
        self.may_hold |= sprite.may_hold | names.keys()

    def write(self, words: str, centre: tuple[float, float], height: float) -> None:
        """Captions and titles, which are not to be counted."""
        font = ImageFont.load_default(max(7, height * self.picture.height))
        place = (centre[0] * self.picture.width, centre[1] * self.picture.height)
        ImageDraw.Draw(self.picture).text(place, words, self.random.choice(["black", "grey", "navy"]), font, "mm")

    def finished(self) -> Image.Image:
        """The picture, now and then softened, dulled and made grainy, as a camera would."""
        picture = self.picture
        if self.random.random() < 0.5:
            picture = ImageEnhance.Color(picture).enhance(self.random.uniform(0.7, 1))
            picture = picture.filter(ImageFilter.GaussianBlur(self.random.uniform(0, 0.7)))
            grain = np.random.default_rng(self.random.getrandbits(32)).normal(0, 3, (picture.height, picture.width, 1))
            picture = Image.fromarray((np.asarray(picture) + grain).clip(0, 255).astype(np.uint8))
        return picture
