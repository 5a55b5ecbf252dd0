"""What the rows of every kind of table have in common: a photo, and perhaps a split."""

from __future__ import annotations

import re

from countpipe.data.readers.collector import LabelCollector, PhotoEntry
from countpipe.data.readers.folder import DatasetFolder, is_photo_name, name_of
from countpipe.data.readers.headings import heading_key
from countpipe.data.readers.sheets import Row, Sheet
from countpipe.data.readers.split_names import split_in_name

TOTAL = re.compile(r"(?:(?:grand|sub)[ -]?)?totals?(?: count)?:?|sum:?", re.I)
TOTALS = "rows of totals"
_SUMMARY = re.compile(
    r"\b(?:(?:sub)?totals?|sum|summe|gesamt|totaal|totale|mean|average|median)\b|合计|总计|итого", re.I
)


def _names_a_photo(cell: str, folder: DatasetFolder) -> bool:
    return is_photo_name(cell) or bool(cell and folder.photos_called(name_of(cell.replace("\\", "/"))))


def names_photos(sheet: Sheet, folder: DatasetFolder) -> bool:
    return any(_names_a_photo(cells[sheet.header.columns["image"]], folder) for _, cells in sheet.rows)


def photo_rows(sheet: Sheet, collector: LabelCollector) -> list[Row]:
    """The rows that name a photo. Totals are left out, and any other row is a fault."""
    column, rows = sheet.header.columns["image"], []
    for line, cells in sheet.rows:
        written = cells[column]
        is_photo = _names_a_photo(written, collector.folder)
        is_last_and_bare = not written and line == sheet.rows[-1][0] and not re.search(r"[^\W\d]", "".join(cells))
        if not is_photo and (_SUMMARY.search(written or " ".join(cells)) or is_last_and_bare):
            collector.folder.report.leave_out(TOTALS, sheet.where(line))
        elif "".join(cells[len(sheet.header.cells) :]):
            collector.problems.append(
                f"{sheet.where(line)}: it has more cells than the header; quote any value that holds the delimiter"
            )
        elif not written:
            collector.problems.append(f"{sheet.where(line)}: it names no image")
        elif not is_photo and sum(map(bool, cells)) == 1 and not re.fullmatch(r"[\w./-]+", written):
            collector.folder.report.leave_out("rows that hold only a remark", sheet.where(line))
        else:
            rows.append((line, cells))
    return rows


def photo_of_row(sheet: Sheet, line: int, cells: list[str], collector: LabelCollector) -> PhotoEntry:
    columns, split = sheet.header.columns, split_in_name(sheet.title)
    if "split" in columns and (cell := cells[columns["split"]]):
        split = split_in_name(cell)
        if not split and heading_key(sheet.header.cells[columns["split"]]).startswith("split"):
            raise ValueError(f"the split {cell!r} is not train, val or test")
    return collector.named_photo(cells[columns["image"]], sheet.file, sheet.where(line), split)
