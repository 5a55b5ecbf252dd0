"""Which split a folder, a file or a cell names. The result is ``train``, ``val``, ``test`` or None."""

from __future__ import annotations

import re
from functools import lru_cache

_SPLITS = {
    **dict.fromkeys(("train", "training", "trainval", "trainset", "trainingset"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "valset"), "val"),
    **dict.fromkeys(("test", "testing", "testset"), "test"),
}
LABEL_FOLDER_WORDS = frozenset({"labels", "label", "annotations", "annotation", "anns", "ann", "txt", "xml", "xmls"})
PHOTO_FOLDER_WORDS = frozenset({"images", "image", "imgs", "img", "photos", "pictures", "jpegimages"})
_FILLERS = LABEL_FOLDER_WORDS | PHOTO_FOLDER_WORDS | {"data", "dataset", "set", "split", "dev", "coco", "yolo", "voc"}


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def split_in_name(name: str) -> str | None:
    """The split that any word of a label file's name says, as in ``instances_val2017``."""
    splits = {_SPLITS[word] for word in _words(name) if word in _SPLITS}
    return "train" if "train" in splits else min(splits, default=None)


def split_of_folder_name(name: str) -> str | None:
    """``val2017`` and ``lemons_test`` name a split, but ``train_station`` and ``test tubes`` do not."""
    words = [word for word in _words(name) if word not in _FILLERS]
    return _SPLITS.get(words[-1]) if words else None


@lru_cache(maxsize=4096)
def split_of_folder(path: str) -> str | None:
    """The outermost folder decides, since one inside a split may be named for a class, such as trains."""
    return next(filter(None, map(split_of_folder_name, path.split("/"))), None)
