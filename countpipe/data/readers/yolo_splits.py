"""Which photos a YOLO dataset has in each split, by its YAML or its lists of photos."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from countpipe.data.readers.folder import DatasetFolder, PhotoNotFound, is_photo_name, name_of, parent_of, stem_of
from countpipe.data.readers.pairing import place_of
from countpipe.data.readers.split_names import split_in_name
from countpipe.data.readers.yolo_config import YoloConfig
from countpipe.errors import CountpipeError

_LIST_NAME = re.compile(r"(?:train|val|valid|validation|test|default)\d*\.txt", re.I)


@dataclass
class YoloSplits:
    photos: dict[str, str | None] = field(default_factory=dict)
    lists: dict[str, tuple[str, str | None]] = field(default_factory=dict)
    """The list and the split of each photo that a list names."""
    places: set[tuple[str, ...]] = field(default_factory=set)
    """Where label files of this dataset can be."""
    files: list[str] = field(default_factory=list)
    not_found: dict[str, str] = field(default_factory=dict)
    """The name of each listed photo that is not there, with the reason."""

    def covers(self, label_file: str) -> bool:
        place = place_of(parent_of(label_file))
        return stem_of(label_file) in self.not_found or any(place[: len(top)] == top for top in self.places)

    def joined(self, other: YoloSplits) -> YoloSplits:
        return YoloSplits(
            other.photos | self.photos,
            other.lists | self.lists,
            other.places | self.places,
            self.files + other.files,
            other.not_found | self.not_found,
        )

    def add_list(self, folder: DatasetFolder, file: str, split: str | None) -> None:
        self.files.append(file)
        for number, line in enumerate(folder.text(file).splitlines(), start=1):
            if written := line.strip().replace("\\", "/"):
                try:
                    photo = folder.find_photo(written, file, split)
                except PhotoNotFound as error:
                    self.not_found[stem_of(written)] = f"{file}, line {number}: {error}"
                else:
                    self.lists.setdefault(photo, (file, self.photos.setdefault(photo, split)))


def splits_of_config(folder: DatasetFolder, config: YoloConfig) -> YoloSplits | None:
    """None if the YAML only names classes."""
    located = [(split, entry, config.locate(entry, folder)) for split, entry in config.entries]
    found = [(split, place) for split, _, place in located if place is not None]
    for split, entry, place in located:
        if place is None and split == "train" and (found or config.path):
            where = f" under {config.path}" if config.path else ""
            raise CountpipeError(f"{config.file} names the training photos {entry}{where}, which are not there")
        if place is None:
            folder.report.leave_out("splits whose folder or list is not there", f"{split}: {entry}")
    if not found:
        return None
    splits = YoloSplits()
    # A folder inside another split's folder keeps its photos. Of splits that share photos, the first has them.
    for split, place in sorted(found, key=lambda item: -len(place_of(item[1])) * (not item[1].endswith(".txt"))):
        if place.lower().endswith(".txt"):
            splits.add_list(folder, place, split)
        else:
            splits.places.add(place_of(place))
            for photo in folder.photos:
                if not place or photo.startswith(f"{place}/"):
                    splits.photos.setdefault(photo, split)
    return splits


def splits_of_lists(folder: DatasetFolder) -> YoloSplits:
    """Darknet's and CVAT's train.txt and its like, which no YAML points to."""
    splits = YoloSplits()
    files = [file for file in folder.with_suffix(".txt") if _LIST_NAME.fullmatch(name_of(file))]
    for file in sorted(files, key=lambda file: split_in_name(stem_of(file)) != "train"):
        if is_photo_name(folder.text(file).strip().partition("\n")[0].strip()):
            splits.add_list(folder, file, split_in_name(stem_of(file)))
    return splits
