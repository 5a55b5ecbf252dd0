"""CVAT's own XML for images: one file for all of the photos."""

from __future__ import annotations

import math
from xml.etree.ElementTree import Element

from countpipe.data.labels import Labels
from countpipe.data.readers.collector import (
    Corners,
    LabelCollector,
    PhotoEntry,
    box_around,
    box_around_line,
    number,
    turned_box,
)
from countpipe.data.readers.folder import DatasetFolder
from countpipe.data.readers.split_names import split_in_name
from countpipe.data.readers.xml_files import read_xml
from countpipe.errors import CountpipeError


def read(folder: DatasetFolder, files: list[str]) -> Labels:
    collector = LabelCollector(folder)
    for file in files:
        root = read_xml(folder, file)
        if root.find("track") is not None:
            raise CountpipeError(f"{folder.root / file} is CVAT for video, which is not read: export CVAT for images")
        tags = {tag.get("label") for tag in root.iterfind("image/tag")}
        collector.objects += [
            name
            for label in root.iterfind("meta/*/labels/label")
            if (name := label.findtext("name", "")) not in tags
            and label.findtext("type") != "tag"
            and label.find("parent") is None  # A skeleton's joint.
        ]
        for image in root.iterfind("image"):
            name, subset = image.get("name", ""), image.get("subset", "")
            # A project's export keeps each subset's photos in a folder of its name.
            written = f"{subset}/{name}" if subset and len(folder.photos_called(name.rpartition("/")[2])) > 1 else name
            photo = collector.named_photo(written, file, f"{file}, image {image.get('id')}", split_in_name(subset))
            try:
                photo.size = (number(image.get("width", "0")), number(image.get("height", "0")))
                for shape in image:
                    if shape.tag == "tag":
                        folder.report.leave_out("tags, which describe a whole photo", photo.image)
                    elif shape.get("outside") != "1":
                        _add(photo, shape)
            except ValueError as error:
                collector.problems.append(f"{file}, {name}: {error}")
    return collector.labels()


def _add(photo: PhotoEntry, shape: Element) -> None:
    name, group = shape.get("label", ""), shape.get("group_id", "0")
    if shape.tag == "points":  # One click each, until the labeller ends the shape.
        for x, y in _points(shape):
            photo.add_point(name, x, y)
    else:
        is_piece = shape.tag in ("polygon", "mask") and group != "0"
        photo.add_box(name, _corners(shape), part_of=group if is_piece else None)


def _points(shape: Element) -> list[tuple[float, float]]:
    pairs = (pair.partition(",") for pair in shape.get("points", "").strip().strip(";").split(";"))
    return [(number(x), number(y)) for x, _, y in pairs]


def _corners(shape: Element) -> Corners:
    def numbers(*keys: str) -> list[float]:
        return [number(shape.get(key)) for key in keys]

    angle = math.radians(number(shape.get("rotation", "0")))
    match shape.tag:
        case "box":
            return turned_box(box_around([numbers("xtl", "ytl"), numbers("xbr", "ybr")]), angle)
        case "ellipse":
            x, y, across, down = numbers("cx", "cy", "rx", "ry")
            cos, sin = math.cos(angle), math.sin(angle)
            across, down = math.hypot(across * cos, down * sin), math.hypot(across * sin, down * cos)
            return x - across, y - down, x + across, y + down
        case "mask":
            left, top, width, height = numbers("left", "top", "width", "height")
            return left, top, left + width, top + height
        case "polygon":
            return box_around(_points(shape))
        case "polyline":
            return box_around_line(_points(shape))
        case "skeleton":
            joints = [joint for joint in shape.iterfind("points") if joint.get("outside") != "1"] or shape.findall(
                "points"
            )
            return box_around_line(point for joint in joints for point in _points(joint))
        case "cuboid":
            return box_around(numbers(f"x{end}", f"y{end}") for end in ("tl1", "br1", "tl2", "br2"))
    raise ValueError(f"<{shape.tag}> is not a shape that is read")
