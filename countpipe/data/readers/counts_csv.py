"""A table of image, object and count, as spreadsheets save it."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

from countpipe.data.labels import NOTHING, LabelledPhoto, Labels
from countpipe.data.readers.folder import DatasetFolder, PhotoNotFound, refuse_if_any, split_named, tidy
from countpipe.data.spreadsheets import from_cell
from countpipe.errors import CountpipeError

SUFFIXES = (".csv", ".tsv")
MAX_COUNT = 1_000_000
_HEADINGS = {
    "image": ("image", "photo", "file", "filename", "imagename", "imagepath", "path", "picture"),
    "object": ("object", "label", "class", "category", "item"),
    "count": ("count", "number", "quantity", "n"),
    "split": ("split",),
    **{column: (column,) for column in ("x", "y", "xmin", "ymin", "xmax", "ymax")},
}
_PLACES = (("xmin", "ymin", "xmax", "ymax"), ("x", "y", "x", "y"))
_MOST_TITLE_ROWS = 50


def label_files(folder: DatasetFolder) -> list[Path]:
    files = folder.with_suffix(*SUFFIXES)
    if len(files) > 1 and not all(map(folder.split_of, files)):
        names = ", ".join(file.name for file in files[:6])
        raise CountpipeError(f"{folder.root} holds several tables ({names}): name the one with the labels")
    return files


def _read_places(file: Path, folder: DatasetFolder, rows: list, corners: tuple[str, ...]) -> Labels:
    photos: dict[str, LabelledPhoto] = {}
    instances, problems, missing = [], [], []
    for line, row in rows:
        written, name = row["image"].strip().replace("\\", "/"), tidy(row["object"])
        if written not in photos:
            path = None
            try:
                path = folder.find_photo(written, file)
            except PhotoNotFound as error:
                missing.append(f"{file.name}, line {line}: {error}")
            split = split_named(row.get("split", "")) or folder.split_of(file)
            photos[written] = LabelledPhoto(written, path, split or split_named(written.rpartition("/")[0]))
        if any(row[corner].strip() for corner in corners):
            try:
                instances.append((written, name, *(float(row[corner]) for corner in corners), False))
            except ValueError:
                problems.append(f"line {line}: its coordinates are not numbers")
    refuse_if_any(file, problems)
    names = dict.fromkeys(filter(None, (tidy(row["object"]) for _, row in rows)))
    return Labels.of(photos.values(), instances, objects=names, missing=missing)


def read(file: Path, folder: DatasetFolder) -> Labels:
    rows = list(_rows(file, folder.text(file)))
    for corners in _PLACES:
        if rows and rows[0][1].keys() >= set(corners):
            return _read_places(file, folder, rows, corners)
    photos: dict[str, LabelledPhoto] = {}
    counts: dict[tuple[str, str], tuple[str, int, int]] = {}
    problems, missing = [], []
    for line, row in rows:
        written, name, path = row["image"].strip().replace("\\", "/"), tidy(row["object"]), None
        try:
            count = _checked_count(row)
            split = _split(row["split"]) if row.get("split", "").strip() else folder.split_of(file)
        except ValueError as error:
            problems.append(f"line {line}: {error}")
            continue
        try:
            path = folder.find_photo(written, file)
        except PhotoNotFound as error:
            missing.append(f"{file.name}, line {line}: {error}")
        # One photo may be written in several ways. A row with no object says that it holds nothing at all.
        photo = photos.setdefault(path or written, LabelledPhoto(written, path, split, exhaustive=name == NOTHING))
        _, earlier, earlier_line = counts.setdefault((photo.image, name.casefold()), (name, count, line))
        if earlier != count:
            problems.append(f"line {line}: {written} has {count} of {name}, but line {earlier_line} says {earlier}")
        elif photo.given_split != split:
            problems.append(f"line {line}: {written} is in another split on an earlier line")
        elif photo.exhaustive != (name == NOTHING):
            problems.append(f"line {line}: {written} has both a row with no object and a row with one")
    refuse_if_any(file, problems)
    stated = [(image, name, count) for (image, _), (name, count, _) in counts.items() if name != NOTHING]
    return Labels.of(photos.values(), stated=stated, missing=missing)


def _columns(cells: list[str]) -> dict[str, int]:
    words = [re.sub("[^a-z]", "", cell.lower()) for cell in cells]
    return {
        column: words.index(found[0])
        for column, headings in _HEADINGS.items()
        if (found := [word for heading in headings for word in (heading, f"{heading}s") if word in words])
    }


def _header(file: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The header's place and cells, and the delimiter, which is whichever makes a line a header."""
    for number, line in enumerate(lines[:_MOST_TITLE_ROWS]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            if any(_columns(cells).keys() >= {"image", "object", *more} for more in (["count"], *_PLACES)):
                return number, delimiter, cells
    hint = " (it looks like UTF-16: try --encoding utf-16)" if lines and "\0" in lines[0] else ""
    raise CountpipeError(f"{file} has no header row with the columns image, object and count{hint}")


def _rows(file: Path, text: str) -> Iterator[tuple[int, dict[str, str]]]:
    lines = io.StringIO(text).readlines()
    start, delimiter, header = _header(file, lines)
    columns = _columns(header)
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if cells == header or not "".join(cells).strip(" \t\xa0\x1a"):
                continue
            cells += [""] * len(header)
            row = {column: from_cell(cells[index]) for column, index in columns.items()}
            yield start + 1 + reader.line_num, row | {"surplus": "".join(cells[len(header) :]).strip()}
    except csv.Error as error:
        raise CountpipeError(f"{file}, line {start + 1 + reader.line_num}: {error}") from None


def _checked_count(row: dict[str, str]) -> int:
    if row["surplus"]:
        raise ValueError("it has more cells than the header; put quotes round a value that holds the delimiter")
    if not row["image"].strip():
        raise ValueError("it names no image")
    count = parse_count(row["count"])
    if count and not tidy(row["object"]):
        raise ValueError("it names no object")
    return count


def parse_count(cell: str) -> int:
    text = re.sub(r"(?<=\d)[ '’\xa0\u202f](?=\d{3})", "", cell.strip().removeprefix("+"))
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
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


def _split(cell: str) -> str:
    if split := split_named(cell):
        return split
    raise ValueError(f"the split {cell!r} is not train, val or test")
