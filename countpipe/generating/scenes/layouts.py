"""Where sprites go: in rows, or scattered."""

from __future__ import annotations

import math
from collections.abc import Sequence
from random import Random

import numpy as np

from countpipe.generating.scenes.canvas import Canvas, Ground
from countpipe.generating.scenes.materials import Materials
from countpipe.generating.scenes.sprites import Sprite


def grid_cells(count: int, random: Random, cell_aspect: float) -> tuple[np.ndarray, float]:
    """Cells (xyxy, as shares) in rows, and the height over width of a canvas that suits them."""
    ideal = math.sqrt(count / cell_aspect / random.uniform(0.9, 2.2))
    rows = min(count, max(1, round(ideal)))
    columns = math.ceil(count / rows)
    rows = math.ceil(count / columns)
    spread, stretch = random.random() < 0.6, random.random() < 0.3
    cells = []
    for row, in_row in enumerate(np.array_split(np.arange(count), rows if spread else range(columns, count, columns))):
        across = len(in_row) if stretch else columns
        indent = (across - len(in_row)) / 2 * spread
        cells += [
            ((indent + n) / across, row / rows, (indent + n + 1) / across, (row + 1) / rows) for n in range(len(in_row))
        ]
    return np.array(cells), rows * cell_aspect / columns


def scattered_cells(count: int, random: Random, aspect: float, fill: float, spacing: float) -> np.ndarray:
    """Square cells that cover about ``fill`` of the canvas, their centres ``spacing`` sides apart where they fit."""
    side = min(math.sqrt(fill * aspect / count), 0.8 * min(1, aspect))
    perspective = random.choice([0, 0, random.uniform(0.2, 0.8)])
    cells = np.empty((0, 3))
    for _ in range(count * 40):
        x, y = random.uniform(side / 2, 1 - side / 2), random.uniform(side / 2, aspect - side / 2)
        size = side * (1 + perspective * (y / aspect - 0.5)) * random.uniform(0.88, 1.12)
        if (np.hypot(cells[:, 0] - x, cells[:, 1] - y) >= spacing * (cells[:, 2] + size) / 2).all():
            cells = np.vstack([cells, (x, y, size)])
        if len(cells) == count:
            break
    x, y, half = cells[cells[:, 1].argsort()].T * [[1], [1], [0.5]]
    return np.stack([x - half, (y - half) / aspect, x + half, (y + half) / aspect], axis=1)


def scattered(
    members: Sequence[Sprite], ground: Ground, random: Random, fill: float, spacing: float, turn: float
) -> Canvas:
    aspect, shadow = random.choice([0.56, 0.67, 0.75, 1, 1.33]), random.random() < 0.6
    canvas = Canvas(ground, aspect, random.randint(440, 700) if len(members) > 12 else random.randint(200, 640), random)
    for sprite, cell in zip(members, scattered_cells(len(members), random, aspect, fill, spacing), strict=False):
        canvas.paste(sprite, cell, random.uniform(-turn, turn), shadow=shadow)
    return canvas


def in_rows(
    members: Sequence[Sprite],
    materials: Materials,
    random: Random,
    tiled: bool = False,
    touching: bool = False,
    dense: bool = False,
) -> Canvas:
    """``tiled`` members fill their cells edge to edge, and ``touching`` ones may reach out of them."""
    cell_aspect = float(np.median([one.picture.height / one.picture.width for one in members]))
    cells, aspect = grid_cells(len(members), random, cell_aspect)
    shape = min(1.6, max(0.42, aspect if tiled or random.random() < 0.5 else random.choice([0.67, 0.75, 1, 1])))
    longest = random.randint(440, 700) if dense else random.randint(220, 720)
    canvas = Canvas(materials.ground(members, random, photo_share=0.25), shape, longest, random)

    used = np.array([min(1, shape / aspect), min(1, aspect / shape)]) ** (0.3 if tiled else random.uniform(0.4, 1))
    used *= random.choice([1, random.uniform(0.8, 1)] if tiled else [random.uniform(0.85, 1), random.uniform(0.55, 1)])
    cells = 0.5 + (cells - 0.5) * np.tile(used, 2)
    scale = random.uniform(0.92, 1) if tiled else random.uniform(0.72, 1.15 if touching else 0.98)
    wobble = 0 if tiled else random.choice([0, 0, 0.12])
    has_captions, shadow = not dense and random.random() < 0.2, random.random() < 0.3
    for sprite, cell in zip(members, cells, strict=True):
        centre, size = (cell[:2] + cell[2:]) / 2, cell[2:] - cell[:2]
        centre += size * [random.uniform(-wobble, wobble) / 2 for _ in range(2)]
        half = size * scale * random.uniform(1 - 2 * wobble, 1) / 2
        canvas.paste(sprite, np.concatenate([centre - half, centre + half]), fill=tiled, shadow=shadow)
        if has_captions:
            caption = random.choice(materials.emoji).name.title()
            canvas.write(caption, (centre[0], cell[3] - size[1] / 16), size.min() / 9)
    if random.random() < 0.2:
        title = " ".join(one.name for one in random.sample(materials.emoji, 2)).upper()
        canvas.write(title, (0.5, random.choice([0.05, 0.95])), 0.07)
    return canvas
