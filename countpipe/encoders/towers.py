"""CLIP's two transformers as small torch modules, shared by plain CLIP and by OWL-ViT.

They are written out, not wrapped, so that they export to a few fused ONNX operators, take
raw bytes of any grid of patches, and skip the work that no output needs.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from countpipe.encoders.architectures import Architecture

HEAD_WIDTH = 64


def attend(query: Tensor, key: Tensor, value: Tensor, causal: bool) -> Tensor:
    heads = int(query.shape[-1]) // HEAD_WIDTH
    if torch.onnx.is_in_onnx_export():
        # ONNX Runtime's own operator never materializes the attention matrix.
        return torch.onnx.ops.symbolic(
            "com.microsoft::MultiHeadAttention",
            (query, key, value),
            {"num_heads": heads, "unidirectional": int(causal)},
            dtype=query.dtype,
            shape=query.shape,
            version=1,
        )
    query, key, value = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in (query, key, value))
    mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=causal)
    return mixed.transpose(1, 2).flatten(2)


class Block(nn.Module):
    def __init__(self, width: int, causal: bool = False) -> None:
        super().__init__()
        self.causal = causal
        self.layer_norm1, self.layer_norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (nn.Linear(width, width) for _ in range(4))
        self.fc1, self.fc2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, tokens: Tensor, first_only: bool = False) -> Tensor:
        context = asking = self.layer_norm1(tokens)
        if first_only:
            tokens, asking = tokens[:, :1], context[:, :1]
        mixed = attend(self.q_proj(asking), self.k_proj(context), self.v_proj(context), self.causal)
        tokens = tokens + self.out_proj(mixed)
        hidden = self.fc1(self.layer_norm2(tokens))
        return tokens + self.fc2(hidden * torch.sigmoid(hidden * 1.702))


class TextTower(nn.Module):
    """Token ids (prompts, length) to unit vectors."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        assert architecture.text
        context, _, width, depth, vocabulary = architecture.text
        self.words = nn.Embedding(vocabulary, width)
        self.positions = nn.Parameter(torch.empty(context, width))
        self.layers = nn.ModuleList(Block(width, causal=True) for _ in range(depth))
        self.post_norm = nn.LayerNorm(width)
        self.projection = nn.Linear(width, architecture.embedding, bias=False)

    def forward(self, ids: Tensor) -> Tensor:
        tokens = self.words(ids) + self.positions[: ids.shape[1]]
        for layer in self.layers:
            tokens = layer(tokens)
        # The end-of-text token has the highest id.
        last = tokens.gather(1, ids.argmax(1)[:, None, None].expand(-1, 1, tokens.shape[-1]))[:, 0]
        return functional.normalize(self.projection(self.post_norm(last)), dim=-1)


class ImageTower(nn.Module):
    """Bytes (photos, rows, columns, patch * patch * 3) to tokens, the class token first."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        patch, grid, width, depth = architecture.patch, architecture.grid, architecture.width, architecture.depth
        self.patches = nn.Linear(3 * patch * patch, width)
        self.class_token = nn.Parameter(torch.empty(1, 1, width))
        self.positions = nn.Parameter(torch.empty(1, width, grid, grid))
        self.pre_norm, self.post_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.layers = nn.ModuleList(Block(width) for _ in range(depth))

    def tokens(self, pixels: Tensor, first_only: bool = False) -> Tensor:
        # OWL-ViT was trained on pictures padded to a square, so a smaller grid takes the top left corner's
        # positions. Interpolating them instead halves its precision on small grids.
        positions = self.positions.narrow(2, 0, pixels.shape[1]).narrow(3, 0, pixels.shape[2])
        patches = self.patches(pixels.flatten(1, 2).to(positions.dtype) / 255) + positions.flatten(2).transpose(1, 2)
        tokens = self.pre_norm(torch.cat([self.class_token.expand(pixels.shape[0], -1, -1), patches], dim=1))
        for layer in self.layers:
            tokens = layer(tokens, first_only and layer is self.layers[-1])
        return self.post_norm(tokens)


class PooledTower(ImageTower):
    """CLIP: one unit vector a photo."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.projection = nn.Linear(architecture.width, architecture.embedding, bias=False)

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        first = self.tokens(pixels, first_only=True)[:, 0]
        return (functional.normalize(self.projection(first).float(), dim=-1),)


class DetectionTower(ImageTower):
    """OWL-ViT: for each patch, what it shows, how to scale its scores, and its box's offsets."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        width = architecture.width
        self.merge_norm = nn.LayerNorm(width)
        self.meaning = nn.Linear(width, architecture.embedding)
        self.logit_shift, self.logit_scale = nn.Linear(width, 1), nn.Linear(width, 1)
        self.box = nn.Sequential(
            nn.Linear(width, width), nn.GELU(), nn.Linear(width, width), nn.GELU(), nn.Linear(width, 4)
        )

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        tokens = self.tokens(pixels)
        tokens = self.merge_norm(tokens[:, 1:] * tokens[:, :1])
        calibration = torch.cat([self.logit_shift(tokens), functional.elu(self.logit_scale(tokens)) + 1], dim=-1)
        return functional.normalize(self.meaning(tokens).float(), dim=-1), calibration.float(), self.box(tokens).float()
