"""A folder of counted photos with a COCO file of what was counted: a dataset that is ready to be corrected."""

from __future__ import annotations

import filecmp
import hashlib
import itertools
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from countpipe.counting.counter import Row
from countpipe.data.photos import Photo
from countpipe.errors import CountpipeError
from countpipe.files import atomically, write_text
from countpipe.results.coco import MarkedPhoto, coco_json, marks_of
from countpipe.results.output_file import OutputFile
from countpipe.results.rows import JsonLines

ANNOTATIONS = "annotations.json"
_JOURNAL = ".counted.jsonl"


def copies_in(folder: Path) -> set[Path]:
    """The photos that were copied to a label folder."""
    copies = set()
    with suppress(OSError, ValueError), (folder / _JOURNAL).open(encoding="utf-8") as journal:
        for row in map(JsonLines().parse, journal):  # It may end in a row that a kill cut short.
            copies |= {folder / row["file_name"]} if row["is_copy"] else set()
    return copies


class LabelFolder:
    """A COCO file can only be written whole, so rows gather in a hidden journal, which outlives a kill."""

    def __init__(self, folder: Path, question: Mapping[str, Any]) -> None:
        self.folder, self.file = folder, folder / ANNOTATIONS
        self._journal = OutputFile(folder / _JOURNAL, JsonLines(), question, shown=folder)
        self._digests = folder / ".annotations.sha256"

    def __enter__(self) -> Self:
        self._check_unedited()
        with ExitStack() as stack:
            stack.enter_context(self._journal)
            rows = self._journal.records()
            self._names = {self._journal.key_of(row)[0]: row["file_name"] for row in rows}
            self._taken = {name.casefold() for name in self._names.values()}
            self._open = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        with self._open:
            self._write()

    def has_answers(self, photo: Path, objects: Iterable[str]) -> bool:
        return self._journal.has_answers(photo, objects)

    def add(self, rows: Sequence[Row]) -> None:
        """The rows of one photo, which is copied here unless it is here already."""
        if not (results := [(row, row.result) for row in rows if row.result]):
            return
        if any(len(result.points) != result.count for _, result in results):
            raise CountpipeError("this model does not say where things are, so it has no labels to save")
        photo = Path(str(rows[0].source))
        is_copy = not self._inside(self._journal.key(photo, "")[0])
        about = {"file_name": self._place(photo), "is_copy": is_copy, "size": Photo(photo).size}
        self._journal.add((row.fields() | about | {"scores": result.scores} for row, result in results), replace=True)

    def _inside(self, path: str) -> str | None:
        root = Path(os.path.realpath(self.folder))
        return Path(path).relative_to(root).as_posix() if Path(path).is_relative_to(root) else None

    def _place(self, photo: Path) -> str:
        path = self._journal.key(photo, "")[0]
        if not (name := self._inside(path)):
            name = self._names.get(path) or self._free_name(photo, Path(path))
            with atomically(self.folder / name) as draft:
                shutil.copyfile(photo, draft)
        self._names[path] = name
        self._taken.add(name.casefold())
        return name

    def _free_name(self, photo: Path, spelled: Path) -> str:
        """Copies lie side by side, since labelling tools match a label to its photo by the bare name."""
        stem = spelled.stem.replace("\\", "_").lstrip(".~$")[:60] or "photo"
        names = (f"{stem}{f'-{number}' * (number > 1)}{spelled.suffix}" for number in itertools.count(1))
        return next(
            name
            for name in names
            if name.casefold() not in self._taken
            # The same bytes under an unrecorded name were copied by a count that was then killed.
            and (not (self.folder / name).exists() or filecmp.cmp(photo, self.folder / name, shallow=False))
        )

    def _check_unedited(self) -> str:
        """The COCO file's digest, if it is as this class wrote it."""
        if not self.file.exists():
            return ""
        found = hashlib.sha256(self.file.read_bytes()).hexdigest()
        if not self._digests.exists() or found not in self._digests.read_text().split():
            raise CountpipeError(
                f"{self.file} holds labels that were edited or made elsewhere, and would be lost: choose a new folder"
            )
        return found

    def _write(self) -> None:
        photos: dict[str, MarkedPhoto] = {}
        for row in self._journal.records():
            before = photos.get(row["file_name"]) or MarkedPhoto(row["file_name"], row["size"], {})
            photos[row["file_name"]] = before._replace(
                marks={**before.marks, row["object"]: marks_of(row["points"], row["boxes"], row["scores"])},
                needs_review=before.needs_review or row["needs_review"],
            )
        if photos:
            content = coco_json(photos.values())
            # Both digests, so that whichever file a kill leaves is known.
            write_text(self._digests, f"{self._check_unedited()}\n{hashlib.sha256(content).hexdigest()}\n")
            with atomically(self.file) as draft:
                draft.write_bytes(content)
