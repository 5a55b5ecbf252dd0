"""Writing a mixture of scenes with their labels."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from random import Random

from countpipe.data.dataset import Dataset
from countpipe.data.labels import LabelledPhoto, Labels
from countpipe.files import atomically
from countpipe.generating.scenes import piles, sets
from countpipe.generating.scenes.canvas import Canvas
from countpipe.generating.scenes.materials import Materials
from countpipe.generating.scenes.sprites import SHAPES
from countpipe.progress import in_threads, progress

KINDS = {sets.emoji_set: 29, sets.photo_set: 22, sets.panels: 13, sets.shapes: 10, piles.pile: 12, piles.heap: 14}
ABSENT_PER_SCENE = 2


def write_scenes(folder: Path, photos: Dataset, split: str, count: int, font: Path) -> Labels:
    """Write ``count`` scenes from one side of ``photos``. Each has its own seed."""
    materials = Materials(photos, split, font)

    def write(number: int) -> tuple[LabelledPhoto, list[tuple], list[tuple]]:
        random = Random(f"{split}-{number}")
        compose = random.choices(list(KINDS), list(KINDS.values()))[0]
        canvas, image = compose(materials, random), f"{compose.__name__}-{split}-{number}.jpg"
        counts = Counter(name for name, _ in canvas.boxes)
        stated = dict.fromkeys(_absent_names(canvas, materials, random), 0) | counts
        with atomically(folder / image) as draft:
            canvas.finished().save(draft, quality=random.randint(60, 92))
        return (
            LabelledPhoto(image, str(folder / image), split, exhaustive=False, box_width=1, box_height=1),
            [(image, name, *box, False) for name, box in canvas.boxes],
            [(image, name, number) for name, number in stated.items()],
        )

    scenes = list(progress("Composing scenes", count, iterable=in_threads(write, range(count)), unit="scene"))
    instances, stated = ([row for scene in scenes for row in scene[part]] for part in (1, 2))
    return Labels.of([scene[0] for scene in scenes], instances, stated)


def _absent_names(canvas: Canvas, materials: Materials, random: Random) -> list[str]:
    taken = {word for name in canvas.may_hold for word in name.split()}
    options = [*random.sample(materials.objects, 2), *(one.name for one in random.sample(materials.emoji, 6))]
    random.shuffle(options)
    absent = [name for name in options if taken.isdisjoint(name.split())][:ABSENT_PER_SCENE]
    if shown := {name for name, _ in canvas.boxes} & SHAPES.keys():
        return [absent[0], *(name for name in SHAPES if name not in shown)]
    # Now and then, a shape that the scene surely lacks.
    return absent + [name for n, name in enumerate(("triangle", "hexagon", "pentagon"), 2) if len(canvas.boxes) == n]
