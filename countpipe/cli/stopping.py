"""Stopping a command by Ctrl-C or SIGTERM."""

import os
import signal
import sys
import threading
from typing import Any

SECONDS_TO_REPEAT = 0.1


def repeat_if_swallowed(lost: Any) -> None:
    """For ``sys.unraisablehook``: Python drops an interrupt that lands in a finalizer, and the work would go on."""
    # Dagster's interrupt is known by its name, since counting never imports Dagster.
    if lost.exc_type.__name__ in ("KeyboardInterrupt", "DagsterExecutionInterruptedError"):
        repeat = threading.Timer(SECONDS_TO_REPEAT, os.kill, (os.getpid(), signal.SIGTERM))
        repeat.daemon = True
        repeat.start()
    else:
        sys.__unraisablehook__(lost)
