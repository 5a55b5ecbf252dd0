"""``countpipe run --progress json``: a run's progress and outcome as JSON lines, for another program to follow."""

import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from countpipe import progress
from countpipe.cli.failures import plain_message
from countpipe.pipeline.watching import STEP_WATCHERS

SECONDS_BETWEEN_REPEATS = 2


class _Lines:
    def __init__(self) -> None:
        # Dagster redirects the real stdout while a step runs, and nothing else may write among these lines.
        self._pipe: int | None = os.dup(sys.stdout.fileno())
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        self._writing = threading.RLock()
        self._latest: dict[str, Any] = {"event": "progress", "step": "Starting", "share": None}
        self.ended = threading.Event()

    def on_step(self, step: str) -> None:
        self._latest = self._latest | {"step": step, "share": None}
        self._write(self._latest)

    def on_share(self, description: str, share: float) -> None:
        if (share := round(share, 2)) != self._latest["share"]:
            self._latest = self._latest | {"share": share}
            self._write(self._latest)

    def repeat_latest(self) -> None:
        """Only a write shows that the reader has gone."""
        while not self.ended.is_set():
            self._write(self._latest)
            self.ended.wait(SECONDS_BETWEEN_REPEATS)

    def end(self, event: dict[str, Any]) -> None:
        with self._writing:
            self._write(event)
            self._pipe = None

    def _write(self, event: dict[str, Any]) -> None:
        with self._writing:
            if self._pipe is not None:
                try:
                    os.write(self._pipe, json.dumps(event).encode() + b"\n")
                except BrokenPipeError:
                    self._pipe = None
                    os.kill(os.getpid(), signal.SIGTERM)


@contextmanager
def json_progress() -> Iterator[Callable[[dict[str, Any]], None]]:
    """Yields the function that writes the last line. If the block raises, the last line says why."""
    lines = _Lines()
    STEP_WATCHERS.append(lines.on_step)
    progress.WATCHERS.append(lines.on_share)
    threading.Thread(target=lines.repeat_latest, daemon=True).start()
    try:
        yield lambda outcome: lines.end({"event": "finished", **outcome})
    except KeyboardInterrupt:
        lines.end({"event": "failed", "error": "the run was stopped"})
        raise
    except Exception as error:
        lines.end({"event": "failed", "error": plain_message(error) or f"an unexpected fault: {error}"})
        raise
    finally:
        lines.ended.set()
