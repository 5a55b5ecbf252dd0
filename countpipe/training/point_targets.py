"""From labelled points to the maps that the point counter should give."""

from __future__ import annotations

import numpy as np

from countpipe.models.point_layout import CELL, USUAL_SIZE

REACH = 7
"""The most cells that a thing's mark reaches from its centre."""
SPREAD, OWNED = 0.15, 0.45
"""As shares of a thing's size: its Gaussian's deviation, and how far off a peak may be and still have found it."""


def thing_sizes(sides: np.ndarray) -> np.ndarray:
    """One length for each width and height. A thin thing is small: it takes a close look to tell from the next."""
    return np.minimum(np.sqrt(sides.prod(1)), 1.4 * sides.min(1))


def target_maps(
    picture_shape: tuple[int, ...], centres: np.ndarray, sizes: np.ndarray, classes: np.ndarray, ignored: np.ndarray
) -> dict[str, np.ndarray]:
    """Centres, sizes (width and height) and ``ignored`` boxes are in pixels of the picture."""
    rows, columns = (round(side / CELL) for side in picture_shape[:2])
    steps = np.arange(-REACH, REACH + 1)
    cells = (centres / CELL).astype(int)[:, None] + np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    gaps = (cells + 0.5) * CELL - centres[:, None]
    distances = np.square(gaps / sizes.clip(14, 50)[:, None]).sum(-1)
    things, places = np.nonzero((distances < OWNED**2) & (cells >= 0).all(-1) & (cells < (columns, rows)).all(-1))
    nearest_last = np.argsort(-distances[things, places], kind="stable")
    things, places = things[nearest_last], places[nearest_last]
    x, y = cells[things, places].T

    heat, owner = np.zeros((rows, columns), np.float32), np.zeros((rows, columns), np.int64)
    heat[y, x], owner[y, x] = np.exp(-distances[things, places] / (2 * SPREAD**2)), things + 1
    # Errors matter in proportion to a picture's count, so a crowded picture does not drown the others.
    weight = np.full((rows, columns), (len(centres) + 12) ** -0.6, np.float32)
    for left, top, right, bottom in (ignored / CELL).round().astype(int).clip(0).tolist():
        weight[top:bottom, left:right] *= heat[top:bottom, left:right] > 0.1
    log_sizes = np.log(thing_sizes(sizes.clip(1)) / USUAL_SIZE)
    return {
        "heat": heat,
        "owner": owner,
        "weight": weight,
        "size": np.append(np.nan, log_sizes).astype(np.float32)[owner],
        "class": np.append(0, classes).astype(np.int64)[owner],
    }
