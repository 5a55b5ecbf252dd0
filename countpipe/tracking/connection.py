"""Opening MLflow: the home's own database, or whatever ``MLFLOW_TRACKING_URI`` names."""

from __future__ import annotations

import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from urllib.parse import quote, urlsplit

# MLflow's defaults wait minutes for a server that is down.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "1")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from countpipe.errors import CountpipeError
from countpipe.files import DATA_FOLDER, atomically
from countpipe.home import Home

logging.getLogger("mlflow").setLevel(logging.ERROR)

_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def outside_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def database_uri(home: Home) -> str:
    return f"sqlite:///{quote(home.database.as_posix(), safe='/: ')}"


def connect(home: Home) -> MlflowClient:
    if uri := outside_uri():
        return MlflowClient(uri)
    with home.lock("mlflow"):
        if not home.database.exists():
            _create_database(home)
        _follow_move(home)
    return MlflowClient(database_uri(home), database_uri(home))


def _create_database(home: Home) -> None:
    """Under another name first, since MLflow cannot finish a schema that a crash interrupted."""
    from mlflow.store.db.utils import _initialize_tables
    from sqlalchemy import URL, create_engine

    with atomically(home.database) as draft:
        engine = create_engine(URL.create("sqlite", database=str(draft)))
        _initialize_tables(engine)
        engine.dispose()


def _follow_move(home: Home) -> None:
    """MLflow stores absolute paths. If the home has moved, point them at where it is now."""
    marker, here = f"/{DATA_FOLDER}/{home.artifacts.name}/", f"{home.artifacts.as_uri()}/"
    try:
        with closing(sqlite3.connect(home.database, timeout=60)) as database, database:
            stored = database.execute(
                "SELECT artifact_location FROM experiments WHERE instr(artifact_location, ?)", [marker]
            )
            for old in {location.rpartition(marker)[0] + marker for (location,) in stored} - {here}:
                for table, column in _PATH_COLUMNS:
                    database.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE instr({column}, :old) = 1",
                        {"old": old, "new": here},
                    )
    except sqlite3.Error as error:
        raise CountpipeError(f"{home.database} cannot be used: {error}") from None


@contextmanager
def explained() -> Iterator[None]:
    """Turn MLflow's errors into a message that names the server, and not any password in its address."""
    try:
        yield
    except MlflowException as error:
        address = urlsplit(outside_uri() or "")
        where = f" at {address.netloc.rpartition('@')[2]}" if address.netloc else ""
        if "Max retries exceeded" in error.message or "timeout" in error.message:
            raise CountpipeError(f"MLflow{where} cannot be reached. Run again once it is up: no work is lost") from None
        message = error.message.replace(address.password, "***") if address.password else error.message
        raise CountpipeError(f"MLflow{where}: {message}") from None
