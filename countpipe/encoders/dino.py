"""DINOv2: a token for each 14 px patch, which tells things apart without having names for them."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from countpipe.encoders.architectures import DINO
from countpipe.encoders.family import Family
from countpipe.encoders.runtime import image_tower
from countpipe.encoders.spec import EncoderSpec

if TYPE_CHECKING:
    from torch import nn

PATCH = 14
WINDOW = 16
"""The most patches a side in one pass. Attention makes a larger window cost more for each patch."""
LAYERS = (6, 10)
"""Layer 6 knows best where a thing's centre is, and layer 10 what it is. The last two layers add nothing to that."""
TOKEN_WIDTH = 384 * len(LAYERS)


def window_spans(patches: int) -> list[tuple[int, int]]:
    """One side of a picture, cut into the fewest windows of about equal length."""
    edges = np.linspace(0, patches, math.ceil(patches / WINDOW) + 1).round().astype(int)
    return list(pairwise(edges.tolist()))


class Dino(Family):
    """It sees a picture in small windows that do not overlap. The point counter learns to read across the seams."""

    free_axes = (1, 2)

    def towers(self) -> nn.ModuleDict:
        from torch import nn

        from countpipe.encoders.checkpoints import read_checkpoint
        from countpipe.encoders.dino_tower import DinoTower, dino_state

        tower = DinoTower(PATCH, WINDOW, LAYERS, self.architecture.width)
        tower.load_state_dict(dino_state(read_checkpoint(self.architecture.checkpoint), WINDOW, max(LAYERS)))
        return nn.ModuleDict({"image": tower}).eval().requires_grad_(False)

    def tokens(self, pixels: np.ndarray) -> np.ndarray:
        """(rows, columns, TOKEN_WIDTH) for an RGB picture whose sides are whole numbers of patches."""
        rows, columns = pixels.shape[0] // PATCH, pixels.shape[1] // PATCH
        patches = pixels.reshape(rows, PATCH, columns, PATCH * 3).swapaxes(1, 2).reshape(rows, columns, -1)
        tokens = np.empty((rows, columns, TOKEN_WIDTH), np.float16)
        for top, bottom in window_spans(rows):
            for left, right in window_spans(columns):
                [window] = image_tower(self.spec)(np.ascontiguousarray(patches[None, top:bottom, left:right]))
                tokens[top:bottom, left:right] = window.reshape(bottom - top, right - left, -1)
        return tokens


def dino() -> Dino:
    """Always in int8 on the CPU, where it is quick enough that a model never meets another precision."""
    return Dino(EncoderSpec(DINO, "int8"))
