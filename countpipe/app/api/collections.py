"""Opening collections, and adding to them."""

from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Query, Request

from countpipe.app import planning, uploads
from countpipe.app.api.context import App, Open
from countpipe.app.sample import write_sample
from countpipe.app.schema import (
    CollectionEntry,
    CollectionState,
    ExamplesChange,
    Imported,
    LabelImport,
    NewCollection,
    ObjectChange,
    Welcome,
)
from countpipe.counting.drawing import INKS
from countpipe.counting.query import MAX_EXAMPLES

router = APIRouter()


@router.get("/welcome")
def welcome(app: App) -> Welcome:
    return Welcome(
        given=app.library.given,
        collections=app.library.entries(),
        colours=list(INKS),
        upload_suffixes=sorted(uploads.UPLOAD_SUFFIXES),
        max_upload_bytes=uploads.MAX_UPLOAD_BYTES,
        max_examples=MAX_EXAMPLES,
    )


@router.post("/collections", status_code=201)
def create_collection(app: App, new: NewCollection) -> CollectionEntry:
    """An empty collection to upload to, or the sample with three beans boxed as examples."""
    collection = app.library.create("sample" if new.sample else new.name)
    if not new.sample:
        return CollectionEntry(name=collection.name, photos=0)
    layouts = write_sample(collection.uploads)
    collection.rescan()
    beans = planning.add_object(collection, ObjectChange(name="beans"))
    planning.set_examples(collection, beans.id, ExamplesChange(photo=1, boxes=[bean.box for bean in layouts[0][:3]]))
    return CollectionEntry(name=collection.name, photos=len(layouts))


@router.get("/collections/{name}")
def collection_state(
    app: App, collection: Open, afterwards: BackgroundTasks, since: Annotated[int, Query(ge=0, lt=2**53)] = 0
) -> CollectionState:
    """What has changed after the revision ``since``, or everything."""
    app.counting.watch(collection)
    if not since:  # The app may have been killed between saving a check and writing the dataset.
        afterwards.add_task(app.write_dataset, collection)
    with (store := collection.store).transaction():
        plan, (photos, gone) = store.plan(), collection.rows(since)
        revision, waiting = store.revision(), store.number_of_photos("waiting AND NOT gone") if plan.objects else 0
    return CollectionState(
        name=collection.name,
        key=collection.key,
        folder=bytes(collection.folder).decode(errors="backslashreplace") if collection.folder else None,
        dataset=bytes(collection.dataset).decode(errors="backslashreplace"),
        revision=revision,
        objects=plan.objects,
        has_region=bool(plan.region),
        photos=photos,
        gone=gone,
        waiting=waiting,
        has_label_files=collection.scan.has_label_files,
        skipped_links=collection.scan.skipped_links,
        problem=app.counting.problems.get(collection.name),
        learning=app.learning.state(collection),
    )


@router.post("/collections/{name}/rescan", status_code=204)
def rescan(collection: Open) -> None:
    collection.rescan()


@router.post("/collections/{name}/retry", status_code=204)
def retry(app: App, collection: Open) -> None:
    """Try again whatever could not be counted."""
    collection.count_again()
    app.counting.plan_changed(collection)


@router.put("/collections/{name}/files", status_code=204)
async def upload(collection: Open, path: str, request: Request) -> None:
    """The body is the file. It is listed by the next rescan."""
    await uploads.receive(collection.uploads, path, request.stream())


@router.post("/collections/{name}/labels")
def open_labels(app: App, collection: Open, options: LabelImport) -> Imported:
    from countpipe.app.importing import import_labels  # It brings pandas, which opening a folder need not wait for.

    imported = import_labels(collection, options.checked)
    app.write_dataset(collection)
    return imported
