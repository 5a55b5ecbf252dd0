"""Generated crowd scenes with their DINOv2 tokens, kept on disk for training the shipped point counter."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from countpipe.encoders.dino import PATCH, dino
from countpipe.files import atomically
from countpipe.generating.crowds.composer import CrowdComposer
from countpipe.generating.crowds.photo_stock import PhotoStock
from countpipe.generating.crowds.stage import CrowdScene
from countpipe.generating.emoji import Emoji
from countpipe.progress import in_threads, progress

# Two of the encoder's windows, side by side or one above the other, so that every scene has a seam.
SHAPES = ((28 * PATCH, 14 * PATCH), (14 * PATCH, 28 * PATCH))


class EncodedScene(NamedTuple):
    scene: CrowdScene
    tokens: np.ndarray


def write_crowd_scenes(folder: Path, stock: PhotoStock, emoji: list[Emoji], seeds: range) -> list[Path]:
    """A file for each seed. Those that are there already are kept."""

    def write(seed: int) -> Path:
        if not (file := folder / f"{seed}.safetensors").exists():
            scene = CrowdComposer(stock, emoji, SHAPES[seed % 2], seed).compose()
            with atomically(file) as draft:
                safetensors.numpy.save_file(scene._asdict() | {"tokens": dino().tokens(scene.pixels)}, draft)
        return file

    return list(progress("Composing scenes", len(seeds), iterable=in_threads(write, seeds), unit="scene"))


def read_crowd_scene(file: Path) -> EncodedScene:
    arrays = safetensors.numpy.load_file(file)
    tokens = arrays.pop("tokens")
    return EncodedScene(CrowdScene(**arrays), tokens)
