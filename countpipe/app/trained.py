"""The registered models that the app can count with: those that say where each thing is."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

import countpipe
from countpipe.app.collection import Collection
from countpipe.app.schema import TrainedModel
from countpipe.app.stored import CountedObject, ModelChoice
from countpipe.data.names import canonical
from countpipe.errors import CountpipeError, InputError

COUNTS_ANY_NAME = {"instance": True, "point": False}
"""By kind of model. The other kinds give no dots."""


def champion_of(name: str) -> str:
    return f"models:/{name}@champion"


def _described(reference: str) -> tuple[Path, str, list[str]]:
    """A model's folder, kind and objects. Only the registry is asked, so a browser cannot name a path."""
    from countpipe.counting.bundle import read_manifest

    if not re.fullmatch(r"models:/[\w.-]+(@\w+|/\d+)", reference):
        raise InputError("a model is written models:/NAME@champion or models:/NAME/VERSION")
    manifest = read_manifest(folder := Path(countpipe.model_folder(reference)))
    if manifest.kind not in COUNTS_ANY_NAME:
        raise InputError(f"{reference} does not say where things are, so its counts cannot be corrected")
    return folder, manifest.kind, manifest.objects


def choose_model(reference: str, name: str) -> ModelChoice:
    folder, kind, objects = _described(reference)
    asked = canonical(name)
    if asked not in objects and not COUNTS_ANY_NAME[kind]:
        if len(objects) > 1:
            raise InputError(f"that model counts only {', '.join(objects)}")
        asked = objects[0]
    return ModelChoice(reference=reference, object=asked, version=str(folder))


def trained_models() -> list[TrainedModel]:
    """Each dataset's champion. A kind's own champion is listed only if the dataset has none that gives dots."""
    from countpipe.tracking.registry import Registry

    found: dict[str, TrainedModel] = {}
    for name in sorted({version.name for version in Registry().versions()}):
        dataset, _, kind = name.rpartition("-")
        if not (kind in COUNTS_ANY_NAME and dataset in found):
            with suppress(CountpipeError):
                objects = _described(champion_of(name))[2]
                found[name] = TrainedModel(reference=champion_of(name), name=name, objects=objects)
    return list(found.values())


def follow_champions(collection: Collection) -> bool:
    """Move to the version that each reference leads to now. True if any has changed."""
    with collection.store.transaction():
        chosen = [one.model for one in collection.store.plan().objects if one.model]
    latest = [(old, choose_model(old.reference, old.object)) for old in chosen]
    if changes := [(old, new) for old, new in latest if old != new and old.object == new.object]:
        with collection.changing_plan() as plan:
            for one in plan.objects:
                one.model = next((new for old, new in changes if old == one.model), one.model)
    return bool(changes)


def use_learned_model(collection: Collection, objects: list[CountedObject]) -> bool:
    """Count the objects that a run learned with its dataset's champion. True if that changes anything.

    An object that the user has changed since the run began is left as it is.
    """
    reference = champion_of(collection.name)
    _, kind, known = _described(reference)
    if COUNTS_ANY_NAME[kind]:  # The shipped counter by name is still the champion.
        return False
    objects = [one for one in objects if canonical(one.name) in known]
    choices = {one.id: choose_model(reference, one.name) for one in objects}
    with collection.changing_plan() as plan:
        changed = [one for one in plan.objects if one in objects and one.model != choices[one.id]]
        for one in changed:
            one.model = choices[one.id]
    return bool(changed)
