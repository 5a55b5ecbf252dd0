"""The kinds of scene, and writing a set of them with their labels."""

from __future__ import annotations

import math
from collections import Counter
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageColor, ImageOps

from countpipe.data.dataset import Dataset
from countpipe.data.labels import LabelledPhoto, Labels
from countpipe.data.names import COLOURS
from countpipe.data.photos import Photo
from countpipe.data.scenes import sprites
from countpipe.data.scenes.canvas import Canvas, grid_cells, plain_background, random_colour, scattered_cells
from countpipe.data.scenes.sprites import WHOLE, Crops, Emoji, Sprite
from countpipe.files import atomically, digest
from countpipe.progress import in_threads, progress

PANEL_WORDS = (
    "photo",
    "picture",
    "print",
    "poster",
    "painting",
    "card",
    "image",
    "panel",
    "postcard",
    "artwork",
    "stamp",
)
ICON_WORDS = ("icon", "sticker", "illustration", "symbol", "design", "element", "logo", "object", "drawing", "figure")
PLATE_WORDS = ("icon", "button", "badge", "label", "coaster", "magnet", "tile", "emblem", "sign", "banner", "tag")
KINDS = {"emoji_set": 32, "photo_set": 22, "panels": 14, "shapes": 12, "pile": 20}
ABSENT_PER_SCENE = 2
_HEAPED = (
    "donut",
    "orange",
    "apple",
    "cake",
    "bowl",
    "cup",
    "sandwich",
    "teddy bear",
    "vase",
    "bottle",
    "clock",
    "bird",
)
_ALSO_CALLED = {
    "character": ("person",),
    "emoticon": ("person",),
    "animal": ("bird", "teddy bear"),
    "vehicle": ("car", "truck", "bus", "train", "motorcycle"),
    "drink": ("cup", "bottle", "wine glass"),
    "dish": ("bowl", "sandwich"),
    "dessert": ("cake", "donut", "bowl"),
}


