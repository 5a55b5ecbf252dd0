"""The choices that a user has in how labels are read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from countpipe.errors import CountpipeError

DEFAULT_ENCODING = "utf-8-sig"


@dataclass(frozen=True)
class ReadOptions:
    encoding: str = DEFAULT_ENCODING
    """Of label files that are plain text, CSV, YAML or XML."""
    unlabelled_as_background: bool = False
    """A photo that the labels do not mention holds nothing, as in YOLO's convention."""
    classes: Mapping[str, str] = field(default_factory=dict)
    """New names for classes. Those with one new name are merged, and an empty name drops the class."""


def class_changes(arguments: Iterable[str]) -> dict[str, str]:
    """``["RBC=red cell", "dirt="]`` as the ``classes`` of ``ReadOptions``."""
    changes = {}
    for argument in arguments:
        old, equals, new = argument.rpartition("=")
        if not (equals and old.strip()):
            raise CountpipeError(f"--class takes OLD=NEW to rename or merge, or OLD= to drop, not {argument!r}")
        changes[old.strip()] = new.strip()
    return changes
