"""The YAML that defines a YOLO dataset: its classes, and the folders or lists of each split."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

import yaml

from countpipe.data.nesting import MAX_DEPTH, too_deep
from countpipe.data.readers.folder import DatasetFolder, folded, parent_of, read_text, tidy
from countpipe.data.readers.split_names import split_of_folder_name
from countpipe.errors import CountpipeError

SUFFIXES = (".yaml", ".yml")
_SPLIT_KEYS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


@dataclass
class YoloConfig:
    file: Path
    names: dict[int, str] | None
    has_keypoints: bool
    path: str
    entries: list[tuple[str, str]]
    """Each split with a folder or a list of photos, as written. Training comes first."""

    @classmethod
    def load(cls, file: Path, encoding: str) -> YoloConfig:
        settings = {str(key).lower(): value for key, value in _settings(file, encoding).items()}
        entries = []
        for key, split in _SPLIT_KEYS.items():
            values = settings.get(key, [])
            values = values if isinstance(values, list) else [values]
            entries += [(split, path) for value in values if (path := _path(value))]
        return cls(
            file, _names(file, settings.get("names")), "kpt_shape" in settings, _path(settings.get("path")), entries
        )

    def locate(self, entry: str, folder: DatasetFolder) -> str | None:
        """The folder or list under the dataset's root that an entry means, though it may be another machine's."""
        known = {folded(name): name for name in _folders_and_texts(folder)}
        for path in self._meanings(entry):
            relative = folder.relative(path)
            if (found := known.get("" if relative == "." else folded(relative))) is not None:
                return found
        return None

    def root(self) -> Path:
        """The YAML's own folder, unless its photos are not there but are where it says."""
        here = self.file.parent
        for _, entry in self.entries:
            if any(path.is_relative_to(here) and path.exists() for path in self._meanings(entry)):
                return here
        places = [path for _, entry in self.entries if (path := self._meanings(entry)[0]).exists()]
        tops = [
            next((top.parent for top in (place, *place.parents) if top.name == "images"), place)
            if place.is_dir()
            else place.parent
            for place in places
        ]
        return Path(os.path.commonpath(tops)) if tops else here

    def _meanings(self, entry: str) -> list[Path]:
        """The entry as written, and then ever shorter ends of it below the YAML's folder."""
        here, whole = self.file.parent, Path(self.path, entry)
        parts = [part for part in whole.parts if part not in ("/", "..")]
        # The name of a split is never dropped: test/images does not mean images.
        last = next((at for at in reversed(range(len(parts))) if split_of_folder_name(parts[at])), len(parts) - 1)
        ends = [here.joinpath(*parts[start:]) for start in range(last + 1)]
        return [Path(os.path.normpath(here / whole)), *ends, *([here] if entry == "." else [])]


def _folders_and_texts(folder: DatasetFolder) -> set[str]:
    names = {"", *folder.with_suffix(".txt")}
    for parent in set(map(parent_of, folder.files)):
        while parent not in names:
            names.add(parent)
            parent = parent_of(parent)
    return names


def _path(value: object) -> str:
    is_path = isinstance(value, str) and value not in ("null", "~", "None") and "\0" not in value
    return str(value).strip().replace("\\", "/") if is_path else ""


def _settings(file: Path, encoding: str) -> dict:
    text, depth = read_text(file, encoding), 0
    try:
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise too_deep(str(file))
        settings = yaml.load(text, yaml.BaseLoader)  # All text: a class may be called "no" or "010".
    except yaml.YAMLError as error:
        raise CountpipeError(f"{file} is not valid YAML: {error}") from None
    return settings if isinstance(settings, dict) else {}


def _names(file: Path, names: object) -> dict[int, str] | None:
    if not isinstance(names, list | dict):
        return None
    try:
        numbered = {
            int(key): tidy(name) for key, name in (names.items() if isinstance(names, dict) else enumerate(names))
        }
    except (TypeError, ValueError):
        raise CountpipeError(f"{file}: 'names' must list the classes, or map numbers to them") from None
    if blank := [key for key, name in numbered.items() if not name]:
        raise CountpipeError(f"{file}: class {blank[0]} has a blank name")
    return numbered
