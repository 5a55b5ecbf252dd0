"""A counter's worst photos, with what it counted drawn over what was labelled."""

from __future__ import annotations

import io
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw
from scipy.spatial import KDTree

from countpipe.counting.drawing import draw_dots
from countpipe.data.dataset import Dataset
from countpipe.data.photos import Photo
from countpipe.evaluation.point_matching import matched
from countpipe.evaluation.scoring import places
from countpipe.reporting.figures import data_uri

LABEL_INK, CROWD_INK, ANSWER_INK, FAULT_INK = "#00e5ff", "#ffffff", "#ffd400", "#ff1f3d"
SMALLEST_SIDE, SIDE, CROWDED_SIDE = 560, 900, 1400
MOST_BOXES = 30
"""More boxes than this would hide the photo, so their centres are marked instead."""


def legend(rows: pd.DataFrame) -> str:
    faults = "Among many things, a red ring is a label that was missed, and a red dot a find with no label. "
    return (
        "Blue marks what was labelled, white a labelled crowd, and yellow what was counted, if the model locates. "
        f"{faults if (rows['count'] > MOST_BOXES).any() else ''}"
        "Check the labels too: a large error is often a wrong label. Click a photo to enlarge it."
    )


def gallery(rows: pd.DataFrame, dataset: Dataset, each: int) -> dict[str, list[dict[str, Any]]]:
    """The worst errors each way, and a seeded sample of the other photos."""
    # Neither the largest photos, as with plain errors, nor the emptiest, as with relative ones, take every place.
    rows = rows.assign(
        error=(rows["predicted"] - rows["count"]) / np.sqrt(rows[["count", "predicted"]].max(axis=1) + 1)
    )
    rows = rows.sort_values("error", key=abs, ascending=False, kind="stable")
    under = rows.query("error < 0").drop_duplicates("image").head(each)
    over = rows.query("error > 0 and not lower_bound").drop_duplicates("image").head(each)
    others = rows[(rows["count"] > 0) & ~rows["image"].isin([*under["image"], *over["image"]])]
    sample = others.sample(frac=1, random_state=0).drop_duplicates("image").head(2)
    paths = dataset.photos.set_index("image")["path"]
    return {
        title: [row | {"picture": _drawn(Photo(paths[row["image"]]), row, dataset)} for row in group.to_dict("records")]
        for title, group in {"The worst undercounts": under, "The worst overcounts": over, "At random": sample}.items()
    }


def _drawn(photo: Photo, row: dict[str, Any], dataset: Dataset) -> str:
    things = max(row["count"], row["predicted"], 1)
    scale = np.clip(max(photo.size), SMALLEST_SIDE, CROWDED_SIDE if things > 200 else SIDE) / max(photo.size)
    width, height = (max(1, round(side * scale)) for side in photo.size)
    picture = photo.resized((width, height)).copy()
    canvas, line = ImageDraw.Draw(picture), max(2, round(max(width, height) / 350))
    radius = float(np.clip(np.sqrt(width * height / things) / 14, 2, 5))

    def outline(box: np.ndarray, ink: str) -> None:
        corners = np.sort(box.reshape(2, 2), axis=0).ravel()
        canvas.rectangle((corners + np.array([-1, -1, 1, 1])).tolist(), outline="black", width=line + 2)
        canvas.rectangle(corners.tolist(), outline=ink, width=line)

    objects, shares, is_crowd = dataset.instances_of(row["image"])
    is_shown = (objects == row["object"]) & np.isfinite(shares.astype(float)).all(1)
    labels, is_crowd = shares[is_shown].astype(float) * ((width, height) * 2), is_crowd[is_shown]
    points, boxes = places(row)
    is_missed, is_extra = np.zeros(len(labels), bool), np.zeros(len(points), bool)
    if things > MOST_BOXES and len(points) and len(labels) > 1 and not is_crowd.any():
        is_missed, is_extra = _unpaired(labels, points * scale)
    for box, crowd, missed in zip(labels, is_crowd, is_missed, strict=True):
        if crowd or (things <= MOST_BOXES and box[0] != box[2]):
            outline(box, CROWD_INK if crowd else LABEL_INK)
        else:  # A ring, so that a dot inside it reads as a thing that was found.
            centre = tuple(box.reshape(2, 2).mean(0))
            canvas.circle(centre, 2 * radius + 3, outline="black", width=4)
            canvas.circle(centre, 2 * radius + 2, outline=FAULT_INK if missed else LABEL_INK, width=3 if missed else 2)
    if things <= MOST_BOXES and len(boxes):
        for box in boxes * scale:
            outline(_inset(box, line + 1), ANSWER_INK)
    else:
        draw_dots(picture, points[~is_extra] * scale, ANSWER_INK, radius)
        draw_dots(picture, points[is_extra] * scale, FAULT_INK, 1.6 * radius)
    return _as_jpeg(picture)


def _unpaired(labels: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which labels have no point of their own nearby, and which points have no label."""
    centres = labels.reshape(-1, 2, 2).mean(1)
    spacing = np.median(KDTree(centres).query(centres, 2)[0][:, 1])
    reach = 0.6 * float(np.median((labels[:, 2:] - labels[:, :2]).max(1)) or spacing)
    return ~matched(centres, points, reach), ~matched(points, centres, reach)


def _inset(box: np.ndarray, pixels: int) -> np.ndarray:
    """A box that is exactly right would otherwise hide its label."""
    return box + np.array([1, 1, -1, -1]) * min(pixels, (box[2:] - box[:2]).min() / 4)


def _as_jpeg(picture: Image.Image) -> str:
    picture.save(file := io.BytesIO(), "JPEG", quality=72, subsampling=0)  # Subsampling would smear the thin marks.
    return data_uri(file.getvalue(), "jpeg")
