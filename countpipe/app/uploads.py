"""Files that are dropped in the browser. They are kept in the home, and never replace one another."""

from __future__ import annotations

import os
import re
import shutil
import threading
from collections.abc import AsyncIterator
from pathlib import Path, PurePosixPath
from uuid import uuid4

from starlette.concurrency import run_in_threadpool

from countpipe.app.scanning import LABEL_SUFFIXES
from countpipe.data.listing import is_hidden
from countpipe.data.photos import SUFFIXES
from countpipe.errors import CountpipeError, InputError
from countpipe.files import PARTIAL, atomically, file_digest

MAX_UPLOAD_BYTES = 200 * 10**6
KEEP_FREE_BYTES = 500 * 10**6
"""Uploads stop before the disk is too full to save corrections."""
UPLOAD_SUFFIXES = SUFFIXES | LABEL_SUFFIXES
MAX_DEPTH, MAX_NAME_BYTES = 12, 200

_FORBIDDEN = re.compile(r'[\0-\x1f\\<>:"|?*]' if os.name == "nt" else r"[\0-\x1f\\]")
_naming = threading.Lock()


def checked_name(name: str) -> PurePosixPath:
    """Characters that no file's name can hold on this system become underscores."""
    name = _FORBIDDEN.sub("_", name)
    parts = name.split("/")
    if len(parts) > MAX_DEPTH or any(not 0 < len(part.encode()) <= MAX_NAME_BYTES or is_hidden(part) for part in parts):
        raise InputError("its name is too long, or leads to a hidden file or out of the folder")
    if (path := PurePosixPath(name)).suffix.lower() not in UPLOAD_SUFFIXES:
        raise InputError("it is neither a photo nor a label file")
    return path


async def receive(folder: Path, name: str, chunks: AsyncIterator[bytes]) -> None:
    """The guard has already refused a body that is over the limit."""
    target = folder / checked_name(name)
    folder.mkdir(parents=True, exist_ok=True)
    if shutil.disk_usage(folder).free < KEEP_FREE_BYTES:
        raise CountpipeError("the disk is nearly full, so no more photos can be added")
    received = folder / f"{PARTIAL}{uuid4().hex}"
    try:
        with received.open("wb") as file:
            async for chunk in chunks:
                file.write(chunk)
        await run_in_threadpool(_keep, received, target)
    finally:
        received.unlink(missing_ok=True)


def _keep(received: Path, wanted: Path) -> None:
    """The same file again is dropped, and another file of the same name gets a number."""
    content, target, number = file_digest(received), wanted, 1
    with _naming:
        while target.exists():
            if target.is_file() and file_digest(target) == content:
                return
            target = wanted.with_stem(f"{wanted.stem}-{(number := number + 1)}")
        with atomically(target) as draft:
            received.replace(draft)
