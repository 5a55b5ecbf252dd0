"""OWL-ViT: for each patch of a photo, an embedding to compare with a name's, and a box."""

from __future__ import annotations

import math
import re
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from countpipe.data.photos import Box, Photo
from countpipe.encoders.family import Family, Features
from countpipe.encoders.text import unit
from countpipe.encoders.tiling import Tile, Tiling
from countpipe.progress import CORES

if TYPE_CHECKING:
    from torch import nn

# Photos may be on every core already, so each adds only a few threads.
TILES_AT_ONCE = 4

# Published parameter name -> ours. The first pattern that matches is used.
_NAMES = {
    r"owlvit\.vision_model\.encoder": "image",
    r"owlvit\.vision_model\.embeddings\.patch_embedding": "image.patches",
    r"owlvit\.vision_model\.embeddings\.class_embedding": "image.class_token",
    r"owlvit\.vision_model\.embeddings\.position_embedding\.weight": "image.positions",
    r"owlvit\.vision_model\.(pre|post)_layernorm": r"image.\1_norm",
    r"layer_norm": "image.merge_norm",
    r"class_head\.dense0": "image.meaning",
    r"class_head": "image",
    r"box_head\.dense0": "image.box.0",
    r"box_head\.dense1": "image.box.2",
    r"box_head\.dense2": "image.box.4",
    r"owlvit\.text_model\.encoder": "text",
    r"owlvit\.text_model\.embeddings\.token_embedding": "text.words",
    r"owlvit\.text_model\.embeddings\.position_embedding\.weight": "text.positions",
    r"owlvit\.text_model\.final_layer_norm": "text.post_norm",
    r"owlvit\.text_projection": "text.projection",
}


class OwlVit(Family):
    """Its features have a row for each patch: ``meanings`` (the embedding of what it shows), ``calibration`` (the
    shift and scale of its scores) and ``boxes`` (xyxy, as shares of the picture). ``grid`` is the patches across
    and down the whole picture.
    """

    free_axes = (1, 2)

    def towers(self) -> nn.ModuleDict:
        from countpipe.encoders.checkpoints import clip_towers, read_checkpoint, renamed
        from countpipe.encoders.towers import DetectionTower

        state = {
            re.sub(r"self_attn\.|mlp\.", "", name): value
            for name, value in renamed(read_checkpoint(self.architecture.checkpoint), _NAMES).items()
            if "position_ids" not in name
        }
        return clip_towers(DetectionTower, self.architecture, state)

    def encode(self, photo: Photo, region: Box, detail: int) -> Features:
        origin, size = np.array(region[:2]), np.subtract(region[2:], region[:2])
        tiling = Tiling((size[0], size[1]), detail)

        def encode_tile(tile: Tile) -> tuple[np.ndarray, ...]:
            width, height = (tile.end - tile.start) * size
            grid = self.grid(width, height, tiling.zoom)
            window = (*(origin + tile.start * size), *(origin + tile.end * size))
            meanings, calibration, offsets = self.run(photo, window, grid)
            own = tile.owns(boxes := tile.placed(_boxes(offsets, grid, self.architecture.grid)))
            # So few levels hardly change a score, and keep a compressed pass under 200 KB.
            meanings = np.rint(meanings * (self.spec.rules.levels / np.abs(meanings).max(1, keepdims=True)))
            return meanings[own].astype(np.int8), calibration[own], boxes[own], (grid / (tile.end - tile.start))[None]

        with ThreadPoolExecutor(min(CORES, TILES_AT_ONCE)) as pool:
            parts = list((pool.map if tiling.is_tiled else map)(encode_tile, tiling.tiles()))
        meanings, calibration, boxes, grids = map(np.concatenate, zip(*parts, strict=True))
        return {
            "meanings": meanings,
            "calibration": calibration.astype(np.float16),
            "boxes": boxes.astype(np.float32),
            "grid": grids.mean(0).astype(np.float32),
        }

    def summary(self, features: Features) -> np.ndarray:
        return unit(features["meanings"]).mean(0)

    def grid(self, width: float, height: float, zoom: float | None = None) -> tuple[int, int]:
        rules, patches = self.spec.rules, self.spec.patches
        finest = (zoom or rules.zoom) / self.architecture.patch
        scale = min(math.sqrt(patches / (width * height)), finest)
        longest = min(self.architecture.grid, patches // 4)
        long, short = max(width, height), min(width, height)
        stretched = min(finest, min(scale, longest / long) * rules.stretch)
        along, across = (min(longest, max(4, round(n))) for n in (long * scale, short * max(scale, stretched)))
        across = min(across, along, patches // along)
        return (along, across) if width >= height else (across, along)


def _boxes(offsets: np.ndarray, grid: tuple[int, int], side: int) -> np.ndarray:
    """OWL-ViT predicts each box as an offset from its own patch, on its full square of ``side`` patches."""
    rows, columns = np.indices(grid[::-1]).reshape(2, -1) + 1
    prior = np.stack([columns, rows, np.ones_like(rows), np.ones_like(rows)], axis=1) / side
    logits = offsets + np.log(prior + 1e-4) - np.log1p(1e-4 - prior)
    centres, sizes = np.split(side / np.tile(grid, 2) / (1 + np.exp(-logits)), 2, axis=1)
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=1).clip(0, 1)
