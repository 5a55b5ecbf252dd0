"""CSV whose text stays text when a spreadsheet opens it."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TextIO

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def to_cell(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.lstrip("' ").startswith(_FORMULA_STARTS) else value


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell.lstrip("' ").startswith(_FORMULA_STARTS) else cell


def write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(header)
    cell = lru_cache(maxsize=1024, typed=True)(to_cell)  # Names repeat from row to row.
    writer.writerows(map(cell, row) for row in rows)
