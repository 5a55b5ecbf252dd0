"""Reading a dataset's labels, whichever tool wrote them. Each format has a module."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from countpipe.data.labels import Labels
from countpipe.data.listing import is_special, list_folder
from countpipe.data.readers import detection, unlabelled, yolo_config
from countpipe.data.readers.classes import with_final_classes
from countpipe.data.readers.folder import DatasetFolder, is_photo_name
from countpipe.data.readers.options import DEFAULT_ENCODING, ReadOptions
from countpipe.errors import CountpipeError, listed

__all__ = ["DEFAULT_ENCODING", "ReadOptions", "dataset_name", "dataset_root", "read_labels"]


def dataset_root(path: Path) -> Path:
    """The folder that holds a dataset's photos, given the dataset or one of its label files. A zip is its own."""
    if _is_archive(path):
        return path
    folder = path if path.is_dir() else path.parent
    holds_only_labels = folder.name.lower() in ("annotations", "labels") and not any(
        map(is_photo_name, list_folder(folder).files)
    )
    return folder.parent if holds_only_labels else folder


def dataset_name(path: Path) -> str:
    return path.stem if _is_archive(path) else dataset_root(path).name


def read_labels(path: Path, options: ReadOptions | None = None, scratch: Path | None = None) -> Labels:
    """Read a dataset from its folder, a zip of it, or one label file.

    A zip is unpacked into ``scratch``, or else into the home.
    """
    options = options or ReadOptions()
    path = Path(os.path.abspath(path.expanduser()))  # noqa: PTH100  # Without .., but with links as they are.
    if not path.exists():
        raise CountpipeError(f"the dataset {path} does not exist")
    if is_special(path):
        raise CountpipeError(f"the dataset {path} is a pipe or a device, not a file")
    if _is_archive(path):
        return _read_archive(path, options, scratch)
    folder = DatasetFolder(_root(path, options), options)
    try:
        within = "" if path == folder.root else f"{folder.relative(path)}/"
        source = (
            detection.source_in_folder(folder, within)
            if path.is_dir()
            else detection.source_of_file(folder, within[:-1])
        )
    except detection.NoLabels:
        if len(zips := folder.with_suffix(".zip")) == 1 and not folder.photos:
            return _read_archive(folder.root / zips[0], options, scratch)
        raise
    return _read_source(path, folder, source)


def _is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.is_dir()


def _root(path: Path, options: ReadOptions) -> Path:
    if path.suffix.lower() in yolo_config.SUFFIXES and path.is_file():
        root = yolo_config.YoloConfig.load(path, options.encoding).root()
        if root != path.parent:
            return root
    return dataset_root(path)


def _read_archive(archive: Path, options: ReadOptions, scratch: Path | None) -> Labels:
    from countpipe.data.readers.archives import unpacked

    root = unpacked(archive, scratch)
    try:
        folder = DatasetFolder(root, options)
        labels = _read_source(root, folder, detection.source_in_folder(folder))
    except CountpipeError as error:
        raise CountpipeError(str(error).replace(str(root), str(archive))) from None
    if not folder.photos:
        labels.report.note(f"{archive.name} holds no photos: unpack it into the folder that has them")
    return labels


def _read_source(path: Path, folder: DatasetFolder, source: detection.Source) -> Labels:
    report = folder.report
    report.format = source.format
    labels = unlabelled.with_splits_of_folders(source.read(folder, source.files), folder)
    report.files += source.files
    if source.format in (detection.COCO, detection.CVAT):
        labels = unlabelled.without_unlabelled_splits(labels, folder)
    labels = with_final_classes(labels, folder.options.classes, report)
    if labels.photos.empty:
        reasons = [f"{reason}: {', '.join(items[:3])}" for reason, items in report.left_out.items()]
        raise CountpipeError(f"{path} labels no photos{'. Left out were:' if reasons else ''}{listed(reasons)}")
    labels = unlabelled.with_unlabelled_photos_settled(labels, folder)
    unlabelled.report_unread_files(folder)
    return replace(labels, report=report)
