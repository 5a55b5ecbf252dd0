"""One plain line for each failure that is not a bug."""

import errno
import sqlite3
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from countpipe.errors import CountpipeError
from countpipe.files import PARTIAL


def plain_message(error: Exception) -> str | None:
    """None if only a traceback can explain it. Libraries wrap errors in their own, so the causes are read too."""
    if isinstance(error, CountpipeError):
        return str(error)
    for cause in _causes(error):
        if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
            return _disk_is_full(cause.filename2 or cause.filename)
        if isinstance(cause, sqlite3.Error):
            code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_FULL:
                return _disk_is_full(None)
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                return (
                    f"a database in the home folder is damaged ({cause}): restore mlflow.db from a backup, or, if "
                    "`countpipe models list` works, move Dagster's history in countpipe-data/dagster away"
                )
            if isinstance(cause, sqlite3.OperationalError):
                return f"a database in the home folder cannot be used: {cause}"
    if isinstance(error, ModuleNotFoundError) and not find_spec("dagster"):
        return f"this install only counts, and has no {error.name}: install the whole of countpipe for the rest"
    return str(error) if isinstance(error, OSError) else None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _disk_is_full(file: object) -> str:
    where = ""
    if isinstance(file, str | Path):
        where = f" that holds {Path(file).parent if Path(file).name.startswith(PARTIAL) else file}"
    return f"the disk{where} is full. What was finished is kept: free some space and run the command again"
