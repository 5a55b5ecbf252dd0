"""The checked photos as an ordinary dataset: copies of them, and ``points.csv``."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from filelock import FileLock
from PIL import Image, ImageDraw, ImageStat

from countpipe.app.collection import Collection
from countpipe.app.corrections import inside, is_checked
from countpipe.app.stored import Outline, Point
from countpipe.data.photos import Photo
from countpipe.data.spreadsheets import write_csv
from countpipe.errors import CountpipeError
from countpipe.files import atomically, digest, sweep_drafts, write_json

LABELS, PHOTOS = "points.csv", "photos"
SOURCES = ".sources.json"
"""The name of each copy, by the digest of the content and region that it was made from."""


class CheckedPhoto(NamedTuple):
    content: str
    name: str
    region: Outline
    dots: dict[str, list[Point]]

    @property
    def source(self) -> str:
        return digest(self.content, self.region)


def _checked_photos(collection: Collection) -> Iterator[CheckedPhoto]:
    plan = collection.store.plan()
    for content, name, work in collection.store.all_work():
        if is_checked(plan, work):
            dots = {one.name: inside(work.layers[one.id].dots, work.region or []) for one in plan.objects}
            yield CheckedPhoto(content, name, work.region or [], dots)


def write_dataset(collection: Collection, keep_unlisted: bool = False) -> int:
    """Bring the dataset up to date, and return its number of photos. It is valid at every moment in between.

    A copy stays after its original has gone. ``keep_unlisted`` spares copies that a run may still be reading.
    """
    folder = collection.dataset
    with FileLock(collection.place / ".dataset.lock"):
        with collection.store.transaction():
            checked = list(_checked_photos(collection))
        sweep_drafts(folder)
        sweep_drafts(folder / PHOTOS)
        copies = _copy_photos(collection, checked)
        listed = [photo for photo in checked if photo.source in copies]
        _write_labels(folder / LABELS, [(f"{PHOTOS}/{copies[photo.source]}", photo) for photo in listed])
        wanted = {copies[photo.source] for photo in listed}
        for file in () if keep_unlisted else list((folder / PHOTOS).glob("*")):
            if file.name not in wanted:
                file.unlink()
    return len(listed)


def copied_photos(collection: Collection) -> list[tuple[CheckedPhoto, Path]]:
    """The checked photos that are in the dataset, each with its copy."""
    with collection.store.transaction():
        checked = list(_checked_photos(collection))
    copies = _recorded_copies(collection)
    return [(photo, collection.dataset / PHOTOS / copies[photo.source]) for photo in checked if photo.source in copies]


def _recorded_copies(collection: Collection) -> dict[str, str]:
    sources = collection.dataset / SOURCES
    return json.loads(sources.read_bytes()) if sources.exists() else {}


def _copy_photos(collection: Collection, checked: list[CheckedPhoto]) -> dict[str, str]:
    photos, sources = collection.dataset / PHOTOS, collection.dataset / SOURCES
    recorded = _recorded_copies(collection)
    copies = {source: name for source, name in recorded.items() if (photos / name).exists()}
    if copies != recorded:  # Before a freed name is given to another photo.
        write_json(sources, recorded := dict(copies))
    for photo in checked:
        if photo.source not in copies and (original := _original(collection, photo.content)):
            name = _unused_name(photo, {name.casefold() for name in copies.values()})
            with suppress(CountpipeError):  # A photo that can no longer be read is left out.
                with atomically(photos / name) as draft:
                    _copy(original, draft, photo.region)
                copies[photo.source] = name
    if copies != recorded:
        write_json(sources, copies)
    return copies


def _original(collection: Collection, content: str) -> Path | None:
    with collection.store.transaction():
        records = collection.store.photos("content = ? AND NOT gone", content)
    for record in records:
        with suppress(CountpipeError):
            if collection.photo(record.id).content == content:
                return collection.path_of(record)
    return None


def _unused_name(photo: CheckedPhoto, taken: set[str]) -> str:
    """Folders are left out, since one called "test" would keep its photos from being learned from."""
    path = PurePosixPath(photo.name)
    stem = "".join(letter if letter.isalnum() or letter in "-_.() " else "_" for letter in path.stem[:50]).strip()
    suffix = ".jpg" if photo.region else path.suffix if path.suffix[1:].isalnum() else ""
    return f"{stem}-{photo.source[:8]}{suffix}" if f"{stem}{suffix}".casefold() in taken else f"{stem}{suffix}"


def _copy(original: Path, copy: Path, region: Outline) -> None:
    """Nobody looked outside the region, so that is painted over: things there would be taught as background."""
    if not region:
        shutil.copyfile(original, copy)
        return
    photo = Photo(original)
    picture, mask = photo.resized(photo.size), Image.new("L", photo.size)
    ImageDraw.Draw(mask).polygon(region, 255)
    painted = Image.new("RGB", photo.size, tuple(ImageStat.Stat(picture, mask).median))
    painted.paste(picture, mask=mask)
    painted.save(copy, "JPEG", quality=95, subsampling=0)


def _write_labels(file: Path, photos: list[tuple[str, CheckedPhoto]]) -> None:
    if not photos:
        file.unlink(missing_ok=True)
        return
    none_here = [("", "")]
    rows = (
        (image, name, *dot) for image, photo in photos for name, dots in photo.dots.items() for dot in dots or none_here
    )
    with atomically(file) as draft, draft.open("w", encoding="utf-8", newline="") as out:
        write_csv(out, ("image", "object", "x", "y"), rows)
