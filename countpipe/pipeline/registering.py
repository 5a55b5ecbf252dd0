"""A run's trained models in the registry: their versions, their election, and their pages in MLflow."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import dagster as dg

from countpipe.data.names import canonical
from countpipe.data.splits import TEST, TRAIN, VALIDATION
from countpipe.evaluation.metrics import logged_scores, summary
from countpipe.pipeline import links
from countpipe.pipeline.trained_models import TrainedModel, saved_model
from countpipe.pipeline.workspace import Shown
from countpipe.reporting.tables import Table
from countpipe.tracking.champions import Election, Entry
from countpipe.tracking.recording import Recorder, Submission
from countpipe.tracking.registry import DECISION, ORIGIN, PHOTOS, REPORT_FOLDER, title

_UNATTENDED = {"dagster/schedule_name", "dagster/sensor_name"}
_SHOWN_SCORES = {"accuracy": "exactly right", "within_tolerance": "within the tolerance", "mae": "MAE", "mmae": "MMAE"}


def registered(registry: Recorder, model: TrainedModel) -> Any:
    """The model's version, made now unless it has one."""
    context, dataset, record = dg.AssetExecutionContext.get(), model.dataset, model.record
    tags = {
        "dataset_fingerprint": dataset.fingerprint,
        PHOTOS: str(len(dataset.photos_in(TRAIN, VALIDATION))),
        "dagster.run_id": context.run.run_id,
        links.RUN_URL: f"{links.dagster_url()}/runs/{context.run.run_id}",
    }
    version = registry.register(
        Submission(
            name=model.registered_name,
            dataset=model.workspace.folder.name,
            objects=list(map(canonical, dataset.objects)),
            key=model.key,
            folder=model.folder,
            parameters=record["parameters"],
            curves=record["curves"],
            kept_epoch=record["best_epoch"],
            tags=tags,
        )
    )
    if version.tags.get("dagster.run_id") == context.run.run_id:
        context.instance.add_run_tags(context.run.run_id, {f"mlflow/{version.name}/{version.version}": version.run_id})
    return version


def election_of(
    models: Sequence[TrainedModel], starts: Sequence[Path | None], for_the_dataset: bool = True
) -> Election:
    """Register models of one dataset, and set them against its champions."""
    registry, workspace, dataset = Recorder(), models[0].workspace, models[0].dataset
    entries = [Entry(registered(registry, one), start) for one, start in zip(models, starts, strict=True)]
    return Election(
        registry,
        workspace.folder.name,
        dataset,
        entries,
        cache(lambda folder: saved_model(folder, dataset, workspace)),
        is_unattended=bool(_UNATTENDED & dg.AssetExecutionContext.get().run.tags.keys()),
        for_the_dataset=for_the_dataset,
    )


def carried_out(election: Election, report: Path, scores: Mapping[str, float]) -> list[list[Any]]:
    """Move the aliases, and bring the versions' pages up to date. Returns each entry's name, number and decision.

    A starting point or shipped counter that wins is registered only now, and gets the ``report`` and its ``scores``.
    """
    registry = election.registry
    rows = [[entry.version.name, int(entry.version.version), election.decision(entry)] for entry in election.entries]
    moved = election.carry_out()
    for version in moved.values():
        if REPORT_FOLDER not in version.tags:
            registry.attach_report(version, scores if ORIGIN in version.tags else {}, report)
    for version in [*(entry.version for entry in election.entries), *moved.values()]:
        if (page := _page(registry, version)) != version.description:
            registry.describe(version, page)
    return rows


def _page(registry: Recorder, version: Any) -> str:
    metrics = run.data.metrics if (run := registry.run_of(version)) else {}
    scores = [
        f"{label} {metrics[f'test_{key}']:.3f}" for key, label in _SHOWN_SCORES.items() if f"test_{key}" in metrics
    ]
    targets = {"Report": links.report_page(registry, version), "Dagster run": version.tags.get(links.RUN_URL)}
    origin = f"This is {version.tags[ORIGIN]}. " if ORIGIN in version.tags else ""
    lines = [
        " · ".join(f"[{label}]({url})" for label, url in targets.items() if url),
        f"{origin}It was {version.tags[DECISION]}.",
        f"On the test photos: {', '.join(scores)}." if scores else "",
    ]
    return "  \n".join(filter(None, lines))


def shown_versions(rows: list[list[Any]], versions: Sequence[Any]) -> Shown:
    pages = {title(version): f"{links.mlflow_url()}/{links.version_page(version)}" for version in versions}
    return {"versions": Table(["Model", "Version", "Decision"], rows), "decisions": rows, **pages}


def report_link(registry: Recorder, version: Any) -> Shown:
    page = links.report_page(registry, version)
    return {"open the report": f"{links.mlflow_url()}/{page}"} if page else {}


def submitted(models: Sequence[TrainedModel], report: Path) -> Shown:
    """For the shapes laboratory, whose models each have a dataset of their own, and compete only within their name."""
    rows, versions = [], []
    for model in models:
        election = election_of([model], [None], for_the_dataset=False)
        versions.append(version := election.entries[0].version)
        if REPORT_FOLDER not in version.tags:
            election.registry.attach_report(version, logged_scores(summary(model.predictions(TEST), None)), report)
        rows += carried_out(election, report, {})
    return {**report_link(Recorder(), versions[-1]), **shown_versions(rows, versions)}
