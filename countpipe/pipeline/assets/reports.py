"""Scoring the trained models, and choosing champions."""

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
from countpipe.pipeline.assets.training import photo_model, starting_point, training_data
from countpipe.pipeline.automation import remember_run
from countpipe.pipeline.settings import Settings
from countpipe.pipeline.trained_models import TrainedModel, mlflow_url, scored
from countpipe.pipeline.workspace import Shown, Workspace, always, plain_failures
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


@dg.asset(group_name="counting", deps=[kind.asset for kind in photo_kinds()], kinds={"html"})
@plain_failures()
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
            "each count": tables.by_count(counters),
            "challenger and champion": contest_table({kind: one.contest for kind, one in evaluated.items()}),
            "accuracy by count": figures.accuracy_by_count(counters),
            "confusion": figures.confusion_matrices({kind: counters[kind]["confusion"] for kind in models}),
        }

    inputs = [{kind: model.key for kind, model in models.items()}]
    return workspace.step("eval_reports", inputs, [folder / REPORT, folder / METRICS], work)


def submitted(models: list[TrainedModel], report: Path, context: dg.AssetExecutionContext) -> Shown:
    from countpipe.tracking.registry import Registry

    registry, rows, links = Registry(), [], {}
    for model in models:
        version, decision = model.submit(registry, report, context)
        rows.append([version.name, int(version.version), decision])
        links[f"{version.name} version {version.version}"] = mlflow_url(version)
    return {"versions": tables.Table(["Model", "Version", "Decision"], rows), "decisions": rows, **links}


@dg.asset(group_name="counting", deps=[eval_reports], kinds={"mlflow"})
@plain_failures()
def champion(context: dg.AssetExecutionContext, settings: Settings) -> dg.MaterializeResult:
    """Each trained model as an MLflow version. It takes the alias only by beating the champion on validation rows."""
    workspace, models = Workspace.named(settings.dataset_name), photo_models(settings)
    keys = {kind: model.key for kind, model in models.items()}
    if workspace.stamp("eval_reports")["inputs"] != [keys]:
        raise CountpipeError("the report is of other models: materialize eval_reports again")

    def work() -> Shown:
        shown = submitted(list(models.values()), workspace.folder / "report", context)
        remember_run(settings, workspace, context.run)
        return shown

    return always(keys, work)
