"""What an encoder is. A spec is saved with every model and is part of every cache key."""

from __future__ import annotations

import math
import os
import platform
import shutil
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from typing import NamedTuple

from countpipe.errors import CountpipeError
from countpipe.files import digest

CLIP_B32 = "ViT-B-32-quickgelu/openai"
OWL_VIT = "google/owlvit-base-patch32"
PRECISIONS = ("int8", "float16", "float32")

DEFAULT_PATCHES = 484
FAST_PATCHES = 256
# Enlarging separates small objects into patches of their own, but past this it only costs time.
MAX_ZOOM = 2.5


class Architecture(NamedTuple):
    patch: int
    grid: int
    context: int


ARCHITECTURES = {
    CLIP_B32: Architecture(patch=32, grid=7, context=77),
    "ViT-B-16-quickgelu/openai": Architecture(patch=16, grid=14, context=77),
    OWL_VIT: Architecture(patch=32, grid=24, context=16),
}


@cache
def accelerator() -> str | None:
    """The GPU's name in torch, if there is one. torch is slow to import, so only where there may be."""
    if not shutil.which("nvidia-smi") and (platform.system(), platform.machine()) != ("Darwin", "arm64"):
        return None
    import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else None


def local_precision() -> str:
    return os.environ.get("COUNTPIPE_PRECISION") or ("float16" if accelerator() else "int8")


@dataclass(frozen=True)
class EncoderSpec:
    weights: str
    precision: str = field(default_factory=local_precision)
    patches: int = DEFAULT_PATCHES
    """The most patches that OWL-ViT sees in one pass. Plain CLIP has a fixed size."""
    preprocessing: int = 1
    """Goes up whenever a change to the code would change the features."""

    def __post_init__(self) -> None:
        if self.weights not in ARCHITECTURES:
            raise CountpipeError(f"unknown encoder {self.weights!r}; choose from {', '.join(ARCHITECTURES)}")
        if self.precision not in PRECISIONS:
            raise CountpipeError(f"unknown precision {self.precision!r}; choose from {', '.join(PRECISIONS)}")
        if not 16 <= self.patches <= DEFAULT_PATCHES:
            raise CountpipeError(f"patches must be from 16 to {DEFAULT_PATCHES}, not {self.patches}")

    @property
    def architecture(self) -> Architecture:
        return ARCHITECTURES[self.weights]

    @property
    def key(self) -> str:
        return f"{slug(self.weights)}-{self.precision}-{digest(asdict(self))[:8]}"

    def here(self) -> EncoderSpec:
        """The same encoder at this machine's precision."""
        return replace(self, precision=local_precision())

    def grid(self, width: float, height: float, zoom: float = MAX_ZOOM) -> tuple[int, int]:
        """Columns and rows of patches for a picture. Nothing is cropped, and OWL-ViT keeps nearly its shape."""
        patch, side, _ = self.architecture
        if self.weights != OWL_VIT:
            return side, side
        scale = min(math.sqrt(self.patches / (width * height)), zoom / patch)
        longest = min(side, self.patches // 4)
        columns, rows = (min(longest, max(4, round(length * scale))) for length in (width, height))
        if columns >= rows:
            return columns, min(rows, self.patches // columns)
        return min(columns, self.patches // rows), rows


def slug(weights: str) -> str:
    return weights.lower().replace("/", "-")
