"""A file of rows that grows as photos are counted, and that a later count carries on."""

from __future__ import annotations

import json
import os
import re
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from countpipe.errors import CountpipeError
from countpipe.files import atomically, write_text
from countpipe.results.rows import Csv, JsonLines, Record

FORMAT = 1
Key = tuple[str, str, str]
"""What a row answers: the photo's absolute path, the object and the model."""


def path_text(path: Path) -> str:
    """A path as rows spell it. A file's name need not be valid text, and a row must be."""
    return os.fsencode(path).decode(errors="backslashreplace")


class OutputFile:
    """What was asked is kept beside the rows, in ``<file>.question.json``, and any other question is refused.

    A row that holds an error does not count as an answer, so its photo is tried again.
    """

    def __init__(self, path: Path, codec: Csv | JsonLines, question: Mapping[str, Any], shown: Path | None = None):
        self.path, self.codec, self.shown = path, codec, shown or path
        self.question = json.loads(json.dumps(question))  # As it will read back.
        self.question_file = path.with_name(f"{path.name}.question.json")
        self._base = Path.cwd()
        """The folder that the rows' relative paths start from."""
        self._errors: dict[Key, str | None] = {}
        """Each row's error, or None if it is an answer."""
        self._is_untidy = False
        self._real_folder = lru_cache(maxsize=None)(os.path.realpath)

    def __enter__(self) -> Self:
        if self.path.exists() and not self.path.is_file():
            raise CountpipeError(f"{self.path} is not a regular file, so a count could not resume from it")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(self.path.with_name(f".{self.path.name}.lock"), timeout=0))
            except Timeout:
                raise CountpipeError(f"another count is writing to {self.shown}") from None
            self._start()
            self._file = stack.enter_context(self.path.open("a", encoding="utf-8", newline=""))
            self._open = stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._open:
            self._file.close()
            if kind is None and self._is_untidy:
                self._tidy()

    def key(self, image: str | Path, object: str, model: str = "", base: Path | None = None) -> Key:
        """The same for one photo however its path is spelled. A relative path starts from the current folder."""
        folder, name = os.path.split((base or Path.cwd()) / image)
        return path_text(Path(self._real_folder(folder), name)), object, model

    def has_answers(self, photo: Path, objects: Iterable[str], model: str = "") -> bool:
        return all(self._errors.get(self.key(photo, name, model), "missing") is None for name in objects)

    def add(self, records: Iterable[Record], replace: bool = False) -> None:
        """Write one photo's rows through to the file. Answers that it has already stay, unless ``replace``."""
        lines = []
        for record in records:
            key, error = self.key_of(record, Path.cwd()), record.get("error")
            if key in self._errors:
                if self._errors[key] in (None, error) and not replace:
                    continue
                self._is_untidy = True
            self._errors[key] = error
            lines.append(self.codec.line(record | {"image": self._from_base(record["image"])}))
        self._file.write("".join(lines))
        self._file.flush()

    def records(self) -> Iterator[Record]:
        """Every row, in order. One that a later row replaces is left out."""
        return (record for _, record in self._current_rows())

    def key_of(self, record: Record, base: Path | None = None) -> Key:
        return self.key(record["image"], record["object"], record.get("model", ""), base or self._base)

    def _from_base(self, image: str) -> str:
        if self._base == Path.cwd() or Path(image).is_absolute():
            return image
        try:
            return os.path.relpath(image, self._base)
        except ValueError:  # Another drive, on Windows.
            return str(Path(image).absolute())

    def _start(self) -> None:
        for _, record in self._rows() if self.path.exists() else ():
            if not self._errors:
                self._check_question()
            key = self.key_of(record)
            self._is_untidy |= key in self._errors
            self._errors[key] = record.get("error")
        if not self._errors:
            self._save_question()
            self.path.write_text(self.codec.header, encoding="utf-8", newline="")
        elif self._is_untidy:
            self._tidy()

    def _check_question(self) -> None:
        try:
            stored = json.loads(self.question_file.read_bytes())
            version, base, asked = int(stored["format"]), Path(stored["folder"]), dict(stored["question"])
        except (FileNotFoundError, ValueError, KeyError, TypeError, RecursionError):
            raise CountpipeError(
                f"{self.shown} holds counts, but {self.question_file.name}, which says what was asked of which model, "
                "is missing or damaged. Put that back beside it, or choose a new name"
            ) from None
        if version > FORMAT:
            raise CountpipeError(f"{self.shown} was written by a newer countpipe: upgrade it")
        if changed := [name for name in self.question | asked if asked.get(name) != self.question.get(name)]:
            changes = "; ".join(
                f"{name} was {json.dumps(asked.get(name))} and is now {json.dumps(self.question.get(name))}"
                for name in changed
            )
            raise CountpipeError(
                f"{self.shown} holds answers to another question or from another model: {changes}. "
                "Ask the same again, or choose a new name"
            )
        if base.is_dir():
            self._base = base
        else:  # The work has moved, and the current folder is taken to be its new place.
            self._save_question()

    def _save_question(self) -> None:
        stored = {"format": FORMAT, "folder": str(self._base), "question": self.question}
        write_text(self.question_file, json.dumps(stored, indent=1) + "\n")

    def _rows(self) -> Iterator[tuple[str, Record]]:
        """Each row's text and record, less a last one that was cut short."""
        with self.path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
            texts = self.codec.split(file)
            if self.codec.header and not self.codec.header.startswith(re.sub('["\r]', "", next(texts, ""))):
                raise CountpipeError(
                    f"{self.shown} exists, and does not start with {self.codec.header.strip()}: "
                    "save it with just those columns and commas between them, or choose a new name"
                )
            for number, text in enumerate((text for text in texts if text.strip(" ,\r\n")), 1):
                self._is_untidy |= not text.endswith("\n")
                try:
                    text.encode()  # Bytes that are not UTF-8 fail here, where their row is known.
                    yield text.rstrip("\r\n") + "\n", self.codec.parse(text)
                except (ValueError, RecursionError):
                    if "\n" in text or not self.question_file.exists():
                        raise CountpipeError(
                            f"row {number} of {self.shown}, {reprlib.repr(text.strip())}, is not a row of counts with "
                            "plain numbers, in UTF-8: mend it, or choose a new name"
                        ) from None

    def _current_rows(self) -> Iterator[tuple[str, Record]]:
        last = {self.key_of(record): number for number, (_, record) in enumerate(self._rows())}
        return (row for number, row in enumerate(self._rows()) if last[self.key_of(row[1])] == number)

    def _tidy(self) -> None:
        """Rewrite the file without what a kill cut short, and without rows that later ones replace."""
        with atomically(self.path.resolve()) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            file.write(self.codec.header)
            file.writelines(text for text, _ in self._current_rows())
        self._is_untidy = False
