"""CSV files and workbooks of counts, points or boxes."""

from __future__ import annotations

from dataclasses import replace

from countpipe.data.labels import Labels
from countpipe.data.readers.collector import LabelCollector
from countpipe.data.readers.count_tables import CountReader, object_columns
from countpipe.data.readers.folder import DatasetFolder, parent_of
from countpipe.data.readers.headings import TableKind
from countpipe.data.readers.place_tables import read_places
from countpipe.data.readers.sheets import WORKBOOK_SUFFIXES, Sheet, read_sheets
from countpipe.data.readers.table_rows import TOTAL
from countpipe.errors import CountpipeError


def label_sheets(folder: DatasetFolder, file: str) -> list[Sheet]:
    """A file's sheets that hold labels."""
    sheets = list(map(_with_true_kind, read_sheets(folder, file)))
    plain = [sheet for sheet in sheets if sheet.header.kind is not TableKind.WIDE]
    chosen = plain or [sheet for sheet in sheets if object_columns(sheet, folder)]
    others = [f"{file}: {sheet.title}" for sheet in sheets if chosen and sheet not in chosen]
    folder.report.leave_out("sheets with no header of labels", *others)
    return chosen


def _with_true_kind(sheet: Sheet) -> Sheet:
    """The kind that a sheet's rows show, where its headings fit two."""
    columns = sheet.header.columns
    if sheet.header.kind is TableKind.COUNTS and "object" in columns and _is_total_of_numbers(sheet):
        return sheet._replace(header=replace(sheet.header, kind=TableKind.WIDE))
    if sheet.header.kind is TableKind.POINTS and columns.keys() >= {"object", "count"}:
        pairs = {(cells[columns["image"]], cells[columns["object"]]) for _, cells in sheet.rows}
        # With one row and a count for each photo and object, x and y say where the photo was taken.
        if len(pairs) == len(sheet.rows) and any(cells[columns["count"]] not in "01" for _, cells in sheet.rows):
            return sheet._replace(header=replace(sheet.header, kind=TableKind.COUNTS))
    return sheet


def _is_total_of_numbers(sheet: Sheet) -> bool:
    """As in ``image, people, animals, total``, where "animals" is not a column of names."""
    columns = sheet.header.columns
    is_total = TOTAL.fullmatch(sheet.header.cells[columns["count"]].strip())
    return bool(is_total) and all((cells[columns["object"]] or "0").isdigit() for _, cells in sheet.rows)


def read(folder: DatasetFolder, files: list[str], sheets: dict[str, list[Sheet]]) -> Labels:
    places = {(parent_of(file), folder.split_of(file)) for file in files}
    if len(places) < len(files) or any((place, None) in places for place, split in places if split):
        raise CountpipeError(
            f"{folder.root} holds several tables ({', '.join(files[:6])}): name the one with the labels"
        )
    collector, kinds = LabelCollector(folder), {}
    counts = CountReader(collector)
    for sheet in (sheet for file in files for sheet in sheets[file]):
        if (kind := sheet.header.kind) in (TableKind.COUNTS, TableKind.WIDE):
            counts.read(sheet)
        else:
            kind = read_places(sheet, collector)
        kinds[kind] = sheet.where(1).rpartition(", ")[0]
    placed = [name for kind, name in kinds.items() if kind in (TableKind.POINTS, TableKind.BOXES)]
    if placed and (counted := [name for name in kinds.values() if name not in placed]):
        raise CountpipeError(f"{folder.root} holds two sources of labels, {placed[0]} and {counted[0]}: keep one")
    folder.report.format = f"a table of {' and '.join(kind.value for kind in kinds)}"
    return collector.labels()


def no_header_error(folder: DatasetFolder, file: str) -> CountpipeError:
    is_wide_text = not file.lower().endswith(WORKBOOK_SUFFIXES) and "\0" in folder.text(file)[:100]
    hint = " (it looks like UTF-16: try --encoding utf-16)" if is_wide_text else ""
    return CountpipeError(
        f"{folder.root / file} has no header row with the columns image, object and count; image, object, x and y; "
        f"image, object, xmin, ymin, xmax and ymax; or image and a column of counts for each object{hint}"
    )
