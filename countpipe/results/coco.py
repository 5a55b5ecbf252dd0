"""Points and boxes as a COCO file, which labelling tools import and ``--dataset`` reads."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from countpipe.data.photos import Box
from countpipe.files import atomically

VISIBLE = 2
"""COCO's flag for a keypoint that is labelled and can be seen."""


class Mark(NamedTuple):
    """One thing in a photo, in pixels of the upright photo."""

    x: float
    y: float
    box: Box | None = None
    score: float | None = None


class MarkedPhoto(NamedTuple):
    file_name: str
    """Its path from the COCO file's folder, with forward slashes."""
    size: tuple[int, int]
    marks: Mapping[str, Sequence[Mark]]
    """By object. An object with no marks is absent from the photo."""
    needs_review: bool = False


def marks_of(points: Sequence[Sequence[float]], boxes: Sequence[Box] = (), scores: Sequence[float] = ()) -> list[Mark]:
    """The marks of a ``Count``, which may have no boxes."""
    return [Mark(x, y, box, score) for (x, y), box, score in zip_longest(points, boxes, scores)]


def coco_json(photos: Iterable[MarkedPhoto]) -> bytes:
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    categories: dict[str, dict[str, Any]] = {}
    for image_id, photo in enumerate(photos, 1):
        size = dict(zip(("width", "height"), photo.size, strict=True))
        images.append({"id": image_id, "file_name": photo.file_name, **size, "needs_review": photo.needs_review})
        for name, marks in photo.marks.items():
            category = categories.setdefault(name, {"id": len(categories) + 1, "name": name, "supercategory": ""})
            for shape in map(_shape, marks):
                ids = {"id": len(annotations) + 1, "image_id": image_id, "category_id": category["id"]}
                annotations.append(ids | shape)
                if "keypoints" in shape:
                    category.update(keypoints=["centre"], skeleton=[])
    about = {"info": {"description": "Written by countpipe"}, "licenses": []}
    return msgspec.json.encode(
        about | {"categories": list(categories.values()), "images": images, "annotations": annotations}
    )


def write_coco(file: Path, photos: Iterable[MarkedPhoto]) -> None:
    with atomically(file) as draft:
        draft.write_bytes(coco_json(photos))


def _shape(mark: Mark) -> dict[str, Any]:
    """A box, or else COCO's only kind of point: a keypoint, here in a box of no size."""
    left, top, right, bottom = mark.box or (mark.x, mark.y, mark.x, mark.y)
    width, height = round(right - left, 2), round(bottom - top, 2)
    shape = {"bbox": [left, top, width, height], "area": round(width * height, 2), "segmentation": [], "iscrowd": 0}
    if not (width and height):
        shape |= {"bbox": [mark.x, mark.y, 0, 0], "keypoints": [mark.x, mark.y, VISIBLE], "num_keypoints": 1}
    return shape if mark.score is None else shape | {"score": mark.score}
