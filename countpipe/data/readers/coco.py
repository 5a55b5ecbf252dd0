"""COCO JSON, read with a typed decoder that skips the masks."""

from __future__ import annotations

from collections import Counter, defaultdict
from operator import attrgetter
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from countpipe.data.json_files import read_json
from countpipe.data.labels import LabelledPhoto, Labels
from countpipe.data.readers.coco_annotations import Annotation, Id, as_instances
from countpipe.data.readers.folder import DatasetFolder, PhotoNotFound, name_of, refuse_if_any, tidy


class _Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str
    width: float | None = None
    height: float | None = None


class _Category(msgspec.Struct, gc=False):
    id: Id
    name: str | int
    supercategory: str | None = None


class _File(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[Annotation] | None = None


def id_text(value: Id) -> str:
    """7, 7.0 and "7" are one id."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()


def counting_files(files: list[str]) -> list[str]:
    """Without the files that label the same photos for other tasks, which COCO and CVAT put beside ``instances_``."""
    names = set(map(name_of, files))

    def is_other_task(name: str) -> bool:
        return name.startswith(("captions_", "image_info_")) or any(
            name.startswith(task) and f"instances_{name.removeprefix(task)}" in names
            for task in ("person_keypoints_", "stuff_", "panoptic_", "labels_")
        )

    return [file for file in files if not is_other_task(name_of(file))]


def read(folder: DatasetFolder, files: list[str]) -> Labels:
    parts = [part for file in files if (part := _read_file(folder, file))]
    if len(parts) <= 1:
        return parts[0] if parts else Labels.of([])
    photos = pd.concat([part.photos for part in parts])
    twice = photos[photos["path"].notna() & photos.duplicated("path", keep=False)]
    refuse_if_any(
        folder.root,
        [
            f"{rows['image'].iloc[0]} is labelled twice, in {' and '.join(map(name_of, rows['mask_file']))}: name one"
            for _, rows in twice.groupby("path")
        ],
    )
    if not photos["image"].is_unique:  # Splits often use the same file names.
        parts = [part.renamed("image", _paths(part, folder, number)) for number, part in enumerate(parts)]
    return Labels.joined(parts)


def _paths(part: Labels, folder: DatasetFolder, number: int) -> dict[str, str]:
    return {
        image: path.removeprefix(folder.path_of("")) if pd.notna(path) else f"{number}/{image}"
        for image, path in zip(part.photos["image"], part.photos["path"], strict=True)
    }


def _read_file(folder: DatasetFolder, label_file: str) -> Labels | None:
    content = read_json(file := folder.root / label_file, _File)
    if (annotations := content.annotations) is None:
        folder.report.leave_out("files that list photos but have no annotations section", label_file)
        return None
    problems: list[str] = []
    names = _by_id("categories", [(entry.id, tidy(str(entry.name))) for entry in content.categories], problems)
    images = _by_id(
        "images", [(entry.id, entry.file_name.strip().replace("\\", "/")) for entry in content.images], problems
    )

    ids, categories = (_as_text(list(map(attrgetter(key), annotations))) for key in ("image_id", "category_id"))
    pairs = pd.DataFrame({"image": ids.map(images), "object": categories.map(names)}, dtype="str")
    for column, key, values in (("image", "image_id", ids), ("object", "category_id", categories)):
        unknown = values[pairs[column].isna()]
        problems += [f"annotations[{row}]: its {key} {value} is not in the file" for row, value in unknown.items()]
    refuse_if_any(file, problems)
    repeated = ids.isin(_repeated_photos(file, images, ids, pairs)).to_numpy()
    folder.report.leave_out("repeats of a photo's labels", *pairs["image"][repeated].unique())
    instances, markers = as_instances(file, annotations, pairs, ~repeated, folder.report)

    photos, missing, split, source = {}, [], folder.split_of(label_file), str(file)
    for row, entry in enumerate(content.images):
        image, path = images[key := id_text(entry.id)], None
        try:
            path = folder.path_of(folder.find_photo(image, label_file))
        except PhotoNotFound as error:
            missing.append(f"{file.name}, images[{row}]: {error}")
        width, height = (entry.width, entry.height) if entry.width and entry.height else (0, 0)
        photos[image] = LabelledPhoto(image, path, split, True, width, height, source, key)

    used = set(instances["object"].unique())
    parents = {tidy(entry.supercategory or "") for entry in content.categories if entry.supercategory != entry.name}
    objects = [name for name in names.values() if name in used or name not in parents | markers]
    return Labels.of(photos.values(), instances, objects=objects, missing=missing)


def _as_text(ids: list[Id]) -> pd.Series:
    """Categorical, so that each id is converted and looked up once however many annotations have it."""
    codes, distinct = pd.factorize(np.array(ids, dtype=object))
    return pd.Series(pd.Categorical(list(map(id_text, distinct)))[codes])


def _by_id(section: str, entries: list[tuple[Id, str]], problems: list[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for row, (key, value) in enumerate(entries):
        if not value:
            problems.append(f"{section}[{row}]: its name is empty")
        elif (first := values.setdefault(id_text(key), value)) != value:
            problems.append(f"{section}[{row}]: id {key} means both {first} and {value}")
    return values


def _repeated_photos(file: Path, images: dict[str, str], ids: pd.Series, instances: pd.DataFrame) -> list[str]:
    """Ids to pass over, where a photo is listed again with the same counts. Other counts are a conflict."""
    ids_of = defaultdict(list)
    for key, image in images.items():
        ids_of[image].append(key)
    repeated = {image: keys for image, keys in ids_of.items() if len(keys) > 1}
    again = ids.isin([key for keys in repeated.values() for key in keys])
    counts = {key: Counter(names) for key, names in instances["object"][again].groupby(ids[again], observed=True)}
    surplus, problems = [], []
    for image, keys in repeated.items():
        labelled = [key for key in keys if key in counts]
        surplus += labelled[1:]
        if any(counts[key] != counts[labelled[0]] for key in labelled):
            problems.append(f"{image} has different labels under the image ids {' and '.join(labelled)}")
    refuse_if_any(file, problems)
    return surplus
