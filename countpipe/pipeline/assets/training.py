"""The models for photos: one asset for each kind."""

from dataclasses import asdict
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import dagster as dg

from countpipe.encoders.store import Store
from countpipe.evaluation.scoring import model_digest
from countpipe.home import Home
from countpipe.kinds import photo_kinds
from countpipe.kinds.description import PhotoKind, TrainingTask
from countpipe.pipeline.choice import starting_point, unless_chosen
from countpipe.pipeline.code_versions import TRAINING
from countpipe.pipeline.declaring import dataset_asset
from countpipe.pipeline.settings import Settings
from countpipe.pipeline.trained_models import TrainedModel
from countpipe.pipeline.workspace import Workspace

if TYPE_CHECKING:
    from countpipe.training.loop import Trained


def photo_model(settings: Settings, kind: PhotoKind) -> TrainedModel:
    workspace = Workspace.named(settings.dataset_name)
    return TrainedModel(workspace, kind.name, f"{settings.dataset_name}-{kind.name}", workspace.dataset)


def training_data(workspace: Workspace, kind: PhotoKind) -> str:
    """The key of what this kind trains on."""
    return workspace.key("balanced_pairs" if kind.embeddings else "count_table")


def _training_asset(kind: PhotoKind) -> dg.AssetsDefinition:
    @dataset_asset(
        f"Training the {kind.name} model",
        name=kind.asset,
        description=kind.description,
        deps=[kind.embeddings.asset] if kind.embeddings else ["count_table", "instances"],
        code=TRAINING,
        skip_reason=unless_chosen(kind),
        kinds={"pytorch"},
    )
    def trained(settings: Settings) -> dg.MaterializeResult:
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
