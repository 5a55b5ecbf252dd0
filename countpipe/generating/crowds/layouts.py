"""Where the things of a crowd lie. Lengths are in pixels, from the middle of a square floor, back to front."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from countpipe.generating.crowds.textures import log_uniform

FLOOR = 520


class Places(NamedTuple):
    centres: np.ndarray
    turns: np.ndarray
    """In radians."""
    specimens: np.ndarray
    """Which specimen goes in each place; any whole number."""


def _turned(centres: np.ndarray, random: Generator, spread: float) -> Places:
    turns = random.normal(0, spread, len(centres))
    return Places(centres, turns, random.integers(1000, size=len(centres)))


def _spaced(centres: np.ndarray, gap: float) -> np.ndarray:
    kept = np.ones(len(centres), bool)
    for first, second in sorted(KDTree(centres).query_pairs(gap)):
        kept[second] &= not kept[first]
    return centres[kept]


def _pushed_apart(centres: np.ndarray, gap: float) -> np.ndarray:
    for _ in range(12):
        first, second = KDTree(centres).query_pairs(gap, output_type="ndarray").T
        apart = centres[first] - centres[second]
        distance = np.hypot(*apart.T)[:, None] + 1e-6
        push = apart / distance * (gap - distance) / 2
        np.add.at(centres, first, push)
        np.add.at(centres, second, -push)
    return centres


def _anywhere(random: Generator, count: float) -> np.ndarray:
    return random.uniform(-FLOOR / 2, FLOOR / 2, (int(count) + 1, 2))


def scattered(random: Generator, width: float, height: float, cover: float | None = None) -> Places:
    """Apart or in small clumps, like birds, cars or cells."""
    centres = _anywhere(random, (cover or log_uniform(random, 0.04, 0.9)) * FLOOR**2 / width / height)
    if random.random() < 0.4:
        leaders = centres[random.integers(len(centres) // 3 + 1, size=len(centres))]
        centres = leaders + random.normal(0, width, centres.shape)
    centres = _spaced(centres, random.uniform(0.65, 1.15) * (width * 0.65 + height * 0.35))
    return _turned(centres[centres[:, 1].argsort()], random, random.choice([0.05, 0.3, 9, 9]))


def packed(random: Generator, width: float, height: float) -> Places:
    """One layer of things that touch, like seeds on a tray or the ends of pipes."""
    gap = np.sqrt(width * height) * random.uniform(0.9, 1.1) * (width / height) ** 0.15
    return _turned(_pushed_apart(_anywhere(random, random.uniform(0.6, 1.15) * (FLOOR / gap) ** 2), gap), random, 9)


def heaped(random: Generator, width: float, height: float) -> Places:
    """Layers that hide each other, like nuts in a bowl."""
    gap = np.sqrt(width * height) * random.uniform(0.9, 1.1)
    layers = [
        _pushed_apart(_anywhere(random, cover * (FLOOR / gap) ** 2), gap) for cover in (1, random.uniform(0.2, 0.8))
    ]
    return _turned(np.concatenate([random.permutation(layer) for layer in layers]), random, 9)


def in_rows(random: Generator, width: float, height: float, shelved: bool = False) -> Places:
    """Trays, walls, windows, shelves and stacks. Rows may be offset, overlap, have gaps, and repeat a specimen."""
    across, down = (
        random.choice([random.uniform(0.96, 1.1), random.uniform(1, 2), random.uniform(0.7, 1)], p=[0.5, 0.35, 0.15])
        for _ in "xy"
    )
    if shelved:
        across, down = random.uniform(0.97, 1.12), random.choice([1.03, random.uniform(1.15, 1.9)])
    columns, rows = (np.arange(-FLOOR / 2, FLOOR / 2, step) for step in (width * across, height * down))
    x, y = np.meshgrid(columns, rows)
    offsets = [np.zeros(len(rows)), np.arange(len(rows)) % 2 / 2, random.random(len(rows))][random.integers(3)]
    x += offsets[:, None] * width * across
    for axis in (x, y):  # Aisles between blocks.
        if random.random() < 0.25:
            block = np.ptp(axis) / random.integers(3, 8)
            axis += np.floor(axis / block) * random.uniform(0.2, 1) * width
    centres = np.stack([x, y], -1).reshape(-1, 2) + random.normal(
        0, random.choice([0, 0.03, 0.08]) * height, (x.size, 2)
    )
    runs = np.cumsum(random.random(x.size) < (0.3 if shelved else random.choice([1, 1, 0.2])))
    kept = random.random(x.size) > random.choice([0, 0, 0.05, 0.3])
    turns = random.normal(0, 0 if shelved else random.choice([0, 0, 0.04, 0.2, 9 * (width < 1.3 * height)]), x.size)
    return Places(centres[kept], turns[kept], random.integers(1000, size=x.size + 1)[runs][kept])


def stacked(random: Generator, width: float, height: float, shown: float) -> Places:
    """Columns of plates, books or tiles, of each of which only the share ``shown`` of its height is in sight."""
    centres = []
    for x in np.arange(-FLOOR / 2, FLOOR / 2, width * random.uniform(1, 1.5)):
        steps = height * shown * np.exp(random.normal(0, 0.08, random.integers(4, 22)))
        lean = random.normal(0, random.choice([0.01, 0.04]) * width, len(steps)).cumsum()
        centres.append(np.stack([x + lean, steps.sum() * random.uniform(0.3, 0.7) - steps.cumsum()], axis=1))
    return _turned(np.concatenate(centres), random, random.choice([0, 0.04]))


def in_lines(random: Generator, width: float, height: float) -> Places:
    """Curved strings, like beads or a queue."""
    centres: list[list[float]] = []
    turns = []
    for start in _anywhere(random, random.uniform(4, 14)):
        headings = random.uniform(0, 7) + np.arange(random.integers(4, 25)) * random.normal(0, 0.15)
        steps = np.stack([np.cos(headings), np.sin(headings)], 1) * height * random.uniform(0.9, 1.15)
        line = start + steps.cumsum(0)
        is_free = KDTree(centres).query(line)[0] > width * 0.8 if centres else np.ones(len(line), bool)
        centres += line[is_free].tolist()
        turns += (headings[is_free] + np.pi / 2).tolist()
    return Places(np.array(centres), np.array(turns), random.integers(1000, size=len(turns)))
