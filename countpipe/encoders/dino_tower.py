"""DINOv2 as a small torch module that exports to a few fused ONNX operators."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from countpipe.encoders.towers import attend

PIXEL_MEAN = torch.tensor([0.485, 0.456, 0.406])
PIXEL_STD = torch.tensor([0.229, 0.224, 0.225])
_BLOCK_PARTS = {
    "norm1": "norm1",
    "norm2": "norm2",
    "query": "attention.attention.query",
    "key": "attention.attention.key",
    "value": "attention.attention.value",
    "mix": "attention.output.dense",
    "widen": "mlp.fc1",
    "narrow": "mlp.fc2",
}
_LAYER_SCALES = {"mix": "layer_scale1", "narrow": "layer_scale2"}


class DinoBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(width, 1e-6), nn.LayerNorm(width, 1e-6)
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.widen, self.narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        normed = self.norm1(tokens)
        tokens = tokens + self.mix(attend(self.query(normed), self.key(normed), self.value(normed), causal=False))
        return tokens + self.narrow(functional.gelu(self.widen(self.norm2(tokens))))


class DinoTower(nn.Module):
    """Bytes (windows, rows, columns, patch * patch * 3) to each patch's tokens at ``layers``, side by side."""

    free_axes = (1, 2)

    def __init__(self, patch: int, grid: int, layers: Sequence[int], width: int = 384) -> None:
        super().__init__()
        self.kept_layers = tuple(layers)
        self.patches = nn.Linear(3 * patch * patch, width)
        self.class_token = nn.Parameter(torch.empty(1, 1, width))
        self.positions = nn.Parameter(torch.empty(1, width, grid, grid))
        self.blocks = nn.ModuleList(DinoBlock(width) for _ in range(max(layers)))

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        positions = self.positions.narrow(2, 0, pixels.shape[1]).narrow(3, 0, pixels.shape[2])
        patches = self.patches(pixels.flatten(1, 2).to(positions.dtype) / 255) + positions.flatten(2).transpose(1, 2)
        tokens, kept = torch.cat([self.class_token.expand(pixels.shape[0], -1, -1), patches], dim=1), []
        for layer, block in enumerate(self.blocks, start=1):
            tokens = block(tokens)
            if layer in self.kept_layers:
                kept.append(functional.layer_norm(tokens[:, 1:], tokens.shape[-1:]))
        return (torch.cat(kept, dim=-1).float(),)


def dino_state(published: Mapping[str, Tensor], grid: int, depth: int) -> dict[str, Tensor]:
    """The published weights as ``DinoTower`` has them, with pixel normalization and layer scales folded in."""
    kernel = published["embeddings.patch_embeddings.projection.weight"].permute(0, 2, 3, 1) / PIXEL_STD
    positions = published["embeddings.position_embeddings"][0]
    side = round((len(positions) - 1) ** 0.5)
    state = {
        "patches.weight": kernel.flatten(1),
        "patches.bias": published["embeddings.patch_embeddings.projection.bias"] - (kernel * PIXEL_MEAN).sum((1, 2, 3)),
        "class_token": published["embeddings.cls_token"] + positions[0],
        "positions": functional.interpolate(positions[1:].T.reshape(1, -1, side, side), (grid, grid), mode="bicubic"),
    }
    for layer in range(depth):
        block = f"encoder.layer.{layer}"
        for ours, theirs in _BLOCK_PARTS.items():
            weight, bias = published[f"{block}.{theirs}.weight"], published[f"{block}.{theirs}.bias"]
            if ours in _LAYER_SCALES:
                scale = published[f"{block}.{_LAYER_SCALES[ours]}.lambda1"]
                weight, bias = weight * scale[:, None], bias * scale
            state |= {f"blocks.{layer}.{ours}.weight": weight, f"blocks.{layer}.{ours}.bias": bias}
    return state
