"""The collections that one run of the app may open: the folder that it was given, and what was uploaded."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

from countpipe.app.collection import Collection, NotFound
from countpipe.app.schema import CollectionEntry
from countpipe.app.store import FILE_NAME, Store
from countpipe.errors import CountpipeError
from countpipe.home import Home

BUILT_IN_DATASETS = ("shapes", "coco")


class Library:
    def __init__(self, home: Home, folder: Path | None = None) -> None:
        self.home, self.place = home, home.data / "app"
        self._open: dict[str, Collection] = {}
        self._opening = threading.Lock()
        self.given = self._name_for(folder) if folder else None

    def __getitem__(self, name: str) -> Collection:
        with self._opening:
            if name not in self._open:
                if name not in self._stored_names() or not self._may_open(name):
                    raise NotFound("those photos are not open here: start the app with their folder")
                collection = Collection(self.place / name)
                collection.rescan()
                self._open[name] = collection
            return self._open[name]

    def close(self) -> None:
        for collection in self._open.values():
            collection.store.close()

    def entries(self) -> list[CollectionEntry]:
        """The most recently changed first."""
        if self.given:
            self[self.given]  # Its photos are listed when it is first opened.
        entries = []
        for name in sorted(self._stored_names(), key=lambda name: -(self.place / name / FILE_NAME).stat().st_mtime):
            with suppress(CountpipeError, OSError), closing(self._store(name)) as store, store.transaction():
                if name == self.given or (store.folder() is None and store.number_of_photos()):
                    entries.append(CollectionEntry(name=name, photos=store.number_of_photos()))
        return entries

    def create(self, wanted: str) -> Collection:
        with self.home.lock("app"):
            self._store(name := next(filter(self._is_free, _names_like(wanted)))).close()
        return self[name]

    def _store(self, name: str) -> Store:
        return Store(self.place / name / FILE_NAME)

    def _stored_names(self) -> list[str]:
        return sorted(file.parent.name for file in self.place.glob(f"*/{FILE_NAME}"))

    def _folder_of(self, name: str) -> Path | None:
        with closing(self._store(name)) as store, store.transaction():
            return Path(os.fsdecode(folder)) if (folder := store.folder()) else None

    def _may_open(self, name: str) -> bool:
        return name == self.given or self._folder_of(name) is None

    def _is_free(self, name: str) -> bool:
        """A collection's name is also its dataset's, so it must be free in both places."""
        taken = [*BUILT_IN_DATASETS, *self._stored_names(), *(path.name for path in self.home.datasets.glob("*"))]
        return name.casefold() not in map(str.casefold, taken)

    def _name_for(self, folder: Path) -> str:
        """The folder's collection. One whose folder of the same name is gone is taken to have moved here."""
        if not (folder := folder.expanduser().resolve()).is_dir():
            raise CountpipeError(f"{folder} is not a folder")
        with self.home.lock("app"):
            folders = {}
            for name in self._stored_names():
                try:
                    folders[name] = self._folder_of(name)
                except (CountpipeError, OSError):
                    # Starting afresh beside work that cannot be read would look like losing it.
                    if re.fullmatch(rf"{re.escape(next(_names_like(folder.name)))}(-\d+)?", name):
                        raise
            same = (name for name, known in folders.items() if known == folder)
            moved = (name for name, old in folders.items() if old and old.name == folder.name and not old.exists())
            name = next(same, None) or next(moved, None) or next(filter(self._is_free, _names_like(folder.name)))
            with closing(self._store(name)) as store, store.transaction():
                store.save_folder(os.fsencode(folder))
        return name


def _names_like(wanted: str) -> Iterator[str]:
    name = re.sub(r"[^\w.-]+", "-", wanted).strip(".-")[:50] or "photos"
    yield name
    yield from (f"{name}-{number}" for number in count(2))
