"""Bringing pixels of any depth and range to 8 bits, so that what is in the picture can be seen."""

from __future__ import annotations

import numpy as np

_USUAL_WHITES = (1, 255, 1023, 4095, 16383, 65535)
_LEAST_CONTRAST = 0.25


def to_eight_bits(pixels: np.ndarray) -> np.ndarray:
    """Scale from the smallest usual range that holds the picture: 0 to 1, or 8 to 16 bits.

    A picture that fills little of that range, or fits none, is stretched from its darkest to its brightest.
    Pixels that are NaN or infinite are black.
    """
    if pixels.dtype == np.uint8:
        return pixels
    with np.errstate(over="ignore"):
        values = pixels.astype(np.float32)
    values[np.isinf(values)] = np.nan
    darkest, brightest = _range_of_patches(values)
    # Resampling overshoots black and white a little, which must not move a float picture to another range.
    slack = 0.5 if pixels.dtype.kind == "f" else 0
    black, white = 0.0, next((float(top) for top in _USUAL_WHITES if brightest <= top * (1 + slack)), brightest)
    is_faint = brightest - darkest < white * _LEAST_CONTRAST
    if brightest > darkest and (is_faint or darkest < -white * slack / 2):
        black, white = darkest, brightest
    values = values.clip(black, white, out=values)
    values -= black
    values *= 255 / (white - black)
    return np.rint(np.nan_to_num(values, copy=False), out=values).astype(np.uint8)


def _range_of_patches(values: np.ndarray) -> tuple[float, float]:
    """The darkest and brightest values that fill 3 by 3 pixels, so that hot and dead pixels do not count.

    Percentiles would also discard real objects, where those are small and few.
    """
    if min(values.shape[:2]) >= 3:
        darkest = np.fmin.reduce(_over_patches(np.maximum, values), axis=None)
        brightest = np.fmax.reduce(_over_patches(np.minimum, values), axis=None)
        if brightest > darkest:
            return float(darkest), float(brightest)
    darkest, brightest = np.nan_to_num([np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)])
    return float(darkest), float(brightest)


def _over_patches(combine: np.ufunc, values: np.ndarray) -> np.ndarray:
    rows = combine(combine(values[:-2], values[1:-1]), values[2:])
    return combine(combine(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:])
