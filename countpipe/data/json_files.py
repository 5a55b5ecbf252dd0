"""Reading a JSON file into the types that it must have."""

from __future__ import annotations

import codecs
from pathlib import Path
from typing import TypeVar

import msgspec

from countpipe.errors import CountpipeError

T = TypeVar("T")


def read_json(file: Path, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(file.read_bytes().removeprefix(codecs.BOM_UTF8), type=shape, strict=False)
    except (msgspec.DecodeError, UnicodeError, OSError) as error:
        raise CountpipeError(f"{file} is not a valid UTF-8 annotation file: {error}") from None
