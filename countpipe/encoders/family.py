"""What a family of encoders provides. A new family is one subclass, and a row in ``architectures.py``."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from countpipe.data.photos import Box, Photo
from countpipe.encoders.runtime import image_tower
from countpipe.encoders.spec import EncoderSpec

if TYPE_CHECKING:
    from torch import nn

Features = dict[str, np.ndarray]


class Family:
    """Counting imports a family's module, so only ``towers`` may import torch."""

    free_axes: tuple[int, ...] = ()
    """The axes of the image tower's input whose length may differ from ``example_pixels``."""

    def __init__(self, spec: EncoderSpec) -> None:
        self.spec, self.architecture = spec, spec.architecture

    def towers(self) -> nn.ModuleDict:
        """The published weights as an ``image`` tower, and a ``text`` tower if the architecture has one.

        The image tower's ``forward`` takes ``pixels``, as bytes, and returns a tuple of float32 tensors.
        """
        raise NotImplementedError

    def encode(self, photo: Photo, region: Box, detail: int) -> Features:
        """The features of a region. ``detail`` is the tiles a side, for a family that can look closer."""
        raise NotImplementedError

    def summary(self, features: Features) -> np.ndarray:
        """One vector for a whole picture, by which two precisions of an encoder are compared."""
        raise NotImplementedError

    def grid(self, width: float, height: float, zoom: float | None = None) -> tuple[int, int]:
        """Columns and rows of patches for a picture. Nothing is cropped."""
        return self.architecture.grid, self.architecture.grid

    def example_pixels(self) -> np.ndarray:
        """An input to trace the image tower with."""
        # Traced at the full grid, the exporter would take a free size for a fixed one.
        side = 5 if self.free_axes else self.architecture.grid
        return np.zeros((1, side, side, 3 * self.architecture.patch**2), np.uint8)

    def run(self, photo: Photo, window: Box, grid: tuple[int, int]) -> list[np.ndarray]:
        """The image tower's outputs for a window of a photo, cut into columns and rows of patches."""
        (columns, rows), patch = grid, self.architecture.patch
        pixels = np.asarray(photo.resized((columns * patch, rows * patch), window))
        patches = pixels.reshape(rows, patch, columns, patch * 3).swapaxes(1, 2).reshape(1, rows, columns, -1)
        return [output[0] for output in image_tower(self.spec)(patches)]
