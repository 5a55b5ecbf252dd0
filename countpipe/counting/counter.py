"""What every counter offers. Evaluation, the command and the server all predict through ``answer``."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from countpipe.counting.bundle import GRAPH, Manifest
from countpipe.counting.query import Examples, Query
from countpipe.counting.regions import Region, is_polygon, window_for
from countpipe.counting.result import FIELDS, PLACE_FIELDS, REVIEW_FIELDS, Count, within
from countpipe.counting.views import View
from countpipe.data.names import canonical, former_spellings
from countpipe.data.photos import Box, Photo, PhotoSource, find_photos
from countpipe.encoders.runtime import open_session
from countpipe.encoders.spec import EncoderSpec
from countpipe.encoders.text import text_encoder
from countpipe.errors import InputError
from countpipe.progress import in_threads, progress

if TYPE_CHECKING:
    import pandas as pd

Objects = str | Iterable[str] | None
GivenExamples = Examples | Iterable[Box] | None

UNNAMED = "object"
"""The label of what is counted by example with no name."""
KEPT_VIEWS = 8


class Row(NamedTuple):
    """One object in one photo of a batch: its result, or why it has none."""

    source: PhotoSource
    image: str
    object: str
    result: Count | None
    error: str | None = None

    def fields(self) -> dict[str, Any]:
        keys = (*FIELDS[2:], *PLACE_FIELDS, *REVIEW_FIELDS)
        answer = {"error": self.error} if self.result is None else {key: getattr(self.result, key) for key in keys}
        return {"image": self.image, "object": self.object, **answer}


class Counter:
    """Safe to share between threads."""

    spec: EncoderSpec | None = None
    vector_of: Callable[[str], np.ndarray]
    fast = False
    only_object: str | None = None
    """What a model of one object counts when no object is named."""

    @property
    def encoders(self) -> list[EncoderSpec]:
        """Every encoder that it may run to answer a name."""
        return [self.spec] if self.spec else []

    def answer(self, view: View, queries: Sequence[Query]) -> list[Count]:
        """One result for each query, for the whole view. Names are canonical."""
        raise NotImplementedError

    def understand(self, name: str) -> str:
        """The canonical name, or an error if this counter cannot be asked it."""
        return canonical(name)

    def queries(
        self, objects: Objects = None, region: Region | None = None, examples: Examples | None = None
    ) -> dict[str, Query]:
        """What a user asked, checked, under the label that each answer will have."""
        names = list(dict.fromkeys([objects] if isinstance(objects, str) else () if objects is None else objects))
        if examples is not None:
            if len(names) > 1:
                raise InputError("examples show one kind of object, so give them one name at most")
            return {name: Query(name, examples, region) for name in names or [UNNAMED]}
        if not names and self.only_object:
            names = [self.only_object]
        if not names:
            raise InputError("name at least one object to count, or box some examples")
        return {name: Query(self.understand(name), None, region) for name in names}

    def look(self, photo: Photo | PhotoSource) -> Look:
        """A photo that keeps what has been encoded of it, to be asked one question after another."""
        return Look(self, photo if isinstance(photo, Photo) else Photo(photo))

    def count(
        self,
        photo: PhotoSource,
        object: str | None = None,
        region: Region | None = None,
        *,
        examples: GivenExamples = None,
    ) -> Count:
        """Count one kind of object in a path, bytes, a PIL image or an RGB array."""
        return self.look(photo).count(object, region, examples=examples)

    def count_objects(self, photo: PhotoSource, objects: Objects, region: Region | None = None) -> dict[str, Count]:
        """Count several kinds of object with one look at the photo."""
        return self.look(photo).count_objects(objects, region)

    def count_batch(
        self,
        photos: PhotoSource | Iterable[PhotoSource],
        objects: Objects = None,
        region: Region | None = None,
        *,
        examples: GivenExamples = None,
    ) -> pd.DataFrame:
        """A row for each photo and object. Folders are searched; an unreadable photo has an ``error`` and no count."""
        import pandas as pd

        rows = [
            dict.fromkeys(PLACE_FIELDS) | row.fields() | {"scores": row.result and row.result.scores}
            for row in self.rows(photos, objects, region, examples=examples)
        ]
        types = dict.fromkeys(("count", "low", "high"), "Int64") | dict.fromkeys(("error", "reason"), "str")
        columns = [*FIELDS, "boxes", "error", "points", "scores", *REVIEW_FIELDS]
        return pd.DataFrame(rows, columns=columns).astype(types | {"estimate": "float64", "needs_review": "boolean"})

    def rows(
        self,
        photos: PhotoSource | Iterable[PhotoSource],
        objects: Objects = None,
        region: Region | None = None,
        *,
        examples: GivenExamples = None,
    ) -> Iterator[Row]:
        """The rows of ``count_batch`` as they are ready, in order, with a photo on each core.

        Examples that are only boxes are in the first photo.
        """
        sources = _labelled_sources(photos)
        if examples is not None and not isinstance(examples, Examples):
            if not sources:
                return
            examples = Examples(sources[0][1], examples)
        queries = self.queries(objects, region, examples)

        def count_one(source: tuple[str, PhotoSource]) -> list[Row]:
            image, photo = source
            try:
                if isinstance(photo, Path) and photo.is_dir():
                    raise InputError(f"there are no photos in {photo}")
                return [Row(photo, image, label, result) for label, result in self.look(photo).ask(queries).items()]
            except InputError as error:
                return [Row(photo, image, label, None, str(error)) for label in queries]

        for rows in progress("Counting", len(sources), iterable=in_threads(count_one, sources), unit="photo"):
            yield from rows


class Look:
    """One photo before one counter. Another question about it encodes nothing that has been encoded already."""

    def __init__(self, counter: Counter, photo: Photo) -> None:
        self.counter, self.photo = counter, photo
        self._view = lru_cache(KEPT_VIEWS)(partial(View, photo))

    def count(
        self, object: str | None = None, region: Region | None = None, *, examples: GivenExamples = None
    ) -> Count:
        if examples is not None and not isinstance(examples, Examples):
            examples = Examples(self.photo, examples)
        [result] = self.ask(self.counter.queries(object, region, examples)).values()
        return result

    def count_objects(self, objects: Objects, region: Region | None = None) -> dict[str, Count]:
        return self.ask(self.counter.queries(objects, region))

    def ask(self, queries: Mapping[str, Query]) -> dict[str, Count]:
        """Answer what ``Counter.queries`` made. Those of one region go to their counter together."""
        groups: dict[tuple[Counter, Box], list[str]] = {}
        for label, query in queries.items():
            groups.setdefault((self._counter_for(query), window_for(query.region, self.photo)), []).append(label)
        results: dict[str, Count] = {}
        for (counter, window), labels in groups.items():
            answers = counter.answer(self._view(window), [queries[label] for label in labels])
            results |= zip(labels, answers, strict=True)
        return {label: _in_region(results[label], query.region) for label, query in queries.items()}

    def _counter_for(self, query: Query) -> Counter:
        if query.examples is None:
            return self.counter
        from countpipe.counting.point_counter import example_counter

        return example_counter(self.counter.fast)


def _in_region(result: Count, region: Region | None) -> Count:
    if region is None or not is_polygon(region):
        return result
    if len(result.points) != result.count:
        raise InputError("this model does not say where things are, so its region must be a box and not a polygon")
    return within(result, region)


class TrainedCounter(Counter):
    """A counter that runs a saved model's graph."""

    def __init__(self, folder: Path, manifest: Manifest, spec: EncoderSpec | None) -> None:
        self.manifest, self.spec = manifest, spec
        objects = manifest.dataset_objects or manifest.objects
        self.only_object = objects[0] if len(objects) == 1 else None
        self._session = open_session(folder / GRAPH)
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        if spec and spec.architecture.text:
            self.vector_of = text_encoder(spec).name_vector

    def make_fast(self) -> None:
        """Trade some accuracy for speed, in the kinds of counter that can."""
        self.fast = True

    def understand(self, name: str) -> str:
        phrase = canonical(name)
        if self.manifest.format < 3 and phrase not in self.manifest.objects:
            phrase = next((former for former in former_spellings(phrase) if former in self.manifest.objects), phrase)
        return phrase

    def run(self, batch: dict[str, np.ndarray]) -> list[np.ndarray]:
        return self._session.run(None, {name: batch[name] for name in self._inputs})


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
