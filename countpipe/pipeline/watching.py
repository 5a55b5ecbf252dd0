"""Telling whoever waits for a run what it is doing."""

import sys
from collections.abc import Callable

STEP_WATCHERS: list[Callable[[str], None]] = []
"""Each is told, in plain words, what a run starts on."""


def announce(step: str) -> None:
    for watcher in STEP_WATCHERS:
        watcher(step)


def announce_wait(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
    announce(message)
