"""Scenes of up to twenty things, laid out as catalogues and clip art show them."""

from __future__ import annotations

import math
from random import Random

from PIL import Image, ImageColor, ImageOps

from countpipe.data.names import COLOURS
from countpipe.data.photos import Photo
from countpipe.generating.emoji import Emoji
from countpipe.generating.scenes import sprites
from countpipe.generating.scenes.canvas import Canvas, Ground, random_colour
from countpipe.generating.scenes.layouts import in_rows, scattered
from countpipe.generating.scenes.materials import Materials
from countpipe.generating.scenes.sprites import WHOLE, Sprite

PANEL_WORDS = ("photo", "picture", "print", "poster", "painting", "card", "image", "panel", "postcard", "stamp")
ICON_WORDS = ("icon", "sticker", "illustration", "symbol", "design", "element", "logo", "object", "drawing", "figure")
PLATE_WORDS = ("icon", "button", "badge", "label", "coaster", "magnet", "tile", "emblem", "sign", "banner", "tag")


def emoji_set(materials: Materials, random: Random) -> Canvas:
    """A set as catalogues and clip art show one: copies, variants, relatives or a mixture."""
    first, count = random.choice(materials.emoji), _set_size(random)
    style = random.choices(["copies", "variants", "relatives", "mixed", "two kinds"], [2, 3, 3, 3, 2])[0]
    pool = {
        "relatives": [one for one in materials.emoji if one.group == first.group],
        "mixed": materials.emoji,
        "two kinds": [first, random.choice([one for one in materials.emoji if one.group != first.group])],
    }.get(style, [first])
    plate = random.choice(["circle", "rectangle", "hexagon"]) if style == "mixed" and random.random() < 0.5 else None
    ink = random_colour(random) if style != "two kinds" and random.random() < 0.15 else None
    word = {"relatives": first.group, "mixed": random.choice(PLATE_WORDS if plate else ICON_WORDS)}.get(style)
    stretch = random.choice([1, 1, random.uniform(0.7, 2)])
    members = []
    for one in random.choices(pool, k=count):
        picture = one.picture.resize((one.picture.width, round(one.picture.height * stretch)))
        if ink:
            picture = sprites.tinted(picture, tuple(level // 3 for level in ink))
        elif style == "variants":
            picture = sprites.hue_shifted(picture, random.randrange(256))
        if plate:
            picture = sprites.on_plate(picture, sprites.flat_shape(plate, random_colour(random)))
        members.append(Sprite(picture, {word or _plain_name(one, style): WHOLE}, materials.akin(one)))
    if not plate and random.random() < 0.3:
        ground, spacing = materials.ground(members, random, photo_share=0.25), random.uniform(0.65, 1.1)
        return scattered(members, ground, random, random.uniform(0.25, 0.5) / spacing**2, spacing, turn=35)
    return in_rows(members, materials, random, touching=not plate)


def photo_set(materials: Materials, random: Random) -> Canvas:
    """Real objects of one kind, side by side, now and then with others among them."""
    name, count, rounded = materials.crops.pick_object(random), _set_size(random), random.random() < 0.45
    members = [materials.crops.cut(name, random, rounded) for _ in range(count)]
    if random.random() < 0.25:
        members = members[:1] * count
    if random.random() < 0.15:
        others = (materials.crops.cut(materials.crops.pick_object(random), random, rounded) for _ in range(2))
        members += [other._replace(names={}) for other in others if name not in other.may_hold]
        random.shuffle(members)
    return in_rows(members, materials, random, tiled=not rounded and random.random() < 0.5)


def panels(materials: Materials, random: Random) -> Canvas:
    """Whole pictures as the things to count."""
    word, shape = random.choice(PANEL_WORDS), (200, random.choice([140, 200, 200, 280]))
    borders = [(random.randint(2, 16), colour) for colour in ("white", random_colour(random)) if random.random() < 0.4]
    members = []
    for path, held in random.choices(materials.crops.photos, k=_set_size(random)):
        picture = Photo(path).resized(shape)
        for width, colour in borders:
            picture = ImageOps.expand(picture, width, colour)
        members.append(Sprite(picture.convert("RGBA"), {word: WHOLE}, held))
    return in_rows(members, materials, random, tiled=random.random() < 0.4)


def shapes(materials: Materials, random: Random) -> Canvas:
    """Flat shapes of a few kinds, in any colours."""
    kinds = random.sample([*sprites.SHAPES, "circle", "triangle", "rectangle"], random.choice([1, 2, 3, 3, 4]))
    ground = random.choice([(255, 255, 255), (255, 255, 255), (0, 0, 0), random_colour(random)])
    inks = [*map(ImageColor.getrgb, (*COLOURS, "lime")), *(random_colour(random) for _ in range(4))]
    inks = random.sample([ink for ink in inks if math.dist(ink, ground) > 100], random.choice([1, 3, 5]))
    members = []
    for kind in random.choices(kinds, k=random.choice([_set_size(random), random.randint(1, 6)])):
        aspect = random.uniform(0.5, 2) if kind == "rectangle" else random.uniform(0.92, 1.08)
        picture = sprites.flat_shape(kind, random.choice(inks), aspect)
        if kind == "triangle" and random.random() < 0.6:
            picture = picture.rotate(random.uniform(0, 120), expand=True)
        members.append(Sprite(picture.crop(picture.getbbox()), {kind: WHOLE}))
    if random.random() < 0.25:
        return in_rows(members, materials, random)
    plain = Ground(Image.new("RGB", (8, 8), ground))
    return scattered(members, plain, random, random.uniform(0.06, 0.4), spacing=1.15, turn=0)


def _set_size(random: Random) -> int:
    return random.choices(range(1, 21), [5] + [10] * 9 + [3, 5] + [1] * 8)[0]


def _plain_name(emoji: Emoji, style: str) -> str:
    """Its name, less a colour that a variant does not keep."""
    return emoji.name.split()[-1] if emoji.name.split()[0] in COLOURS and style != "two kinds" else emoji.name
