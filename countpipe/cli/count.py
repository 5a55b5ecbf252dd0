"""``countpipe count``."""

import json
import sys
from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import countpipe
from countpipe.cli.output import print_table, printable

if TYPE_CHECKING:
    from countpipe.counting.counter import Row


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def count(
    paths: Annotated[list[Path], typer.Argument(help="Photos, or folders to search.", readable=False)],
    objects: Annotated[list[str], typer.Option("--object", "-o", help="What to count. Repeat it for more.")],
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", help="A model's folder or models:/NAME@champion; the shipped counter by default. Repeats."
        ),
    ] = None,
    output: Annotated[Format, typer.Option("--format")] = Format.table,
    draw: Annotated[Path | None, typer.Option(help="Save each photo in this folder, with what was counted.")] = None,
    region: Annotated[str | None, typer.Option(help="Count only inside left,top,right,bottom, in pixels.")] = None,
    fast: Annotated[bool, typer.Option("--fast", help="Look at a smaller picture: quicker, less exact.")] = False,
) -> None:
    """Count objects in photos. The exit status is 1 if any photo could not be counted."""
    from countpipe.counting.result import FIELDS
    from countpipe.counting.views import checked_region
    from countpipe.data.photos import find_photos
    from countpipe.data.spreadsheets import write_csv

    box = None if region is None else checked_region(region)
    counters = {model: countpipe.load(model, fast=fast) for model in models or ["shipped"]}
    photos = find_photos(paths)  # Before anything is drawn, perhaps into one of these folders.
    if draw:
        draw.mkdir(parents=True, exist_ok=True)
    records: list[dict[str, Any]] = []
    for model, counter in counters.items():
        rows = counter.rows(photos, objects, box)
        which = {"model": model} if len(counters) > 1 else {}
        records += [row.fields() | which for row in (_drawing(rows, draw) if draw else rows)]

    has_errors = any("error" in record for record in records)
    columns = [*FIELDS, *["model"] * (len(counters) > 1), *["error"] * has_errors]
    cells = ([record.get(column, "") for column in columns] for record in records)
    if output == Format.json:
        print(json.dumps(records, indent=1))
    elif output == Format.csv:
        write_csv(sys.stdout, columns, cells)
    else:
        print_table(columns, cells)
    if has_errors:
        failed = list({record["image"]: record["error"] for record in records if "error" in record}.values())
        sys.exit(f"countpipe: {len(failed)} of {len(photos)} could not be counted; the first: {printable(failed[0])}")


def _drawing(rows: Iterable["Row"], folder: Path) -> Iterator["Row"]:
    from countpipe.counting.drawing import save_drawing

    for source, group in groupby(rows, lambda row: row.source):
        of_photo = list(group)
        if results := {row.object: row.result for row in of_photo if row.result}:
            save_drawing(folder, Path(str(source)), results)
        yield from of_photo