class Composer:
    """Composes one side's scenes. Validation has emoji and photos of its own, so it tests unseen names."""

    def __init__(self, photos: Dataset, split: str, font: Path) -> None:
        self.crops = Crops(photos, split)
        self.objects = photos.objects
        self.emoji = [one for one in sprites.emoji_in(font) if (digest(one.name) < "3") == (split != "train")]

    def emoji_set(self, random: Random) -> Canvas:
        """A set as catalogues and clip art show one: copies, variants, relatives or a mixture."""
        first, count = random.choice(self.emoji), _set_size(random)
        style = random.choices(["copies", "variants", "relatives", "mixed", "two kinds"], [2, 3, 3, 3, 2])[0]
        pool = {
            "relatives": [one for one in self.emoji if one.group == first.group],
            "mixed": self.emoji,
            "two kinds": [first, random.choice([one for one in self.emoji if one.group != first.group])],
        }.get(style, [first])
        plate = (
            random.choice(["circle", "rectangle", "hexagon"]) if style == "mixed" and random.random() < 0.5 else None
        )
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
                picture = _on_plate(picture, sprites.flat_shape(plate, random_colour(random)))
            members.append(Sprite(picture, {word or _plain_name(one, style): WHOLE}, self._akin(one)))
        return self._arranged(members, random, may_turn=not plate)

    def photo_set(self, random: Random) -> Canvas:
        """Real objects of one kind, side by side, now and then with others among them."""
        name, count, rounded = self.crops.pick_object(random), _set_size(random), random.random() < 0.45
        members = [self.crops.cut(name, random, rounded) for _ in range(count)]
        if random.random() < 0.25:
            members = members[:1] * count
        if random.random() < 0.15:
            others = (self.crops.cut(self.crops.pick_object(random), random, rounded) for _ in range(2))
            members += [other._replace(names={}) for other in others if name not in other.may_hold]
            random.shuffle(members)
        return self._arranged(members, random, tiled=not rounded and random.random() < 0.5)

    def panels(self, random: Random) -> Canvas:
        """Whole pictures as the things to count."""
        word, shape = random.choice(PANEL_WORDS), (200, random.choice([140, 200, 200, 280]))
        borders = [
            (random.randint(2, 16), colour) for colour in ("white", random_colour(random)) if random.random() < 0.4
        ]
        members = []
        for path, held in random.choices(self.crops.photos, k=_set_size(random)):
            picture = Photo(path).resized(shape)
            for width, colour in borders:
                picture = ImageOps.expand(picture, width, colour)
            members.append(Sprite(picture.convert("RGBA"), {word: WHOLE}, held))
        return self._arranged(members, random, tiled=random.random() < 0.4)

    def shapes(self, random: Random) -> Canvas:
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
            return self._arranged(members, random)
        return self._scattered(
            members, random, Image.new("RGB", (8, 8), ground), random.uniform(0.06, 0.4), 1.15, turn=0
        )

    def pile(self, random: Random) -> Canvas:
        """Ten to three hundred of one thing, in rows or heaped."""
        count, source = round(math.exp(random.uniform(math.log(10), math.log(300)))), random.random()
        if source < 0.45:
            one = random.choice(self.emoji)
            kinds = [Sprite(one.picture, {one.name: WHOLE}, self._akin(one))]
        elif source < 0.7:
            kinds = [sprites.shaded_solid(random)]
        else:
            name = self.crops.pick_object(random)
            kinds = [self.crops.cut(name, random, rounded=True) for _ in range(random.choice([1, 1, 6]))]
        kinds = [kind._replace(picture=ImageOps.contain(kind.picture, (112, 112))) for kind in kinds]
        if random.random() < 0.3:
            kinds += [kinds[0]._replace(picture=sprites.hue_shifted(kinds[0].picture, 40 * n)) for n in range(1, 6)]
        members = random.choices(kinds, k=count)
        if random.random() < 0.35:
            return self._arranged(members, random, dense=True)
        ground, held = self._background(random, members, 0.5)
        spacing = random.uniform(0.6, 1.05)
        canvas = self._scattered(
            members, random, ground, random.uniform(0.15, 0.6) / spacing**2, spacing, random.choice([15, 180])
        )
        canvas.may_hold |= held
        return canvas

    def heap(self, random: Random) -> Canvas:
        """Up to fifty things that touch and overlap, no two quite alike, on a tray in a real place."""
        count, source = round(math.exp(random.uniform(math.log(5), math.log(50)))), random.random()
        if source < 0.55:
            name = random.choice([name for name in _HEAPED if name in self.crops.by_object] or [*self.crops.by_object])
            kinds = [self.crops.cut(name, random, rounded=True) for _ in range(random.choice([2, 5, 12]))]
        elif source < 0.85:
            one = random.choice(
                [one for one in self.emoji if one.group in ("fruit", "vegetable", "dessert", "dish", "item")]
            )
            kinds = [Sprite(one.picture, {one.name: WHOLE}, self._akin(one))]
        else:
            kinds = [sprites.shaded_solid(random)]
        ground, held = self._background(random, kinds, 0.8)
        aspect = random.choice([0.67, 0.75, 1])
        canvas = Canvas(ground, aspect, random.randint(420, 640), random)
        canvas.may_hold |= held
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

    def absent_names(self, canvas: Canvas, random: Random) -> list[str]:
        taken = {word for name in canvas.may_hold for word in name.split()}
        options = [*random.sample(self.objects, 2), *(one.name for one in random.sample(self.emoji, 6))]
        random.shuffle(options)
        absent = [name for name in options if taken.isdisjoint(name.split())][:ABSENT_PER_SCENE]
        if shown := {name for name, _ in canvas.boxes} & sprites.SHAPES.keys():
            return [absent[0], *(name for name in sprites.SHAPES if name not in shown)]
        # Now and then, a shape that the scene surely lacks.
        return absent + [
            name for n, name in enumerate(("triangle", "hexagon", "pentagon"), 2) if len(canvas.boxes) == n
        ]

    def _akin(self, emoji: Emoji) -> frozenset[str]:
        relatives = {one.name for one in self.emoji if one.group == emoji.group and one.group != "item"}
        return frozenset({emoji.name, emoji.group, *relatives, *_ALSO_CALLED.get(emoji.group, ())})

    def _background(
        self, random: Random, members: list[Sprite], photo_share: float
    ) -> tuple[Image.Image, frozenset[str]]:
        path, held = random.choice(self.crops.photos)
        if random.random() > photo_share or any(held & (one.may_hold | one.names.keys()) for one in members):
            return plain_background(random), frozenset()
        photo, zoom = Photo(path), random.uniform(0.15, 0.45)
        left, top = (random.choice([0, length * (1 - zoom)]) for length in photo.size)
        return photo.resized((256, 256), (left, top, left + photo.size[0] * zoom, top + photo.size[1] * zoom)), held

    def _scattered(
        self, members: list[Sprite], random: Random, ground: Image.Image, fill: float, spacing: float, turn: float
    ) -> Canvas:
        aspect, shadow = random.choice([0.56, 0.67, 0.75, 1, 1.33]), random.random() < 0.6
        canvas = Canvas(
            ground, aspect, random.randint(440, 700) if len(members) > 12 else random.randint(200, 640), random
        )
        for sprite, cell in zip(members, scattered_cells(len(members), random, aspect, fill, spacing), strict=False):
            canvas.paste(sprite, cell, random.uniform(-turn, turn), shadow=shadow)
        return canvas

    def _arranged(
        self, members: list[Sprite], random: Random, tiled: bool = False, may_turn: bool = False, dense: bool = False
    ) -> Canvas:
        ground, held = self._background(random, members, 0.25)
        if may_turn and random.random() < 0.3:
            spacing = random.uniform(0.65, 1.1)
            canvas = self._scattered(members, random, ground, random.uniform(0.25, 0.5) / spacing**2, spacing, 35)
            canvas.may_hold |= held
            return canvas
        cell_aspect = float(np.median([one.picture.height / one.picture.width for one in members]))
        cells, aspect = grid_cells(len(members), random, cell_aspect)
        shape = min(1.6, max(0.42, aspect if tiled or random.random() < 0.5 else random.choice([0.67, 0.75, 1, 1])))
        canvas = Canvas(ground, shape, random.randint(440, 700) if dense else random.randint(220, 720), random)
        canvas.may_hold |= held
        used = np.array([min(1, shape / aspect), min(1, aspect / shape)]) ** (0.3 if tiled else random.uniform(0.4, 1))
        used *= random.choice(
            [1, random.uniform(0.8, 1)] if tiled else [random.uniform(0.85, 1), random.uniform(0.55, 1)]
        )
        cells = 0.5 + (cells - 0.5) * np.tile(used, 2)
        scale = random.uniform(0.92, 1) if tiled else random.uniform(0.72, 1.15 if may_turn or dense else 0.98)
        wobble, captions, shadow = (
            random.choice([0, 0, 0.12]) * (not tiled),
            random.random() < 0.2,
            random.random() < 0.3,
        )
        for sprite, cell in zip(members, cells, strict=True):
            centre, size = (cell[:2] + cell[2:]) / 2, cell[2:] - cell[:2]
            centre += size * [random.uniform(-wobble, wobble) / 2 for _ in range(2)]
            half = size * scale * random.uniform(1 - 2 * wobble, 1) / 2
            canvas.paste(sprite, np.concatenate([centre - half, centre + half]), fill=tiled, shadow=shadow)
            if captions and not dense:
                canvas.write(
                    random.choice(self.emoji).name.title(), (centre[0], cell[3] - size[1] / 16), size.min() / 9
                )
        if random.random() < 0.2:
            title = " ".join(one.name for one in random.sample(self.emoji, 2)).upper()
            canvas.write(title, (0.5, random.choice([0.05, 0.95])), 0.07)
        return canvas


