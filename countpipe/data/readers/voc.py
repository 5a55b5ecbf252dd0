"""Pascal VOC, and the XML of the LabelMe website: a file for each photo."""

from __future__ import annotations

import re
from contextlib import suppress
from xml.etree.ElementTree import Element

from countpipe.data.labels import Labels
from countpipe.data.readers.collector import LabelCollector, PhotoEntry, box_around, number, turned_box
from countpipe.data.readers.folder import DatasetFolder, PhotoNotFound, stem_of
from countpipe.data.readers.pairing import paired_photos
from countpipe.data.readers.split_names import split_in_name
from countpipe.data.readers.xml_files import read_xml

_SPLIT_LIST = re.compile(r"imagesets/(?:main/)?(?:trainval|train|val|valid|validation|test|default)\.txt$", re.I)


def read(folder: DatasetFolder, files: list[str]) -> Labels:
    collector = LabelCollector(folder)
    for file, namesakes in paired_photos(folder, files).items():
        root = read_xml(folder, file)
        photo = collector.paired_photo(file, namesakes, root.findtext("filename", ""))
        with suppress(ValueError):  # Some tools leave the size empty.
            photo.size = (number(root.findtext("size/width")), number(root.findtext("size/height")))
        # An object's parts, such as a person's hands, are nested inside it and are not objects.
        for position, element in enumerate(root.findall("object"), start=1):
            try:
                if element.findtext("deleted", "").strip() != "1":
                    _add(photo, element)
            except ValueError as error:
                collector.problems.append(f"{file}, object {position}: {error}")
    collector.add_listed(_listed_photos(folder))
    return collector.labels()


def _add(photo: PhotoEntry, element: Element) -> None:
    name = element.findtext("name", "")
    if (box := element.find("bndbox")) is not None:
        x0, y0, x1, y1 = map(number, map(box.findtext, ("xmin", "ymin", "xmax", "ymax")))
        photo.add_box(name, (x0, y0, x1, y1))
    elif (box := element.find("robndbox")) is not None:
        x, y, width, height, angle = map(number, map(box.findtext, ("cx", "cy", "w", "h", "angle")))
        photo.add_box(name, turned_box((x - width / 2, y - height / 2, x + width / 2, y + height / 2), angle))
    elif points := [
        (number(point.findtext("x")), number(point.findtext("y")))
        for point in element.findall("polygon/pt") + element.findall("point")
    ]:
        photo.add_point(name, *points[0]) if len(points) == 1 else photo.add_box(name, box_around(points))
    else:
        raise ValueError("it has no bndbox, polygon or point")


def _listed_photos(folder: DatasetFolder) -> dict[str, tuple[str, str | None]]:
    listed: dict[str, tuple[str, str | None]] = {}
    # A photo that is in trainval.txt as well takes the split of its other list.
    for file in sorted(filter(_SPLIT_LIST.search, folder.files), key=lambda file: "trainval" in file.lower()):
        folder.report.files.append(file)
        split = split_in_name(stem_of(file))
        for line in filter(None, map(str.strip, folder.text(file).splitlines())):
            try:
                listed.setdefault(
                    folder.find_photo(line, file[: file.lower().rindex("imagesets/")], split), (file, split)
                )
            except PhotoNotFound:
                folder.report.leave_out("names in a split's list that match no one photo", line)
    return listed
