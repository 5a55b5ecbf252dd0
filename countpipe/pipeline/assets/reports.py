"""Scoring the trained models, and choosing champions."""

import json
from collections.abc import Iterable
from pathlib import Path
from pkgutil import resolve_name

import dagster as dg
import pandas as pd

from countpipe.data.splits import TEST
from countpipe.errors import CountpipeError
from countpipe.evaluation.baselines import Constant
from countpipe.evaluation.scoring import predictions
from countpipe.home import Home
from countpipe.kinds import photo_kinds
from countpipe.pipeline.assets.training import photo_model, training_data
from countpipe.pipeline.choice import starting_point
from countpipe.pipeline.declaring import check, dataset_asset
from countpipe.pipeline.settings import Settings
from countpipe.pipeline.trained_models import TrainedModel, mlflow_url, scored
from countpipe.pipeline.workspace import Shown, Workspace, materialized
from countpipe.reporting import figures, tables
from countpipe.reporting.evaluation_report import Evaluated, contest_table, write_evaluation_report
from countpipe.reporting.page import METRICS, REPORT


def photo_models(settings: Settings) -> dict[str, TrainedModel]:
    """The models that were asked for, each trained on today's data."""
    models = {kind.name: photo_model(settings, kind) for kind in settings.photo_kinds}
    if not models:
        raise CountpipeError("this asset needs a model for photos among the settings' models")
    for kind in settings.photo_kinds:
        workspace = models[kind.name].workspace
        if workspace.stamp(f"trained-{kind.name}")["inputs"][0].get("data") != training_data(workspace, kind):
            raise CountpipeError(f"the {kind.name} model was trained on other data: materialize it again")
    return models


def _others(settings: Settings, model: TrainedModel) -> dict[str, pd.DataFrame]:
    """What the new models are shown beside: where they started, the shipped counter, and the paper's baselines."""
    dataset, pairs = model.dataset, model.dataset.known_pairs(TEST)
    folders: dict[Path, str] = {}
    baselines = {}
    for kind in settings.photo_kinds:
        if kind.shipped and kind.counts_any_name:
            folders[kind.shipped] = "shipped"
        if (start := starting_point(settings, kind)) and kind.counts_any_name:
            folders.setdefault(start, "starting point")
        baselines |= {label: resolve_name(name)(settings.encoder(kind)) for label, name in kind.baselines.items()}
    others = {label: scored(folder, dataset, TEST, model.workspace) for folder, label in folders.items()}
    others |= {label: predictions(counter, dataset, pairs, Home().embeddings) for label, counter in baselines.items()}
    constant = Constant(dataset)
    return others | {f"always {constant.result.count}": predictions(constant, dataset, pairs, Home().embeddings)}


@dataset_asset("Scoring the models", after_any=[kind.asset for kind in photo_kinds()], kinds={"html"})
def eval_reports(settings: Settings) -> dg.MaterializeResult:
    """``report.html`` and ``metrics.json``: each model on the held-out photos, beside baselines and the champion."""
    workspace, models = Workspace.named(settings.dataset_name), photo_models(settings)
    folder = workspace.folder / "report"

    def work() -> Shown:
        from countpipe.tracking.registry import Registry

        registry, first = Registry(), next(iter(models.values()))
        evaluated = {
            kind: Evaluated(model.predictions(TEST), model.record["curves"], model.contest(registry))
            for kind, model in models.items()
        }
        plot, others = (workspace.folder / "balance.png").read_bytes(), _others(settings, first)
        counters = write_evaluation_report(folder, settings.dataset_name, first.dataset, evaluated, others, plot)[
            "counters"
        ]
        return {
            "report": folder / REPORT,
            "scores": tables.headline(counters),
            # Dagster draws one plot for each label, so the dataset's name keeps two datasets' scores apart.
            **{
                f"{settings.dataset_name}: {kind} test {score}": round(counters[kind]["all_counts"][score], 4)
                for kind in models
                for score in ("mae", "mmae", "accuracy")
            },
            "each count": tables.by_count(counters),
            "challenger and champion": contest_table({kind: one.contest for kind, one in evaluated.items()}),
            "accuracy by count": figures.accuracy_by_count(counters),
            "confusion": figures.confusion_matrices({kind: counters[kind]["confusion"] for kind in models}),
        }

    inputs = [{kind: model.key for kind, model in models.items()}]
    return workspace.step("eval_reports", inputs, [folder / REPORT, folder / METRICS], work)


def submitted(models: list[TrainedModel], report: Path) -> Shown:
    from countpipe.tracking.registry import Registry

    registry, rows, links = Registry(), [], {}
    for model in models:
        version, decision = model.submit(registry, report, dg.AssetExecutionContext.get())
        rows.append([version.name, int(version.version), decision])
        links[f"{version.name} version {version.version}"] = mlflow_url(version)
    return {"versions": tables.Table(["Model", "Version", "Decision"], rows), "decisions": rows, **links}


@dataset_asset("Choosing the champion", deps=["eval_reports"], marks_finished=True, kinds={"mlflow"})
def champion(settings: Settings) -> dg.MaterializeResult:
    """Each trained model as an MLflow version. It takes the alias only by beating the champion on validation rows."""
    workspace, models = Workspace.named(settings.dataset_name), photo_models(settings)
    keys = {kind: model.key for kind, model in models.items()}
    if workspace.stamp("eval_reports")["inputs"] != [keys]:
        raise CountpipeError("the report is of other models: materialize eval_reports again")

    shown = submitted(list(models.values()), workspace.folder / "report")
    return materialized([keys, shown["decisions"]], shown)


@check("eval_reports", blocking=False, uses_models=True)
def beats_a_constant(settings: Settings, workspace: Workspace) -> Iterable[object]:
    """Each trained model has a lower MMAE than always giving one answer."""
    counters = json.loads((workspace.folder / "report" / METRICS).read_bytes())["counters"]
    errors = {label: scores["all_counts"]["mmae"] for label, scores in counters.items()}
    constant = next(error for label, error in errors.items() if label.startswith("always"))
    return [kind.name for kind in settings.photo_kinds if errors[kind.name] >= constant]


@check("champion", blocking=False, uses_models=True)
def each_model_has_a_champion(settings: Settings, workspace: Workspace) -> Iterable[object]:
    """The alias ``champion`` leads to a version."""
    from countpipe.tracking.registry import Registry

    names = [photo_model(settings, kind).registered_name for kind in settings.photo_kinds]
    return [name for name in names if Registry().champion(name) is None]