def _set_size(random: Random) -> int:
    return random.choices(range(1, 21), [5] + [10] * 9 + [3, 5] + [1] * 8)[0]


def _plain_name(emoji: Emoji, style: str) -> str:
    """Its name, less a colour that a variant does not keep."""
    return emoji.name.split()[-1] if emoji.name.split()[0] in COLOURS and style != "two kinds" else emoji.name


def _on_plate(picture: Image.Image, plate: Image.Image) -> Image.Image:
    inner = ImageOps.contain(picture, (int(plate.width * 0.62), int(plate.height * 0.62)))
    plate.alpha_composite(inner, ((plate.width - inner.width) // 2, (plate.height - inner.height) // 2))
    return plate


def write_scenes(folder: Path, photos: Dataset, split: str, count: int, font: Path) -> Labels:
    """Write ``count`` mixed scenes, and a fifth as many heaps, from one side of ``photos``. Each has its own seed."""
    composer = Composer(photos, split, font)

    def write(number: int) -> tuple[LabelledPhoto, list[tuple], list[tuple]]:
        random = Random(f"{split}-{number}")
        kind = random.choices(list(KINDS), list(KINDS.values()))[0] if number < count else "heap"
        canvas, image = getattr(composer, kind)(random), f"{kind}-{split}-{number}.jpg"
        counts = Counter(name for name, _ in canvas.boxes)
        stated = dict.fromkeys(composer.absent_names(canvas, random), 0) | counts
        with atomically(folder / image) as draft:
            canvas.finished().save(draft, quality=random.randint(60, 92))
        return (
            LabelledPhoto(image, str(folder / image), split, exhaustive=False, box_width=1, box_height=1),
            [(image, name, *box, False) for name, box in canvas.boxes],
            [(image, name, number) for name, number in stated.items()],
        )

    numbers = range(count + count // 5)
    scenes = list(progress("Composing scenes", len(numbers), iterable=in_threads(write, numbers), unit="scene"))
    instances, stated = ([row for scene in scenes for row in scene[part]] for part in (1, 2))
    return Labels.of([scene[0] for scene in scenes], instances, stated)
