"""What every counter offers. Evaluation, the command and the server all predict through ``answer``."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from countpipe.counting.bundle import GRAPH, Manifest
from countpipe.counting.result import FIELDS, Count
from countpipe.counting.views import View, checked_region
from countpipe.data.names import canonical
from countpipe.data.photos import Box, Photo, PhotoSource, find_photos
from countpipe.encoders.runtime import open_session
from countpipe.encoders.spec import EncoderSpec
from countpipe.encoders.text import text_encoder
from countpipe.errors import InputError
from countpipe.progress import in_threads, progress

if TYPE_CHECKING:
    import pandas as pd


class Row(NamedTuple):
    """One object in one photo of a batch: its result, or why it has none."""

    source: PhotoSource
    image: str
    object: str
    result: Count | None
    error: str | None = None

    def fields(self) -> dict[str, Any]:
        answer = (
            {"error": self.error} if self.result is None else {key: getattr(self.result, key) for key in FIELDS[2:]}
        )
        return {"image": self.image, "object": self.object, **answer}


class Counter:
    """Safe to share between threads."""

    spec: EncoderSpec | None = None
    vector_of: Callable[[str], np.ndarray]

    def answer(self, view: View, names: Sequence[str]) -> list[Count]:
        """One result for each canonical name."""
        raise NotImplementedError

    def understand(self, name: str) -> str:
        """The canonical name, or an error if this counter cannot be asked it."""
        self.vector_of(phrase := canonical(name))
        return phrase

    def count(self, photo: PhotoSource, object: str, region: Box | None = None) -> Count:
        """Count one kind of object in a path, bytes, a PIL image or an RGB array."""
        return self.count_objects(photo, [object], region)[object]

    def count_objects(self, photo: PhotoSource, objects: Iterable[str], region: Box | None = None) -> dict[str, Count]:
        """Count several kinds of object with one look at the photo."""
        names = {name: self.understand(name) for name in _several(objects)}
        return dict(zip(names, self.answer(View(Photo(photo), region), list(names.values())), strict=True))

    def count_batch(
        self, photos: PhotoSource | Iterable[PhotoSource], objects: Iterable[str], region: Box | None = None
    ) -> pd.DataFrame:
        """A row for each photo and object. Folders are searched; an unreadable photo has an ``error`` and no count."""
        import pandas as pd

        rows = [row.fields() | {"boxes": row.result and row.result.boxes} for row in self.rows(photos, objects, region)]
        types = dict.fromkeys(("count", "low", "high"), "Int64") | {"estimate": "float64", "error": "str"}
        return pd.DataFrame(rows, columns=[*FIELDS, "boxes", "error"]).astype(types)

    def rows(
        self, photos: PhotoSource | Iterable[PhotoSource], objects: Iterable[str], region: Box | None = None
    ) -> Iterator[Row]:
        """The rows of ``count_batch`` as they are ready, in order, with a photo on each core."""
        names, sources = list(dict.fromkeys(_several(objects))), _labelled_sources(photos)
        region = None if region is None else checked_region(region)
        for name in names:
            self.understand(name)

        def count_one(source: tuple[str, PhotoSource]) -> list[Row]:
            image, photo = source
            try:
                if isinstance(photo, Path) and photo.is_dir():
                    raise InputError(f"there are no photos in {photo}")
                return [
                    Row(photo, image, name, result) for name, result in self.count_objects(photo, names, region).items()
                ]
            except InputError as error:
                return [Row(photo, image, name, None, str(error)) for name in names]

        for rows in progress("Counting", len(sources), iterable=in_threads(count_one, sources), unit="photo"):
            yield from rows


class TrainedCounter(Counter):
    """A counter that runs a saved model's graph."""

    def __init__(self, folder: Path, manifest: Manifest, spec: EncoderSpec | None) -> None:
        self.manifest, self.spec = manifest, spec
        self._session = open_session(folder / GRAPH)
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        if spec:
            self.vector_of = text_encoder(spec).name_vector

    def run(self, batch: dict[str, np.ndarray]) -> list[np.ndarray]:
        return self._session.run(None, {name: batch[name] for name in self._inputs})


def _several(objects: Iterable[str]) -> list[str]:
    if names := [objects] if isinstance(objects, str) else list(objects):
        return names
    raise InputError("name at least one object to count")


def _labelled_sources(photos: Any) -> list[tuple[str, PhotoSource]]:
    is_one = isinstance(photos, str | bytes) or not isinstance(photos, Iterable) or getattr(photos, "ndim", 4) in (2, 3)
    sources: list[tuple[str, PhotoSource]] = []
    for index, photo in enumerate([photos] if is_one else photos):
        if isinstance(photo, str | os.PathLike):
            # A file's name need not be valid text, and a result must be.
            sources += [(os.fsencode(path).decode(errors="backslashreplace"), path) for path in find_photos([photo])]
        else:
            sources.append((f"photo {index}", photo))
    return list(dict(sources).items())
