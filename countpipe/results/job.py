"""Counting many photos into files, so that a count that is stopped loses nothing and can be carried on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from countpipe.counting.bundle import GRAPH, MANIFEST, SHIPPED, WEIGHTS
from countpipe.counting.counter import Counter, Row
from countpipe.counting.drawing import is_drawing, save_drawing
from countpipe.counting.query import Examples
from countpipe.counting.regions import checked_region
from countpipe.data.photos import find_photos
from countpipe.errors import CountpipeError
from countpipe.files import digest, file_digest
from countpipe.results.label_folder import LabelFolder, copies_in
from countpipe.results.output_file import OutputFile, path_text
from countpipe.results.rows import Csv, JsonLines, Record, row_columns


class Model(NamedTuple):
    name: str
    """As the user wrote it."""
    folder: Path
    counter: Counter


def photos_to_count(paths: Sequence[Path], drawings: Path | None, labels: Path | None) -> list[Path]:
    """The photos at these paths, less the drawings and copies that an earlier count saved among them."""
    ours = {*(copies_in(labels) if labels else ()), *filter(is_drawing, drawings.glob("*") if drawings else ())}
    ours, photos = {file.resolve() for file in ours} - {path.resolve() for path in paths}, find_photos(paths)
    names = {file.name for file in ours}
    return [photo for photo in photos if photo.name not in names or photo.resolve() not in ours] or photos


class Job:
    """One question, asked of some photos by each model in turn."""

    def __init__(
        self,
        photos: Sequence[Path],
        models: Sequence[Model],
        objects: Sequence[str] | None = None,
        region: Any = None,
        examples: Examples | None = None,
    ) -> None:
        self.photos, self.models, self.objects, self.examples = photos, models, objects, examples
        self.region = None if region is None else checked_region(region)
        self._labels_of = {model.name: list(model.counter.queries(objects, self.region, examples)) for model in models}
        self._output: OutputFile | None = None
        self._label_folder: LabelFolder | None = None
        self._drawings: Path | None = None
        self.counted: set[str] = set()
        self.unsure: set[str] = set()
        self.errors: dict[str, str] = {}

    @property
    def already_counted(self) -> int:
        """Once the count is over, how many photos it could pass over."""
        return len(self.photos) - len(self.counted | self.errors.keys())

    def save_to(self, stack: ExitStack, *, output: Path | None, drawings: Path | None, labels: Path | None) -> None:
        """Open the places to save to, until ``stack`` closes."""
        if labels and len(self.models) > 1:
            raise CountpipeError("labels are saved from one model at a time")
        if output and output.suffix.lower() in (".json", ".xlsx", ".xls", ".parquet"):
            raise CountpipeError(f"rows are written one at a time, so {output} must end in .csv or .jsonl")
        question = self.question() if output or labels else {}
        if output:
            is_json = output.suffix.lower() in (".jsonl", ".ndjson")
            codec = JsonLines() if is_json else Csv(row_columns(len(self.models) > 1))
            self._output = stack.enter_context(OutputFile(output, codec, question))
        if labels:
            self._label_folder = stack.enter_context(LabelFolder(labels, question))
        if drawings:
            drawings.mkdir(parents=True, exist_ok=True)
            self._drawings = drawings

    def question(self) -> dict[str, Any]:
        """Everything but the photo that an answer depends on. Models go by their content, since a champion changes."""
        from importlib.metadata import version

        def fingerprint(files: list[Path]) -> str:
            return digest(*map(file_digest, files))[:8]

        # Any model may call on the shipped ones, as for examples.
        shipped = fingerprint(sorted(SHIPPED.rglob(WEIGHTS)))
        asked = {
            "countpipe": f"{version('countpipe').partition('+')[0]} with weights {shipped}",
            "object": sorted({label for labels in self._labels_of.values() for label in labels}),
            "region": self.region,
            "examples": self.examples and sorted(self.examples.boxes),
            "examples-from": self.examples and _described(Path(self.examples.photo.name)),
            "fast": self.models[0].counter.fast,
            "precision": sorted({spec.precision for model in self.models for spec in model.counter.encoders}),
        }
        for model in self.models:
            files = [model.folder / name for name in (MANIFEST, WEIGHTS, GRAPH)]
            asked[f"model {self._column(model)}".strip()] = fingerprint(files)
        return asked

    def names(self) -> list[Record]:
        """The names that rows will hold, for laying out a table before any is ready."""
        asked = [{"object": label, "model": name} for name, labels in self._labels_of.items() for label in labels]
        return [*asked, *({"image": path_text(photo)} for photo in self.photos)]

    def count(self) -> Iterator[Record]:
        """Count the photos that are not saved yet. Each one's records come as soon as it is saved."""
        for model in self.models:
            waiting = [photo for photo in self.photos if not self._is_saved(photo, model)]
            rows: Any = model.counter.rows(waiting, self.objects, self.region, examples=self.examples)
            with closing(rows):  # So that a failure to save stops the counting too.
                # Taken by number: to group them by photo, each photo would have to wait for the next one's first row.
                for of_photo in zip(*[rows] * len(self._labels_of[model.name]), strict=True):
                    yield from self._save(of_photo, model)

    def all_records(self) -> Iterator[Record]:
        """The records of all of this job's photos, whether they are counted now or were in the output already."""
        if not (output := self._output):
            yield from self.count()
            return
        for _ in self.count():
            pass
        spelled = {output.key(photo, "")[0]: path_text(photo) for photo in self.photos}
        for record in output.records():
            if image := spelled.get(output.key_of(record)[0]):
                yield record | {"image": image}

    def _column(self, model: Model) -> str:
        return model.name if len(self.models) > 1 else ""

    def _is_saved(self, photo: Path, model: Model) -> bool:
        labels = self._labels_of[model.name]
        in_output = self._output is not None and self._output.has_answers(photo, labels, self._column(model))
        return in_output and (self._label_folder is None or self._label_folder.has_answers(photo, labels))

    def _save(self, rows: Sequence[Row], model: Model) -> list[Record]:
        """The output comes last, since a photo that is in it is not visited again."""
        image, results = rows[0].image, {row.object: row.result for row in rows if row.result}
        if results and self._drawings:
            save_drawing(self._drawings, Path(str(rows[0].source)), results)
        if self._label_folder:
            self._label_folder.add(rows)
        records = [row.fields() | ({"model": model.name} if self._column(model) else {}) for row in rows]
        if self._output:
            self._output.add(records)
        if error := rows[0].error:
            self.errors[image] = error
        else:
            self.counted.add(image)
        if any(result.needs_review for result in results.values()):
            self.unsure.add(image)
        return records


def _described(photo: Path) -> str:
    return f"{photo.name} {file_digest(photo)[:8]}"
