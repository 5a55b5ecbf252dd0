"""LabelMe's JSON, which AnyLabeling writes too: a file for each photo."""

from __future__ import annotations

import math

import msgspec

from countpipe.data.json_files import read_json
from countpipe.data.labels import Labels
from countpipe.data.readers.collector import LabelCollector, PhotoEntry, box_around, box_around_line
from countpipe.data.readers.folder import DatasetFolder
from countpipe.data.readers.pairing import paired_photos


class _Shape(msgspec.Struct):
    points: list[tuple[float, float]]
    label: str | int | None = None
    shape_type: str | None = None
    group_id: int | str | None = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str | None = None
    image_width: float | None = None
    image_height: float | None = None


def read(folder: DatasetFolder, files: list[str]) -> Labels:
    collector = LabelCollector(folder)
    for file, namesakes in paired_photos(folder, files).items():
        content = read_json(folder.root / file, _File)
        photo = collector.paired_photo(file, namesakes, content.image_path or "")
        photo.size = (content.image_width or 0, content.image_height or 0)
        outlined = {(shape.group_id, shape.label) for shape in content.shapes if shape.shape_type != "point"}
        outlined_groups = {group for group, _ in outlined} - {None}
        for row, shape in enumerate(content.shapes):
            if shape.label in ("__ignore__", "_background_"):
                folder.report.leave_out("shapes that mark the background or a region to ignore", photo.image)
            elif shape.group_id in outlined_groups and (shape.group_id, shape.label) not in outlined:
                folder.report.leave_out("keypoints of an object that is outlined", photo.image)
            else:
                try:
                    _add(photo, shape)
                except ValueError as error:
                    collector.problems.append(f"{file}, shapes[{row}]: {error}")
    return collector.labels()


def _add(photo: PhotoEntry, shape: _Shape) -> None:
    name, kind, points = "" if shape.label is None else str(shape.label), shape.shape_type or "polygon", shape.points
    if kind == "point":
        photo.add_point(name, *box_around(points)[:2])
    elif kind == "circle" and len(points) == 2:
        (x, y), radius = points[0], math.dist(*points)
        photo.add_box(name, (x - radius, y - radius, x + radius, y + radius))
    elif kind in ("line", "linestrip"):
        photo.add_box(name, box_around_line(points))
    else:
        photo.add_box(name, box_around(points), part_of=shape.group_id if kind in ("polygon", "mask") else None)
