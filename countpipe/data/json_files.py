"""Reading a JSON file into the types that it must have."""

from __future__ import annotations

import codecs
from pathlib import Path
from typing import TypeVar

import msgspec

from countpipe.data.nesting import refuse_deep_json
from countpipe.errors import CountpipeError

T = TypeVar("T")


def read_json(file: Path, shape: type[T]) -> T:
    try:
        content = file.read_bytes().removeprefix(codecs.BOM_UTF8)
        refuse_deep_json(content, str(file))
        return msgspec.json.decode(content, type=shape, strict=False)
    except (msgspec.DecodeError, UnicodeError, OSError) as error:
        raise CountpipeError(f"{file} is not a valid UTF-8 annotation file: {error}") from None
