"""Composing one crowd scene from a seed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from countpipe.generating.crowds import layouts, textures, things
from countpipe.generating.crowds.mosaics import mosaic
from countpipe.generating.crowds.photo_stock import PhotoStock
from countpipe.generating.crowds.stage import CrowdScene, Stage
from countpipe.generating.crowds.textures import log_uniform
from countpipe.generating.crowds.things import Thing
from countpipe.generating.emoji import Emoji

STYLES = {
    "photos": 18,
    "scattered": 19,
    "hidden": 5,
    "stained": 6,
    "packed": 12,
    "heaped": 13,
    "rows": 14,
    "shelves": 7,
    "stacks": 3,
    "lines": 3,
}
FAMILY = 2
"""So many scenes in a row show the same main kind, as the photos of one job do."""


class _Copy(NamedTuple):
    """The arguments of ``Stage.draw``."""

    sprite: Image.Image
    centre: np.ndarray
    shape: np.ndarray
    kind: int | None
    light: np.ndarray
    shadow: float


class CrowdComposer:
    def __init__(self, stock: PhotoStock, emoji: list[Emoji], size: tuple[int, int], seed: int) -> None:
        self.stock, self.emoji, self.size = stock, emoji, size
        self.random = random = np.random.default_rng([seed // FAMILY, 0])
        self.style = random.choice(list(STYLES), p=np.divide(list(STYLES.values()), sum(STYLES.values())))
        self.thing_size = log_uniform(random, 19, 34) if random.random() < 0.88 else log_uniform(random, 13, 19)
        self.photo_class, self.stain = stock.gathering_class(random), textures.any_colour(random)
        if self.style == "stained":
            self.family_kinds = things.stained_things(random, stock, self.stain)
        elif self.style != "photos":
            self.family_kinds = [self._thing(self.style)]
        self.stack_share = random.uniform(0.3, 0.7)

        self.random = random = np.random.default_rng([seed, 1])
        self.thing_size *= np.exp(random.normal(0, 0.1))
        self.shadow = random.choice(
            [0, random.uniform(0.2, 0.9)], p=[0.5, 0.5] if self.style == "scattered" else [0.15, 0.85]
        )
        turn = random.choice([0, random.normal(0, 0.08), random.uniform(0, 7)], p=[0.4, 0.45, 0.15])
        self.camera = _rotation(turn) * np.exp(random.normal(0, 0.08, (2, 1)))
        self.perspective = random.normal(0, random.choice([0, 0.0004, 0.0009]), 2).clip(-0.0013, 0.0013)

    def compose(self) -> CrowdScene:
        if self.style == "photos":
            return mosaic(self.random, self.stock, self.photo_class, self.size, self.thing_size)
        stage = Stage(self._background(self.family_kinds[0]))
        for copy in self._stained_copies() if self.style == "stained" else self._copies(self.family_kinds[0]):
            stage.draw(*copy)
        return stage.scene(self.random)

    def _copies(self, thing: Thing) -> list[_Copy]:
        """Back to front."""
        random, style = self.random, self.style
        kinds = [thing, *self._other_kinds(thing)]
        is_mixed_in = len(kinds) > 1 and random.random() < 0.55
        copies = list(self._crowd(kinds if is_mixed_in else kinds[:1], 0, style, self.thing_size))
        if style == "hidden":  # Like fruit among leaves.
            leaves = things.solid_thing(random, self.stock, 3)
            foliage = list(self._crowd([leaves], None, "heaped", self.thing_size * log_uniform(random, 0.7, 1.7)))
            in_front = len(foliage) // random.integers(5, 30)
            return foliage[in_front:] + copies + foliage[:in_front]
        if style == "shelves" and random.random() < 0.6:  # Price tags.
            tag, sample = things.solid_thing(random, self.stock, 2, boxy=True).specimens[0], random.uniform(0.2, 0.7)
            shape = self.camera * self.thing_size * random.uniform(0.4, 0.7) / tag.width
            copies += [
                _Copy(tag, copy.centre + copy.shape @ (0, copy.sprite.height * 0.65), shape, None, np.ones(4), 0)
                for copy in copies
                if random.random() < sample
            ]
        if random.random() < 0.08:  # Stains and reflections, far fainter than the things.
            faintness = np.array([1, 1, 1, random.uniform(0.08, 0.22)])
            ghosts = self._crowd([thing], None, "sparse", self.thing_size)
            copies = [ghost._replace(light=faintness, shadow=0) for ghost in ghosts] + copies
        for kind, other in enumerate([] if is_mixed_in else kinds[1:], start=1):
            is_countable = random.random() < 0.65
            size = log_uniform(random, 0.8, 1.25) if is_countable else random.choice([0.35, 0.5, 2, 3.5])
            layout = random.choice(["scattered", "sparse", "sparse", "lines", "rows"])
            others = list(self._crowd([other], kind if is_countable else None, layout, size * self.thing_size))
            copies = copies + others if layout == "sparse" and size < 2 else others + copies
        return copies

    def _stained_copies(self) -> list[_Copy]:
        self.shadow = 0
        copies: list[_Copy] = []
        for kind, thing in enumerate(self.family_kinds):
            layout = self.random.choice(["packed", "scattered"]) if kind else "scattered"
            size = self.thing_size * (log_uniform(self.random, 0.6, 1.3) if kind else 1)
            copies = list(self._crowd([thing], kind, layout, size)) + copies
        return copies

    def _thing(self, style: str) -> Thing:
        random, source = self.random, self.random.random()
        is_aligned = style in ("rows", "shelves", "stacks")
        if style == "shelves" and source < 0.75:
            return things.packet_thing(random, self.stock)
        if source < 0.58:
            return things.solid_thing(
                random, self.stock, 2.4 if is_aligned else 6, is_aligned and random.random() < 0.6
            )
        if source < 0.8:
            return things.emoji_thing(random, self.emoji)
        return things.cut_out_thing(random, self.stock, is_aligned and random.random() < 0.4)

    def _other_kinds(self, thing: Thing) -> Iterator[Thing]:
        for _ in range(self.random.choice(3, p=[0.45, 0.43, 0.12])):
            alike = things.look_alike(thing, self.random, self.stock) if self.random.random() < 0.55 else None
            other = alike or self._thing("scattered")
            if other.name is None or other.name != thing.name:
                yield other

    def _background(self, thing: Thing) -> np.ndarray:
        if self.style == "stained":
            tissue = textures.cellular_surface(self.random, self.size).mean(-1, keepdims=True)
            return self.stain * (tissue / (tissue.mean() + 1)) ** self.random.uniform(0, 0.7)
        if (source := self.random.random()) < 0.1:
            return self.stock.patch(self.random, self.size, without=thing.name)
        if source < 0.47:
            return self.stock.clutter(self.random, self.size, without=thing.name)
        surface = (
            textures.plain_surface
            if source < 0.66
            else textures.rough_surface
            if source < 0.89
            else textures.cellular_surface
        )
        pixels = surface(self.random, self.size)
        if thing.colour is not None and self.random.random() < 0.25:  # Camouflage.
            pixels = pixels * 0.45 + thing.colour * self.random.uniform(0.3, 0.8)
        return pixels

    def _places(self, layout: str, width: float, height: float) -> layouts.Places:
        random = self.random
        match layout:
            case "sparse" | "hidden":
                return layouts.scattered(random, width, height, log_uniform(random, 0.03, 0.25))
            case "stacks":
                return layouts.stacked(random, width, height, self.stack_share)
            case "rows" | "shelves":
                return layouts.in_rows(random, width, height, shelved=layout == "shelves")
        arrange = {
            "scattered": layouts.scattered,
            "packed": layouts.packed,
            "heaped": layouts.heaped,
            "lines": layouts.in_lines,
        }
        return arrange[layout](random, width, height)

    def _inside_outline(self, centres: np.ndarray) -> np.ndarray:
        """Often a crowd fills only a bowl or a tray, and the rest of the picture is background."""
        random = self.random
        reach = np.array(self.size) * random.uniform(0.22, 0.6, 2)
        distance = np.abs((centres - random.normal(0, 0.15, 2) * self.size) / reach)
        return (np.linalg.norm(distance, random.choice([2, 8]), axis=1) < 1) | (random.random() < 0.5)

    def _crowd(self, kinds: list[Thing], first_kind: int | None, layout: str, size: float) -> Iterator[_Copy]:
        random, aspect = self.random, kinds[0].aspect
        is_aligned = layout in ("rows", "shelves", "stacks")
        # ``size`` is that of a thing's upright box, which a long thing at an angle fills only in part.
        area = size**2 / (1 if is_aligned else 1 + 0.32 * (aspect + 1 / aspect - 2) + 0.1 * abs(np.log(aspect)))
        is_upended = layout == "rows" and kinds[0].solid is not None and random.random() < 0.5
        width, height = np.sqrt(area * np.array([aspect, 1 / aspect]))[:: -1 if is_upended else 1]
        if layout == "stacks":  # It is the part in sight that has the size.
            width, height = size * 1.25, size * 0.6 / self.stack_share
        places = self._places(layout, width, height)
        size_spread = random.choice(
            [0, 0.03] if is_aligned else [0.02, 0.08, 0.14, 0.25 if layout == "scattered" else 0.1]
        )
        light_spread, fading = (
            random.choice([0.01, 0.06, 0.15]),
            random.choice([0, 0, 0, 0.5]) * (layout == "scattered"),
        )
        mixture = random.dirichlet(np.array([3, 1.5, 1])[: len(kinds)])
        holder = (
            things.solid_thing(random, self.stock, 2, is_aligned)
            if random.random() < 0.13 and layout not in ("heaped", "stacks")
            else None
        )
        holder_size, holder_shift = random.uniform(1.15, 1.6), random.choice([0, random.uniform(0.4, 0.9)]) * size
        holders, copies = [], []
        for index in np.flatnonzero(self._inside_outline(places.centres)):
            distance = 1 + self.perspective @ places.centres[index]
            centre = self.camera @ places.centres[index] / distance + np.divide(self.size, 2)
            if (np.abs(centre - np.divide(self.size, 2)) > np.divide(self.size, 2) + size).any():
                continue
            which = random.choice(len(kinds), p=mixture) if len(kinds) > 1 else 0
            sprite = kinds[which].specimens[places.specimens[index] % len(kinds[which].specimens)]
            stretch = np.exp(random.normal(0, size_spread) + random.normal(0, size_spread / 2, 2))
            pose = self.camera @ _rotation(places.turns[index] + is_upended * np.pi / 2) / distance
            scale = np.sqrt(area / sprite.width / sprite.height)
            if layout == "shelves":
                scale = min(width / sprite.width, 1.5 * height / sprite.height)
            if layout == "stacks":
                scale = np.divide((width, height), sprite.size)
            brightness = np.exp(random.normal(0, light_spread))
            if layout == "heaped":  # The lower layer is in shade.
                brightness *= 1 - self.shadow * 0.45 * (1 - index / len(places.centres))
            light = np.append(brightness * np.exp(random.normal(0, light_spread / 4, 3)), 1 - fading * random.random())
            kind = None if first_kind is None else first_kind + which
            copies.append(_Copy(sprite, centre, pose * stretch * scale, kind, light, self.shadow * light[3] ** 4))
            if holder:  # A frame, a stalk or a cell's body: it comes with each thing, and is not what is boxed.
                body = holder.specimens[index % len(holder.specimens)]
                shape = pose * holder_size * np.sqrt(area / body.width / body.height)
                holders.append(_Copy(body, centre + pose @ (0, holder_shift), shape, None, light, self.shadow))
        yield from holders + copies


def _rotation(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
