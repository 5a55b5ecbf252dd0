"""YOLO: a text file of boxes or polygons for each photo."""

from __future__ import annotations

import re
from pathlib import Path

from countpipe.data.labels import Labels
from countpipe.data.readers import yolo_config
from countpipe.data.readers.collector import SHARES, LabelCollector, PhotoEntry
from countpipe.data.readers.folder import DatasetFolder, is_photo_name, parent_of, stem_of
from countpipe.data.readers.pairing import paired_photos
from countpipe.data.readers.yolo_classes import ClassLists, class_list_files
from countpipe.data.readers.yolo_config import YoloConfig
from countpipe.data.readers.yolo_rows import RowLayout, parse_row, starts_with_a_row
from countpipe.data.readers.yolo_splits import YoloSplits, splits_of_config, splits_of_lists
from countpipe.errors import CountpipeError


def label_files(folder: DatasetFolder) -> list[str]:
    """Text files that hold rows or belong to a photo, whatever they are called."""
    class_lists = set(class_list_files(folder))
    starts = {file: folder.start_of(file, 512) for file in folder.with_suffix(".txt") if file not in class_lists}
    with_rows = {file for file, start in starts.items() if starts_with_a_row(start)}
    names_classes = bool(starts and (class_lists or config_files(folder)))
    if not (with_rows or names_classes):
        return []
    pairs = paired_photos(folder, starts)
    paired_folders = {parent_of(file) for file in with_rows if pairs[file]}
    labelled = {photo for file, start in starts.items() if file in with_rows or not start for photo in pairs[file]}

    def is_label_file(file: str) -> bool:
        if not (pairs[file] and starts[file]):
            return bool(pairs[file])
        # Other text that belongs to a photo is a faulty label file, unless it is a list or a note beside a real one.
        is_list = is_photo_name(starts[file].split(b"\n")[0].strip().decode("latin-1"))
        return not is_list and labelled.isdisjoint(pairs[file]) and (not paired_folders or is_among_labels(file))

    def is_among_labels(file: str) -> bool:
        """Rows of numbers with no photo may be anything, unless they are where labels are kept."""
        words = set(re.split(r"[\W_]", parent_of(file).lower()))
        return parent_of(file) in paired_folders or "labels" in words or (not paired_folders and names_classes)

    return [file for file in starts if (is_among_labels(file) if file in with_rows else is_label_file(file))]


def config_files(folder: DatasetFolder) -> list[str]:
    names_classes = re.compile(rb"""(?:^|[{,\r])[ \t"']*names["']?\s*:""", re.M)
    return [
        file for file in folder.with_suffix(*yolo_config.SUFFIXES) if names_classes.search(folder.start_of(file, 2**20))
    ]


def read(folder: DatasetFolder, files: list[str], named: str | None = None) -> Labels:
    """``named`` is the YAML or the class list that the user gave as the dataset."""
    is_config_named = named is not None and named.lower().endswith(yolo_config.SUFFIXES)
    config_names = [named] if named and is_config_named else config_files(folder)
    configs = [YoloConfig.load(folder.root / file, folder.options.encoding) for file in config_names]
    folder.report.files += config_names
    defined = _defined_splits(folder, configs)
    splits = defined or splits_of_lists(folder)
    folder.report.files += splits.files

    collector, photos = LabelCollector(folder), {}
    for file, namesakes in paired_photos(folder, files).items():
        inside = [photo for photo in namesakes if photo in splits.photos]
        if defined and not (inside if namesakes else defined.covers(file)):
            folder.report.leave_out(f"label files that are in no split of {', '.join(config_names)}", file)
            continue
        photos[file] = photo = collector.paired_photo(file, inside or namesakes)
        photo.size, photo.split = SHARES, splits.photos.get(photo.file or "", photo.split)
    collector.add_listed(splits.lists)
    labelled = set(map(stem_of, photos))
    folder.report.leave_out(
        "listed photos that are not there and have no labels",
        *(reason for stem, reason in splits.not_found.items() if stem not in labelled),
    )
    folder.splits = defined.photos if defined else None
    _add_rows(collector, photos, ClassLists(folder, configs, named), any(one.has_keypoints for one in configs))
    return collector.labels()


def _defined_splits(folder: DatasetFolder, configs: list[YoloConfig]) -> YoloSplits | None:
    """The splits of all of the YAMLs together. Two in one folder must say the same."""
    whole: YoloSplits | None = None
    in_folder: dict[Path, tuple] = {}
    for config in configs:
        splits = splits_of_config(folder, config)
        meaning = (config.names, splits and splits.photos)
        first, first_meaning = in_folder.setdefault(config.file.parent, (config, meaning))
        if first_meaning[0] != meaning[0] or (splits and first_meaning[1] not in (None, meaning[1])):
            raise CountpipeError(
                f"{config.file.parent} holds two datasets, {first.file.name} and {config.file.name}: name one of them"
            )
        if splits:
            whole = splits if whole is None else whole.joined(splits)
    return whole


def _add_rows(collector: LabelCollector, photos: dict[str, PhotoEntry], lists: ClassLists, has_keypoints: bool) -> None:
    folders = {file: (parent_of(file), parent_of(photo.file or file)) for file, photo in photos.items()}
    names_in = lists.for_folders(set(folders.values()))
    collector.objects = [name for names in names_in.values() for name in names.values()]
    rows = []
    for file in photos:
        for number, line in enumerate(collector.folder.text(file).splitlines(), start=1):
            try:
                if (line := line.strip(" \t\x1a")) and not line.startswith("#"):
                    rows.append((file, number, parse_row(line)))
            except ValueError as error:
                collector.problems.append(f"{file}, line {number}: {error}")
    layout = RowLayout.of((row for _, _, row in rows), has_keypoints)
    for file, number, row in rows:
        names = names_in[folders[file]]
        try:
            if row[0] not in names:
                raise ValueError(f"class {row[0]:g} has no name; the dataset names {len(names)} classes")
            photos[file].add_box(names[int(row[0])], layout.box(row))
        except ValueError as error:
            collector.problems.append(f"{file}, line {number}: {error}")
