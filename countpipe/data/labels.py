"""What every label format turns into, and the count table that follows from it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pandas as pd

CORNERS = ["x0", "y0", "x1", "y1"]
INSTANCE_TYPES = {"image": "str", "object": "str", **dict.fromkeys(CORNERS, "float32"), "crowd": "bool"}
COUNT_TYPES = {"image": "str", "object": "str", "count": "int64"}
MAX_COUNT = 1_000_000
NOTHING = ""
"""The object of the one row that a photo with nothing in it has."""


class LabelledPhoto(NamedTuple):
    image: str
    path: str | None
    given_split: str | None = None
    exhaustive: bool = True
    """Every object of the dataset was looked for, so a pair that is not listed is zero and not unknown."""
    box_width: float = 0
    """The width in which its boxes are measured: 1 for shares, 0 for the photo's own pixels."""
    box_height: float = 0
    mask_file: str | None = None
    mask_id: str | None = None


@dataclass
class ReadingReport:
    """What a dataset's labels were read from, and what was not used."""

    format: str = ""
    files: list[str] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """Each reason, with the photos, files or labels that it applies to."""
    notes: list[str] = field(default_factory=list)
    """How labels were understood, where there was a choice."""

    def leave_out(self, reason: str, *items: str) -> None:
        if items:
            self.left_out.setdefault(reason, []).extend(items)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


@dataclass
class Labels:
    photos: pd.DataFrame
    """A row for each photo, with the fields of ``LabelledPhoto``."""
    instances: pd.DataFrame
    """A row for each labelled object or crowd. A point is a box with no size; with no place, corners are NaN."""
    stated: pd.DataFrame
    """Counts that were given as numbers."""
    objects: list[str]
    missing: list[str] = field(default_factory=list)
    """A message for each label whose photo was not found."""
    report: ReadingReport = field(default_factory=ReadingReport)

    @classmethod
    def of(
        cls,
        photos: Iterable[LabelledPhoto],
        instances: Iterable[tuple] | pd.DataFrame = (),
        stated: Iterable[tuple] = (),
        objects: Iterable[str] = (),
        missing: Iterable[str] = (),
    ) -> Labels:
        if not isinstance(instances, pd.DataFrame):
            instances = pd.DataFrame(list(instances), columns=list(INSTANCE_TYPES))
        counts = pd.DataFrame(list(stated), columns=list(COUNT_TYPES)).astype(COUNT_TYPES)
        names = dict.fromkeys([*objects, *counts["object"].unique(), *instances["object"].unique()])
        return cls(
            pd.DataFrame(list(photos), columns=list(LabelledPhoto._fields)).astype(
                {"image": "str", "exhaustive": bool}
            ),
            instances.astype(INSTANCE_TYPES),
            counts,
            list(names),
            list(missing),
        )

    @classmethod
    def joined(cls, parts: Sequence[Labels]) -> Labels:
        frames = ([getattr(part, name) for part in parts] for name in ("photos", "instances", "stated"))
        photos, instances, stated = (pd.concat(frame, ignore_index=True) for frame in frames)
        objects = list(dict.fromkeys(name for part in parts for name in part.objects))
        return cls(photos, instances, stated, objects, [line for part in parts for line in part.missing])

    def without_photos(self, images: Iterable[str]) -> Labels:
        gone = set(images)
        photos, instances, stated = (
            frame[~frame["image"].isin(gone)].reset_index(drop=True)
            for frame in (self.photos, self.instances, self.stated)
        )
        return replace(self, photos=photos, instances=instances, stated=stated)

    def renamed(self, column: str, names: dict[str, str]) -> Labels:
        """With new names for all of the values of ``image`` or of ``object``."""
        photos, instances, stated = (
            frame.assign(**{column: frame[column].map(names).astype("str")}) if column in frame else frame
            for frame in (self.photos, self.instances, self.stated)
        )
        return replace(self, photos=photos, instances=instances, stated=stated)


def count_table(labels: Labels) -> pd.DataFrame:
    """``image, object, count, lower_bound``, in the order of the photos. Crowds are not counted."""
    exhaustive = labels.photos.loc[labels.photos["exhaustive"], "image"]
    # An index, since isin is slow with a hundred thousand names.
    instances = labels.instances[pd.Index(exhaustive).get_indexer(labels.instances["image"]) >= 0]
    counted = (
        instances.assign(count=~instances["crowd"])
        .groupby(["image", "object"], as_index=False, sort=False)
        .agg(count=("count", "sum"), lower_bound=("crowd", "any"))
    )
    listed = pd.concat([counted, labels.stated.assign(lower_bound=False)])
    empty = (
        exhaustive[pd.Index(listed["image"].unique()).get_indexer(exhaustive) < 0]
        .to_frame()
        .assign(object=NOTHING, count=0, lower_bound=False)
    )
    table = pd.concat([listed, empty], ignore_index=True).astype(COUNT_TYPES | {"lower_bound": "bool"})
    order = pd.Index(labels.photos["image"]).get_indexer(table["image"])
    return table.assign(order=order).sort_values(["order", "object"], ignore_index=True).drop(columns="order")
