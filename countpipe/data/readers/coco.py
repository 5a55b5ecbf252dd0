"""COCO JSON, read with a typed decoder that skips the masks."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from operator import attrgetter
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from countpipe.data.json_files import read_json
from countpipe.data.labels import CORNERS, LabelledPhoto, Labels
from countpipe.data.readers.folder import DatasetFolder, PhotoNotFound, refuse_if_any, tidy

Id = int | float | str
# COCO's own folder also holds these, which label the same photos for other tasks.
_OTHER_TASKS = ("captions_", "person_keypoints_", "image_info_", "stuff_", "panoptic_", "labels_")
_NO_BOX = (math.nan,) * 4


class _Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str
    width: float | None = None
    height: float | None = None


class _Category(msgspec.Struct, gc=False):
    id: Id
    name: str | int
    supercategory: str | None = None


class _Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, ...] | None = None
    iscrowd: bool | float | None = None
    keypoints: tuple[float, ...] | None = None


class _File(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation] = []


def id_text(value: Id) -> str:
    """7, 7.0 and "7" are one id."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()


def label_files(folder: DatasetFolder) -> list[Path]:
    def is_labels(file: Path) -> bool:
        if file.name.startswith(_OTHER_TASKS):
            return False
        # A file that is named like labels is read even if damaged, so that the damage is reported.
        named_so = any(word in file.name.lower() for word in ("instances", "annotation", "coco"))
        return named_so or b'"file_name"' in file.read_bytes()

    return list(filter(is_labels, folder.with_suffix(".json")))


def read(file: Path, folder: DatasetFolder) -> Labels:
    content = read_json(file, _File)
    problems: list[str] = []
    names = _by_id("categories", [(entry.id, tidy(str(entry.name))) for entry in content.categories], problems)
    images = _by_id(
        "images", [(entry.id, entry.file_name.strip().replace("\\", "/")) for entry in content.images], problems
    )

    annotations = content.annotations
    ids, categories = (_as_text(list(map(attrgetter(key), annotations))) for key in ("image_id", "category_id"))
    instances = pd.DataFrame({"image": ids.map(images), "object": categories.map(names)}, dtype="str")
    for column, key, values in (("image", "image_id", ids), ("object", "category_id", categories)):
        unknown = values[instances[column].isna()]
        problems += [f"annotations[{row}]: its {key} {value} is not in the file" for row, value in unknown.items()]
    refuse_if_any(file, problems)

    boxes = np.fromiter(
        (entry.bbox[:4] if entry.bbox and len(entry.bbox) >= 4 else _NO_BOX for entry in annotations), "4f4"
    )
    instances[CORNERS] = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
    crowd = np.array([bool(entry.iscrowd) for entry in annotations], dtype=bool)
    # Some tools flag every mask as a crowd, because COCO uses that encoding only for crowds.
    instances["crowd"] = crowd & ~crowd.all()
    is_slip = np.zeros(len(boxes), bool)
    for row in np.flatnonzero(~(boxes[:, 2:] != 0).any(1) | np.isnan(boxes[:, 0])):
        if keypoints := annotations[row].keypoints:
            instances.loc[row, CORNERS] = np.float32(keypoints[:2] * 2)
        else:
            is_slip[row] = annotations[row].bbox is not None and (boxes[:, 2:] > 0).any()
    instances = instances[~ids.isin(_repeated_photos(file, images, ids, instances)) & ~is_slip]

    photos, missing, split = {}, [], folder.split_of(file)
    for row, entry in enumerate(content.images):
        image, path = images[id_text(entry.id)], None
        try:
            path = folder.find_photo(image, file)
        except PhotoNotFound as error:
            missing.append(f"{file.name}, images[{row}]: {error}")
        width, height = (entry.width, entry.height) if entry.width and entry.height else (0, 0)
        photos[image] = LabelledPhoto(image, path, split, True, width, height, str(file), id_text(entry.id))

    used = set(instances["object"].unique())
    parents = {tidy(entry.supercategory or "") for entry in content.categories if entry.supercategory != entry.name}
    objects = [name for name in names.values() if name in used or name not in parents]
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
