"""The things that scenes are made of: emoji, plain shapes, and crops of labelled photos."""

from __future__ import annotations

import math
import unicodedata
from collections import defaultdict
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from countpipe.data.dataset import Dataset
from countpipe.data.names import canonical
from countpipe.data.photos import Box, Photo

WHOLE: Box = (0, 0, 1, 1)
# Ranges of Unicode that hold single things, by the word for any of them.
_EMOJI_GROUPS = {
    "animal": [(0x1F400, 0x1F43C), (0x1F980, 0x1F9AD)],
    "plant": [(0x1F331, 0x1F344)],
    "fruit": [(0x1F348, 0x1F353), (0x1F95D, 0x1F95D), (0x1F965, 0x1F965), (0x1F96D, 0x1F96D)],
    "vegetable": [(0x1F345, 0x1F346), (0x1F951, 0x1F952), (0x1F954, 0x1F955), (0x1F966, 0x1F966), (0x1F9C4, 0x1F9C5)],
    "dish": [(0x1F354, 0x1F365), (0x1F371, 0x1F373), (0x1F956, 0x1F95B), (0x1F967, 0x1F96C)],
    "dessert": [(0x1F366, 0x1F370), (0x1F9C1, 0x1F9C1), (0x1F382, 0x1F382)],
    "drink": [(0x1F375, 0x1F37A), (0x1F37C, 0x1F37E), (0x1F943, 0x1F943), (0x1F964, 0x1F964), (0x1F9C9, 0x1F9CB)],
    "garment": [(0x1F451, 0x1F462), (0x1F97B, 0x1F97F), (0x1F9E2, 0x1F9E5), (0x1FA71, 0x1FA74)],
    "vehicle": [(0x1F680, 0x1F688), (0x1F68C, 0x1F68E), (0x1F690, 0x1F69C), (0x1F6F4, 0x1F6F6), (0x1F6F8, 0x1F6FB)],
    "instrument": [(0x1F3B7, 0x1F3BB), (0x1FA95, 0x1FA95), (0x1FA97, 0x1FA98)],
    "building": [(0x1F3E0, 0x1F3E6), (0x1F3E8, 0x1F3ED), (0x1F3EF, 0x1F3F0)],
    "tool": [(0x1F526, 0x1F52D), (0x1FA92, 0x1FA93), (0x1FA9A, 0x1FA9D), (0x1F9EF, 0x1F9F2)],
    "character": [(0x1F466, 0x1F469), (0x1F46E, 0x1F46E), (0x1F470, 0x1F483), (0x1F9D1, 0x1F9DF), (0x1F3C2, 0x1F3C4)],
    "emoticon": [(0x1F600, 0x1F614)],
    "decoration": [(0x1F380, 0x1F381), (0x1F383, 0x1F385), (0x1F388, 0x1F388), (0x1F499, 0x1F49D), (0x2B50, 0x2B50)],
    "item": [
        (0x1F3A4, 0x1F3B2), (0x1F3BE, 0x1F3C0), (0x1F3C5, 0x1F3C6), (0x1F484, 0x1F48E), (0x1F4A1, 0x1F4A1),
        (0x1F4BA, 0x1F4D9), (0x1F4DC, 0x1F4E6), (0x1F4F7, 0x1F4FC), (0x1F50B, 0x1F514), (0x1F947, 0x1F94F),
        (0x1F9E7, 0x1F9EE), (0x1F9F3, 0x1F9FF), (0x1FA80, 0x1FA86), (0x1FA90, 0x1FA91), (0x1FA99, 0x1FA99),
        (0x1FAA0, 0x1FAB6),
    ],
}  # fmt: skip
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


class Emoji(NamedTuple):
    name: str
    group: str
    picture: Image.Image


@cache
def emoji_in(font_file: Path) -> list[Emoji]:
    font = ImageFont.truetype(font_file, 109)  # The one size that Noto Color Emoji holds.
    found = []
    for group, ranges in _EMOJI_GROUPS.items():
        for character in (chr(code) for first, last in ranges for code in range(first, last + 1)):
            name = " ".join(unicodedata.name(character, "").lower().split(" with ")[0].split()[-2:])
            picture = Image.new("RGBA", (140, 132))
            ImageDraw.Draw(picture).text((0, 0), character, font=font, embedded_color=True)
            # A plural name is a picture of several things, which has no one count.
            if name and canonical(name) == name and not name.startswith(("and ", "of ")) and picture.getbbox():
                found.append(Emoji(name, group, picture.crop(picture.getbbox())))
    return found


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
