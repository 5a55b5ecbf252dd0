"""Writing that a crash cannot leave half done, and digests."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

DATA_FOLDER = "countpipe-data"
"""Holds what countpipe writes in a home, so it is never read as part of a dataset."""
PARTIAL = ".partial-"


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Yield a path to write a file or a folder to. It becomes ``target`` only if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"{PARTIAL}{uuid4().hex[:8]}-{target.name}")
    try:
        yield draft
        if draft.is_dir():
            _remove(target)
        else:
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
        draft.replace(target)
    finally:
        _remove(draft)


def write_text(target: Path, text: str) -> None:
    with atomically(target) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(target: Path, value: object) -> None:
    write_text(target, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def sweep_drafts(folder: Path, pattern: str = "*") -> None:
    """Remove what killed writers left in a folder. The caller holds the lock that keeps live ones out."""
    for draft in folder.glob(f"{PARTIAL}{pattern}"):
        _remove(draft)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def digest(*values: object) -> str:
    """A short fingerprint of values that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]
