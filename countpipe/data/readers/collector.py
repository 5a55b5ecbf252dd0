"""Gathering photos and shapes into ``Labels``, under the rules that every format shares."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from countpipe.data.labels import LabelledPhoto, Labels
from countpipe.data.readers.folder import (
    DatasetFolder,
    PhotoNotFound,
    is_photo_name,
    name_of,
    parent_of,
    refuse_if_any,
    stem_of,
    tidy,
)
from countpipe.data.readers.split_names import split_of_folder

Corners = tuple[float, float, float, float]
NO_PLACE = (math.nan,) * 4
SHARES = (1, 1)
UNNAMED = "object"
EMPTY_PHOTO_NAMES = frozenset({"empty", "blank", "nothing", "none"})
SIZELESS_BOXES = "boxes with no size"
UNNAMED_SHAPES = "shapes with no class"


def number(text: str | None) -> float:
    try:
        if math.isfinite(value := float((text or "").replace(",", "."))):
            return value
    except ValueError:
        pass
    raise ValueError(f"the coordinate {text[:40]!r} is not a number" if text else "a coordinate is missing")


def box_around(points: Iterable[Sequence[float]]) -> Corners:
    points = list(points)
    if not points or any(len(point) != 2 for point in points):
        raise ValueError("a shape's points must be pairs of x and y")
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def box_around_line(points: Iterable[Sequence[float]]) -> Corners:
    """At least a pixel thick, so that a level line is not taken for a box with no size."""
    x0, y0, x1, y1 = box_around(points)
    return x0, y0, max(x1, x0 + 1), max(y1, y0 + 1)


def turned_box(corners: Corners, radians: float, pivot: tuple[float, float] | None = None) -> Corners:
    """The upright box around a box that is turned clockwise about a pivot, by default its centre."""
    if not radians:
        return corners
    x0, y0, x1, y1 = corners
    centre = complex(*pivot) if pivot else complex(x0 + x1, y0 + y1) / 2
    turn = complex(math.cos(radians), math.sin(radians))
    turned = [centre + (complex(x, y) - centre) * turn for x in (x0, x1) for y in (y0, y1)]
    return box_around((point.real, point.imag) for point in turned)


@dataclass
class PhotoEntry:
    """One photo's labels, while they are being read."""

    image: str
    file: str | None
    label_file: str
    split: str | None
    size: tuple[float, float] = (0, 0)
    """What its shapes are measured in: the size that the labels state, ``SHARES``, or zeros for its own pixels."""
    exhaustive: bool = True
    boxes: list[tuple[str, Corners]] = field(default_factory=list)
    points: list[tuple[str, Corners]] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    _parts: dict[Hashable, int] = field(default_factory=dict)

    def add_box(self, name: str, corners: Corners, part_of: Hashable = None) -> None:
        """Outlines of one class with one ``part_of`` are pieces of one object, which something partly hides."""
        x0, y0, x1, y1 = corners
        if x0 > x1 or y0 > y1:
            corners = box_around((corners[:2], corners[2:]))
        row = len(self.boxes) if part_of is None else self._parts.setdefault((name, part_of), len(self.boxes))
        if row == len(self.boxes):
            self.boxes.append((name, corners))
        else:
            earlier = self.boxes[row][1]
            self.boxes[row] = (name, box_around((earlier[:2], earlier[2:], corners[:2], corners[2:])))

    def add_point(self, name: str, x: float, y: float) -> None:
        self.points.append((name, (x, y, x, y)))


