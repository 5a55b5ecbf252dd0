"""Tables of counts: a row for each photo and object, or a column for each object."""

from __future__ import annotations

import re
from decimal import Decimal

from countpipe.data.labels import MAX_COUNT, NOTHING
from countpipe.data.readers.classes import class_key, is_dropped
from countpipe.data.readers.collector import EMPTY_PHOTO_NAMES, UNNAMED, LabelCollector
from countpipe.data.readers.folder import DatasetFolder, tidy
from countpipe.data.readers.headings import TableKind, heading_key
from countpipe.data.readers.sheets import Sheet
from countpipe.data.readers.table_rows import TOTAL, TOTALS, photo_of_row, photo_rows

_NO_COUNT = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "?"})
_NOT_OBJECTS = re.compile(
    r"(?:\w*?(?:image|photo|site|plot|camera|station|sample|frame|sequence|record|deployment|observer|class|label))?id"
    r"|unnamed\d*|index|no|nr|row|col|column|(?:image|img)?(?:width|height)|[whxyz]|depth|size|filesize|area|fold"
    r"|date|time|datetime|timestamp|year|month|week|day|hour|minute|second|frame|sequence|page|low|high"
    r"|site|plot|camera|station|transect|quadrat|location|replicate|rep|batch|treatment|dilution|sample|observer"
    r"|lat|latitude|lon|lng|long|longitude|altitude|elevation|temp[cf]?|temperature\w?|humidity|zoom|magnification"
    r"|iso|exposure|score|confidence|quality|notes?|comments?|class|label|category|(?:grand)?total(?:count)?|sum"
)
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_COUNT_WORDS = re.compile(r"^(?:(?:number|no\.?|count|#) of|num|n|count|#)[ _]+|[ _]+\(?(?:counts?|n)\)?$", re.I)


class CountReader:
    """Adds counts to a collector, and finds those that contradict each other."""

    def __init__(self, collector: LabelCollector) -> None:
        self._collector, self._report = collector, collector.folder.report
        self._earlier: dict[tuple[int, str], tuple[str, int, int]] = {}

    def read(self, sheet: Sheet) -> None:
        sheet = sheet._replace(rows=photo_rows(sheet, self._collector))
        if sheet.header.kind is TableKind.WIDE:
            columns = object_columns(sheet, self._collector.folder)
            self._report.leave_out("columns that are not counts of an object", *_other_headings(sheet, columns))
            self._collector.objects += columns.values()
            counts = [(row, name, row[1][column]) for row in sheet.rows for column, name in columns.items()]
        else:
            roles = sheet.header.columns
            names = [tidy(cells[roles["object"]]) if "object" in roles else UNNAMED for _, cells in sheet.rows]
            counts = [(row, name, row[1][roles["count"]]) for row, name in zip(sheet.rows, names, strict=True)]
        counted = {name for _, name, cell in counts if cell.lower() not in {*_NO_COUNT, "0"}}
        for (line, cells), name, cell in counts:
            if sheet.header.kind is TableKind.COUNTS and name.lower() in EMPTY_PHOTO_NAMES and name not in counted:
                name, cell = NOTHING, "0"  # As camera trap tables mark a photo with no animal.
            try:
                if TOTAL.fullmatch(name):
                    self._report.leave_out(TOTALS, sheet.where(line))
                elif name and is_dropped(name, self._collector.folder.options.classes):
                    self._collector.objects.append(name)
                elif cell.lower() in _NO_COUNT:
                    self._report.leave_out("blank counts, which are unknown and not zero", sheet.where(line))
                else:
                    self._add(sheet, line, cells, name, parse_count(cell))
            except ValueError as error:
                self._collector.problems.append(f"{sheet.where(line)}: {error}")

    def _add(self, sheet: Sheet, line: int, cells: list[str], name: str, count: int) -> None:
        if count and name == NOTHING:
            raise ValueError("it names no object")
        photo = photo_of_row(sheet, line, cells, self._collector)
        if (key := (id(photo), class_key(name))) in self._earlier:
            earlier_name, earlier, earlier_line = self._earlier[key]
            if earlier != count:
                same = "" if earlier_name.casefold() == name.casefold() else f" of {earlier_name}, the same object"
                raise ValueError(f"{photo.image} has {count} of {name}, but line {earlier_line} says {earlier}{same}")
            self._report.leave_out("rows that repeat another", sheet.where(line))
            return
        self._earlier[key] = (name, count, line)
        if name != NOTHING:
            photo.counts[name] = count
        # A row with no object says that the photo holds nothing at all.
        photo.exhaustive = (id(photo), NOTHING) in self._earlier
        if photo.exhaustive and photo.counts:
            raise ValueError(f"{photo.image} has both a row with no object and a row with one")


def object_columns(sheet: Sheet, folder: DatasetFolder) -> dict[int, str]:
    """The columns of a wide table that are mostly counts, with their objects' names."""
    roles, columns = sheet.header.columns, {}
    if "count" in roles and not TOTAL.fullmatch(sheet.header.cells[roles["count"]].strip()):
        return {}  # A row for each object, under a heading that is not known.
    asked_for = set(map(class_key, folder.options.classes))
    for column, heading in enumerate(map(tidy, sheet.header.cells)):
        name = _COUNT_WORDS.sub("", heading) or heading
        is_other = not heading_key(heading) or _NOT_OBJECTS.fullmatch(heading_key(heading))
        if column in (roles["image"], roles.get("split")) or (is_other and class_key(name) not in asked_for):
            continue
        cells = [cells[column] for _, cells in sheet.rows if cells[column].lower() not in _NO_COUNT]
        if cells and 2 * sum(map(_is_count, cells)) >= len(cells):
            columns[column] = name
    return columns


def _other_headings(sheet: Sheet, columns: dict[int, str]) -> list[str]:
    used = {*columns, sheet.header.columns["image"], sheet.header.columns.get("split")}
    return [heading for column, heading in enumerate(sheet.header.cells) if heading.strip() and column not in used]


def _is_count(cell: str) -> bool:
    try:
        parse_count(cell)
    except ValueError:
        return bool(_THOUSANDS_OR_DECIMALS.fullmatch(cell))
    return True


def parse_count(cell: str) -> int:
    text = re.sub(r"(?<=\d)[ '’\xa0\u202f](?=\d{3})", "", cell.strip().removeprefix("+"))
    if _THOUSANDS_OR_DECIMALS.fullmatch(text):
        raise ValueError(f"the count {cell!r} could have decimals or thousands; write it with no separator")
    if re.fullmatch(r"\d(?:[.,]\d+)?[eE]\+?\d\d?", text):
        text = f"{Decimal(text.replace(',', '.')):f}"
    # Plain digits with an optional zero fraction, or thousands that a different decimal mark makes certain.
    whole = re.fullmatch(r"(\d{1,20})(?:[.,]0*)?|(\d{1,3}([.,])\d{3})(?!\3)[.,]0+", text)
    if not whole:
        raise ValueError(f"the count {cell!r} is not a whole number of 0 or more")
    count = int(re.sub("[.,]", "", whole[1] or whole[2]))
    if count > MAX_COUNT:
        raise ValueError(f"the count {cell!r} is over the limit of {MAX_COUNT:,}")
    return count
