"""What to count, and how."""

from fastapi import APIRouter, BackgroundTasks, Depends

from countpipe.app import planning
from countpipe.app.api.context import App, Id, Open
from countpipe.app.schema import ExamplesChange, ObjectChange, SharedRegion
from countpipe.app.stored import CountedObject


def _changes_plan(app: App, collection: Open, afterwards: BackgroundTasks) -> None:
    afterwards.add_task(app.write_dataset, collection)
    app.counting.plan_changed(collection)


router = APIRouter(prefix="/collections/{name}", dependencies=[Depends(_changes_plan)])


@router.post("/objects", status_code=201)
def add_object(collection: Open, change: ObjectChange) -> CountedObject:
    return planning.add_object(collection, change)


@router.patch("/objects/{object_id}")
def change_object(collection: Open, object_id: Id, change: ObjectChange) -> CountedObject:
    return planning.change_object(collection, object_id, change)


@router.delete("/objects/{object_id}", status_code=204)
def remove_object(collection: Open, object_id: Id) -> None:
    planning.remove_object(collection, object_id)


@router.put("/objects/{object_id}/examples")
def set_examples(collection: Open, object_id: Id, change: ExamplesChange) -> CountedObject:
    return planning.set_examples(collection, object_id, change)


@router.put("/region", status_code=204)
def share_region(collection: Open, region: SharedRegion) -> None:
    planning.share_region(collection, region.photo)
