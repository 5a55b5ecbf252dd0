"""Where everything is written: ``COUNTPIPE_HOME``, or the current folder."""

from __future__ import annotations

import os
from pathlib import Path

from filelock import BaseFileLock, FileLock

from countpipe.files import DATA_FOLDER


class Home:
    def __init__(self, root: str | Path | None = None) -> None:
        self.root = Path(root or os.environ.get("COUNTPIPE_HOME") or ".").expanduser().resolve()
        self.database = self.root / "mlflow.db"
        self.data = self.root / DATA_FOLDER
        self.artifacts = self.data / "artifacts"
        self.countbench = self.data / "countbench"
        self.dagster = self.data / "dagster"
        self.datasets = self.data / "datasets"
        self.downloads = self.data / "downloads"
        self.embeddings = self.data / "embeddings"
        self.locks = self.data / "locks"

    def lock(self, name: str) -> BaseFileLock:
        """A file lock, which the system releases however its holder ends."""
        self.locks.mkdir(parents=True, exist_ok=True)
        return FileLock(self.locks / f"{name}.lock")
