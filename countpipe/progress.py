"""Progress on stderr, and work spread over the cores."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits
from tqdm import tqdm

T = TypeVar("T")
R = TypeVar("R")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def progress(description: str, total: int | None, **options: Any) -> tqdm:
    """A bar that appears only if the work takes a moment, and writes rarely when stderr is a log."""
    return tqdm(desc=description, total=total, delay=2, mininterval=0.2 if os.isatty(2) else 10, **options)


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
