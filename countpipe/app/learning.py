"""Retraining on the checked photos: ``countpipe run`` in a process of its own, which ends when the app does."""

from __future__ import annotations

import json
import logging
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from countpipe.app.checked import write_dataset
from countpipe.app.collection import Collection
from countpipe.app.schema import LearningState
from countpipe.app.stored import CountedObject
from countpipe.app.trained import described, own_models
from countpipe.errors import CountpipeError, InputError
from countpipe.home import Home
from countpipe.reporting.outcome import read_outcome

SETTINGS = "settings.yaml"
"""A file of this name in a collection's folder is the run's ``--config``."""

log = logging.getLogger(__name__)


class Learning:
    """One run at a time, since each uses every core."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self._states: dict[str, LearningState] = {}
        self._starting = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._was_stopped = False

    def is_running(self) -> bool:
        return any(state.status == "running" for state in list(self._states.values()))

    def state(self, collection: Collection) -> LearningState:
        state = self._states.get(collection.name, LearningState())
        return state.model_copy(update={"has_report": self.report(collection) is not None})

    def report(self, collection: Collection) -> Path | None:
        outcome = read_outcome(self.home.datasets / collection.name)
        return outcome.report if outcome and outcome.report.is_file() else None

    def start(self, collection: Collection) -> None:
        with self._starting:
            if self.is_running():
                raise InputError("it is already learning: wait for that to finish")
            if not write_dataset(collection):
                raise InputError("mark at least one photo as checked first")
            with collection.store.transaction():
                objects = collection.store.plan().objects
            self._process = process = subprocess.Popen(
                _run_command(collection),
                env=os.environ | {"COUNTPIPE_HOME": str(self.home.root)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
            )
            self._was_stopped = False
            self._states[collection.name] = LearningState(status="running", message="Getting ready")
            threading.Thread(target=self._follow, args=(collection, objects, process), daemon=True).start()

    def stop(self) -> None:
        if self._process:
            self._was_stopped = True
            self._process.terminate()

    def _follow(self, collection: Collection, objects: list[CountedObject], process: subprocess.Popen[bytes]) -> None:
        assert process.stdout
        event: dict[str, Any] = {}
        try:
            with process:
                for line in process.stdout:
                    with suppress(ValueError):  # A library's stray line.
                        event = json.loads(line)
                        if event["event"] == "progress":
                            state = LearningState(status="running", message=event["step"], share_done=event["share"])
                            self._states[collection.name] = state
            state = self._conclude(collection, objects, event)
        except Exception as error:  # Whatever happened, the page must not wait for ever.
            if not isinstance(error, CountpipeError):
                log.exception("Learning failed")
            state = LearningState(status="failed", message=f"It could not learn: {error}")
        self._states[collection.name] = state

    def _conclude(self, collection: Collection, objects: list[CountedObject], last: dict[str, Any]) -> LearningState:
        if last.get("event") != "finished":
            if self._was_stopped:
                return LearningState(message="Learning was stopped. Nothing has changed")
            raise CountpipeError(last.get("error", "training ended early, perhaps for lack of memory"))
        from countpipe.app.verdict import conclude  # It brings pandas, which opening a folder need not wait for.

        outcome = read_outcome(self.home.datasets / collection.name)
        assert outcome
        return conclude(collection, objects, outcome)


def _run_command(collection: Collection) -> list[str]:
    settings = collection.place / SETTINGS
    options = {"dataset": collection.dataset, "name": collection.name, "model": "point", "progress": "json"}
    options |= {"config": settings} if settings.exists() else {}
    options |= {"start-from": start} if (start := _starting_point(collection)) else {}
    # -P keeps Python files in the current folder, which may be the user's, from being imported.
    return [sys.executable, "-P", "-m", "countpipe.cli", "run", *(f"--{key}={value}" for key, value in options.items())]


def _starting_point(collection: Collection) -> str | None:
    """A model that was picked from another dataset has learned this job already, so every run builds on it."""
    with collection.store.transaction():
        plan = collection.store.plan()
        references = [one.model.reference for one in plan.objects if one.model]
        if picked := [one for one in references if one not in own_models(collection.name)]:
            plan.start_from = picked[0]
            collection.store.save_plan(plan)
    with suppress(CountpipeError):  # It has been removed since.
        if plan.start_from and described(plan.start_from)[1].kind == "point":
            return plan.start_from
    return None
