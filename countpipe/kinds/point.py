"""The kind ``point``: the counter for crowds, which learns a job from points, boxes or polygons."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from countpipe.kinds.description import SHIPPED_MODELS, KindSettings, PhotoKind, Suitability, setting

if TYPE_CHECKING:
    from countpipe.data.dataset import Dataset

SHIPPED_POINT = SHIPPED_MODELS / "point"
MOST_CLASSES = 30
CROWDED, LARGEST_SHARE = 15, 0.12
"""The instance counter is not worth trying on this many things a photo, or on things under this share of its side."""


@dataclass(frozen=True)
class PointSettings(KindSettings):
    steps: int | None = setting(None, "Training steps in all. By default they grow with the number of photos.", ge=4)
    learning_rate: float = setting(1.2e-3, gt=0)
    thing_size: float | None = setting(None, "In pixels. By default it is found from the labels.", ge=2)


def _suitability(dataset: Dataset) -> Suitability:
    things = dataset.instances[~dataset.instances["crowd"]].dropna()
    if things.empty or things["object"].nunique() > MOST_CLASSES:
        return Suitability.UNSUITED
    shares = ((things["x1"] - things["x0"]) * (things["y1"] - things["y0"])) ** 0.5
    is_crowd = things.groupby("image").size().median() >= CROWDED or shares.median() < LARGEST_SHARE
    return Suitability.BEST if is_crowd else Suitability.SUITED


POINT = PhotoKind(
    name="point",
    model="countpipe.models.point:PointNet",
    counter="countpipe.counting.point_counter:PointCounter",
    train="countpipe.training.point:train",
    settings=PointSettings,
    asset="trained_point_counter",
    description="The point counter: a small network on DINOv2's patches that marks the centre of each thing.",
    shipped=SHIPPED_POINT,
    trains_from_scratch=False,
    needs_validation=False,
    counts_any_name=False,
    suitability=_suitability,
)
