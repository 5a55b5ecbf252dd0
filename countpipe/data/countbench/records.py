"""Fetching CountBench, and reading it from a folder."""

from __future__ import annotations

import re
from pathlib import Path

import msgspec
import pandas as pd

from countpipe.data.catalog import catalogued
from countpipe.data.dataset import Dataset
from countpipe.data.downloads import Client, DownloadError, download, fetch, may_pass
from countpipe.data.json_files import read_json
from countpipe.data.labels import LabelledPhoto, Labels, count_table
from countpipe.data.photos import Photo
from countpipe.data.splits import TEST
from countpipe.errors import CountpipeError, InputError
from countpipe.files import atomically, write_json
from countpipe.progress import in_threads, progress

RECORDS, QUESTIONS, DEAD_LINKS = "CountBench.json", "countbench_paired_questions.json", "dead_links.json"
RECORDS_URL = (
    f"https://raw.githubusercontent.com/teaching-clip-to-count/teaching-clip-to-count.github.io/main/{RECORDS}"
)
QUESTIONS_URL = (
    "https://raw.githubusercontent.com/google-research/big_vision/0127fb6b337ee2a27bf4e54dea79cff176527356"
    f"/big_vision/datasets/countbenchqa/data/{QUESTIONS}"
)
MOST_BYTES, MOST_SECONDS = 20 * 2**20, 20.0


class _Record(msgspec.Struct):
    text: str
    number: int
    image_url: str | None = None


class _Question(msgspec.Struct):
    question: str


def download_countbench(
    folder: Path, records_url: str, questions_url: str, most_bytes: int = MOST_BYTES, most_seconds: float = MOST_SECONDS
) -> None:
    """Fetch the two lists and every photo that still exists.

    A link that is gone for good is noted in ``dead_links.json``. One that was slow or out of reach is tried again.
    """
    noted = read_json(folder / DEAD_LINKS, dict[int, str]) if (folder / DEAD_LINKS).exists() else {}
    dead = {row: cause for row, cause in noted.items() if _is_dead(cause)}
    with Client() as client:
        download(client, records_url, folder / RECORDS)
        download(client, questions_url, folder / QUESTIONS)
        try:
            links = read_records(folder)["image_url"]
        except CountpipeError:
            for name in (RECORDS, QUESTIONS):
                (folder / name).unlink()
            raise

        def failure(row: int) -> str | None:
            if (target := folder / "images" / f"{row}.jpg").exists():
                return None
            if row in dead:
                return dead[row]
            try:
                Photo(body := fetch(client, links[row], most_bytes, most_seconds)).fitted(64)
            except (DownloadError, InputError) as error:
                return str(error)
            with atomically(target) as draft:
                draft.write_bytes(body)
            return None

        failures = list(
            progress("CountBench", len(links), iterable=in_threads(failure, links.index, threads=16), unit="photo")
        )
    if all(failures):
        raise DownloadError(f"none of CountBench's {len(links)} photos could be fetched; the first: {failures[0]}")
    write_json(folder / DEAD_LINKS, {row: cause for row, cause in enumerate(failures) if cause and _is_dead(cause)})


def _is_dead(cause: str) -> bool:
    if status := re.fullmatch(r"HTTP (\d+)", cause):
        return not may_pass(int(status[1]))
    return not re.fullmatch(r"\w+Timeout|(Connect|Read|Write|Proxy|RemoteProtocol)Error|over \S+ seconds", cause)


def read_records(folder: Path) -> pd.DataFrame:
    """``row, caption, count, question, image_url, path``. The path is missing where there is no readable photo."""
    records, questions = read_json(folder / RECORDS, list[_Record]), read_json(folder / QUESTIONS, list[_Question])
    if len(records) != len(questions):
        raise CountpipeError(f"{folder} has {len(records)} records but {len(questions)} questions")
    files = {file.stem: file for file in sorted((folder / "images").glob("*"))}
    rows = [
        (row, record.text, record.number, asked.question, record.image_url or "", _if_readable(files.get(str(row))))
        for row, (record, asked) in enumerate(zip(records, questions, strict=True))
    ]
    return pd.DataFrame(rows, columns=["row", "caption", "count", "question", "image_url", "path"])


def _if_readable(file: Path | None) -> str | None:
    try:
        return str(file.absolute()) if file and Photo(file).fitted(64) else None
    except InputError:
        return None


def as_dataset(rows: pd.DataFrame) -> Dataset:
    """The rows that have both a ``path`` and an ``object``, all on the test side."""
    rows = rows.dropna(subset=["path", "object"])
    if rows.empty:
        raise CountpipeError("no CountBench row has both a photo and an object")
    images = rows["row"].astype(str)
    photos = [LabelledPhoto(image, path, exhaustive=False) for image, path in zip(images, rows["path"], strict=True)]
    labels = Labels.of(photos, stated=zip(images, rows["object"], rows["count"], strict=True))
    return Dataset(catalogued(labels.photos).assign(split=TEST), count_table(labels), labels.instances, labels.objects)
