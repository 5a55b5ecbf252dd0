"""What one side's scenes may be made of."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from random import Random

from countpipe.data.dataset import Dataset
from countpipe.data.photos import Photo
from countpipe.data.splits import TRAIN
from countpipe.files import digest
from countpipe.generating.emoji import Emoji, emoji_in
from countpipe.generating.scenes.canvas import Ground, plain_ground
from countpipe.generating.scenes.crops import Crops
from countpipe.generating.scenes.sprites import WHOLE, Sprite

_ALSO_CALLED = {
    "character": ("person",),
    "emoticon": ("person",),
    "animal": ("bird", "teddy bear"),
    "vehicle": ("car", "truck", "bus", "train", "motorcycle"),
    "drink": ("cup", "bottle", "wine glass"),
    "dish": ("bowl", "sandwich"),
    "dessert": ("cake", "donut", "bowl"),
}


class Materials:
    """Validation has emoji and photos of its own, so it tests unseen names."""

    def __init__(self, photos: Dataset, split: str, font: Path) -> None:
        self.crops = Crops(photos, split)
        self.objects = photos.objects
        self.emoji = [one for one in emoji_in(font) if (digest(one.name) < "3") == (split != TRAIN)]

    def akin(self, emoji: Emoji) -> frozenset[str]:
        """The names that an emoji could be mistaken for."""
        relatives = {one.name for one in self.emoji if one.group == emoji.group and one.group != "item"}
        return frozenset({emoji.name, emoji.group, *relatives, *_ALSO_CALLED.get(emoji.group, ())})

    def sprite_of(self, emoji: Emoji) -> Sprite:
        return Sprite(emoji.picture, {emoji.name: WHOLE}, self.akin(emoji))

    def ground(self, members: Sequence[Sprite], random: Random, photo_share: float) -> Ground:
        """A plain background, or the corner of a photo that has nothing like the members."""
        path, held = random.choice(self.crops.photos)
        if random.random() > photo_share or any(held & (one.may_hold | one.names.keys()) for one in members):
            return plain_ground(random)
        photo, zoom = Photo(path), random.uniform(0.15, 0.45)
        left, top = (random.choice([0, length * (1 - zoom)]) for length in photo.size)
        corner = (left, top, left + photo.size[0] * zoom, top + photo.size[1] * zoom)
        return Ground(photo.resized((256, 256), corner), held)
