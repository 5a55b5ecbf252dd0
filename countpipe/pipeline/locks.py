"""One run works on a dataset at a time. File locks say which runs are alive, since a killed one cannot."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import dagster as dg
from filelock import Timeout

from countpipe.files import PARTIAL, sweep_drafts
from countpipe.home import Home
from countpipe.pipeline.watching import announce_wait

SECONDS_TO_START = 600


def _is_free(home: Home, lock: str) -> bool:
    try:
        with home.lock(lock).acquire(blocking=False):
            return True
    except Timeout:
        return False


def _holder(home: Home, lock: str) -> str | None:
    if _is_free(home, lock):
        return None
    with suppress(FileNotFoundError):
        return (home.locks / f"{lock}.holder").read_text(encoding="utf-8")
    return "another command"


@contextmanager
def held(
    home: Home, lock: str, subject: str, holder: str, say: Callable[[str], None] = announce_wait
) -> Iterator[None]:
    """Take a lock as ``holder``, after saying who has it if that means waiting."""
    if other := _holder(home, lock):
        say(f"Waiting for {other} to finish with {subject}")
    with home.lock(lock):
        (home.locks / f"{lock}.holder").write_text(f"{holder} (since {datetime.now():%d %b %H:%M})", encoding="utf-8")
        yield


@contextmanager
def dataset_lock(home: Home, name: str, holder: str, say: Callable[[str], None] = announce_wait) -> Iterator[None]:
    with held(home, f"dataset-{name}", f"the dataset {name}", holder, say):
        _sweep(home.datasets / name)
        yield


def dataset_holder(home: Home, name: str) -> str | None:
    """Who is working on a dataset now, if anyone is."""
    return _holder(home, f"dataset-{name}")


@contextmanager
def idle_home(home: Home) -> Iterator[bool]:
    """Whether no run is alive. None starts until the block ends, so it may touch what datasets share."""
    with home.lock("starting"):
        yield all(_is_free(home, file.stem) for file in home.locks.glob("run-*.lock"))


@contextmanager
def live_run(home: Home, instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Mark a run as alive, after clearing up behind those that were killed."""
    fail_dead_runs(home, instance)
    own = home.lock(f"run-{run_id}")
    with idle_home(home) as is_idle:
        if is_idle:
            _sweep(home.artifacts, home.countbench, home.downloads, home.embeddings)
            with home.lock("mlflow"):
                sweep_drafts(home.root, f"*-{home.database.name}*")
        own.acquire()
    try:
        yield
    finally:
        with home.lock("starting"):
            own.release()
            Path(own.lock_file).unlink(missing_ok=True)


def fail_dead_runs(home: Home, instance: dg.DagsterInstance) -> None:
    """Dagster would show a run whose process is gone as in progress for ever."""
    with home.lock("starting"):
        for file in home.locks.glob("run-*.lock"):
            if _is_free(home, file.stem):
                run = instance.get_run_by_id(file.stem.removeprefix("run-"))
                if run and not run.is_finished:
                    instance.report_run_failed(run, "Its process ended before the run did.")
                file.unlink(missing_ok=True)
        for record in instance.get_run_records(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTING])):
            if time.time() - record.update_timestamp.timestamp() > SECONDS_TO_START:
                instance.report_run_failed(record.dagster_run, "Its process never started.")


def _sweep(*folders: Path) -> None:
    for folder in {draft.parent for root in folders for draft in root.rglob(f"{PARTIAL}*")}:
        sweep_drafts(folder)
