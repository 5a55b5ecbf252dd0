"""Whether a newly trained model should replace the champion."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from countpipe.counting.counter import Counter
from countpipe.data.dataset import Dataset
from countpipe.data.splits import VALIDATION
from countpipe.evaluation.scoring import predictions

PROBED_PHOTOS, PROBED_OBJECTS = 40, 20


@dataclass(frozen=True)
class Contest:
    """Both errors are ``selection_error`` on the same validation rows."""

    challenger_error: float
    ignores_object: bool
    champion_version: str | None = None
    champion_error: float | None = None
    is_champion: bool = False
    """The challenger is itself the champion already."""

    @property
    def won(self) -> bool:
        is_better = self.champion_error is None or self.challenger_error < self.champion_error
        return self.is_champion or (is_better and not self.ignores_object)

    @property
    def reason(self) -> str:
        if self.is_champion:
            return f"validation MMAE {self.challenger_error:.4f}, as version {self.champion_version}"
        if self.ignores_object:
            return "it gives the same count whatever the object"
        if self.champion_error is None:
            return f"validation MMAE {self.challenger_error:.4f}, and there was no champion"
        return (
            f"validation MMAE {self.challenger_error:.4f} {'beats' if self.won else 'does not beat'} "
            f"version {self.champion_version}'s {self.champion_error:.4f}"
        )


def ignores_object(counter: Counter, dataset: Dataset, embeddings: Path) -> bool:
    """True if no photo's count changes with the name. A dataset of one object cannot teach that, and is excused."""
    commonest = dataset.counts.loc[dataset.counts["count"] > 0, "object"].value_counts().index
    objects = list(dict.fromkeys([*commonest, *dataset.objects]))[:PROBED_OBJECTS]
    if len(objects) < 2:
        return False
    images = dataset.photos_in(VALIDATION)[["image"]].head(PROBED_PHOTOS)
    answers = predictions(counter, dataset, images.merge(pd.Series(objects, name="object"), how="cross"), embeddings)
    return bool((answers.groupby("image")["predicted"].nunique() == 1).all())
