"""Whether a patch shows a thing at all, or only a piece of a blank, noisy or textured surface."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from countpipe.encoders.family import Features
from countpipe.encoders.text import unit


def objectness_inputs(features: Features) -> np.ndarray:
    """A row for each patch: its embedding, the shift and scale of its scores, its box's size in patches, and 1."""
    shift, scale = features["calibration"].astype(np.float32).T
    extent = np.log((features["boxes"][:, 2:] - features["boxes"][:, :2]).clip(1e-3) * features["grid"]) - 1
    columns = [unit(features["meanings"]) * 16, (shift + 0.68) * 10, (scale - 13) / 2, extent, np.ones_like(shift)]
    return np.column_stack(columns)


def objectness(features: Features, weights: Sequence[float]) -> np.ndarray:
    """For each patch, the log odds that it is a thing."""
    return objectness_inputs(features) @ np.array(weights, np.float32)
