"""One photo: its dots, its edits and its pixels."""

from collections.abc import Callable
from pathlib import Path as FilePath
from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Path, Response

from countpipe.app import pictures
from countpipe.app.api.context import App, Id, Open
from countpipe.app.collection import Collection
from countpipe.app.schema import Edit, PhotoState
from countpipe.errors import InputError

router = APIRouter(prefix="/collections/{name}/photos/{photo_id}")


@router.get("")
def photo_state(collection: Open, photo_id: Id) -> PhotoState:
    return collection.state(photo_id)


@router.post("/count")
def count(app: App, collection: Open, photo_id: Id) -> PhotoState:
    """Count it now, ahead of the others."""
    app.counting.count_on_screen(collection, photo_id)
    return collection.state(photo_id)


@router.post("/edits")
def edit(app: App, collection: Open, photo_id: Id, edit: Edit, afterwards: BackgroundTasks) -> PhotoState:
    """The edit is on disk when this answers."""
    state = collection.edit(photo_id, edit)
    if state.summary.status == "checked" or edit.checked is not None or edit.region is not None:
        afterwards.add_task(app.write_dataset, collection)
    return state


def _jpeg(collection: Collection, photo_id: int, render: Callable[[FilePath, str], bytes]) -> Response:
    """The page puts the file's stamp or content in the address, so a browser may keep the answer."""
    photo = collection.photo(photo_id)
    try:
        picture = render(collection.path_of(photo), photo.content or "")
    except InputError as error:  # Its header can be read, but not its pixels.
        raise InputError(collection.record_failure(photo, error)) from None
    return Response(picture, headers={"cache-control": "private, max-age=86400"}, media_type="image/jpeg")


@router.get("/thumbnail")
def thumbnail(collection: Open, photo_id: Id) -> Response:
    return _jpeg(collection, photo_id, lambda path, _: pictures.thumbnail(path))


@router.get("/overview")
def overview(collection: Open, photo_id: Id) -> Response:
    return _jpeg(collection, photo_id, lambda path, _: pictures.overview(path))


@router.get("/tiles/{level}/{column}/{row}")
def tile(collection: Open, photo_id: Id, level: Annotated[int, Path(ge=0, le=10)], column: Id, row: Id) -> Response:
    return _jpeg(collection, photo_id, lambda path, content: pictures.tile(path, content, level, column, row))
