"""Label Studio's JSON and JSON-MIN exports: a list of tasks, each with one photo."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any
from urllib.parse import unquote

import msgspec

from countpipe.data.json_files import read_json
from countpipe.data.labels import Labels
from countpipe.data.readers.collector import (
    NO_PLACE,
    UNNAMED,
    LabelCollector,
    PhotoEntry,
    box_around,
    turned_box,
)
from countpipe.data.readers.folder import DatasetFolder, is_photo_name, name_of
from countpipe.errors import CountpipeError

_PERCENT = (100, 100)
_LABEL_KEYS = ("rectanglelabels", "polygonlabels", "keypointlabels", "ellipselabels", "brushlabels", "labels")


class _Result(msgspec.Struct):
    value: dict[str, Any] = {}
    id: str | int | None = None
    original_width: float | None = None
    original_height: float | None = None
    parent: str | None = msgspec.field(default=None, name="parentID")


class _Annotation(msgspec.Struct):
    result: list[_Result] | None = None
    was_cancelled: bool | None = False
    ground_truth: bool | None = False
    updated_at: str | None = None


class _Task(msgspec.Struct):
    data: dict[str, Any]
    annotations: list[_Annotation] = []
    completions: list[_Annotation] = []


def read(folder: DatasetFolder, files: list[str]) -> Labels:
    collector = LabelCollector(folder)
    for file in files:
        annotations: dict[str, list[_Annotation]] = defaultdict(list)
        for row, fields in enumerate(read_json(folder.root / file, list[dict[str, Any]])):
            try:
                task = msgspec.convert(fields if "data" in fields else _in_full(fields), _Task, strict=False)
                done = [one for one in task.annotations + task.completions if not one.was_cancelled]
                annotations[_photo_of(task)] += done
            except (msgspec.ValidationError, ValueError) as error:
                collector.problems.append(f"{file}, task {row + 1}: {error}")
        for written, done in annotations.items():
            if not done:
                folder.report.leave_out("tasks that were skipped or not done", name_of(written))
                continue
            photo = collector.named_photo(written, file, file)
            photo.image, photo.size = photo.file or written, _PERCENT
            if len(done) > 1:
                folder.report.leave_out("annotations of a photo other than its ground truth or latest", photo.image)
            chosen = max(reversed(done), key=lambda one: (bool(one.ground_truth), one.updated_at or ""))
            try:
                _add_regions(photo, chosen.result or [], folder)
            except (ValueError, TypeError, KeyError) as error:
                collector.problems.append(f"{file}, {photo.image}: a region is malformed ({error})")
    labels = collector.labels()
    if labels.instances.empty and len(labels.photos):
        raise CountpipeError(f"{folder.root / files[0]} is from Label Studio, but has no boxes, polygons or points")
    return labels


def _in_full(fields: dict[str, Any]) -> dict[str, Any]:
    """A JSON-MIN row as a task. It has the data, and the values of each labelling tool, side by side."""
    results = [
        {"value": value, **{key: value.get(key) for key in ("original_width", "original_height")}}
        for values in fields.values()
        for value in (values if isinstance(values, list) else [])
        if isinstance(value, dict)
    ]
    is_done = results or fields.get("annotation_id")
    annotation = {"result": results, "was_cancelled": not is_done or fields.get("was_cancelled")}
    return {"data": fields, "annotations": [annotation | {"updated_at": fields.get("updated_at")}]}


def _photo_of(task: _Task) -> str:
    for key, value in sorted(task.data.items(), key=lambda item: item[0] != "image"):
        if isinstance(value, str):
            # Local storage puts the path in the URL's query.
            path = unquote(value.partition("?d=")[2] or value.partition("?")[0])
            if key == "image" or is_photo_name(path):
                return path
    raise ValueError("its data names no photo")


def _add_regions(photo: PhotoEntry, results: list[_Result], folder: DatasetFolder) -> None:
    regions: dict[object, _Result] = {}
    for position, result in enumerate(results):
        # A region's shape, class and answers are separate results with one id.
        region = regions.setdefault(position if result.id is None else result.id, result)
        region.value = result.value | region.value
    for region in regions.values():
        value = region.value
        classes = next((value[key] for key in _LABEL_KEYS if key in value), [UNNAMED])
        name = str(classes[0]) if classes else ""
        if "points" in value:
            photo.add_box(name, box_around((float(x), float(y)) for x, y in value["points"]))
        elif "rle" in value:
            photo.add_box(name, NO_PLACE)
        elif "x" not in value:
            folder.report.leave_out("choices, text and relations", photo.image)
        elif "height" in value or "radiusX" in value:
            _add_box(photo, name, region)
        elif region.parent in regions:
            folder.report.leave_out("keypoints of an object that is outlined", photo.image)
        else:
            photo.add_point(name, float(value["x"]), float(value["y"]))


def _add_box(photo: PhotoEntry, name: str, region: _Result) -> None:
    value = region.value
    x, y = float(value["x"]), float(value["y"])
    if "radiusX" in value:
        across, down = float(value["radiusX"]), float(value["radiusY"])
        x0, y0, x1, y1 = x - across, y - down, x + across, y + down
    else:
        x0, y0, x1, y1 = x, y, x + float(value["width"]), y + float(value["height"])
    # A turn about (x, y) is in pixels, where a percent across and a percent down differ.
    aspect = (region.original_width or 1) / (region.original_height or 1)
    angle = math.radians(float(value.get("rotation") or 0))
    x0, y0, x1, y1 = turned_box((x0 * aspect, y0, x1 * aspect, y1), angle, (x * aspect, y))
    photo.add_box(name, (x0 / aspect, y0, x1 / aspect, y1))
