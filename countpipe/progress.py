"""Progress on stderr, and work spread over the cores."""

from __future__ import annotations

import math
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits
from tqdm import tqdm

T = TypeVar("T")
R = TypeVar("R")

SECONDS_BETWEEN_LOG_LINES = 10
WATCHERS: list[Callable[[str, float], None]] = []
"""Each is told a bar's description and the share that is done, at every step, whether or not the bar is shown."""


def visible_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cpu_quota(root: Path = Path("/")) -> float:
    """The cores that Linux's control groups allow this process: the tightest limit on its group or one above it."""
    try:
        groups = [line.split(":", 2) for line in (root / "proc/self/cgroup").read_text().splitlines()]
    except OSError:
        return math.inf
    quotas = [math.inf]
    for _, controllers, group in groups:
        if controllers and "cpu" not in controllers.split(","):
            continue
        # Version 1 names its controllers, and keeps in two files what version 2 keeps in one.
        mount, files = ("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]) if controllers else ("", ["cpu.max"])
        below_mount = Path(group.lstrip("/"))
        for folder in (root / "sys/fs/cgroup" / mount / level for level in (below_mount, *below_mount.parents)):
            with suppress(OSError, ValueError):  # No limit is "max" in version 2, and -1 in version 1.
                quota, period = map(int, " ".join((folder / name).read_text() for name in files).split())
                quotas += [quota / period] * (quota > 0)
    return min(quotas)


def usable_cores() -> int:
    """``COUNTPIPE_CORES``, or else the cores that this process can see and has the quota for."""
    if chosen := os.environ.get("COUNTPIPE_CORES", "").strip():
        if chosen.isdecimal() and int(chosen) > 0:
            return int(chosen)
        print(f"countpipe: COUNTPIPE_CORES is ignored: it must be 1 or more, not {chosen!r}", file=sys.stderr)
    return math.ceil(min(visible_cores(), cpu_quota()))


CORES = usable_cores()


def share_cores() -> None:
    """Keep numpy's and torch's threads within ``CORES``, and asleep when idle. They read this when imported.

    By default an idle thread spins, which starves the working ones as soon as anything else wants a core.
    """
    settings = {"OMP_WAIT_POLICY": "PASSIVE", "KMP_BLOCKTIME": "0", "OPENBLAS_THREAD_TIMEOUT": "4"}
    if visible_cores() > CORES:
        settings["OMP_NUM_THREADS"] = str(CORES)
    for name, value in settings.items():
        os.environ.setdefault(name, value)


class _LogLines:
    """Stands in for stderr where that is a log: each redrawing of a bar becomes a whole line."""

    def write(self, text: str) -> None:
        if line := text.strip():
            print(line, file=sys.stderr, flush=True)


class _Bar(tqdm):
    def __iter__(self) -> Iterator[Any]:
        with self:  # tqdm's own loop calls ``update`` only when it is time to redraw.
            for item in self.iterable:
                yield item
                self.update()

    def update(self, n: float | None = 1) -> bool | None:
        redrawn = super().update(n)
        self.tell_watchers()
        return redrawn

    def tell_watchers(self) -> None:
        if self.total and not self.disable:
            for watcher in WATCHERS:
                watcher(self.desc, min(1, self.n / self.total))


def progress(description: str, total: int | None, **options: Any) -> tqdm:
    """A bar that appears only if the work takes a moment. In a log, it is a line every ten seconds."""
    if not os.isatty(2):
        in_a_log = {"file": _LogLines(), "mininterval": SECONDS_BETWEEN_LOG_LINES, "ncols": 0, "position": 0}
        options = in_a_log | options
    bar = _Bar(desc=description, total=total, **{"delay": 2, "mininterval": 0.2, "miniters": 1} | options)
    bar.tell_watchers()
    return bar


def in_threads(work: Callable[[T], R], items: Iterable[T], threads: int = CORES) -> Iterator[R]:
    """Results in order. Unlike ``Executor.map`` it runs only a little ahead, so memory stays flat."""
    pending: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(threads)
    limits = threadpool_limits(1, "blas")  # Every core already has a thread of ours.
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) >= 8 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        limits.restore_original_limits()
