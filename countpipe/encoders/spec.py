"""What an encoder is. A spec is saved with every model and is part of every cache key."""

from __future__ import annotations

import os
import platform
import shutil
import warnings
from dataclasses import asdict, dataclass, field
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from countpipe.encoders.architectures import ARCHITECTURES, CLIP_B32, OWL_VIT, Architecture, Preprocessing
from countpipe.errors import CountpipeError
from countpipe.files import digest

if TYPE_CHECKING:
    from countpipe.encoders.family import Family

__all__ = ["CLIP_B32", "OWL_VIT", "EncoderSpec"]

PRECISIONS = ("int8", "float16", "float32")

DEFAULT_PATCHES = ARCHITECTURES[OWL_VIT].preprocessings[-1].most_patches
FAST_PATCHES = 256


@cache
def accelerator() -> str | None:
    """The name in torch of a GPU that it can use. torch is slow to import, so only where there may be one."""
    if not shutil.which("nvidia-smi") and (platform.system(), platform.machine()) != ("Darwin", "arm64"):
        return None
    try:
        import torch

        device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else None
        if device:  # torch calls a card available even when its build has no kernels for it.
            with warnings.catch_warnings(action="ignore"):
                ones = torch.ones(8, 8, dtype=torch.float16, device=device)
                (ones @ ones).sum().item()
    except (ImportError, RuntimeError, AssertionError):
        return None
    return device


def local_precision() -> str:
    """The precision at which this machine embeds a dataset."""
    return os.environ.get("COUNTPIPE_PRECISION") or ("float16" if accelerator() else "int8")


def counting_precision() -> str:
    """The precision for a user's photos. Starting a GPU takes longer than counting one, so it must be asked for."""
    return os.environ.get("COUNTPIPE_PRECISION") or "int8"


@dataclass(frozen=True)
class EncoderSpec:
    weights: str
    precision: str = field(default_factory=local_precision)
    patches: int = 0
    """The most patches in one pass, for a family whose grid is not fixed; 0 means all that it can take."""
    preprocessing: int = 0
    """Goes up whenever a change to the code would change the features; 0 means the newest."""

    def __post_init__(self) -> None:
        if self.weights not in ARCHITECTURES:
            raise CountpipeError(f"unknown encoder {self.weights!r}; choose from {', '.join(ARCHITECTURES)}")
        if self.precision not in PRECISIONS:
            raise CountpipeError(f"unknown precision {self.precision!r}; choose from {', '.join(PRECISIONS)}")
        newest = len(self.architecture.preprocessings)
        object.__setattr__(self, "preprocessing", self.preprocessing or newest)
        if not 1 <= self.preprocessing <= newest:
            raise CountpipeError(f"preprocessing {self.preprocessing} is newer than this countpipe: upgrade it")
        object.__setattr__(self, "patches", self.patches or self.rules.most_patches)
        if not 16 <= self.patches <= self.rules.most_patches:
            raise CountpipeError(f"patches must be from 16 to {self.rules.most_patches}, not {self.patches}")

    @property
    def architecture(self) -> Architecture:
        return ARCHITECTURES[self.weights]

    @property
    def rules(self) -> Preprocessing:
        return self.architecture.preprocessings[self.preprocessing - 1]

    @property
    def conversion(self) -> EncoderSpec:
        """The one spec that stands for all those that run the same converted files."""
        return EncoderSpec(self.weights, "int8", preprocessing=self.preprocessing)

    @property
    def key(self) -> str:
        return f"{slug(self.weights)}-{self.precision}-{digest(asdict(self))[:8]}"

    @property
    def family(self) -> Family:
        return resolve_name(f"countpipe.encoders.{self.architecture.family}")(self)


def slug(weights: str) -> str:
    return weights.lower().replace("/", "-")
