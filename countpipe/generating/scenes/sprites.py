"""A picture that answers to a name: drawing plain ones, and varying any."""

from __future__ import annotations

import math
from random import Random
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from countpipe.data.photos import Box

WHOLE: Box = (0, 0, 1, 1)
SHAPES = {"circle": 48, "triangle": 3, "rectangle": 4, "pentagon": 5, "hexagon": 6, "star": 10}
ROUND_THINGS = ("ball", "bead", "marble", "pearl", "egg", "stone", "candy", "pill", "bean", "berry", "seed", "button")
FLAT_THINGS = ("tile", "block", "box", "brick", "window", "key", "card", "book")
LONG_THINGS = ("stick", "pencil", "tube", "rod", "marker", "chalk")


class Sprite(NamedTuple):
    picture: Image.Image
    names: dict[str, Box]
    """Each name that it answers to, with where that thing is in the picture, as shares."""
    may_hold: frozenset[str] = frozenset()
    """Names that cannot be taught as absent from a scene that has it."""


def tinted(picture: Image.Image, colour: tuple[int, ...]) -> Image.Image:
    shaded = ImageOps.autocontrast(picture.convert("L"), mask=picture.getchannel("A"))
    dark, light = (tuple(int(value * 0.6 + end) for value in colour) for end in (0, 70))
    result = ImageOps.colorize(shaded, dark, light, colour)
    result.putalpha(picture.getchannel("A"))
    return result


def hue_shifted(picture: Image.Image, shift: int) -> Image.Image:
    hue, saturation, value = picture.convert("RGB").convert("HSV").split()
    result = Image.merge("HSV", (hue.point(lambda level: (level + shift) % 256), saturation, value)).convert("RGB")
    result.putalpha(picture.getchannel("A"))
    return result


def weathered(picture: Image.Image, random: Random) -> Image.Image:
    """Stretched, blotched and dulled, since real things of one kind are never copies."""
    size = tuple(round(side * 128 / max(picture.size) * random.uniform(0.75, 1)) + 1 for side in picture.size)
    picture = picture.resize((size[0], size[1]))
    noise = np.random.default_rng(random.getrandbits(32))
    light = sum(np.asarray(Image.fromarray(noise.normal(0, 0.13, (n, n))).resize(picture.size)) for n in (2, 5, 24))
    pixels = np.asarray(picture, float).copy()
    colours = pixels[..., :3] * 0.75 + pixels[..., :3].mean(-1, keepdims=True) * 0.25
    pixels[..., :3] = colours * (random.uniform(0.75, 1.1) + np.expand_dims(light, -1))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def flat_shape(name: str, colour: tuple[int, ...], aspect: float = 1) -> Image.Image:
    corners = SHAPES[name]
    angles = 2 * math.pi * (np.arange(corners) + 0.5 * (corners == 4)) / corners
    radii = np.where((np.arange(corners) % 2 == 1) & (name == "star"), 40, 95)
    picture = Image.new("RGBA", (200, 200), (*colour, 0))
    points = zip(100 + radii * np.sin(angles), 100 - radii * np.cos(angles), strict=True)
    ImageDraw.Draw(picture).polygon(list(points), (*colour, 255))
    picture = picture.crop(picture.getbbox())
    return picture.resize((picture.width, max(8, round(picture.height * aspect))))


def shaded_solid(random: Random) -> Sprite:
    """A lit bead, tile or stick, of the kind that is counted by the hundred."""
    names, power, aspect = random.choices(
        [(ROUND_THINGS, 2, random.uniform(0.55, 1)), (FLAT_THINGS, 8, random.uniform(0.45, 1)), (LONG_THINGS, 6, 0.15)],
        weights=[3, 2, 1],
    )[0]
    y, x = np.mgrid[-1 : 1 : round(96 * aspect) * 1j, -1:1:96j]
    radius = (np.abs(x) ** power + np.abs(y) ** power) ** (1 / power)
    light = 0.45 + 0.55 * np.sqrt((1 - radius**power).clip(0)) - 0.12 * (x + y)
    gleam = random.uniform(0, 160) * np.exp(-((x + 0.3) ** 2 + (y + 0.35) ** 2) * 18)
    colour = np.array([random.uniform(40, 255) for _ in range(3)])
    pixels = np.dstack([light[..., None] * colour + gleam[..., None], (1 - radius) * 6000]).clip(0, 255)
    return Sprite(Image.fromarray(pixels.astype(np.uint8)), {random.choice(names): WHOLE}, frozenset(names))


def on_plate(picture: Image.Image, plate: Image.Image) -> Image.Image:
    inner = ImageOps.contain(picture, (int(plate.width * 0.62), int(plate.height * 0.62)))
    plate.alpha_composite(inner, ((plate.width - inner.width) // 2, (plate.height - inner.height) // 2))
    return plate
