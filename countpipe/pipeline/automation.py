"""Retraining with nobody watching: a weekly schedule, and a sensor on local datasets."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import dagster as dg
import yaml

from countpipe.data.readers import read_labels
from countpipe.encoders.spec import local_precision
from countpipe.errors import CountpipeError
from countpipe.files import digest, write_json, write_text
from countpipe.home import Home
from countpipe.pipeline.instance import is_free
from countpipe.pipeline.settings import SAVED_SETTINGS, Settings, read_settings_file
from countpipe.pipeline.sources import quick_signature
from countpipe.pipeline.workspace import Workspace

DATASET_TAG = "countpipe/retrains"
_WAITING = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING]


class Change(NamedTuple):
    name: str
    settings: Settings
    signature: str

    def request(self, run_key: str | None = None) -> dg.RunRequest:
        return dg.RunRequest(run_key, self.settings.as_run_config(), {DATASET_TAG: self.name})


def _portable(settings: Settings) -> dict:
    """Settings whose paths hold from any working folder and, if they lie in the home, after it has moved."""

    def from_home(path: Path) -> str:
        return f"./{path.relative_to(Home().root).as_posix()}" if path.is_relative_to(Home().root) else str(path)

    values = settings.model_dump() | {"name": settings.dataset_name}
    if settings.local_path:
        values["dataset"] = from_home(settings.local_path)
    if (start := settings.start_from) and start != "shipped" and not start.startswith("models:/"):
        values["start_from"] = from_home(Path(start).expanduser().resolve())
    return values


def _saved(workspace: Workspace) -> Settings:
    values = read_settings_file(workspace.folder / SAVED_SETTINGS)
    in_home = {
        key: str(Home().root / values[key])
        for key in ("dataset", "start_from")
        if str(values.get(key)).startswith("./")
    }
    return Settings.checked(values | in_home)


def _signature(settings: Settings, files: str) -> str:
    # Validated again, so that 1 and 1.0 are one setting.
    return digest(
        _portable(Settings.checked(settings.model_dump())), files if settings.local_path else None, local_precision()
    )


def remember_run(settings: Settings, workspace: Workspace, run: dg.DagsterRun) -> None:
    """Keep a finished run's settings to retrain with, and what it saw, to tell when that has changed."""
    if DATASET_TAG not in run.tags:  # A retrain came from this file, which may have been edited since.
        write_text(
            workspace.folder / SAVED_SETTINGS, yaml.safe_dump(_portable(settings), sort_keys=False, allow_unicode=True)
        )
    files = json.loads((workspace.folder / "stamps" / "last_read.json").read_bytes())
    write_json(workspace.folder / "stamps" / "last_finished.json", _signature(settings, files))


def survey(instance: dg.DagsterInstance) -> tuple[list[Change], str]:
    """The datasets that need retraining now, and why the others do not."""
    if not is_free(Home(), "home") or instance.get_runs_count(dg.RunsFilter(statuses=_WAITING)):
        return [], "another run is in progress"
    changes, reasons = [], []
    for file in sorted(Home().datasets.glob(f"*/{SAVED_SETTINGS}")):
        workspace = Workspace(file.parent)
        try:
            settings = _saved(workspace)
        except CountpipeError as error:
            reasons.append(f"{file.parent.name}: {error}")
            continue
        try:
            files = quick_signature(read_labels(settings.local_path, settings.encoding)) if settings.local_path else ""
        except (CountpipeError, OSError) as error:
            files = str(error)  # It counts as a change, so that a failed run shows the fault.
        finished = workspace.folder / "stamps" / "last_finished.json"
        if finished.exists() and json.loads(finished.read_bytes()) == _signature(settings, files):
            reasons.append(f"{file.parent.name}: its photos, labels and settings are unchanged")
        else:
            changes.append(Change(file.parent.name, settings, _signature(settings, files)))
    return changes, "; ".join(reasons) or "no dataset has been run yet"


def automation(job: object) -> tuple[dg.ScheduleDefinition, dg.SensorDefinition]:
    status = "RUNNING" if os.environ.get("COUNTPIPE_RETRAIN", "").lower() in ("1", "true", "on") else "STOPPED"

    @dg.schedule(
        job=job,
        cron_schedule=os.environ.get("COUNTPIPE_CRON") or "0 3 * * 1",
        execution_timezone=os.environ.get("COUNTPIPE_TIMEZONE") or "UTC",
        default_status=dg.DefaultScheduleStatus[status],
    )
    def weekly_retrain(context: dg.ScheduleEvaluationContext) -> Iterator[dg.RunRequest | dg.SkipReason]:
        """Retrains each dataset that was run and has changed since, and tries again any whose last run failed."""
        changes, reason = survey(context.instance)
        yield from [change.request(change.name) for change in changes] or [dg.SkipReason(reason)]

    @dg.sensor(
        job=job,
        minimum_interval_seconds=int(os.environ.get("COUNTPIPE_SENSOR_SECONDS") or 300),
        default_status=dg.DefaultSensorStatus[status],
    )
    def dataset_changed(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Retrains a dataset once a change has stayed still for one interval, so never halfway through a copy."""
        changes, reason = survey(context.instance)
        seen = json.loads(context.cursor or "{}")
        requests, waiting = [], []
        for change in changes:
            signature, was_launched = seen.get(change.name, (None, False))
            is_still = signature == change.signature
            if is_still and not was_launched:
                requests.append(change.request())
            else:
                waiting.append(
                    f"{change.name}: {'its run for this change did not finish' if is_still else 'still changing'}"
                )
            seen[change.name] = (change.signature, is_still)
        if not changes and "unchanged" in reason:
            seen = {}
        return dg.SensorResult(requests, None if requests else "; ".join(waiting) or reason, json.dumps(seen))

    return weekly_retrain, dataset_changed
