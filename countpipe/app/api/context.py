"""What the routes share."""

import threading
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Path, Request

from countpipe.app.checked import write_dataset
from countpipe.app.collection import Collection
from countpipe.app.counting import Counting
from countpipe.app.learning import Learning
from countpipe.app.library import Library


@dataclass(frozen=True)
class Services:
    library: Library
    counting: Counting
    learning: Learning
    _unwritten: set[str] = field(default_factory=set)
    _writing: threading.Lock = field(default_factory=threading.Lock)

    def write_dataset(self, collection: Collection) -> None:
        """Calls that queue up during one write are all served by the next."""
        self._unwritten.add(collection.name)
        with self._writing:
            if collection.name in self._unwritten:
                self._unwritten.remove(collection.name)
                write_dataset(collection, keep_unlisted=self.learning.is_running())


async def _services(request: Request) -> Services:
    return request.app.state.services


App = Annotated[Services, Depends(_services)]


def _collection(app: App, name: str) -> Collection:
    return app.library[name]


Open = Annotated[Collection, Depends(_collection)]
Id = Annotated[int, Path(ge=0, lt=2**53)]
