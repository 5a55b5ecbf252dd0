"""Totals and downloads."""

from urllib.parse import quote

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from countpipe.app import exports
from countpipe.app.api.context import Open
from countpipe.app.collection import Collection
from countpipe.app.schema import FolderTotal

router = APIRouter(prefix="/collections/{name}")


def _saved_as(collection: Collection, ending: str) -> dict[str, str]:
    return {"content-disposition": f"attachment; filename*=UTF-8''{quote(f'{collection.name}-{ending}')}"}


def _csv(text: str, headers: dict[str, str]) -> Response:
    # Without a byte order mark, Excel misreads accents.
    return Response(text.encode("utf-8" if text.isascii() else "utf-8-sig"), headers=headers, media_type="text/csv")


@router.get("/totals")
def totals(collection: Open) -> list[FolderTotal]:
    return exports.folder_totals(collection)


@router.get("/counts.csv")
def counts_csv(collection: Open) -> Response:
    return _csv(exports.counts_csv(collection), _saved_as(collection, "counts.csv"))


@router.get("/totals.csv")
def totals_csv(collection: Open) -> Response:
    return _csv(exports.totals_csv(collection), _saved_as(collection, "totals.csv"))


@router.get("/labels.json")
def labels(collection: Open, only_checked: bool = False) -> Response:
    content = exports.labels_json(collection, only_checked)
    return Response(content, headers=_saved_as(collection, "labels.json"), media_type="application/json")


@router.get("/pictures.zip")
def pictures(collection: Open, only_checked: bool = False) -> Response:
    chunks = exports.pictures_zip(collection, only_checked)
    return StreamingResponse(chunks, headers=_saved_as(collection, "pictures.zip"), media_type="application/zip")
