"""What a user takes away: tables, marked-up pictures and labels."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from countpipe.app.collection import Collection
from countpipe.app.pictures import jpeg
from countpipe.app.schema import FolderTotal, PhotoState, Summary
from countpipe.app.store import PhotoRecord
from countpipe.counting.drawing import drawn
from countpipe.counting.result import Count
from countpipe.data.photos import Photo
from countpipe.errors import CountpipeError
from countpipe.results.coco import Mark, MarkedPhoto, coco_json
from countpipe.results.rows import Record, csv_text
from countpipe.results.totals import totals

COUNT_COLUMNS = ("image", "object", "count", "low", "high", "status", "needs_review", "reason", "error")
TOTAL_COLUMNS = tuple(FolderTotal.model_fields)


def _records(collection: Collection) -> Iterator[Record]:
    """A row for each photo and object. One that is not counted has an error and no count, so it is never a zero."""
    with collection.store.transaction():
        objects, rows = collection.store.plan().objects, collection.rows(0)[0]
    for row in sorted(rows, key=lambda row: row.name):
        summary = row.summary or Summary()
        tallies = {tally.object: tally for tally in summary.tallies}
        for one in objects:
            record = {"image": row.name, "object": one.name, "status": summary.status}
            if tally := tallies.get(one.id):
                yield record | tally.model_dump(exclude={"object"}) | {"needs_review": tally.reason is not None}
            else:
                yield record | {"error": summary.error or "not counted yet"}


def folder_totals(collection: Collection) -> list[FolderTotal]:
    records = list(_records(collection))
    of_checked = totals(record for record in records if record["status"] == "checked")
    checked = {(total["folder"], total["object"]): total["photos"] for total in of_checked}
    return [
        FolderTotal(
            **{column: total[column] for column in TOTAL_COLUMNS if column in total},
            checked=checked.get((total["folder"], total["object"]), 0),
            not_counted=total["errors"],
        )
        for total in totals(records)
    ]


def counts_csv(collection: Collection) -> str:
    return csv_text(_records(collection), COUNT_COLUMNS)


def totals_csv(collection: Collection) -> str:
    return csv_text((total.model_dump() for total in folder_totals(collection)), TOTAL_COLUMNS)


def _counted(collection: Collection, only_checked: bool) -> Iterator[tuple[PhotoRecord, PhotoState, list[str]]]:
    """Each photo that has dots for every object, and the objects' names."""
    with collection.store.transaction():
        plan, photos = collection.store.plan(), collection.store.photos("summary IS NOT NULL AND NOT gone")
    for photo in sorted(photos, key=collection.name_of):
        with collection.store.transaction():
            state = collection.state_of(photo, plan)
        if state.summary.status == "checked" or (state.summary.tallies and not only_checked):
            yield photo, state, [one.name for one in plan.objects]


def labels_json(collection: Collection, only_checked: bool) -> bytes:
    """COCO cannot say that only a region was looked at, so such a photo is flagged for review."""
    return coco_json(
        MarkedPhoto(
            state.name,
            (state.width, state.height),
            {name: [Mark(*dot) for dot in layer.dots] for name, layer in zip(names, state.layers, strict=True)},
            needs_review=state.summary.status != "checked" or bool(state.region),
        )
        for _, state, names in _counted(collection, only_checked)
    )


class _Stream(io.RawIOBase):
    """Lets a zip be sent as it is written."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._chunks.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)


def pictures_zip(collection: Collection, only_checked: bool) -> Iterator[bytes]:
    with zipfile.ZipFile(stream := _Stream(), "w") as archive:
        for photo, state, names in _counted(collection, only_checked):
            with suppress(CountpipeError):
                if collection.photo(photo.id).content == state.content:
                    picture = drawn(Photo(collection.path_of(photo)), dict(zip(names, _counts(state), strict=True)))
                    archive.writestr(_picture_name(state, archive), jpeg(picture))
                    yield stream.take()
    yield stream.take()


def _counts(state: PhotoState) -> Iterator[Count]:
    for layer, tally in zip(state.layers, state.summary.tallies, strict=True):
        yield Count(tally.count, tally.count, tally.low, tally.high, points=layer.dots, needs_review=bool(tally.reason))


def _picture_name(state: PhotoState, archive: zipfile.ZipFile) -> str:
    stem = PurePosixPath(state.name.replace("\\", "_")).with_suffix("")
    name = f"{stem}-counted.jpg"
    return f"{stem}-{state.id}-counted.jpg" if name in archive.NameToInfo else name
