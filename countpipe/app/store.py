"""A collection's SQLite file. A transaction is on disk when it ends, and one that is cut short leaves no trace."""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

from countpipe.app.stored import Plan, Suggestion, Work
from countpipe.errors import CountpipeError

FORMAT = 1
FILE_NAME = "corrections.sqlite"
_TABLES = (
    "collection (key TEXT, folder BLOB, plan TEXT, revision INTEGER)",
    # A person's work belongs to a photo's content, so it follows a renamed file and not a replaced one.
    "work (content TEXT PRIMARY KEY, name TEXT, bytes INTEGER, work TEXT)",
    "edits (id TEXT PRIMARY KEY) WITHOUT ROWID",
    "suggestions (content TEXT, object INTEGER, question TEXT, suggestion TEXT, PRIMARY KEY (content, object))",
    """photos (
        id INTEGER PRIMARY KEY, path BLOB, uploaded INTEGER, stamp TEXT, revision INTEGER, gone INTEGER DEFAULT 0,
        waiting INTEGER DEFAULT 1, content TEXT, width INTEGER, height INTEGER, error TEXT, summary TEXT,
        UNIQUE (path, uploaded)
    )""",
)
UNREAD = {"content": None, "width": None, "height": None, "error": None, "summary": None, "waiting": 1, "gone": 0}
"""The columns of a photo whose file is new or has changed."""


class PhotoRecord(NamedTuple):
    id: int
    path: bytes
    uploaded: bool
    stamp: str
    revision: int
    gone: bool
    waiting: bool
    content: str | None
    width: int
    height: int
    error: str | None
    summary: str | None


class Store:
    """Every method but ``transaction`` is called inside a transaction."""

    def __init__(self, file: Path) -> None:
        self.file, self._lock, self._revision = file, threading.RLock(), 0
        file.parent.mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(file, timeout=30, isolation_level=None, check_same_thread=False)
        with self.transaction():
            if (version := self._one("PRAGMA user_version")) > FORMAT:
                raise CountpipeError(f"{file} is in format {version}, newer than this countpipe: upgrade it")
            if version == 0:
                for table in _TABLES:
                    self._db.execute(f"CREATE TABLE {table}")
                self._db.execute("CREATE INDEX by_content ON photos (content)")
                self._db.execute("CREATE INDEX by_revision ON photos (revision)")
                self._db.execute("INSERT INTO collection VALUES (?, NULL, ?, 1)", (uuid4().hex, "{}"))
                self._db.execute(f"PRAGMA user_version = {FORMAT}")

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """It keeps out other threads and other processes. One inside another is part of the outer one."""
        with self._lock:
            if self._db.in_transaction:
                yield
                return
            try:
                self._db.execute("BEGIN IMMEDIATE")
                self._revision = 0
                with self._db:
                    yield
            except sqlite3.DatabaseError as error:
                raise OSError(f"{self.file} cannot be used: {error}") from error

    def _one(self, query: str, *values: Any) -> Any:
        row = self._db.execute(query, values).fetchone()
        return row and row[0]

    def _new_revision(self) -> int:
        """One number for all that a transaction changes, by which a browser asks what is new."""
        if not self._revision:
            self._db.execute("UPDATE collection SET revision = revision + 1")
            self._revision = self.revision()
        return self._revision

    def revision(self) -> int:
        return self._one("SELECT revision FROM collection")

    def key(self) -> str:
        return self._one("SELECT key FROM collection")

    def folder(self) -> bytes | None:
        return self._one("SELECT folder FROM collection")

    def save_folder(self, folder: bytes) -> None:
        self._db.execute("UPDATE collection SET folder = ?", (folder,))

    def plan(self) -> Plan:
        return Plan.model_validate_json(self._one("SELECT plan FROM collection"))

    def save_plan(self, plan: Plan) -> None:
        self._new_revision()
        self._db.execute("UPDATE collection SET plan = ?", (plan.model_dump_json(),))

    def photos(self, where: str = "NOT gone", *values: Any) -> list[PhotoRecord]:
        return list(map(PhotoRecord._make, self._db.execute(f"SELECT * FROM photos WHERE {where}", values)))

    def number_of_photos(self, where: str = "NOT gone") -> int:
        return self._one(f"SELECT count(*) FROM photos WHERE {where}")

    def add_photos(self, photos: Iterable[tuple[bytes, bool, str]]) -> None:
        self._db.executemany(
            "INSERT INTO photos (path, uploaded, stamp, revision) VALUES (?, ?, ?, ?)",
            [(*photo, self._new_revision()) for photo in photos],
        )

    def update_photo(self, photo_id: int, columns: Mapping[str, Any]) -> None:
        changes = "".join(f"{column} = ?, " for column in columns)
        values = (*columns.values(), self._new_revision(), photo_id)
        self._db.execute(f"UPDATE photos SET {changes}revision = ? WHERE id = ?", values)

    def forget_summaries(self) -> None:
        self._db.execute(
            "UPDATE photos SET summary = NULL, error = NULL, waiting = 1, revision = ? "
            "WHERE summary IS NOT NULL OR NOT waiting",
            (self._new_revision(),),
        )

    def work(self, content: str | None) -> Work:
        return Work.model_validate_json(self._one("SELECT work FROM work WHERE content = ?", content) or "{}")

    def all_work(self) -> Iterator[tuple[str, str, Work]]:
        """Each photo's content, name and work, oldest first, whether or not its file is still there."""
        for content, name, work in self._db.execute("SELECT content, name, work FROM work ORDER BY rowid").fetchall():
            yield content, name, Work.model_validate_json(work)

    def sizes_worked_on(self) -> set[int]:
        return {size for (size,) in self._db.execute("SELECT bytes FROM work")}

    def save_work(self, content: str, name: str, size: int, work: Work) -> None:
        self._db.execute(
            "INSERT INTO work VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET work = excluded.work",
            (content, name, size, work.model_dump_json()),
        )

    def is_new_edit(self, edit_id: str) -> bool:
        return self._db.execute("INSERT OR IGNORE INTO edits VALUES (?)", (edit_id,)).rowcount == 1

    def suggestions(self, content: str | None, questions: Mapping[int, str]) -> dict[int, Suggestion]:
        """Those that answer today's question about each object."""
        rows = self._db.execute("SELECT object, question, suggestion FROM suggestions WHERE content = ?", (content,))
        return {one: Suggestion.model_validate_json(text) for one, asked, text in rows if questions.get(one) == asked}

    def save_suggestion(self, content: str, object_id: int, question: str, suggestion: Suggestion) -> None:
        values = (content, object_id, question, suggestion.model_dump_json())
        self._db.execute("INSERT OR REPLACE INTO suggestions VALUES (?, ?, ?, ?)", values)
