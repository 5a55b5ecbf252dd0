"""Which datasets have changed since their last finished run, and how."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import dagster as dg

from countpipe.encoders.spec import local_precision
from countpipe.errors import CountpipeError
from countpipe.files import digest, write_json
from countpipe.home import Home
from countpipe.pipeline import sources
from countpipe.pipeline.locks import dataset_holder, fail_dead_runs
from countpipe.pipeline.partitions import PARTITION_TAG
from countpipe.pipeline.saved_settings import portable, saved_datasets, saved_values
from countpipe.pipeline.settings import Settings
from countpipe.pipeline.workspace import Workspace

_WAITING = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING]


class Verdict(NamedTuple):
    name: str
    is_due: bool
    reason: str
    signature: str | None = None
    """A digest of the dataset's files and settings, if they were looked at."""

    def postponed(self, why: str) -> "Verdict":
        return self._replace(is_due=False, reason=f"{self.reason}, but {why}")


def _last_finished(workspace: Workspace) -> Path:
    return workspace.folder / "stamps" / "last_finished.json"


def _state(settings: Settings, files: str | None) -> dict[str, Any]:
    return {"settings": portable(settings), "files": settings.local_path and files, "precision": local_precision()}


def remember_finished(settings: Settings) -> None:
    """Keep what a finished run saw, to tell when that has changed. ``settings`` are as they were launched."""
    workspace = Workspace.named(settings.dataset_name)
    write_json(_last_finished(workspace), _state(settings, sources.last_read(workspace)))


def survey(instance: dg.DagsterInstance) -> list[Verdict]:
    fail_dead_runs(Home(), instance)
    waiting = {run.tags.get(PARTITION_TAG): run for run in instance.get_runs(dg.RunsFilter(statuses=_WAITING))}
    verdicts = []
    for name in saved_datasets():
        if holder := dataset_holder(Home(), name):
            verdicts.append(Verdict(name, False, f"{holder} is working on it"))
        elif name in waiting:
            verdicts.append(Verdict(name, False, f"the run {waiting[name].run_id[:8]} is about to start on it"))
        else:
            verdicts.append(_verdict(name))
    return verdicts


def _verdict(name: str) -> Verdict:
    try:
        settings = Settings.checked(saved_values(name))
        sources.check_source(settings)
    except CountpipeError as error:
        return Verdict(name, False, str(error))
    try:
        files = sources.quick_signature(sources.read(settings, path)) if (path := settings.local_path) else None
    except (CountpipeError, OSError) as error:
        # It is due, so that a failed run shows the fault.
        return Verdict(name, True, "its labels can no longer be read", digest(str(error), portable(settings)))
    now = _state(settings, files)
    changes = list(_changes(_last_finished(Workspace.named(name)), now))
    reason = " and ".join(changes) or "its photos, labels and settings are unchanged"
    return Verdict(name, bool(changes), reason, digest(now))


def _changes(last_finished: Path, now: dict[str, Any]) -> Iterator[str]:
    if not last_finished.exists():
        yield "no run of it has finished yet"
    elif not isinstance(then := json.loads(last_finished.read_bytes()), dict):
        yield "it was last trained by countpipe 0.2"
    else:
        if then["files"] != now["files"]:
            yield "its photos or labels changed"
        # A setting that a later release adds is no change while it has its default.
        earlier = _flat(Settings.checked({}).model_dump()) | _flat(then["settings"])
        if changed := [key for key, value in _flat(now["settings"]).items() if earlier.get(key) != value]:
            yield f"its settings changed ({', '.join(changed)})"
        if then["precision"] != now["precision"]:
            yield f"the precision is now {now['precision']}"


def _flat(values: dict[str, Any]) -> dict[str, Any]:
    groups = Settings.groups().keys() & values.keys()
    inner = {f"{group}.{key}": value for group in sorted(groups) for key, value in values[group].items()}
    return {key: value for key, value in values.items() if key not in groups} | inner
