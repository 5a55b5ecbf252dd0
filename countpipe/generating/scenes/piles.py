"""Crowded scenes, which teach counting in tiles."""

from __future__ import annotations

import math
from random import Random

import numpy as np
from PIL import ImageOps

from countpipe.generating.scenes import sprites
from countpipe.generating.scenes.canvas import Canvas, random_colour
from countpipe.generating.scenes.layouts import in_rows, scattered, scattered_cells
from countpipe.generating.scenes.materials import Materials
from countpipe.generating.scenes.sprites import Sprite

_HEAPED = ("donut", "orange", "apple", "cake", "bowl", "cup", "sandwich", "teddy bear", "vase", "bottle", "bird")


def pile(materials: Materials, random: Random) -> Canvas:
    """Ten to three hundred of one thing, in rows or heaped."""
    count, source = round(math.exp(random.uniform(math.log(10), math.log(300)))), random.random()
    if source < 0.45:
        one = random.choice(materials.emoji)
        kinds = [materials.sprite_of(one)]
    elif source < 0.7:
        kinds = [sprites.shaded_solid(random)]
    else:
        name = materials.crops.pick_object(random)
        kinds = [materials.crops.cut(name, random, rounded=True) for _ in range(random.choice([1, 1, 6]))]
    kinds = [kind._replace(picture=ImageOps.contain(kind.picture, (112, 112))) for kind in kinds]
    if random.random() < 0.3:
        kinds += [kinds[0]._replace(picture=sprites.hue_shifted(kinds[0].picture, 40 * n)) for n in range(1, 6)]
    members = random.choices(kinds, k=count)
    if random.random() < 0.35:
        return in_rows(members, materials, random, touching=True, dense=True)
    ground, spacing = materials.ground(members, random, photo_share=0.5), random.uniform(0.6, 1.05)
    return scattered(members, ground, random, random.uniform(0.15, 0.6) / spacing**2, spacing, random.choice([15, 180]))


def heap(materials: Materials, random: Random) -> Canvas:
    """Up to fifty things that touch and overlap, no two quite alike, on a tray in a real place."""
    count, source = round(math.exp(random.uniform(math.log(5), math.log(50)))), random.random()
    if source < 0.55:
        name = random.choice(
            [name for name in _HEAPED if name in materials.crops.by_object] or [*materials.crops.by_object]
        )
        kinds = [materials.crops.cut(name, random, rounded=True) for _ in range(random.choice([2, 5, 12]))]
    elif source < 0.85:
        one = random.choice(
            [one for one in materials.emoji if one.group in ("fruit", "vegetable", "dessert", "dish", "item")]
        )
        kinds = [materials.sprite_of(one)]
    else:
        kinds = [sprites.shaded_solid(random)]
    aspect = random.choice([0.67, 0.75, 1])
    canvas = Canvas(materials.ground(kinds, random, photo_share=0.8), aspect, random.randint(420, 640), random)
    size = random.choice([1, random.uniform(0.45, 0.95)])
    corner = np.tile([random.uniform(0, 1 - size) for _ in range(2)], 2)
    if size < 1:
        tray = sprites.flat_shape(random.choice(["circle", "rectangle"]), random_colour(random, 60))
        canvas.paste(
            Sprite(tray, {}), corner + np.array([-0.03, -0.03, size + 0.03, size + 0.03]), fill=True, shadow=True
        )
    turn, spacing = random.choice([10, 40, 180]), random.uniform(0.5, 0.8)
    for cell in scattered_cells(count, random, aspect, random.uniform(0.4, 0.7) / spacing**2, spacing):
        sprite = random.choice(kinds)
        canvas.paste(
            sprite._replace(picture=sprites.weathered(sprite.picture, random)),
            corner + cell * size,
            random.uniform(-turn, turn),
            shadow=True,
        )
    return canvas
