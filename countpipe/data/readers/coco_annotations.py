"""What COCO annotations stand for: a box, a point, a mask, a crowd, a count, or a slip of the mouse."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from countpipe.data.labels import CORNERS, MAX_COUNT, ReadingReport
from countpipe.data.readers.collector import EMPTY_PHOTO_NAMES, NO_PLACE, SIZELESS_BOXES, Corners, box_around
from countpipe.errors import CountpipeError

Id = int | float | str
_ABSENT = msgspec.Raw(b"null")
_MOST_COUNTED = 10 * MAX_COUNT


class Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, ...] | None = None
    iscrowd: bool | float | None = None
    count: float | str | None = None
    # These are decoded only for the few annotations that need them.
    segmentation: msgspec.Raw = _ABSENT
    keypoints: msgspec.Raw = _ABSENT
    attributes: msgspec.Raw = _ABSENT


def as_instances(
    file: Path, annotations: list[Annotation], pairs: pd.DataFrame, wanted: np.ndarray, report: ReadingReport
) -> tuple[pd.DataFrame, set[str]]:
    """The instances of the wanted annotations, and the categories that only mark a photo as empty."""
    boxes = np.fromiter((one.bbox[:4] if one.bbox and len(one.bbox) >= 4 else NO_PLACE for one in annotations), "4f4")
    corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
    corners = np.sort(corners.reshape(-1, 2, 2), axis=1).reshape(-1, 4) if (boxes[:, 2:] < 0).any() else corners
    has_size = (corners[:, :2] < corners[:, 2:]).all(1)
    has_sizes, copies, placeless = has_size.any(), wanted.astype(np.int64), []
    for row in np.flatnonzero(~has_size & wanted).tolist():
        if (place := _place_without_a_box(annotations[row])) is not None:
            corners[row] = place
        elif np.isnan(corners[row, 0]) or not (has_sizes or corners[row].any()) or annotations[row].count:
            corners[row] = NO_PLACE
            placeless.append(row)
        elif has_sizes:  # Where no box has a size, the boxes are a way to write points.
            copies[row] = 0
    report.leave_out(SIZELESS_BOXES, *pairs["image"][wanted & (copies == 0)])

    instances = pairs.assign(**dict(zip(CORNERS, corners.T, strict=True)), crowd=_crowds(annotations, pairs, report))
    if placeless:
        return _with_counts(file, annotations, instances, copies, placeless)
    return (instances if copies.all() else instances[copies > 0].reset_index(drop=True)), set()


def _with_counts(
    file: Path, annotations: list[Annotation], instances: pd.DataFrame, copies: np.ndarray, placeless: list[int]
) -> tuple[pd.DataFrame, set[str]]:
    """In COCO Camera Traps, an annotation with no box says that a species is present, and perhaps how many."""
    names, placed = instances["object"].iloc[placeless], instances.dropna()["object"].unique()
    is_marker = names.str.lower().isin(EMPTY_PHOTO_NAMES) & ~names.isin(placed)
    copies[names.index[is_marker]] = 0
    counted, at_least = names.index[~is_marker].tolist(), []
    if is_marker.any() or any(annotations[row].count is not None for row in counted):
        for row in counted:
            copies[row], is_exact = _stated_count(annotations[row].count)
            at_least += [] if is_exact else [row]
    if copies.max() > MAX_COUNT or copies.sum() > _MOST_COUNTED:
        raise CountpipeError(f"{file} has counts over the limit of {MAX_COUNT:,} each, or {_MOST_COUNTED:,} in all")
    rows = [instances.iloc[np.repeat(np.arange(len(copies)), copies)], instances.iloc[at_least].assign(crowd=True)]
    return pd.concat(rows, ignore_index=True), set(names[is_marker])


def _decoded(raw: msgspec.Raw, shape: Any) -> Any:
    try:
        return msgspec.json.decode(raw, type=shape, strict=False)
    except msgspec.DecodeError:
        return None


def _is_run_length_mask(annotation: Annotation) -> bool:
    return bytes(annotation.segmentation).startswith(b"{")


def _place_without_a_box(annotation: Annotation) -> Corners | None:
    keypoints = _decoded(annotation.keypoints, list[float]) or []
    triples = zip(keypoints[::3], keypoints[1::3], keypoints[2::3] or [2], strict=False)
    if labelled := [(x, y) for x, y, visibility in triples if visibility]:
        return box_around(labelled)
    polygons = _decoded(annotation.segmentation, list[list[float]]) or []
    if outline := [point for polygon in polygons for point in zip(polygon[::2], polygon[1::2], strict=False)]:
        return box_around(outline)
    return NO_PLACE if _is_run_length_mask(annotation) else None


def _stated_count(count: float | str | None) -> tuple[int, bool]:
    """The least number that a count such as 5, "11-50" or "51+" allows, and whether it is exact."""
    text = f"{count:.15g}" if isinstance(count, float) else str(count).strip()
    if not (digits := re.match(r"\d{1,12}", text)):
        return 1, False
    return int(digits[0]), digits[0] == text


def _crowds(annotations: list[Annotation], pairs: pd.DataFrame, report: ReadingReport) -> np.ndarray:
    """CVAT and others flag every mask as a crowd, because COCO uses run-length masks only for crowds."""
    flagged = np.array([bool(one.iscrowd) for one in annotations], dtype=bool)
    rows = np.flatnonzero(flagged).tolist()
    if not rows:
        return flagged
    if not flagged.all():
        if not all(_is_run_length_mask(annotations[row]) for row in rows):
            return flagged
        is_from_cvat = b'"occluded"' in bytes(annotations[rows[0]].attributes)
        if not is_from_cvat and _look_like_crowds(pairs, flagged):
            return flagged
    report.note("masks that are flagged as crowds are counted as single objects, as tools such as CVAT mean them")
    return np.zeros_like(flagged)


def _look_like_crowds(pairs: pd.DataFrame, flagged: np.ndarray) -> bool:
    """A true crowd is the only one of its object in its photo, and is what is left after some were outlined."""
    nearby = pairs.assign(flagged=flagged)[pd.Index(pairs["image"][flagged].unique()).get_indexer(pairs["image"]) >= 0]
    groups = nearby.groupby(["image", "object"])["flagged"].agg(["sum", "size"])
    return flagged.sum() == 1 or ((groups["sum"] == 1) & (groups["size"] > 1)).sum() > flagged.sum() / 2
