"""A photo to its features: one vector from CLIP, or OWL-ViT's patches with their boxes."""

from __future__ import annotations

import math
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np

from countpipe.data.photos import Box, Photo
from countpipe.encoders.runtime import image_tower
from countpipe.encoders.spec import OWL_VIT, EncoderSpec
from countpipe.progress import CORES

Features = dict[str, np.ndarray]
"""CLIP: ``vector``. OWL-ViT, a row for each patch: ``meanings`` (what it shows), ``calibration`` (shift and
scale of its scores) and ``boxes`` (xyxy, as shares of the picture); and ``grid``, the patches across and down."""

# How far a tile reaches into its neighbours, as a share of its own size.
TILE_MARGIN = 0.15
TILE_ZOOM = 4.0
WIDEST_TILE = 2.5
# Photos may be on every core already, so each adds only a few threads.
TILES_AT_ONCE = 4


def encode(spec: EncoderSpec, photo: Photo, detail: int = 1, region: Box | None = None) -> Features:
    """Features of a photo or a region. With ``detail`` n, OWL-ViT looks at about n by n tiles."""
    region = region or (0, 0, *photo.size)
    if spec.weights != OWL_VIT:
        return {"vector": _run(spec, photo, region, spec.grid(*photo.size))[0].astype(np.float16)}

    origin, size = np.array(region[:2]), np.subtract(region[2:], region[:2])
    tiles = np.array(tile_counts(size[0], size[1], detail))

    def look(place: tuple[int, ...]) -> tuple[np.ndarray, ...]:
        core_start, core_end = place / tiles, np.add(place, 1) / tiles
        start, end = (core_start - TILE_MARGIN / tiles).clip(0), (core_end + TILE_MARGIN / tiles).clip(max=1)
        window = (*(origin + start * size), *(origin + end * size))
        width, height = (end - start) * size
        shape = spec.grid(width, height, zoom=None if detail == 1 else TILE_ZOOM)
        meanings, calibration, offsets = _run(spec, photo, window, shape)
        boxes = _boxes(offsets, shape, spec.architecture.grid) * np.tile(end - start, 2) + np.tile(start, 2)
        # An object on a seam is seen by both tiles. It belongs to the one that holds its centre, with a
        # little slack so that it is never lost; the head removes what the slack lets through twice.
        centres, slack = (boxes[:, :2] + boxes[:, 2:]) / 2, 0.02 / tiles
        own = ((centres >= core_start - slack) & (centres <= core_end + slack)).all(1)
        return meanings[own], calibration[own], boxes[own], (shape / (end - start))[None]

    with ThreadPoolExecutor(min(CORES, TILES_AT_ONCE)) as pool:
        parts = list((pool.map if tiles.prod() > 1 else map)(look, product(*map(range, tiles))))
    meanings, calibration, boxes, grids = map(np.concatenate, zip(*parts, strict=True))
    return {
        # So few levels hardly change a score, and keep a compressed pass under 200 KB.
        "meanings": np.rint(meanings * (spec.rules.levels / np.abs(meanings).max(1, keepdims=True))).astype(np.int8),
        "calibration": calibration.astype(np.float16),
        "boxes": boxes.astype(np.float32),
        "grid": grids.mean(0).astype(np.float32),
    }


def tile_counts(width: float, height: float, detail: int) -> tuple[int, int]:
    """Tiles across and down. A panorama is cut along its length even at detail 1, not squashed."""
    stretch = max(width / height, height / width)
    if stretch <= WIDEST_TILE:
        return detail, detail
    along, across = min(math.ceil(stretch / WIDEST_TILE), 8) * detail, math.ceil(detail / 2)
    return (along, across) if width > height else (across, along)


def _run(spec: EncoderSpec, photo: Photo, window: Box, grid: tuple[int, int]) -> list[np.ndarray]:
    (columns, rows), patch = grid, spec.architecture.patch
    pixels = np.asarray(photo.resized((columns * patch, rows * patch), window))
    patches = pixels.reshape(rows, patch, columns, patch * 3).swapaxes(1, 2).reshape(1, rows, columns, -1)
    return [output[0] for output in image_tower(spec)(patches)]


def _boxes(offsets: np.ndarray, grid: tuple[int, int], side: int) -> np.ndarray:
    """OWL-ViT predicts each box as an offset from its own patch, on its full square of ``side`` patches."""
    rows, columns = np.indices(grid[::-1]).reshape(2, -1) + 1
    prior = np.stack([columns, rows, np.ones_like(rows), np.ones_like(rows)], axis=1) / side
    logits = offsets + np.log(prior + 1e-4) - np.log1p(1e-4 - prior)
    centres, sizes = np.split(side / np.tile(grid, 2) / (1 + np.exp(-logits)), 2, axis=1)
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=1).clip(0, 1)
