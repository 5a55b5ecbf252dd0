"""The cells of a CSV file or a workbook, as text."""

from __future__ import annotations

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from countpipe.data.readers.folder import DatasetFolder
from countpipe.data.readers.headings import Header, header_in
from countpipe.data.spreadsheets import from_cell
from countpipe.errors import CountpipeError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES)
MAX_WORKBOOK_BYTES = 500 * 2**20
MAX_SHEET_CELLS = 20_000_000
_MOST_TITLE_ROWS = 50

Row = tuple[int, list[str]]


class Sheet(NamedTuple):
    file: str
    title: str
    """Empty for a CSV file."""
    header: Header
    rows: list[Row]
    """The rows below the header that are not blank, with their numbers. None is shorter than the header."""

    def where(self, line: int) -> str:
        return f"{self.file}, sheet {self.title}, row {line}" if self.title else f"{self.file}, line {line}"


def read_sheets(folder: DatasetFolder, file: str) -> list[Sheet]:
    """The sheets that have a header of labels."""
    if not file.lower().endswith(WORKBOOK_SUFFIXES):
        return _read_csv(folder, file)
    sheets = []
    for title, rows in _workbook_rows(folder.root / file):
        if found := _find_header(rows[:_MOST_TITLE_ROWS]):
            sheets.append(_sheet(file, title, *found, rows))
        elif rows:
            folder.report.leave_out("sheets with no header of labels", f"{file}: {title}")
    return sheets


def _find_header(rows: list[Row]) -> tuple[int, Header] | None:
    """The line of the last row above the labels, and the header. A title may look like a header, but less so."""
    headers = [(line, header) for line, cells in rows if (header := header_in(cells))]
    line, header = max(headers, key=lambda item: item[1].certainty, default=(0, None))
    return (line if header.is_written else line - 1, header) if header else None


def _sheet(file: str, title: str, header_line: int, header: Header, rows: list[Row]) -> Sheet:
    padding = [""] * len(header.cells)
    kept = [
        (line, [from_cell(cell).strip() for cell in cells] + padding[len(cells) :])
        for line, cells in rows
        if line > header_line and cells != header.cells and "".join(cells).strip(" \t\xa0\x1a")
    ]
    return Sheet(file, title, header, kept)


def _read_csv(folder: DatasetFolder, file: str) -> list[Sheet]:
    lines = io.StringIO(folder.text(file)).readlines()

    def header_with(delimiter: str) -> tuple[int, Header] | None:
        starts = (line[:100_000].replace("\0", "?") for line in lines[:_MOST_TITLE_ROWS])
        cells = (next(csv.reader([start], delimiter=delimiter, skipinitialspace=True), []) for start in starts)
        return _find_header(list(enumerate(cells, start=1)))

    # The delimiter is whichever makes a line a header.
    headers = {delimiter: found for delimiter in ",;\t|" if (found := header_with(delimiter))}
    if not headers:
        return []
    delimiter = max(headers, key=lambda delimiter: headers[delimiter][1].certainty)
    skipped, header = headers[delimiter]
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True)
    try:
        return [_sheet(file, "", skipped, header, [(skipped + reader.line_num, cells) for cells in reader])]
    except csv.Error as error:
        raise CountpipeError(f"{folder.root / file}, line {skipped + reader.line_num}: {error}") from None


def _workbook_rows(file: Path) -> Iterator[tuple[str, list[Row]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    try:
        _refuse_if_huge(file)
        with CalamineWorkbook.from_path(file) as workbook:
            for title in (one.name for one in workbook.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet):
                sheet = workbook.get_sheet_by_name(title, load_merged_cells=True)
                rows = [list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]
                # A photo's name is often merged down over the rows of its objects. A merged count is not repeated.
                for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
                    for row in rows[top + 1 : bottom + 1]:
                        if left < len(row) and not rows[top][left].isdigit():
                            row[left] = rows[top][left]
                yield title, list(enumerate(rows, start=1))
    except (CalamineError, zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError) as error:
        raise CountpipeError(
            f"{file} is not a workbook that can be read (damaged, or with a password): {error}"
        ) from None


def _refuse_if_huge(file: Path) -> None:
    """A sheet is held as a full grid, so one cell in a far corner would take all of the memory."""
    with zipfile.ZipFile(file) as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith(".xml")]
        if sum(part.file_size for part in parts) > MAX_WORKBOOK_BYTES:
            raise CountpipeError(f"{file} unpacks to over the limit of {MAX_WORKBOOK_BYTES // 2**20} MB")
        for part in parts:
            cells = re.findall(rb'[<:]c\s[^<>]*?\br="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>', archive.read(part))
            columns = max(map(_column_number, {column for column, _ in cells}), default=0)
            if columns * max((int(row) for _, row in cells), default=0) > MAX_SHEET_CELLS:
                raise CountpipeError(f"{file} has a sheet that spans over the limit of {MAX_SHEET_CELLS:,} cells")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        # A formula may be a rounding error away from a whole number. A fraction must not look like thousands.
        return str(round(value)) if abs(value - round(value)) < 1e-9 else f"{value:.10f}"
    return str(value)
