"""Tables and rows on stdout."""

import json
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import StrEnum
from typing import Any

from countpipe.data.terminal_text import printable

# A table shows these as one note at the end of the line.
_NOTE_COLUMNS = ("error", "needs_review", "reason")
_NAME_COLUMNS = ("image", "folder", "object", "model")


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*(printable(str(value)) for value in row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 10_000
    console.print(table)


@contextmanager
def record_printer(
    printed_as: Format | None, columns: Sequence[str], widest: Sequence[Mapping[str, Any]]
) -> Iterator[Callable[[dict[str, Any]], None]]:
    """A function that prints a record at once. A table's columns are made to fit the records in ``widest``."""
    from countpipe.results.rows import Csv

    line: Callable[[dict[str, Any]], str]
    if printed_as == Format.json:
        header, line = "", json.dumps
    elif printed_as == Format.csv:
        header, line = Csv(columns).header, Csv(columns).line
    else:
        header, line = _table_layout(columns, widest)
    printed = 0

    def print_record(record: dict[str, Any]) -> None:
        nonlocal printed
        if printed_as == Format.json:
            _write(f"{',' if printed else '['}{line(record)}\n")
        else:
            _write(header * (not printed) + line(record))
        printed += 1

    try:
        yield print_record
        if not printed:
            _write("[]\n" if printed_as == Format.json else header)
    finally:
        if printed and printed_as == Format.json:  # What was printed before Ctrl-C is still a list.
            _write("]\n")


def _table_layout(
    columns: Sequence[str], widest: Sequence[Mapping[str, Any]]
) -> tuple[str, Callable[[dict[str, Any]], str]]:
    has_notes = "reason" in columns
    widths = {
        column: max(len(column), 5, *(len(printable(str(record.get(column, "")))) for record in widest))
        for column in columns
        if not (has_notes and column in _NOTE_COLUMNS)
    }

    def line(record: dict[str, Any]) -> str:
        cells = [
            (str.ljust if column in _NAME_COLUMNS else str.rjust)(printable(str(record.get(column, ""))), width)
            for column, width in widths.items()
        ]
        if "error" in record:
            cells.append(printable(f"error: {record['error']}"))
        elif has_notes and record.get("needs_review"):
            cells.append(printable(f"needs review: {record['reason']}"))
        return "   ".join(cells).rstrip() + "\n"

    titles = line({column: column for column in widths})
    return f"{titles}{'─' * (len(titles) - 1)}\n", line


def _write(text: str) -> None:
    if sys.stdout.isatty():  # The progress bar may be on this line.
        text = f"\r{' ' * (shutil.get_terminal_size().columns - 1)}\r{text}"
    print(text, end="", flush=True)
