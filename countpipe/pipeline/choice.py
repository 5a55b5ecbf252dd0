"""Which kinds a run trains, and from which weights."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import countpipe
from countpipe.counting.bundle import read_manifest
from countpipe.data.dataset import Dataset
from countpipe.data.splits import VALIDATION
from countpipe.errors import CountpipeError
from countpipe.kinds import photo_kinds
from countpipe.kinds.description import PhotoKind, Suitability
from countpipe.pipeline.settings import Settings
from countpipe.pipeline.workspace import Workspace

_NEEDS_VALIDATION = "needs validation photos to choose its weights on, and {} has too few photos to set any aside"


def suited_kinds(dataset: Dataset) -> list[PhotoKind]:
    """The kinds that suit a dataset's labels most."""
    has_validation = not dataset.photos_in(VALIDATION).empty
    rated = [(kind, kind.suitability(dataset)) for kind in photo_kinds() if has_validation or not kind.needs_validation]
    best = max([Suitability.SUITED, *(rating for _, rating in rated)])
    return [kind for kind, rating in rated if rating == best]


@lru_cache(maxsize=1)
def _suited_names(folder: Path, tables_key: str) -> list[str]:
    return [kind.name for kind in suited_kinds(Workspace(folder).dataset())]


def with_models(settings: Settings) -> Settings:
    """These settings, naming the models to train. The dataset's tables must have been made."""
    name, workspace = settings.dataset_name, Workspace.named(settings.dataset_name)
    if settings.named_models is None:
        start = settings.start_from or "shipped"
        is_shipped = start == "shipped"
        models = _suited_names(workspace.folder, workspace.key("count_table")) if is_shipped else [_kind_of(start)]
        if not models:
            raise CountpipeError(
                f"no model suits these labels: a model of counts {_NEEDS_VALIDATION.format(name)}. "
                "Label at least 3 photos, or mark each object with a point or a box"
            )
        settings = settings.model_copy(update={"models": models, "start_from": start})
    needy = [kind.name for kind in settings.photo_kinds if kind.needs_validation]
    if needy and not (workspace.read("photos")["split"] == VALIDATION).any():
        raise CountpipeError(f"the model {needy[0]} {_NEEDS_VALIDATION.format(name)}: label at least 3 photos")
    return settings


def unless_chosen(kind: PhotoKind) -> Callable[[Settings], str | None]:
    """Gives the reason to skip a kind's assets."""
    return lambda settings: None if kind in settings.photo_kinds else f"this run does not train the {kind.name} model"


def _kind_of(model: str) -> str:
    return read_manifest(Path(countpipe.model_folder(model))).kind


def starting_point(settings: Settings, kind: PhotoKind) -> Path | None:
    """The folder of the weights that this kind starts from, if it does not start from scratch."""
    otherwise = None if kind.trains_from_scratch else kind.shipped
    if settings.start_from is None:
        return otherwise
    if settings.start_from == "shipped":
        if not any(one.shipped for one in settings.photo_kinds):
            raise CountpipeError("start_from is shipped, but this run does not train a kind that has shipped weights")
        return kind.shipped
    if (its_kind := _kind_of(settings.start_from)) not in [one.name for one in settings.photo_kinds]:
        raise CountpipeError(f"start_from is a model of the kind {its_kind}, which this run does not train")
    return Path(countpipe.model_folder(settings.start_from)) if its_kind == kind.name else otherwise
