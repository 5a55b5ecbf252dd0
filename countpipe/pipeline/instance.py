"""A home's Dagster instance, in which one run works at a time."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
from filelock import Timeout

from countpipe.files import PARTIAL, sweep_drafts, write_text
from countpipe.home import Home

_QUIET = "telemetry:\n  enabled: false\nnux:\n  enabled: false\n"


def open_instance(home: Home) -> dg.DagsterInstance:
    with home.lock("dagster"):  # Two processes creating the same databases would crash.
        if not (settings := home.dagster / "dagster.yaml").exists():
            write_text(settings, _QUIET)
        instance = dg.DagsterInstance.from_config(str(home.dagster))
        instance.get_runs_count(), instance.all_asset_keys(), instance.all_instigator_state()
        return instance


def is_free(home: Home, lock: str) -> bool:
    try:
        with home.lock(lock).acquire(blocking=False):
            return True
    except Timeout:
        return False


@contextmanager
def exclusive_run(home: Home, context: dg.InitResourceContext) -> Iterator[None]:
    """Wait for any other run in this home, then clear up after those that were killed."""
    with home.lock(f"run-{context.run.run_id if context.run else 'direct'}") as own:
        if not is_free(home, "home"):
            print(f"Waiting for another run in {home.root} to finish", file=sys.stderr)
        with home.lock("home"):
            _clear_up(home, context.instance)
            yield
    Path(own.lock_file).unlink(missing_ok=True)


def _clear_up(home: Home, instance: dg.DagsterInstance | None) -> None:
    for file in home.locks.glob("run-*.lock"):
        if is_free(home, file.stem):
            run = instance and instance.get_run_by_id(file.stem.removeprefix("run-"))
            if instance and run and not run.is_finished:
                instance.report_run_failed(run, "Its process ended before the run did.")
            file.unlink(missing_ok=True)
    with home.lock("mlflow"):
        sweep_drafts(home.root, f"*-{home.database.name}*")
    for folder in {draft.parent for draft in home.data.rglob(f"{PARTIAL}*")}:
        sweep_drafts(folder)