class LabelCollector:
    def __init__(self, folder: DatasetFolder) -> None:
        self.folder = folder
        self.objects: list[str] = []
        """Classes that the labels declare, whether or not they use them."""
        self.problems: list[str] = []
        self.missing: list[str] = []
        self._entries: dict[Hashable, PhotoEntry] = {}
        self._found: dict[Hashable, PhotoEntry] = {}

    def named_photo(self, written: str, label_file: str, where: str, split: str | None = None) -> PhotoEntry:
        """The photo that a file of many photos' labels names. It may name one again, and in several ways."""
        if (key := (written, label_file, split)) not in self._found:
            written, file = written.strip().replace("\\", "/"), None
            try:
                file = self.folder.find_photo(written, label_file, split)
            except PhotoNotFound as error:
                self.missing.append(f"{where}: {error}")
            image = written if file is None or is_photo_name(written) else file
            self._found[key] = self.photo(image, file, label_file, split or self.folder.split_of(label_file))
        return self._found[key]

    def paired_photo(self, label_file: str, namesakes: list[str], written: str = "") -> PhotoEntry:
        """The photo of a file that labels one. The name inside the file comes second, as renaming leaves it stale."""
        written, problem = written.strip().replace("\\", "/"), "there is no photo of that name"
        if len(namesakes) > 1:
            namesakes = [photo for photo in namesakes if stem_of(photo) == stem_of(label_file)] or namesakes
            namesakes = [photo for photo in namesakes if name_of(photo) == name_of(written)] or namesakes
        if len(namesakes) > 1:
            self.problems.append(f"{' and '.join(namesakes[:2])} would share the label file {label_file}")
        elif not namesakes and written:
            try:
                namesakes = [self.folder.find_photo(written, label_file, split_of_folder(parent_of(label_file)))]
            except PhotoNotFound as error:
                problem = str(error)
        if not namesakes:
            self.missing.append(f"{label_file}: {problem}")
            return self.photo(label_file, None, label_file, split_of_folder(parent_of(label_file)))
        split = split_of_folder(parent_of(namesakes[0])) or split_of_folder(parent_of(label_file))
        return self.photo(namesakes[0], namesakes[0], label_file, split)

    def photo(self, image: str, file: str | None, label_file: str, split: str | None) -> PhotoEntry:
        entry = self._entries.setdefault(file or (image, label_file), PhotoEntry(image, file, label_file, split))
        if entry.label_file != label_file:
            self.problems.append(f"{file} is labelled twice, in {entry.label_file} and {label_file}")
        elif entry.split != split:
            self.problems.append(f"{label_file}: {image} is in two splits")
        return entry

    def add_listed(self, lists: dict[str, tuple[str, str | None]]) -> None:
        """Apply lists of photos, given as each photo's list and split. A listed photo with no label file is empty."""
        labelled_lists = {source for photo, (source, _) in lists.items() if photo in self._entries}
        for photo, (source, split) in lists.items():
            if photo in self._entries:
                self._entries[photo].split = split
            elif source in labelled_lists:
                self.photo(photo, photo, source, split)

    def labels(self) -> Labels:
        refuse_if_any(self.folder.root, self.problems)
        entries = list(self._entries.values())
        if len({entry.image for entry in entries}) < len(entries):  # Splits often use the same file names.
            for entry in entries:
                entry.image = entry.file or f"{entry.label_file}/{entry.image}"
        # Where no box has a size, the boxes are a way to write points.
        has_sizes = any(x0 < x1 and y0 < y1 for entry in entries for _, (x0, y0, x1, y1) in entry.boxes)
        photos = [
            LabelledPhoto(e.image, e.file and self.folder.path_of(e.file), e.split, e.exhaustive, *e.size)
            for e in entries
        ]
        instances = [row for entry in entries for row in self._instances(entry, has_sizes)]
        stated = [(entry.image, name, count) for entry in entries for name, count in entry.counts.items()]
        return Labels.of(photos, instances, stated, filter(None, map(tidy, self.objects)), self.missing)

    def _instances(self, entry: PhotoEntry, has_sizes: bool) -> Iterable[tuple]:
        seen, leave_out = set(), self.folder.report.leave_out
        for shapes, needs_size in ((entry.boxes, has_sizes), (entry.points, False)):
            for written, corners in shapes:
                name, (x0, y0, x1, y1) = tidy(written), corners
                if not name:
                    leave_out(UNNAMED_SHAPES, entry.image)
                elif (needs_size and (x0 == x1 or y0 == y1)) or (shapes is entry.boxes and not any(corners)):
                    leave_out(SIZELESS_BOXES, entry.image)
                elif (name, corners) in seen and corners is not NO_PLACE:
                    leave_out("labels that repeat another exactly", entry.image)
                else:
                    seen.add((name, corners))
                    yield entry.image, name, x0, y0, x1, y1, False
