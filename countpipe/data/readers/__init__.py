"""One reader for each label format, and the choice between them."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import pandas as pd

from countpipe.data.labels import Labels
from countpipe.data.readers import coco, counts_csv, easy_vqa, yolo
from countpipe.data.readers.folder import DatasetFolder, refuse_if_any
from countpipe.errors import CountpipeError

DEFAULT_ENCODING = "utf-8-sig"


def dataset_root(path: Path) -> Path:
    """The folder that holds a dataset's photos, given the dataset or one of its label files."""
    folder = path if path.is_dir() else path.parent
    return folder.parent if folder.name.lower() in ("annotations", "labels") else folder


def read_labels(path: Path, encoding: str = DEFAULT_ENCODING) -> Labels:
    """Read a COCO, YOLO, Easy VQA or CSV dataset from its folder or from one label file."""
    path = path.expanduser().absolute()
    if not path.exists():
        raise CountpipeError(f"the dataset {path} does not exist")
    folder = DatasetFolder(dataset_root(path), encoding)
    parts = _read_folder(folder) if path.is_dir() else [_read_file(path, folder)]
    labels = _one_spelling(Labels.joined(_named_apart(parts, folder)))
    if labels.photos.empty:
        raise CountpipeError(f"{path} labels no photos")
    return labels


def _read_file(file: Path, folder: DatasetFolder) -> Labels:
    suffix = file.suffix.lower()
    if suffix == ".json":
        return coco.read(file, folder)
    if suffix in (".yaml", ".yml"):
        return yolo.read(folder)
    if suffix in (*counts_csv.SUFFIXES, ".txt"):
        return counts_csv.read(file, folder)
    raise CountpipeError(f"{file} is not a label file: give COCO JSON, a YOLO folder, or a table saved as CSV")


def _read_folder(folder: DatasetFolder) -> list[Labels]:
    if easy_vqa.is_dataset(folder.root):
        return [easy_vqa.read(folder)]
    if files := coco.label_files(folder):
        return [coco.read(file, folder) for file in files]
    if yolo.is_dataset(folder):
        return [yolo.read(folder)]
    if files := counts_csv.label_files(folder):
        return [counts_csv.read(file, folder) for file in files]
    raise CountpipeError(f"{folder.root} holds no labels: expected COCO JSON, YOLO text files or a CSV of counts")


def _named_apart(parts: list[Labels], folder: DatasetFolder) -> list[Labels]:
    """Where label files use one name for different photos, as splits often do, name photos by their paths."""
    photos = pd.concat([part.photos for part in parts])
    twice = photos[photos["path"].notna() & photos.duplicated("path")]
    refuse_if_any(folder.root, [f"{image} is labelled twice; name one label file" for image in twice["image"]])
    if photos["image"].is_unique:
        return parts
    renamed = []
    for number, part in enumerate(parts):
        names = {
            image: Path(path).relative_to(folder.root).as_posix() if pd.notna(path) else f"{number}/{image}"
            for image, path in zip(part.photos["image"], part.photos["path"], strict=True)
        }
        renamed.append(_mapped(part, "image", names))
    return renamed


def _one_spelling(labels: Labels) -> Labels:
    first: dict[str, str] = {}
    spelling = {name: first.setdefault(name.casefold(), name) for name in labels.objects}
    if len(first) == len(spelling):
        return labels
    return replace(_mapped(labels, "object", spelling), objects=list(first.values()))


def _mapped(labels: Labels, column: str, values: dict[str, str]) -> Labels:
    def mapped(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(**{column: frame[column].map(values).astype("str")}) if column in frame else frame

    return replace(
        labels, photos=mapped(labels.photos), instances=mapped(labels.instances), stated=mapped(labels.stated)
    )
