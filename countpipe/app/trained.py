"""The registered models that the app can count with: those that say where each thing is."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import countpipe
from countpipe.app.collection import Collection
from countpipe.app.schema import TrainedModel
from countpipe.app.stored import ModelChoice
from countpipe.data.names import canonical
from countpipe.errors import CountpipeError, InputError

if TYPE_CHECKING:
    from countpipe.counting.bundle import Manifest

KINDS_WITH_DOTS = ("instance", "point")


def champion_of(name: str) -> str:
    return f"models:/{name}@champion"


def described(reference: str) -> tuple[Path, Manifest]:
    """A model's folder and manifest. Only the registry is asked, so a browser cannot name a path."""
    from countpipe.counting.bundle import read_manifest

    if not re.fullmatch(r"models:/[\w.-]+(@\w+|/\d+)", reference):
        raise InputError("a model is written models:/NAME@champion or models:/NAME/VERSION")
    manifest = read_manifest(folder := Path(countpipe.model_folder(reference)))
    if manifest.kind not in KINDS_WITH_DOTS:
        raise InputError(f"{reference} does not say where things are, so its counts cannot be corrected")
    return folder, manifest


def own_models(name: str) -> tuple[str, str]:
    """A dataset's best model of any kind, and its best point model."""
    return champion_of(name), champion_of(f"{name}-point")


def learned_model(name: str) -> tuple[str, Manifest] | None:
    """The reference and manifest of the best point model that a dataset has."""
    for reference in own_models(name):
        with suppress(CountpipeError):
            if (manifest := described(reference)[1]).kind == "point":
                return reference, manifest
    return None


def choose_model(reference: str, name: str) -> ModelChoice:
    folder, manifest = described(reference)
    asked, objects = canonical(name), manifest.objects
    if asked not in objects and manifest.kind == "point":  # It knows only what it was taught.
        if len(objects) > 1:
            raise InputError(f"that model counts only {', '.join(objects)}")
        asked = objects[0]
    return ModelChoice(reference=reference, object=asked, version=str(folder))


def trained_models() -> list[TrainedModel]:
    """Each dataset's champion or, if that gives no dots or is only the shipped counter, the champion of a kind."""
    from countpipe.tracking.champions import THE_SHIPPED
    from countpipe.tracking.registry import ORIGIN, Registry

    registry = Registry()
    found: dict[str, TrainedModel] = {}
    for name in sorted({version.name for version in registry.versions()}):
        dataset, _, kind = name.rpartition("-")
        champion = None if kind in KINDS_WITH_DOTS and dataset in found else registry.champion(name)
        if champion and champion.tags.get(ORIGIN) != THE_SHIPPED:
            with suppress(CountpipeError):
                manifest = described(champion_of(name))[1]
                objects = manifest.dataset_objects or manifest.objects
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
