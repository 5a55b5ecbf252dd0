"""Changes to what a collection counts, and how."""

from __future__ import annotations

import shutil
import unicodedata

from countpipe.app.collection import Collection, NotFound
from countpipe.app.schema import MAX_OBJECTS, ExamplesChange, ObjectChange
from countpipe.app.stored import CountedObject, ExampleBoxes, Plan
from countpipe.app.trained import choose_model
from countpipe.counting.query import Examples
from countpipe.data.names import canonical
from countpipe.errors import InputError
from countpipe.files import atomically


def _checked_name(name: str) -> str:
    name = " ".join(name.split())
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise InputError("an object's name cannot hold control characters")
    canonical(name)  # It refuses an empty name, and one that is too long.
    return name


def object_named(plan: Plan, name: str) -> CountedObject:
    """The plan's object of this name, which is added or brought back if need be."""
    name = _checked_name(name)
    phrase, known = canonical(name), plan.objects + plan.removed
    found = next((one for one in known if canonical(one.name) == phrase), None)
    found = found or CountedObject(id=max((one.id for one in known), default=0) + 1, name=name)
    if found not in plan.objects:
        if len(plan.objects) >= MAX_OBJECTS:
            raise InputError(f"the limit is {MAX_OBJECTS} objects at a time")
        plan.objects.append(found)
        plan.removed = [one for one in plan.removed if one is not found]
    return found


def _object_with_id(plan: Plan, object_id: int) -> CountedObject:
    if found := next((one for one in plan.objects if one.id == object_id), None):
        return found
    raise NotFound("that object is no longer being counted")


def add_object(collection: Collection, change: ObjectChange) -> CountedObject:
    model = choose_model(change.model, change.name or "") if change.model else None
    with collection.changing_plan() as plan:
        added = object_named(plan, change.name or "")
        added.model = model or added.model
        return added


def change_object(collection: Collection, object_id: int, change: ObjectChange) -> CountedObject:
    with collection.store.transaction():
        name = _checked_name(change.name or _object_with_id(collection.store.plan(), object_id).name)
    model = choose_model(change.model, name) if change.model else None
    with collection.changing_plan() as plan:
        changed = _object_with_id(plan, object_id)
        if any(one is not changed and canonical(one.name) == canonical(name) for one in plan.objects):
            raise InputError(f"{name} is being counted already")
        changed.name = name
        if "model" in change.model_fields_set:
            changed.model = model
        return changed


def remove_object(collection: Collection, object_id: int) -> None:
    with collection.changing_plan() as plan:
        plan.objects.remove(removed := _object_with_id(plan, object_id))
        plan.removed.insert(0, removed)


def set_examples(collection: Collection, object_id: int, change: ExamplesChange) -> CountedObject:
    """The photo is copied, so that the examples outlive the user's file."""
    examples = None
    if change.boxes:
        photo = collection.photo(change.photo)
        path = collection.path_of(photo)
        boxes, copy = Examples(path, change.boxes).boxes, collection.examples / f"{photo.content}{path.suffix[:8]}"
        if not copy.exists():
            with atomically(copy) as draft:
                shutil.copyfile(path, draft)
        examples = ExampleBoxes(photo=photo.id, content=photo.content or "", file=copy.name, boxes=list(boxes))
    with collection.changing_plan() as plan:
        changed = _object_with_id(plan, object_id)
        changed.examples, changed.model = examples, None
        return changed


def share_region(collection: Collection, photo_id: int) -> None:
    """Give one photo's region to every photo whose dots nobody has changed."""
    state = collection.state(photo_id)
    with collection.changing_plan() as plan:
        plan.region = [(x / state.width, y / state.height) for x, y in state.region]
        for photo in collection.store.photos("content IN (SELECT content FROM work)"):
            if not (work := collection.store.work(photo.content)).layers:
                work.region = None
                collection.save_work(photo, work)
