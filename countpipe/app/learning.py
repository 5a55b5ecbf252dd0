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
from countpipe.app.trained import champion_of, described
from countpipe.app.verdict import conclude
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
                _run_command(collection, objects),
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
        outcome = read_outcome(self.home.datasets / collection.name)
        assert outcome
        return conclude(collection, objects, outcome)


def _run_command(collection: Collection, objects: list[CountedObject]) -> list[str]:
    settings = collection.place / SETTINGS
    options = {"dataset": collection.dataset, "name": collection.name, "model": "point", "progress": "json"}
    options |= {"config": settings} if settings.exists() else {}
    # A model that was picked from another collection has learned this job already, so it is built on.
    picked = [
        one.model.reference for one in objects if one.model and one.model.reference != champion_of(collection.name)
    ]
    options |= {"start-from": picked[0]} if picked and described(picked[0])[1].kind == "point" else {}
    # -P keeps Python files in the current folder, which may be the user's, from being imported.
    return [sys.executable, "-P", "-m", "countpipe.cli", "run", *(f"--{key}={value}" for key, value in options.items())]
