"""Opening the labels that a folder already has, as dots to mend."""

from __future__ import annotations

from contextlib import suppress

import pandas as pd

from countpipe.app.collection import Collection
from countpipe.app.corrections import as_dots
from countpipe.app.planning import object_named
from countpipe.app.schema import Imported
from countpipe.app.store import PhotoRecord
from countpipe.app.stored import Layer, Point
from countpipe.data.catalog import boxes_as_shares
from countpipe.data.labels import CORNERS, Labels
from countpipe.data.photos import Photo
from countpipe.data.readers import read_labels
from countpipe.errors import CountpipeError, InputError


def import_labels(collection: Collection, checked: bool) -> Imported:
    """A box becomes a dot at its centre. A photo whose dots were changed here is left as it is."""
    labels = _read(collection)
    photos = _readable_photos(collection, labels)
    placed = _placed_instances(labels, photos)
    if placed.empty:
        raise InputError("these labels do not say where things are, so they cannot be opened as dots")
    # Where a thing has no place, or a crowd stands for several, the dots are not all that there is.
    incomplete = {*labels.instances["image"].drop(placed.index), *labels.stated["image"]}
    incomplete |= set(labels.photos.loc[~labels.photos["exhaustive"], "image"])
    by_image = dict(list(placed.groupby("image")))

    left_out = [f"{reason} ({len(items):,})" for reason, items in labels.report.left_out.items()]
    imported = Imported(photos=0, dots=0, kept=0, left_out=left_out)
    with collection.changing_plan() as plan:
        ids = {name: object_named(plan, name).id for name in labels.objects}
        for image, photo in photos.items():
            work = collection.store.work(photo.content)
            if work.layers.keys() & ids.values():
                imported.kept += 1
            elif image in by_image or image not in incomplete:
                dots = _centres(by_image.get(image, placed[:0]), photo, ids)
                work.layers |= {one: Layer(dots=dots[one], covered=[[]]) for one in ids.values()}
                work.region = work.region or []
                work.checked_for += list(ids.values()) if checked and image not in incomplete else []
                collection.save_work(photo, work)
                imported.photos += 1
                imported.dots += sum(map(len, dots.values()))
        collection.store.save_plan(plan)
        collection.count_again()
    return imported


def _read(collection: Collection) -> Labels:
    collection.rescan()
    if collection.scan.skipped_links:
        raise InputError("reading these labels would lead outside the folder: open the folder that holds it all")
    return read_labels(collection.root)


def _readable_photos(collection: Collection, labels: Labels) -> dict[str, PhotoRecord]:
    with collection.store.transaction():
        ids = {str(collection.path_of(photo)): photo.id for photo in collection.store.photos()}
    photos = {}
    for image, path in zip(labels.photos["image"], labels.photos["path"], strict=True):
        if path in ids:
            with suppress(CountpipeError):  # Its row says why.
                photos[image] = collection.photo(ids[path])
    return photos


def _placed_instances(labels: Labels, photos: dict[str, PhotoRecord]) -> pd.DataFrame:
    """The instances that have a place in a readable photo, with their corners as shares of it."""
    known = labels.photos[labels.photos["image"].isin(photos)]
    facts = known.assign(
        width=[photos[image].width for image in known["image"]],
        height=[photos[image].height for image in known["image"]],
        orientation=[Photo(path).orientation for path in known["path"]],
    )
    instances = labels.instances.dropna(subset=CORNERS)
    return boxes_as_shares(instances[instances["image"].isin(photos) & ~instances["crowd"]], facts)


def _centres(instances: pd.DataFrame, photo: PhotoRecord, ids: dict[str, int]) -> dict[int, list[Point]]:
    dots: dict[int, list[Point]] = {one: [] for one in ids.values()}
    for name, left, top, right, bottom in instances[["object", *CORNERS]].itertuples(index=False):
        dots[ids[name]].append(((left + right) / 2 * photo.width, (top + bottom) / 2 * photo.height))
    return {one: as_dots(places, (photo.width, photo.height)) for one, places in dots.items()}
