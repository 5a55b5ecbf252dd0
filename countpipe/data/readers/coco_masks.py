"""The masks of one photo, which the counting reader skips."""

from __future__ import annotations

import warnings
from pathlib import Path

import msgspec
import numpy as np
from pycocotools import mask as rle

from countpipe.data.json_files import read_json
from countpipe.data.readers.coco import id_text
from countpipe.data.readers.coco_annotations import Id


class _Annotation(msgspec.Struct):
    image_id: Id
    segmentation: msgspec.Raw = msgspec.Raw(b"null")


class _File(msgspec.Struct):
    annotations: list[_Annotation] = []


def read_masks(file: Path, image_id: str, width: int, height: int) -> list[np.ndarray | None]:
    """A mask, or None, for each of the photo's annotations in the file's order."""
    annotations = [entry for entry in read_json(file, _File).annotations if id_text(entry.image_id) == image_id]
    return [_mask(msgspec.json.decode(entry.segmentation), width, height) for entry in annotations]


def _mask(segmentation: object, width: int, height: int) -> np.ndarray | None:
    if isinstance(segmentation, dict) and {"counts", "size"} <= segmentation.keys():
        is_packed = isinstance(segmentation["counts"], str)
        encoded = segmentation if is_packed else rle.frPyObjects(segmentation, *segmentation["size"])
    elif isinstance(segmentation, list) and (parts := [p for p in segmentation if isinstance(p, list) and len(p) >= 6]):
        encoded = rle.merge(rle.frPyObjects(parts, height, width))
    else:
        return None
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return rle.decode(encoded).astype(bool)
