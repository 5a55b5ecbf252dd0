"""A dataset ready for use: its photos on their sides, its count table and its boxes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from countpipe.data.catalog import boxes_as_shares, catalogued, refuse_labels_outside
from countpipe.data.labels import CORNERS, NOTHING, Labels, count_table
from countpipe.data.names import canonical
from countpipe.data.splits import VALIDATION_SHARE, assign_splits
from countpipe.errors import CountpipeError, InputError, listed
from countpipe.files import digest


@dataclass(frozen=True)
class Dataset:
    photos: pd.DataFrame
    """The fields of ``LabelledPhoto``, the catalogue's facts, and ``split``."""
    counts: pd.DataFrame
    instances: pd.DataFrame
    """Corners are shares of the upright photo."""
    objects: list[str]
    """The objects that were looked for in every exhaustive photo."""

    @classmethod
    def prepare(cls, labels: Labels, validation_share: float = VALIDATION_SHARE) -> Dataset:
        photos = prepared_photos(labels, None, validation_share)
        return cls(photos, count_table(labels), boxes_as_shares(labels.instances, photos), labels.objects)

    def photos_in(self, *splits: str) -> pd.DataFrame:
        return self.photos[self.photos["split"].isin(splits)]

    def listed_pairs(self, *splits: str) -> pd.DataFrame:
        return self.counts[
            self.counts["image"].isin(self.photos_in(*splits)["image"]) & (self.counts["object"] != NOTHING)
        ]

    def known_pairs(self, split: str) -> pd.DataFrame:
        """Every pair whose count is known, absent ones too, with the paper's weights.

        The paper scores the present pairs and one absent pair a photo. Weighting all of a photo's absent
        pairs to a total of one gives the same figure without the noise of sampling.
        """
        photos, listed_pairs = self.photos_in(split), self.listed_pairs(split)
        every = photos.loc[photos["exhaustive"], ["image"]].merge(pd.Series(self.objects, name="object"), how="cross")
        pairs = listed_pairs.merge(every, how="outer", on=["image", "object"], indicator=True)
        pairs = pairs.fillna({"count": 0, "lower_bound": False}).astype({"count": "int64", "lower_bound": bool})
        absent = (pairs["count"] == 0) & (pairs.pop("_merge") != "left_only")
        return pairs.assign(weight=np.where(absent, 1 / absent.groupby(pairs["image"]).transform("sum").clip(1), 1.0))

    @cached_property
    def _instance_rows(self) -> dict[str, np.ndarray]:
        return self.instances.groupby("image").indices

    @cached_property
    def _instance_columns(self) -> tuple[np.ndarray, ...]:
        return tuple(self.instances[columns].to_numpy() for columns in ("object", CORNERS, "crowd"))

    def instances_of(self, image: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A photo's instances as arrays: objects, boxes, and whether each is a crowd."""
        rows = self._instance_rows.get(image, np.zeros(0, int))
        objects, boxes, crowd = self._instance_columns
        return objects[rows], boxes[rows], crowd[rows]

    def given_boxes(self, image: str) -> tuple[np.ndarray, np.ndarray] | None:
        """A photo's objects and their boxes, or None if the dataset has no boxes."""
        return None if self.instances.empty else self.instances_of(image)[:2]

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the photos' content and sides and with the labels, but not with where they are kept."""
        tables = (self.photos[["image", "content", "split", "exhaustive"]], self.counts, self.instances)
        return digest([table_digest(table) for table in tables], sorted(self.objects))


def prepared_photos(labels: Labels, earlier: pd.DataFrame | None, validation_share: float) -> pd.DataFrame:
    """``earlier`` is the last run's photos: their files are not read again, and they keep their sides."""
    if labels.missing:
        raise CountpipeError(f"some labels name photos that are missing:{listed(labels.missing)}")
    if not labels.objects:
        raise CountpipeError("the labels name no objects")
    for name in labels.objects:
        try:
            canonical(name)
        except InputError as error:
            raise CountpipeError(f"the labels' object {name[:40]!r} cannot be used: {error}") from None
    photos = catalogued(labels.photos, earlier)
    refuse_labels_outside(labels.instances, photos)
    sides = {} if earlier is None else dict(zip(earlier["content"], earlier["split"], strict=True))
    photos["split"] = assign_splits(photos, labels, sides, validation_share)
    return photos


def table_digest(table: pd.DataFrame) -> int:
    """The same for the same rows in any order."""
    return int(pd.util.hash_pandas_object(table, index=False).to_numpy().sum())
