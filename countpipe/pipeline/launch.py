"""Running the lineage from a command, with the same history as the UI."""

import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import dagster as dg
from sqlalchemy.exc import OperationalError

from countpipe.errors import CountpipeError, listed
from countpipe.home import Home
from countpipe.kinds import photo_kinds
from countpipe.pipeline import sources
from countpipe.pipeline.assets.countbench import ASKED_FOR
from countpipe.pipeline.catalogue import build_definitions
from countpipe.pipeline.choice import starting_point
from countpipe.pipeline.declaring import COUNTBENCH_GROUP, COUNTING_GROUP, LAB_GROUP
from countpipe.pipeline.experiments import trials
from countpipe.pipeline.instance import open_instance
from countpipe.pipeline.locks import dataset_holder
from countpipe.pipeline.partitions import add_partitions, remove_partition
from countpipe.pipeline.run_settings import as_run_config
from countpipe.pipeline.settings import Settings
from countpipe.pipeline.workspace import Workspace
from countpipe.reporting import tables
from countpipe.reporting.outcome import read_outcome
from countpipe.reporting.page import METRICS
from countpipe.reporting.shapes_report import results_table

_REPORTS = ("eval_reports", "countbench_report", "shapes_report")


class Finished(NamedTuple):
    reports: dict[Path, tables.Table]
    decisions: list[list[Any]]
    """Model, version and what became of it."""
    metadata: dict[str, dict[str, Any]]
    """What each asset showed."""
    outcome: list[str]
    """Whether the new model is better, and what to do next."""


def _selection(settings: Settings, countbench: bool) -> dg.AssetSelection:
    """The assets that these settings call for. It raises at once for settings that would fail later."""
    is_experiment = settings.lab.experiment != "none"
    # Where the labels choose, any kind may be needed, and the others' assets skip themselves.
    kinds = [] if is_experiment else photo_kinds() if settings.named_models is None else settings.photo_kinds
    if not kinds and (countbench or settings.start_from):
        raise CountpipeError("--countbench and --start-from need a model for photos")
    for kind in settings.photo_kinds if kinds else []:
        starting_point(settings, kind)
    groups = {
        COUNTING_GROUP: kinds,
        COUNTBENCH_GROUP: countbench,
        LAB_GROUP: (is_experiment or settings.shape_kinds) and trials(settings),
    }
    unasked = [asset for kind in photo_kinds() if kind not in kinds for asset in kind.assets]
    return dg.AssetSelection.groups(*filter(groups.get, groups)) - dg.AssetSelection.assets(*unasked)


def launch(settings: Settings, countbench: bool = False) -> Finished:
    name = settings.dataset_name
    sources.check_source(settings)
    sources.check_name_is_free(settings, Workspace.named(name))
    job = dg.define_asset_job("countpipe_run", _selection(settings, countbench), tags=ASKED_FOR if countbench else {})
    definitions = dg.Definitions.merge(build_definitions(), dg.Definitions(jobs=[job]))
    config = as_run_config(settings.model_dump() | {"name": name})
    quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    try:
        with open_instance(Home()) as instance:
            add_partitions(instance, name)
            result = definitions.resolve_job_def(job.name).execute_in_process(
                config | quiet, instance=instance, partition_key=name, raise_on_error=False
            )
            if not result.success and Workspace.named(name).source is None and not dataset_holder(Home(), name):
                remove_partition(instance, name)  # Its labels could not be read, so it never became a dataset.
    except (OperationalError, sqlite3.OperationalError) as error:
        cause = getattr(error, "orig", error)
        raise CountpipeError(
            f"the run's history cannot be written in {Home().root} ({cause}): is the disk full?"
        ) from None
    if not result.success:
        raise _failure(result)
    metadata = {
        event.asset_key.to_user_string(): {
            key.removeprefix(f"{name}: "): entry.value for key, entry in event.materialization.metadata.items()
        }
        for event in result.get_asset_materialization_events()
    }
    reports = [Path(metadata[asset]["report"]) for asset in _REPORTS if asset in metadata]
    decisions = [row for shown in metadata.values() for row in shown.get("decisions", [])]
    outcome = read_outcome(Workspace.named(name).folder) if "champion" in metadata else None
    return Finished(
        {report: _scores(report) for report in reports}, decisions, metadata, outcome.lines() if outcome else []
    )


def _scores(report: Path) -> tables.Table:
    metrics = json.loads(report.with_name(METRICS).read_bytes())
    if "trials" in metrics:
        return results_table(metrics["trials"])
    return tables.headline(metrics["counters"], with_mrmse="source" not in metrics)


def _errors(result: dg.ExecuteInProcessResult) -> Iterator[Any]:
    """Each error that the run recorded, followed by its causes."""
    for event in result.all_events:
        error = getattr(event.event_specific_data, "error", None)
        while error:
            yield error
            error = error.cause


def _failure(result: dg.ExecuteInProcessResult) -> BaseException:
    errors = list(_errors(result))
    if any(error.cls_name == dg.DagsterExecutionInterruptedError.__name__ for error in errors):
        return KeyboardInterrupt()
    for check in result.get_asset_check_evaluations():
        if not check.passed and check.severity == dg.AssetCheckSeverity.ERROR:
            offenders = listed(check.metadata["first offenders"].value)
            return CountpipeError(f"{check.asset_key.to_user_string()} failed its check {check.check_name}:{offenders}")
    if expected := next((error for error in errors if error.cls_name == dg.Failure.__name__), None):
        return CountpipeError(expected.message.partition(": ")[2].strip())
    return RuntimeError(errors[0].to_string() if errors else "the run failed")
