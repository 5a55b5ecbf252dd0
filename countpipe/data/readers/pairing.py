"""Which photo each label file belongs to, in formats that have a file for each photo."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from countpipe.data.readers.folder import DatasetFolder, folded, is_photo_name, parent_of, stem_of
from countpipe.data.readers.split_names import LABEL_FOLDER_WORDS, PHOTO_FOLDER_WORDS, split_of_folder

_ROLE_WORDS = LABEL_FOLDER_WORDS | PHOTO_FOLDER_WORDS


@lru_cache(maxsize=4096)
def place_of(folder: str) -> tuple[str, ...]:
    """What a folder of photos and the folder of their labels have in common: ``images/train`` is ``train``."""
    names = (
        "_".join(word for word in re.split("[-_ ]", part) if word not in _ROLE_WORDS)
        for part in folded(folder).split("/")
    )
    return tuple(filter(None, names))


def paired_photos(folder: DatasetFolder, label_files: Iterable[str]) -> dict[str, list[str]]:
    """For each label file, the photos of its name that fit best: usually one, and none if its photo is missing."""
    namesakes = {file: list(filter(is_photo_name, folder.photos_called(stem_of(file)))) for file in label_files}
    pairs = {file: _in_the_same_place(file, photos) for file, photos in namesakes.items()}
    if all(pairs.values()):
        return pairs
    taken = {photo for photos in pairs.values() for photo in photos}
    photo_places = set(map(place_of, set(map(parent_of, folder.photos))))
    for file, photos in namesakes.items():
        if not pairs[file]:
            fits = {photo: _fit(file, photo, photo_places) for photo in photos if photo not in taken}
            pairs[file] = [photo for photo, fit in fits.items() if fit and fit == max(fits.values())]
    return pairs


def _in_the_same_place(file: str, photos: list[str]) -> list[str]:
    here = [photo for photo in photos if place_of(parent_of(photo)) == place_of(parent_of(file))]
    return [photo for photo in here if parent_of(photo) == parent_of(file)] or here


def _fit(file: str, photo: str, photo_places: set[tuple[str, ...]]) -> int:
    """How well a photo in another place fits a label file, or 0 if it is only a namesake."""
    mine, theirs = place_of(parent_of(file)), place_of(parent_of(photo))
    splits = {split_of_folder(parent_of(one)) for one in (file, photo)} - {None}
    is_within = set(mine) <= set(theirs) or set(theirs) <= set(mine)
    if len(splits) > 1 or (mine in photo_places and not is_within):
        return 0
    is_among_photos = not PHOTO_FOLDER_WORDS.isdisjoint(folded(photo).split("/"))
    return 1 + is_among_photos + 2 * len(set(mine) & set(theirs))
