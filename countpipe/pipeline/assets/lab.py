"""The shapes laboratory, after "Easy VQA Counting"."""

from dataclasses import asdict
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import dagster as dg

from countpipe.data.dataset import Dataset
from countpipe.data.readers import read_labels
from countpipe.data.splits import TEST
from countpipe.files import atomically, digest
from countpipe.generating.shape_files import write_easy_vqa
from countpipe.generating.shapes import ShapeSettings
from countpipe.pipeline import sources
from countpipe.pipeline.code_versions import READING, TRAINING
from countpipe.pipeline.declaring import LAB_GROUP, dataset_asset, is_launched_alone
from countpipe.pipeline.experiments import EXPERIMENTS, Trial, trials
from countpipe.pipeline.settings import Settings
from countpipe.pipeline.trained_models import TrainedModel
from countpipe.pipeline.workspace import Shown, Workspace, materialized, preview
from countpipe.reporting.figures import count_distributions, training_curves
from countpipe.reporting.page import REPORT
from countpipe.reporting.shapes_report import Outcome, results_table, write_shapes_report

if TYPE_CHECKING:
    from countpipe.training.loop import Trained
    from countpipe.training.shapes import ShapeData

EPOCHS, NOISY_EPOCHS = 5, 12


def _unless_asked_for(settings: Settings) -> str | None:
    if settings.shape_kinds or settings.lab.experiment != "none" or is_launched_alone(LAB_GROUP):
        return None
    return "the settings name no model for shapes and no experiment"


_lab_asset = partial(dataset_asset, group=LAB_GROUP, uses_models=False, skip_reason=_unless_asked_for)


def shapes_data(settings: Settings, shapes: ShapeSettings) -> Workspace:
    name = "local" if settings.local_path else digest(asdict(shapes))
    return Workspace(Workspace.named(settings.dataset_name).folder / "lab" / name)


def trial_model(settings: Settings, trial: Trial) -> TrainedModel:
    name = "-".join(filter(None, (settings.dataset_name, trial.variant, trial.kind)))
    return TrainedModel(
        Workspace.named(settings.dataset_name), trial.label, name, shapes_data(settings, trial.shapes).tables
    )


def _prepare(settings: Settings, shapes: ShapeSettings) -> Workspace:
    data = shapes_data(settings, shapes)
    local = settings.local_path and sources.read(settings, settings.local_path)

    def work() -> Shown:
        if not local:
            with atomically(data.folder / "pictures") as draft:
                write_easy_vqa(draft, shapes)
        data.write_tables(Dataset.prepare(local or read_labels(data.folder / "pictures"), settings.validation_share))
        return {}

    # The tables hold the pictures' paths, so they are made again if the home moves.
    inputs = [
        sources.quick_signature(local) if local else None,
        settings.validation_share,
        str(settings.local_path or data.folder),
    ]
    data.step("shapes_dataset", inputs, [data.table_file("objects")], work, READING)
    return data


@_lab_asset("Drawing the shapes", code=READING, kinds={"python"})
def shapes_dataset(settings: Settings) -> dg.MaterializeResult:
    """Pictures of shapes in Easy VQA's folder format. One row is a question about a picture, with its answer."""
    workspace = Workspace.named(settings.dataset_name)
    sources.check_name_is_free(settings, workspace)
    datasets = {trial.variant or "shapes": _prepare(settings, trial.shapes).tables() for trial in trials(settings)}
    for shapes in filter(None, (trial.trains_on for trial in trials(settings))):
        _prepare(settings, shapes)
    sources.claim_name(settings, workspace)
    shown = {
        "dagster/row_count": sum(len(dataset.counts) for dataset in datasets.values()),
        "pictures": sum(len(dataset.photos) for dataset in datasets.values()),
        "answers": count_distributions({name: dataset.counts for name, dataset in datasets.items()}),
        "preview": preview(next(iter(datasets.values())).counts),
    }
    return materialized([dataset.fingerprint for dataset in datasets.values()], shown)


@_lab_asset("Training the models for shapes", deps=["shapes_dataset"], code=TRAINING, kinds={"pytorch"})
def shape_models(settings: Settings) -> dg.MaterializeResult:
    """One model for each trial: the settings' models, or those of an experiment."""
    lab, keys = settings.lab, []

    @lru_cache(maxsize=1)
    def arrays(folder: Path) -> "ShapeData":
        from countpipe.training.shapes import ShapeData

        return ShapeData(Workspace(folder).tables(), lab.crop_size)

    def train(trial: Trial, epochs: int, folder: Path) -> "Trained":
        from countpipe.training.loop import Schedule
        from countpipe.training.shapes import train_shape_model

        schedule = Schedule(epochs, lab.learning_rate, weight_decay=0.02, patience=epochs, seed=trial.seed)
        return train_shape_model(
            folder,
            arrays(shapes_data(settings, trial.trains_on or trial.shapes).folder),
            trial.kind,
            trial.options,
            schedule,
        )

    curves = {}
    for trial in trials(settings):
        shapes_data(settings, trial.shapes).stamp("shapes_dataset")
        model, epochs = (
            trial_model(settings, trial),
            lab.epochs or (NOISY_EPOCHS if trial.shapes.noisy_boxes else EPOCHS),
        )
        timing = {
            "epochs": epochs,
            "learning_rate": lab.learning_rate,
            "seed": trial.seed,
            "crop_size": lab.crop_size,
        }
        parameters = {
            **trial.options,
            **timing,
            "kind": trial.kind,
            "trial": trial.label,
            "data": model.dataset.fingerprint,
        }
        model.train(parameters, partial(train, trial, epochs))
        keys.append(model.key)
        curves[trial.label] = model.record["curves"]
    shown = {"dagster/row_count": len(curves), "curves": training_curves(curves)}
    return materialized(keys, shown)


@_lab_asset("Scoring the models for shapes", deps=["shape_models"], kinds={"html", "mlflow"})
def shapes_report(settings: Settings) -> dg.MaterializeResult:
    """Each trial's test accuracy and curves. Every model is registered, and promoted as the others are."""
    from countpipe.pipeline.registering import submitted

    experiment, planned = settings.lab.experiment, trials(settings)
    models = [trial_model(settings, trial) for trial in planned]
    folder = models[0].workspace.folder / ("shapes_report" if experiment == "none" else f"{experiment}_experiment")

    outcomes = {
        trial.label: Outcome(model.predictions(TEST), model.record["curves"], model.dataset, trial.published)
        for trial, model in zip(planned, models, strict=True)
    }
    metrics = write_shapes_report(folder, settings.dataset_name, EXPERIMENTS.get(experiment, ""), outcomes)
    shown = {
        "report": folder / REPORT,
        "scores": results_table(metrics["trials"]),
        "curves": training_curves({label: outcome.curves for label, outcome in outcomes.items()}),
        **submitted(models, folder),
    }
    return materialized([model.key for model in models], shown)
