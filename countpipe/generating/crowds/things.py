"""The kinds of thing that a crowd is made of."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageOps

from countpipe.generating.crowds.photo_stock import PhotoStock
from countpipe.generating.crowds.solids import SIDE, Solid
from countpipe.generating.crowds.textures import any_colour, log_uniform
from countpipe.generating.emoji import Emoji
from countpipe.generating.scenes import sprites


@dataclass(frozen=True)
class Thing:
    """One kind of thing, as a few specimens that each copy is drawn from."""

    specimens: list[Image.Image]
    name: str | None = None
    """Its class among the photos, which a background must not hold."""
    solid: Solid | None = None
    colour: np.ndarray | None = None
    """Set where all specimens have one colour."""

    @property
    def aspect(self) -> float:
        return float(np.median([one.width / one.height for one in self.specimens]))


def solid_thing(random: Generator, stock: PhotoStock, longest_aspect: float, boxy: bool = False) -> Thing:
    aspect = random.choice([1, log_uniform(random, 1, 1.8), log_uniform(random, 1, longest_aspect)])
    solid = Solid(random, lambda size: stock.patch(random, size), aspect, boxy)
    if random.random() < 0.22:
        return Thing([solid.specimen(any_colour(random)) for _ in range(random.integers(3, 10))], solid=solid)
    return _in_one_colour(solid, any_colour(random), random)


def _in_one_colour(solid: Solid, colour: np.ndarray, random: Generator) -> Thing:
    spread = random.choice([0, 4, 14])
    specimens = [solid.specimen(colour + random.normal(0, spread, 3)) for _ in range(6)]
    return Thing(specimens, solid=solid, colour=colour)


def emoji_thing(random: Generator, emoji: list[Emoji]) -> Thing:
    first, style = emoji[random.integers(len(emoji))], random.random()
    pool = [one for one in emoji if one.group == first.group] if style < 0.2 and first.group != "item" else [first]
    pictures = [ImageOps.contain(pool[index].picture, (SIDE, SIDE)) for index in random.integers(len(pool), size=6)]
    if 0.2 <= style < 0.4:
        pictures = [sprites.hue_shifted(picture, int(random.integers(256))) for picture in pictures]
    elif style < 0.65:
        colour = tuple(any_colour(random).astype(int).tolist())
        pictures = [sprites.tinted(picture, colour) for picture in pictures]
    return Thing(pictures)


def cut_out_thing(random: Generator, stock: PhotoStock, boxy: bool = False) -> Thing:
    """Real objects of one class. The photos have boxes and no masks, so each is cut to a rounded outline."""
    name, specimens = stock.any_class(random), []
    squareness = 30 if boxy else random.choice([2, 2.5, 4])
    for _ in range(random.choice([1, 3, 10, 10])):
        picture = ImageOps.contain(stock.instance(random, name), (SIDE, SIDE))
        y, x = np.mgrid[-1 : 1 : picture.height * 1j, -1 : 1 : picture.width * 1j]
        depth = 1.03 - (np.abs(x) ** squareness + np.abs(y) ** squareness) ** (1 / squareness)
        picture.putalpha(Image.fromarray((depth * 3000).clip(0, 255).astype(np.uint8)))
        specimens.append(picture)
    return Thing(specimens, name)


def packet_thing(random: Generator, stock: PhotoStock) -> Thing:
    """Boxes, tins and books: one kind, though each has its own print and proportions."""
    specimens, aspect = [], log_uniform(random, 0.5, 1.7)
    for _ in range(random.integers(3, 14)):
        solid = Solid(random, lambda size: stock.patch(random, size), 1, boxy=True)
        solid.marking, solid.hole, solid.softness = random.choice(["photo", "label", "label", "bands"]), 0, 0.05
        width, height = np.exp(random.normal(0, 0.17, 2)) * [aspect**0.5, aspect**-0.5] * SIDE * 0.8
        specimens.append(solid.specimen(any_colour(random)).resize((round(width), round(height))))
    return Thing(specimens)


def stained_things(random: Generator, stock: PhotoStock, stain: np.ndarray) -> list[Thing]:
    """Blobs of one hue that differ in how dark they are, as under a microscope. The first stands out the most."""
    shades = [random.uniform(0.15, 0.5), random.uniform(1.1, 1.6), random.uniform(0.72, 0.9)]
    if stain.mean() < 70:  # A dark field.
        shades = [random.uniform(3, 6), random.uniform(0, 0.4), random.uniform(1.3, 1.7)]
    kinds = []
    for shade in shades[: random.integers(2, 4)]:
        solid = Solid(random, lambda size: stock.patch(random, size), log_uniform(random, 1, 1.6), boxy=False)
        solid.marking, solid.marking_colour = random.choice(["plain", "speckled", "speckled", "ring", "core"]), None
        solid.marking_strength, solid.softness = random.uniform(0.1, 0.6), random.uniform(0.05, 0.35)
        solid.squareness, solid.gloss, solid.relief, solid.hole = 2, 0, random.uniform(0, 0.3), 0
        kinds.append(_in_one_colour(solid, (stain * shade + random.normal(0, 8, 3)).clip(0, 255), random))
    return kinds


def look_alike(thing: Thing, random: Generator, stock: PhotoStock) -> Thing | None:
    """Another kind that shares either the form or the colour of this one, and clearly not the other."""
    if thing.solid is None or thing.colour is None:
        return None
    if random.random() < 0.6:
        colour = any_colour(random)
        return _in_one_colour(thing.solid, colour, random) if np.abs(colour - thing.colour).max() > 85 else None
    is_long = thing.aspect > 1.8
    is_boxy = not is_long and thing.solid.squareness <= 2 and random.random() < 0.5
    aspect = 1 if is_long or is_boxy else thing.aspect * random.uniform(2, 3.5)
    solid = Solid(random, lambda size: stock.patch(random, size), aspect, is_boxy)
    return replace(_in_one_colour(solid, thing.colour, random), solid=None)
