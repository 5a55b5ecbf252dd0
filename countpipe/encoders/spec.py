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

DEFAULT_PATCHES = 576
FAST_PATCHES = 256


class Preprocessing(NamedTuple):
    zoom: float
    """Enlarging separates small objects into patches of their own, but past this it only costs time."""
    stretch: float
    """How far a picture's short side may be stretched to fill the grid."""
    levels: int
    """Stored meanings are whole numbers from minus this to this."""
    most_patches: int
    exact_patch_layer: bool
    """Whether the first layer stays in float32 when the rest is int8."""


# OWL-ViT's, by number. A saved model reads the kind of features that it was trained on, so a row never changes.
PREPROCESSINGS = {
    1: Preprocessing(zoom=2.5, stretch=1, levels=31, most_patches=484, exact_patch_layer=False),
    2: Preprocessing(zoom=3, stretch=1.8, levels=23, most_patches=DEFAULT_PATCHES, exact_patch_layer=True),
}


class Architecture(NamedTuple):
    patch: int
    grid: int
    context: int
    preprocessing: int = 1
    """The newest."""


ARCHITECTURES = {
    CLIP_B32: Architecture(patch=32, grid=7, context=77),
    "ViT-B-16-quickgelu/openai": Architecture(patch=16, grid=14, context=77),
    OWL_VIT: Architecture(patch=32, grid=24, context=16, preprocessing=2),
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
    patches: int = 0
    """The most patches that OWL-ViT sees in one pass; 0 means all that it can. Plain CLIP has a fixed size."""
    preprocessing: int = 0
    """Goes up whenever a change to the code would change the features; 0 means the newest."""

    def __post_init__(self) -> None:
        if self.weights not in ARCHITECTURES:
            raise CountpipeError(f"unknown encoder {self.weights!r}; choose from {', '.join(ARCHITECTURES)}")
        if self.precision not in PRECISIONS:
            raise CountpipeError(f"unknown precision {self.precision!r}; choose from {', '.join(PRECISIONS)}")
        object.__setattr__(self, "preprocessing", self.preprocessing or self.architecture.preprocessing)
        if self.preprocessing > self.architecture.preprocessing:
            raise CountpipeError(f"preprocessing {self.preprocessing} is newer than this countpipe: upgrade it")
        object.__setattr__(self, "patches", self.patches or self.rules.most_patches)
        if not 16 <= self.patches <= self.rules.most_patches:
            raise CountpipeError(f"patches must be from 16 to {self.rules.most_patches}, not {self.patches}")

    @property
    def architecture(self) -> Architecture:
        return ARCHITECTURES[self.weights]

    @property
    def rules(self) -> Preprocessing:
        return PREPROCESSINGS[self.preprocessing]

    @property
    def conversion(self) -> EncoderSpec:
        """The one spec that stands for all those that run the same converted files."""
        return EncoderSpec(self.weights, "int8", preprocessing=self.preprocessing)

    @property
    def key(self) -> str:
        return f"{slug(self.weights)}-{self.precision}-{digest(asdict(self))[:8]}"

    def here(self) -> EncoderSpec:
        """The same encoder at this machine's precision."""
        return replace(self, precision=local_precision())

    def grid(self, width: float, height: float, zoom: float | None = None) -> tuple[int, int]:
        """Columns and rows of patches for a picture. Nothing is cropped."""
        side = self.architecture.grid
        if self.weights != OWL_VIT:
            return side, side
        finest = (zoom or self.rules.zoom) / self.architecture.patch
        scale = min(math.sqrt(self.patches / (width * height)), finest)
        longest = min(side, self.patches // 4)
        long, short = max(width, height), min(width, height)
        stretched = min(finest, min(scale, longest / long) * self.rules.stretch)
        along, across = (min(longest, max(4, round(n))) for n in (long * scale, short * max(scale, stretched)))
        across = min(across, along, self.patches // along)
        return (along, across) if width >= height else (across, along)


def slug(weights: str) -> str:
    return weights.lower().replace("/", "-")
