"""Tables with a row for each point or box. A row with no coordinates lists a photo that may hold nothing."""

from __future__ import annotations

from contextlib import suppress

from countpipe.data.photos import Photo
from countpipe.data.readers.collector import SHARES, UNNAMED, Corners, LabelCollector, PhotoEntry, number
from countpipe.data.readers.folder import tidy
from countpipe.data.readers.headings import TableKind
from countpipe.data.readers.sheets import Sheet
from countpipe.data.readers.table_rows import photo_of_row, photo_rows
from countpipe.errors import InputError

_LAYOUTS = (
    ("x0", "y0", "x1", "y1"),
    ("x0", "y0", "width", "height"),
    ("centre x", "centre y", "width", "height"),
    ("x", "y", "width", "height"),
    ("centre x", "centre y"),
    ("x", "y"),
)
_BLANK = frozenset({"", "na", "n/a", "nan", "null", "none"})


def read_places(sheet: Sheet, collector: LabelCollector) -> TableKind:
    columns = sheet.header.columns
    layout: tuple[str, ...] = next(roles for roles in _LAYOUTS if columns.keys() >= set(roles))
    size_roles = ("photo width", "photo height") if "photo width" in columns else ("width", "height")
    if "object" not in columns and (heading := _column_of_text(sheet)):
        collector.problems.append(f"{sheet.file} has no column called object: rename {heading!r} so, or add one")
    rows = []
    for line, cells in photo_rows(sheet, collector):
        try:
            rows.append(
                (
                    line,
                    {role: tidy(cells[at]) for role, at in columns.items()},
                    photo_of_row(sheet, line, cells, collector),
                )
            )
        except ValueError as error:
            collector.problems.append(f"{sheet.where(line)}: {error}")
    if layout[0] != "x0" and layout[2:] == size_roles and _are_photo_sizes(rows, collector):
        layout = layout[:2]
    if layout == ("x", "y", "width", "height"):
        collector.folder.report.note(f"x and y in {sheet.file} are read as each box's top left corner")

    placed: list[tuple[PhotoEntry, list[float]]] = []
    for line, row, photo in rows:
        name = row.get("object", UNNAMED)
        collector.objects.append(name)
        with suppress(ValueError, KeyError):
            if size_roles[0] not in layout:
                photo.size = (number(row[size_roles[0]]), number(row[size_roles[1]]))
        try:
            if not all(row[role].lower() in _BLANK for role in layout):
                placed.append((photo, values := [number(row[role]) for role in layout]))
                if not name:
                    raise ValueError("it names no object")
                photo.add_point(name, *values) if len(values) == 2 else photo.add_box(name, _corners(layout, values))
            elif row.get("count", "").strip("0"):
                raise ValueError("it has a count but no coordinates")
        except ValueError as error:
            collector.problems.append(f"{sheet.where(line)}: {error}")
    values = [value for _, row_values in placed for value in row_values]
    if any(value % 1 for value in values) and max(values) <= 1.05:
        collector.folder.report.note(f"the coordinates in {sheet.file} are read as shares of the photo")
        for photo, _ in placed:
            photo.size = SHARES
    return TableKind.POINTS if len(layout) == 2 else TableKind.BOXES


def _column_of_text(sheet: Sheet) -> str | None:
    """The heading of a column that has no known role and may hold the objects' names."""
    for column, heading in enumerate(sheet.header.cells):
        is_unknown = column not in sheet.header.columns.values()
        if is_unknown and any(cells[column][:1].isalpha() for _, cells in sheet.rows):
            return heading or f"column {column + 1}"
    return None


def _are_photo_sizes(rows: list[tuple[int, dict[str, str], PhotoEntry]], collector: LabelCollector) -> bool:
    """Beside x and y, width and height can be a box's or the photo's. The first photos tell."""
    verdicts = []
    for _, row, photo in rows[:5]:
        with suppress(ValueError, InputError):
            size = sorted(Photo(collector.folder.path_of(photo.file or "")).size)
            verdicts.append(sorted((number(row["width"]), number(row["height"]))) == size)
    return bool(verdicts) and all(verdicts)


def _corners(layout: tuple[str, ...], values: list[float]) -> Corners:
    x, y, third, fourth = values
    if layout[2] != "width":
        return x, y, third, fourth
    if layout[0] == "centre x":
        x, y = x - third / 2, y - fourth / 2
    return x, y, x + third, y + fourth
