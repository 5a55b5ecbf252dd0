"""YOLO folders: a text file of boxes or polygons for each photo."""

from __future__ import annotations

import math
from pathlib import Path, PurePosixPath

import yaml

from countpipe.data.labels import LabelledPhoto, Labels
from countpipe.data.photos import SUFFIXES
from countpipe.data.readers.folder import DatasetFolder, refuse_if_any, split_named, tidy
from countpipe.errors import CountpipeError

_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")


def is_dataset(folder: DatasetFolder) -> bool:
    photos = {_pairing(file) for file in folder.files if file.lower().endswith(tuple(SUFFIXES))}
    texts = [file for file in folder.files if file.lower().endswith(".txt")]
    return any(_pairing(file) in photos or "labels" in file.lower().split("/") for file in texts)


def _pairing(file: str) -> tuple[str, ...]:
    """What a photo and its label file have in common."""
    return tuple(
        part for part in PurePosixPath(file.casefold()).with_suffix("").parts if part not in ("images", "labels")
    )


def read(folder: DatasetFolder) -> Labels:
    names, has_keypoints = _class_names(folder)
    images = [file for file in folder.files if file.lower().endswith(tuple(SUFFIXES))]
    if any("images" in file.lower().split("/") for file in images):  # Pictures elsewhere are plots and the like.
        images = [file for file in images if "images" in file.lower().split("/")]
    photo_folders = {_pairing(file)[:-1] for file in images}
    image_of: dict[tuple[str, ...], str] = {}
    problems = [
        f"{file} and {image_of[_pairing(file)]} would share one label file"
        for file in images
        if image_of.setdefault(_pairing(file), file) != file
    ]
    # By YOLO's convention, a photo with no label file has nothing in it.
    photos = [_photo(file, str(folder.root / file)) for file in images]
    instances, missing = [], []
    for file in filter(_is_label_file, folder.files):
        image = image_of.get(_pairing(file))
        if image is None:
            if _pairing(file)[:-1] not in photo_folders and "labels" not in file.lower().split("/"):
                continue
            missing.append(f"{file}: there is no photo of that name")
            photos.append(_photo(image := file, None))
        for number, line in enumerate(folder.text(folder.root / file).splitlines(), start=1):
            try:
                if line.strip() and not line.startswith("#"):
                    instances.append((image, *_instance(line, names, has_keypoints), False))
            except ValueError as error:
                problems.append(f"{file}, line {number}: {error}")
    refuse_if_any(folder.root, problems)
    return Labels.of(photos, instances, objects=names.values(), missing=missing)


def _photo(image: str, path: str | None) -> LabelledPhoto:
    return LabelledPhoto(image, path, split_named(image.rpartition("/")[0]), box_width=1, box_height=1)


def _is_label_file(file: str) -> bool:
    name = file.lower().rpartition("/")[2]
    lists_photos = split_named(name) and name[:-4].isalpha()  # As train.txt does.
    is_list = lists_photos or name in _NAME_LISTS or name.startswith(("readme", "license"))
    return name.endswith(".txt") and not is_list


def _instance(line: str, names: dict[int, str], has_keypoints: bool) -> tuple[str, float, float, float, float]:
    try:
        label, *numbers = (float(word.replace(",", ".")) for word in line.split())
    except ValueError:
        raise ValueError(f"expected a class number and coordinates, not {line[:60]!r}") from None
    if label not in names:
        raise ValueError(f"class {label:g} has no name; the dataset names {len(names)} classes")
    if len(numbers) in (4, 5) or (has_keypoints and len(numbers) > 5):  # A fifth number is a confidence or a track.
        x, y, width, height = numbers[:4]
        box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    elif len(numbers) >= 6:
        xs, ys = numbers[0 : len(numbers) // 2 * 2 : 2], numbers[1::2]
        box = (min(xs), min(ys), max(xs), max(ys))
    else:
        raise ValueError(f"expected a class and at least four coordinates, not {line[:60]!r}")
    if not all(math.isfinite(value) and -0.5 <= value <= 1.5 for value in box):
        raise ValueError("coordinates must be shares of the photo, from 0 to 1")
    return (names[int(label)], *box)


def _class_names(folder: DatasetFolder) -> tuple[dict[int, str], bool]:
    for file in folder.with_suffix(".yaml", ".yml"):
        settings = _settings(file, folder)
        if isinstance(names := settings.get("names"), list | dict):
            numbered = names.items() if isinstance(names, dict) else enumerate(names)
            try:
                return {int(number): tidy(name) for number, name in numbered}, "kpt_shape" in settings
            except (TypeError, ValueError):
                raise CountpipeError(f"{file}: 'names' must list the classes, or map numbers to them") from None
    for file in folder.with_suffix(*_NAME_LISTS):
        return dict(enumerate(map(tidy, folder.text(file).strip().splitlines()))), False
    raise CountpipeError(f"{folder.root} does not name its classes: add data.yaml with 'names', or classes.txt")


def _settings(file: Path, folder: DatasetFolder) -> dict:
    try:
        settings = yaml.load(folder.text(file), yaml.BaseLoader)  # All text: a class may be called "no" or "010".
    except yaml.YAMLError as error:
        raise CountpipeError(f"{file} is not valid YAML: {error}") from None
    return settings if isinstance(settings, dict) else {}
