"""The two models that sit on a frozen encoder."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import dagster as dg

import countpipe
from countpipe.counting.bundle import read_manifest
from countpipe.encoders.store import Store
from countpipe.errors import CountpipeError
from countpipe.home import Home
from countpipe.pipeline.assets.embeddings import clip_embeddings, patch_embeddings
from countpipe.pipeline.settings import Settings
from countpipe.pipeline.trained_models import TrainedModel, model_digest
from countpipe.pipeline.workspace import Workspace, not_asked_for, plain_failures

if TYPE_CHECKING:
    from countpipe.training.loop import Trained


def photo_model(settings: Settings, kind: str) -> TrainedModel:
    workspace = Workspace.named(settings.dataset_name)
    return TrainedModel(workspace, kind, f"{settings.dataset_name}-{kind}", workspace.dataset)


def starting_point(settings: Settings, kind: str) -> Path | None:
    """The folder of ``start_from``, if that model is of this kind."""
    if settings.start_from is None:
        return None
    folder = Path(countpipe.model_folder(settings.start_from))
    if (its_kind := read_manifest(folder).kind) not in settings.photo_kinds:
        raise CountpipeError(f"start_from is a model of the kind {its_kind}, which this run does not train")
    return folder if its_kind == kind else None


def _trained(kind: str, settings: Settings, options: dict[str, Any]) -> dg.MaterializeResult:
    if kind not in settings.photo_kinds:
        return not_asked_for(kind)
    model, spec, start = photo_model(settings, kind), settings.encoder(kind), starting_point(settings, kind)
    options["learning_rate"] = options["learning_rate"] or (1e-3 if start else 3e-3)
    parameters = {
        **options,
        **{f"balance_{name}": value for name, value in settings.balance.model_dump().items()},
        "encoder": spec.key,
        "seed": settings.seed,
        "start_from": start and model_digest(start),
        "pairs": model.workspace.key("balanced_pairs"),
    }

    def train(folder: Path) -> "Trained":
        from countpipe.training.instance import train_instance_counter
        from countpipe.training.loop import Schedule
        from countpipe.training.mlp import train_mlp

        timing = {name: options[name] for name in ("epochs", "learning_rate", "weight_decay", "patience")}
        schedule, store = Schedule(**timing, seed=settings.seed), Store(Home().embeddings, spec)
        pairs = model.workspace.read("balanced_pairs")
        if kind == "instance":
            return train_instance_counter(folder, model.dataset, pairs, store, schedule, start)
        config = {name: options[name] for name in ("width", "dropout", "loss")}
        return train_mlp(folder, model.dataset, pairs, store, schedule, config, start)

    return model.train(parameters, train)


@dg.asset(group_name="counting", deps=[clip_embeddings], kinds={"pytorch"})
@plain_failures()
def trained_mlp(settings: Settings) -> dg.MaterializeResult:
    """The paper's model: five linear layers on a photo's and a name's CLIP vectors."""
    return _trained("mlp", settings, settings.mlp.model_dump())


@dg.asset(group_name="counting", deps=[patch_embeddings], kinds={"pytorch"})
@plain_failures()
def trained_counter(settings: Settings) -> dg.MaterializeResult:
    """The instance counter: it scores OWL-ViT's candidates against the name, compares them, and sums."""
    return _trained("instance", settings, settings.instance.model_dump())
