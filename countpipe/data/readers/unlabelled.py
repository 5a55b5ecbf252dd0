"""Accounting for what the labels do not mention: such a photo is unknown, and not empty."""

from __future__ import annotations

import re
from dataclasses import replace

import pandas as pd

from countpipe.data.labels import LabelledPhoto, Labels
from countpipe.data.readers import sheets, unsupported, yolo_config
from countpipe.data.readers.folder import DatasetFolder, name_of, parent_of
from countpipe.data.readers.split_names import PHOTO_FOLDER_WORDS, split_of_folder

_COULD_BE_LABELS = (*sheets.SUFFIXES, *unsupported.SUFFIXES, *yolo_config.SUFFIXES, ".zip")


def with_splits_of_folders(labels: Labels, folder: DatasetFolder) -> Labels:
    """A photo to which the labels give no split takes that of its folder."""
    photos, start = labels.photos, len(folder.path_of(""))
    rows = photos["given_split"].isna() & photos["path"].notna()
    splits = photos["given_split"].astype(object)
    splits[rows] = [split_of_folder(parent_of(path[start:])) for path in photos["path"][rows].tolist()]
    return replace(labels, photos=photos.assign(given_split=splits.astype("str")))


def without_unlabelled_splits(labels: Labels, folder: DatasetFolder) -> Labels:
    """COCO and CVAT files list all of a project's photos, so a split with no shape at all was never labelled."""
    photos = labels.photos
    if labels.instances.empty or photos["given_split"].nunique(dropna=False) < 2:
        return labels
    is_labelled = pd.Index(labels.instances["image"].unique()).get_indexer(photos["image"]) >= 0
    gone = photos[photos["given_split"].notna() & ~photos["given_split"].isin(photos["given_split"][is_labelled])]
    folder.report.leave_out("splits with no labels at all", *gone["given_split"].unique())
    return labels.without_photos(gone["image"]) if len(gone) else labels


def with_unlabelled_photos_settled(labels: Labels, folder: DatasetFolder) -> Labels:
    """Report the photos that have no labels, or add them as background if that was asked for."""
    start = len(folder.path_of(""))
    labelled = {path[start:] for path in labels.photos["path"].dropna().tolist()}
    others = [photo for photo in folder.photos if photo not in labelled]
    if folder.splits is not None:
        folder.report.leave_out("photos that are in no split", *(one for one in others if one not in folder.splits))
        others = [photo for photo in others if photo in folder.splits]
    background = _background(others, labels, labelled, folder) if folder.options.unlabelled_as_background else {}
    folder.report.leave_out("photos with no labels", *(photo for photo in others if photo not in background))
    if not background:
        return labels
    folder.report.note(f"photos with no labels are read as holding nothing: {len(background):,}")
    added = Labels.of(LabelledPhoto(photo, folder.path_of(photo), split) for photo, split in background.items())
    return Labels.joined([labels, added])


def _background(photos: list[str], labels: Labels, labelled: set[str], folder: DatasetFolder) -> dict[str, str | None]:
    def is_in_photo_folder(photo: str) -> bool:
        return not PHOTO_FOLDER_WORDS.isdisjoint(parent_of(photo).lower().split("/"))

    if all(map(is_in_photo_folder, labelled)):  # Then pictures elsewhere are plots and masks.
        photos = list(filter(is_in_photo_folder, photos))
    splits = {photo: (folder.splits or {}).get(photo) or split_of_folder(parent_of(photo)) for photo in photos}
    with_labels = {None, *labels.photos["given_split"].dropna()}
    return {photo: split for photo, split in splits.items() if split in with_labels}


def report_unread_files(folder: DatasetFolder) -> None:
    report = folder.report
    mentioned = {item for items in report.left_out.values() for item in items}
    report.files = [file for file in dict.fromkeys(report.files) if file not in mentioned]
    mentioned.update(report.files)
    unread = [file for file in folder.with_suffix(*_COULD_BE_LABELS) if file not in mentioned]
    report.leave_out(
        "other files, which were not read as labels",
        *(file for file in unread if not re.match("readme|licen[cs]e", name_of(file), re.I)),
    )
