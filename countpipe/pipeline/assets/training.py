"""The models for photos: one asset for each kind."""

from dataclasses import asdict
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import dagster as dg

import countpipe
from countpipe.counting.bundle import read_manifest
from countpipe.encoders.store import Store
from countpipe.errors import CountpipeError
from countpipe.home import Home
from countpipe.kinds import photo_kinds
from countpipe.kinds.description import PhotoKind, TrainingTask
from countpipe.pipeline.assets.tables import count_table, instances
from countpipe.pipeline.settings import Settings
from countpipe.pipeline.trained_models import TrainedModel, model_digest
from countpipe.pipeline.workspace import Workspace, not_asked_for, plain_failures

if TYPE_CHECKING:
    from countpipe.training.loop import Trained


def photo_model(settings: Settings, kind: PhotoKind) -> TrainedModel:
    workspace = Workspace.named(settings.dataset_name)
    return TrainedModel(workspace, kind.name, f"{settings.dataset_name}-{kind.name}", workspace.dataset)


def starting_point(settings: Settings, kind: PhotoKind) -> Path | None:
    """The folder of the weights that this kind starts from, if it does not start from scratch."""
    otherwise = None if kind.trains_from_scratch else kind.shipped
    if settings.start_from is None:
        return otherwise
    if settings.start_from == "shipped":
        if not any(one.shipped for one in settings.photo_kinds):
            raise CountpipeError("start_from is shipped, but this run does not train a kind that has shipped weights")
        return kind.shipped
    folder = Path(countpipe.model_folder(settings.start_from))
    if (its_kind := read_manifest(folder).kind) not in [one.name for one in settings.photo_kinds]:
        raise CountpipeError(f"start_from is a model of the kind {its_kind}, which this run does not train")
    return folder if its_kind == kind.name else otherwise


def training_data(workspace: Workspace, kind: PhotoKind) -> str:
    """The key of what this kind trains on."""
    return workspace.key("balanced_pairs" if kind.embeddings else "count_table")


def _training_asset(kind: PhotoKind) -> dg.AssetsDefinition:
    @dg.asset(
        name=kind.asset,
        description=kind.description,
        group_name="counting",
        deps=[kind.embeddings.asset] if kind.embeddings else [count_table, instances],
        kinds={"pytorch"},
    )
    @plain_failures()
    def trained(settings: Settings) -> dg.MaterializeResult:
        if kind not in settings.photo_kinds:
            return not_asked_for(kind.name)
        model, start = photo_model(settings, kind), starting_point(settings, kind)
        chosen = settings.of_kind(kind).resolved(is_fine_tuning=start is not None)
        spec = chosen.encoder_spec()
        balance = settings.balance.model_dump() if kind.embeddings else {}
        parameters = {
            **asdict(chosen),
            **{f"balance_{name}": value for name, value in balance.items()},
            "encoder": spec and spec.key,
            "seed": settings.seed,
            "start_from": start and model_digest(start),
            "data": training_data(model.workspace, kind),
        }

        def train(folder: Path) -> "Trained":
            stored: dict[str, Any] = {}
            if kind.embeddings and spec:
                stored = {"pairs": model.workspace.read("balanced_pairs"), "store": Store(Home().embeddings, spec)}
            task = TrainingTask(
                folder=folder, dataset=model.dataset, settings=chosen, seed=settings.seed, start_from=start, **stored
            )
            return resolve_name(kind.train)(task)

        return model.train(parameters, train)

    return trained


ASSETS = list(map(_training_asset, photo_kinds()))
