"""Opening MLflow: the home's own database, or whatever ``MLFLOW_TRACKING_URI`` names."""

from __future__ import annotations

import logging
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

# MLflow's defaults wait minutes for a server that is down.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "1")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")

import sqlalchemy
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from countpipe.errors import CountpipeError
from countpipe.files import DATA_FOLDER, atomically
from countpipe.home import Home

# It would log a traceback for each error that it also raises.
logging.getLogger("mlflow").setLevel(logging.CRITICAL)

_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
_POOL = "MLFLOW_SQLALCHEMYSTORE_POOLCLASS"
_STORAGE_LIBRARIES = ("boto3", "botocore")
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def outside_uri() -> str | None:
    uri = os.environ.get("MLFLOW_TRACKING_URI") or None
    # SQLAlchemy's default driver differs between its versions; this is the one that the extra installs.
    return re.sub("^postgres(ql)?:", "postgresql+psycopg2:", uri) if uri and not find_spec("psycopg") else uri


def database_uri(home: Home) -> str:
    return _sqlite_uri(home.database)


def _sqlite_uri(file: Path) -> str:
    return f"sqlite:///{quote(file.as_posix(), safe='/: ')}"


def _is_database(uri: str) -> bool:
    return uri.partition(":")[0].partition("+")[0] in _DATABASES


def artifact_location(home: Home, experiment: str) -> str | None:
    """Where a new experiment keeps its files. None leaves that to the MLflow server."""
    if root := os.environ.get("COUNTPIPE_ARTIFACTS"):
        return f"{root.rstrip('/')}/{experiment}" if "://" in root else (Path(root).resolve() / experiment).as_uri()
    return (home.artifacts / experiment).as_uri() if _is_database(outside_uri() or "sqlite:") else None


def require_storage_driver(location: str) -> None:
    if location.startswith("s3:") and not find_spec("boto3"):
        raise CountpipeError(f"{location} needs the package boto3: install countpipe with its extra, countpipe[s3]")


def connect(home: Home) -> MlflowClient:
    if uri := outside_uri():
        if _is_database(uri):
            _try_database(uri)
        return MlflowClient(uri)
    if not home.database.exists() or all(os.access(path, os.W_OK) for path in (home.root, home.database)):
        with home.lock("mlflow"):
            if not home.database.exists():
                _create_database(home)
            _follow_move(home)
    _try_database(database_uri(home))
    return MlflowClient(database_uri(home), database_uri(home))


def _try_database(uri: str) -> None:
    """MLflow would try a database that is down or damaged for a minute and a half."""
    try:
        with sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).connect() as connection:
            sqlalchemy.inspect(connection).get_table_names()
    except ImportError as error:
        advice = "countpipe with its extra, countpipe[postgres]" if uri.startswith("postgres") else "it"
        raise CountpipeError(f"MLFLOW_TRACKING_URI needs the package {error.name}: install {advice}") from None


def _create_database(home: Home) -> None:
    """Under another name first, since MLflow cannot finish a schema that a crash interrupted."""
    pool = os.environ.get(_POOL)
    os.environ[_POOL] = "NullPool"  # No connection stays open, so the file can be renamed, on Windows too.
    try:
        with atomically(home.database) as draft:
            MlflowClient(_sqlite_uri(draft), _sqlite_uri(draft)).search_experiments()
    finally:
        del os.environ[_POOL]
        os.environ.update({_POOL: pool} if pool else {})


def moved_here(uri: str, home: Home) -> str:
    """A stored address of a file in the home's own registry, as it is now that the home may have moved."""
    _, marker, rest = uri.rpartition(f"/{DATA_FOLDER}/{home.artifacts.name}/")
    return f"{home.artifacts.as_uri()}/{rest}" if marker and uri.startswith("file:") and not outside_uri() else uri


def _follow_move(home: Home) -> None:
    """MLflow stores absolute paths, and has no call that changes them. Its UI and its server need them right."""
    with closing(sqlite3.connect(home.database, timeout=60)) as database, database:
        for (old,) in database.execute("SELECT artifact_location FROM experiments").fetchall():
            if (new := moved_here(old, home)) != old:
                for table, column in _PATH_COLUMNS:
                    database.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE instr({column} || '/', :old || '/') = 1",
                        {"old": old, "new": new},
                    )


@contextmanager
def explained() -> Iterator[None]:
    """Turn the errors of MLflow and its stores into one line that names the place, and not any password."""
    try:
        yield
    except (MlflowException, sqlalchemy.exc.SQLAlchemyError, sqlite3.Error) as error:
        raise CountpipeError(_explanation(error)) from None
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name in _STORAGE_LIBRARIES:
            require_storage_driver("s3://")
        if type(error).__module__.partition(".")[0] in _STORAGE_LIBRARIES:
            raise CountpipeError(f"the models' files on S3 cannot be used: {error}") from None
        raise


def _explanation(error: BaseException) -> str:
    cause = error
    while cause.__cause__ and not isinstance(cause, sqlite3.Error | sqlalchemy.exc.DBAPIError):
        cause = cause.__cause__
    from_driver = cause if isinstance(cause, sqlite3.Error) else getattr(cause, "orig", None)
    message = " ".join(str(from_driver or error).split())
    address = urlsplit(outside_uri() or "")
    for password in filter(None, (address.password, unquote(address.password or ""))):
        message = message.replace(password, "***")
    if isinstance(from_driver, sqlite3.Error):
        is_damaged = "malformed" in message or "not a database" in message or "no such table" in message
        advice = ". Restore it from a backup, or move it away and run again to start a new registry"
        return f"MLflow's database {address.path[1:] or 'mlflow.db'} " + (
            f"is damaged ({message}){advice}" if is_damaged else f"cannot be used: {message}"
        )
    where = f" at {address.netloc.rpartition('@')[2]}" if address.netloc else ""
    if any(sign in message for sign in ("Max retries exceeded", "timeout", "Connection refused")):
        return f"MLflow{where} cannot be reached. Run again once it is up: no work is lost"
    return f"MLflow{where}: {message}"
