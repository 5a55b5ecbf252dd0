"""Rows of counts as CSV and as JSON lines. A record is one row as a dict: ``Row.fields()``, and perhaps ``model``."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from countpipe.counting.result import FIELDS, REVIEW_FIELDS
from countpipe.data.spreadsheets import from_cell, to_cell

Record = dict[str, Any]


def row_columns(several_models: bool = False) -> list[str]:
    """``error`` is always there, since the header is written before it is known whether any photo will fail."""
    return [*FIELDS, *["model"] * several_models, "error", *REVIEW_FIELDS]


class Csv:
    """Text stays text when a spreadsheet opens it."""

    def __init__(self, columns: Sequence[str] = tuple(row_columns())) -> None:
        self.columns = list(columns)
        self.header = self._line(columns)

    def line(self, record: Record) -> str:
        return self._line(record.get(column) for column in self.columns)

    def split(self, lines: Iterable[str]) -> Iterator[str]:
        """The text of each row, which takes several lines if a name holds a line break."""
        text = ""
        for line in lines:
            if (text := text + line).count('"') % 2 == 0:
                yield text
                text = ""
        if text:
            yield text

    def parse(self, text: str) -> Record:
        """The record of a row of counts. ValueError if it is not a whole one."""
        try:
            record: Record = dict(zip(self.columns, map(from_cell, next(csv.reader([text], strict=True))), strict=True))
        except csv.Error as error:
            raise ValueError(error) from None
        if record["error"]:
            return record
        del record["error"]
        needs_review = ["false", "true"].index(record["needs_review"].lower()) == 1
        if needs_review and not text.endswith("\n"):
            raise ValueError("its reason may be cut short")
        numbers = {key: int(record[key].removesuffix(".0")) for key in ("count", "low", "high")} | {
            "estimate": float(record["estimate"])
        }
        return record | numbers | {"needs_review": needs_review, "reason": record["reason"] or None}

    @staticmethod
    def _line(values: Iterable[object]) -> str:
        # Only the characters of its line ending make the writer quote a cell, so it is given both.
        csv.writer(text := io.StringIO(), lineterminator="\r\n").writerow(map(to_cell, values))
        return text.getvalue().removesuffix("\r\n") + "\n"


class JsonLines:
    header = ""

    def line(self, record: Record) -> str:
        return json.dumps(record) + "\n"

    def split(self, lines: Iterable[str]) -> Iterator[str]:
        return iter(lines)

    def parse(self, text: str) -> Record:
        record = json.loads(text)
        if not isinstance(record, dict) or not {*FIELDS[:2], *(() if "error" in record else FIELDS)} <= record.keys():
            raise ValueError("it is not a row of counts")
        return record


def csv_text(records: Iterable[Record], columns: Sequence[str] = tuple(row_columns())) -> str:
    table = Csv(columns)
    return table.header + "".join(map(table.line, records))
