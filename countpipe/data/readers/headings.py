"""What a table's headings mean, and so which kind of table it is."""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import Enum

from countpipe.data.readers.folder import is_photo_name, tidy

# For each role, its headings in order of preference, in lower case and with only letters and digits.
_HEADINGS = {
    "image": "image photo imagepath filepath relativepath filename imagename imagefile imagefilename photoname "
    "file path picture img imgname imgpath imagefilepath imageid photoid name",
    "object": "object objectname classname labelname categoryname species commonname speciesname label class "
    "category item scientificname animal type name classid categoryid labelid",
    "count": "count number quantity qty n num amount individualcount counted total",
    "split": "split subset set partition",
    "x0": "xmin x0 left xtl bboxx bboxleft minx x1",
    "y0": "ymin y0 top ytl bboxy bboxtop miny y1",
    "x1": "xmax right xbr maxx x2 x1",
    "y1": "ymax bottom ybr maxy y2 y1",
    "centre x": "xcenter centerx xcentre centrex cx xc centroidx",
    "centre y": "ycenter centery ycentre centrey cy yc centroidy",
    "x": "x pointx xpx xpixel xcoord xcoordinate xpos posx",
    "y": "y pointy ypx ypixel ycoord ycoordinate ypos posy",
    "photo width": "imagewidth imgwidth",
    "photo height": "imageheight imgheight",
    "width": "bboxwidth bboxw boxwidth w width",
    "height": "bboxheight bboxh boxheight h height",
}
_CORNERS = ("x0", "y0", "x1", "y1")
# Tables with no header, by whether each cell is a photo, a number or text: makesense.ai's, RetinaNet's and SKU-110K's.
_UNWRITTEN_HEADERS = {
    "tnnpnn": "object x y image imagewidth imageheight",
    "tnnnnpnn": "object left top width height image imagewidth imageheight",
    "pnnnnt": "image xmin ymin xmax ymax object",
    "pnnnntnn": "image xmin ymin xmax ymax object imagewidth imageheight",
}


class TableKind(Enum):
    BOXES = "boxes"
    POINTS = "points"
    COUNTS = "counts"
    WIDE = "counts with a column for each object"


@dataclass(frozen=True)
class Header:
    cells: list[str]
    columns: dict[str, int]
    """The column of each role."""
    kind: TableKind
    is_written: bool = True

    @property
    def certainty(self) -> tuple[bool, bool]:
        return self.is_written, self.kind is not TableKind.WIDE


def heading_key(cell: str) -> str:
    return re.sub(r"[\W_]", "", tidy(cell).casefold())


def header_in(cells: list[str]) -> Header | None:
    if any(map(is_photo_name, map(str.strip, cells))):
        pattern = "".join(
            "p" if is_photo_name(c.strip()) else "n" if re.fullmatch(r"[-\d.]+", c) else "t" for c in cells
        )
        header = header_in(_UNWRITTEN_HEADERS.get(pattern, "").split())
        return header and Header(header.cells, header.columns, header.kind, is_written=False)
    keys = list(map(heading_key, cells))
    columns: dict[str, int] = {}
    for role, headings in _HEADINGS.items():
        spelled = (key for heading in headings.split() for key in (heading, f"{heading}s", f"{heading}es"))
        found = (at for key in spelled for at in range(len(keys)) if keys[at] == key and at not in columns.values())
        if (column := next(found, None)) is not None:
            columns[role] = column
    if "image" not in columns or sum(map(bool, keys)) < 2:
        return None
    return Header(cells, columns, _kind(set(columns), sum(map(bool, keys))))


def _kind(roles: set[str], heading_count: int) -> TableKind:
    if roles >= set(_CORNERS) or roles >= {"x0", "y0", "width", "height"}:
        return TableKind.BOXES
    if roles >= {"x", "y"} or roles >= {"centre x", "centre y"}:
        return TableKind.BOXES if roles >= {"width", "height"} else TableKind.POINTS
    if "count" in roles and ("object" in roles or len(roles) == heading_count):
        return TableKind.COUNTS
    return TableKind.WIDE
