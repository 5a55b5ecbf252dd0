"""CLIP: one vector for a whole photo, from weights in open_clip's format."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from countpipe.data.photos import Box, Photo
from countpipe.encoders.family import Family, Features

if TYPE_CHECKING:
    from torch import Tensor, nn

# Published parameter name -> ours. The first pattern that matches is used.
_BLOCK_NAMES = {"ln_1": "layer_norm1", "ln_2": "layer_norm2", "mlp.c_fc": "fc1", "mlp.c_proj": "fc2", "attn.": ""}
_NAMES = {
    r"visual\.transformer\.resblocks": "image.layers",
    r"visual\.conv1": "image.patches",
    r"visual\.class_embedding": "image.class_token",
    r"visual\.positional_embedding": "image.positions",
    r"visual\.ln_(pre|post)": r"image.\1_norm",
    r"visual\.proj": "image.projection.weight",
    r"transformer\.resblocks": "text.layers",
    r"token_embedding": "text.words",
    r"positional_embedding": "text.positions",
    r"ln_final": "text.post_norm",
    r"text_projection": "text.projection.weight",
}


class Clip(Family):
    """Its features are ``vector``, of unit length."""

    def towers(self) -> nn.ModuleDict:
        from countpipe.encoders.checkpoints import clip_towers, read_checkpoint, renamed
        from countpipe.encoders.towers import PooledTower

        state: dict[str, Tensor] = {}
        for name, value in renamed(read_checkpoint(self.architecture.checkpoint), _NAMES).items():
            for published, ours in _BLOCK_NAMES.items():
                name = name.replace(published, ours)
            if "in_proj_" in name:
                names = (name.replace("in_proj_", f"{part}_proj.") for part in "qkv")
                state |= dict(zip(names, value.chunk(3), strict=True))
            else:
                state[name] = value.T if name.endswith("projection.weight") else value
        return clip_towers(PooledTower, self.architecture, state)

    def encode(self, photo: Photo, region: Box, detail: int) -> Features:
        return {"vector": self.run(photo, region, self.grid(*photo.size))[0].astype(np.float16)}

    def summary(self, features: Features) -> np.ndarray:
        return features["vector"]
