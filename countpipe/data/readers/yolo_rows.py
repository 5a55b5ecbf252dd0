"""The rows of YOLO label files: boxes, polygons or poses, perhaps followed by a confidence and a track id."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from countpipe.data.readers.collector import Corners

_ROW_START = re.compile(rb"(?:#.*\s+)*\d+(?:\.0*)?(?:[ \t,]+[-+]?[\d.][\d.,eE+-]*){4}")


def starts_with_a_row(start: bytes) -> bool:
    return bool(_ROW_START.match(start))


def parse_row(line: str) -> list[float]:
    words = line.replace(", ", " ").split()
    try:
        numbers = [float(word.replace(",", ".")) for word in (words if len(words) > 1 else line.split(","))]
    except ValueError:
        raise ValueError(f"expected a class number and coordinates, not {line[:60]!r}") from None
    if len(numbers) < 5:
        raise ValueError(f"expected a class and at least four coordinates, not {line[:60]!r}")
    return numbers


class RowLayout(NamedTuple):
    """What rows of more than five coordinates hold. One row can be read in two ways; all of a dataset's rarely can."""

    has_poses: bool
    has_tracks: bool

    @classmethod
    def of(cls, rows: Iterable[list[float]], declares_keypoints: bool) -> RowLayout:
        long_rows = [row for row in rows if len(row) > 6]
        # Each keypoint is x, y and a visibility of 0, 1 or 2.
        looks_like_poses = len(set(map(len, long_rows))) == 1 and all(
            len(row) % 3 == 2 and set(row[7::3]) <= {0, 1, 2} for row in long_rows
        )
        # A track id is a whole number. So is a polygon's last y at the photo's edge, but that is never over 1.
        ends_in_whole_numbers = all(len(row) % 2 and row[-1].is_integer() for row in long_rows)
        has_tracks = ends_in_whole_numbers and any(row[-1] > 1 or (len(row) == 7 and row[-1]) for row in long_rows)
        return cls(declares_keypoints or looks_like_poses, has_tracks)

    def box(self, row: list[float]) -> Corners:
        numbers = row[1:]
        if len(numbers) % 2:
            numbers = numbers[:-1]  # A confidence, or a track id.
        elif len(numbers) > 4 and (self.has_tracks or numbers[-1] >= 2):
            numbers = numbers[:-2]  # Both.
        if len(numbers) == 4 or self.has_poses:
            x, y, width, height = row[1:5]
            box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        else:
            box = (min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2]))
        if not all(math.isfinite(value) and -0.5 <= value <= 1.5 for value in box):
            raise ValueError("coordinates must be shares of the photo, from 0 to 1")
        return box
