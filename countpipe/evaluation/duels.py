"""Comparing two counters on the same photos, and telling a real gain from luck."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from countpipe.data.dataset import Dataset
from countpipe.data.names import canonical
from countpipe.data.splits import TRAIN, VALIDATION
from countpipe.evaluation.metrics import selection_errors

FEWEST_PHOTOS, MOST_PHOTOS, MOST_PHOTOS_IF_SLOW = 5, 1000, 80
LUCK = 0.05
"""A gain is real if luck alone would give one as large this rarely."""
LUCK_AGAINST_UNTRAINED = 0.1
"""A counter that never saw the dataset has less claim to stay."""
LUCK_TO_STOP_EARLY, LUCK_TO_STOP_EARLY_AGAINST_UNTRAINED = 0.002, 1 / 32
"""Stricter than the final test, since each look at the photos so far gives luck another chance."""
MORE_PHOTOS = 1.25
"""A model that learned from this many times the photos is expected to be better, so any gain is believed."""


@dataclass(frozen=True, eq=False)
class Contender:
    title: str
    answers: Callable[[pd.DataFrame], pd.DataFrame]
    """Gives pairs the column ``predicted``."""
    photos_learned: int | None = None
    """How many labelled photos the dataset had when it was trained: 0 if it never saw them, None if unknown."""
    held_out: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """A cross-validated model's answers for the photos that it learned from, as in its manifest."""
    is_slow: bool = False
    """The photos would have to be encoded only for it, so it is asked about no more than it takes to decide."""

    @property
    def can_answer_training_photos(self) -> bool:
        """Whether it has answers for them that were not learned by heart."""
        return self.photos_learned == 0 or bool(self.held_out)


@dataclass(frozen=True)
class Duel:
    """The errors are MMAE on the same photos."""

    challenger: str
    holder: str
    challenger_error: float
    holder_error: float
    photos: int
    is_held_out: bool
    """If not, too few photos were held out, and those that the models learned from were used as well."""
    luck: float
    """How often luck alone would give the challenger as large a gain."""
    won: bool = False

    @property
    def figures(self) -> str:
        photos = f"{self.photos} {'held-out' if self.is_held_out else 'labelled'} photo{'s' * (self.photos != 1)}"
        return f"error {self.challenger_error:.1%} against {self.holder_error:.1%} on {photos}"

    @property
    def finding(self) -> str:
        """What the challenger is, to follow "it"."""
        if not self.is_held_out:
            seems = "looks better" if self.won else "does not look better"
            return f"{seems} than {self.holder} ({self.figures}), though there are too few photos to tell"
        if self.won:
            return f"beats {self.holder} ({self.figures})"
        if self.challenger_error < self.holder_error:
            return f"is not clearly better than {self.holder} ({self.figures}, which could be luck)"
        return f"does not beat {self.holder} ({self.figures})"


class Judge:
    """Holds duels on a dataset's photos, and never on its test photos."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        is_asked = dataset.photos["exhaustive"] | dataset.photos["image"].isin(dataset.counts["image"])
        # In the order of their hashes, the first few are a random sample that stays the same from run to run.
        self.labelled = dataset.photos[is_asked & dataset.photos["split"].isin([TRAIN, VALIDATION])]
        self.labelled = self.labelled.sort_values("content").drop_duplicates("content")

    def duel(self, challenger: Contender, holder: Contender) -> Duel:
        both = (challenger, holder)
        held_out = self.labelled
        if not all(one.can_answer_training_photos for one in both):
            held_out = held_out[held_out["split"] == VALIDATION]
        had = holder.photos_learned
        has_more_photos = had is not None and (challenger.photos_learned or 0) >= max(had * MORE_PHOTOS, 1)
        if len(held_out) >= FEWEST_PHOTOS:
            duel = self._compare(*both, held_out, is_held_out=True)
            is_believed = duel.luck <= (LUCK_AGAINST_UNTRAINED if had == 0 else LUCK) or bool(had and has_more_photos)
        else:
            duel = self._compare(*both, self.labelled, is_held_out=False)
            is_believed = duel.luck <= LUCK or has_more_photos
            if len(held_out):  # A model that has only learned its photos by heart shows it here.
                check = self._compare(*both, held_out, is_held_out=True)
                is_believed &= check.challenger_error <= check.holder_error
        return replace(duel, won=is_believed and duel.challenger_error < duel.holder_error)

    def _compare(self, challenger: Contender, holder: Contender, photos: pd.DataFrame, is_held_out: bool) -> Duel:
        is_slow = challenger.is_slow or holder.is_slow
        photos = photos.head(MOST_PHOTOS_IF_SLOW if is_slow else MOST_PHOTOS)
        count = FEWEST_PHOTOS if is_slow else len(photos)
        while True:
            pairs = pairs_of(self.dataset, photos.head(count))
            ours, theirs = (self._errors_by_photo(one, pairs, is_held_out) for one in (challenger, holder))
            if count >= len(photos) or _is_decided(challenger, holder, ours, theirs):
                our_error, their_error = (float(one.sum() / pairs["weight"].sum()) for one in (ours, theirs))
                luck = _luck(theirs - ours)
                return Duel(challenger.title, holder.title, our_error, their_error, len(ours), is_held_out, luck)
            count *= 2

    def _errors_by_photo(self, contender: Contender, pairs: pd.DataFrame, is_held_out: bool) -> np.ndarray:
        stored = contender.held_out if is_held_out else {}
        contents = pairs["image"].map(self.labelled.set_index("image")["content"])
        was_learned = contents.isin(list(stored))
        recalled = [
            stored[content].get(canonical(name), 0)
            for content, name in zip(contents[was_learned], pairs.loc[was_learned, "object"], strict=True)
        ]
        parts = [pairs[was_learned].assign(predicted=np.array(recalled, int))]
        if not was_learned.all():
            parts.append(contender.answers(pairs[~was_learned])[parts[0].columns])
        rows = pd.concat(parts, ignore_index=True)
        return (selection_errors(rows) * rows["weight"]).groupby(rows["image"]).sum().to_numpy()


def pairs_of(dataset: Dataset, photos: pd.DataFrame) -> pd.DataFrame:
    """The known pairs of some photos, whatever their splits."""
    return replace(dataset, photos=photos.assign(split=VALIDATION)).known_pairs(VALIDATION)


def _is_decided(challenger: Contender, holder: Contender, ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Whether the errors on the photos so far make it needless to ask about more."""
    if ours.sum() >= theirs.sum():
        # A slow challenger was not trained by this run, so it gets more photos only while it leads.
        return challenger.is_slow or _is_beyond_doubt(theirs, ours, LUCK_TO_STOP_EARLY)
    luck = LUCK_TO_STOP_EARLY_AGAINST_UNTRAINED if holder.photos_learned == 0 else LUCK_TO_STOP_EARLY
    return _is_beyond_doubt(ours, theirs, luck)


def _is_beyond_doubt(better: np.ndarray, worse: np.ndarray, luck: float) -> bool:
    is_a_rout = bool((better < worse).all()) and better.sum() < worse.sum() / 2
    return is_a_rout or _luck(worse - better) <= luck


def _luck(gains: np.ndarray) -> float:
    """A paired permutation test: between equal counters, each photo's gain could as well have been a loss."""
    gains, resamples = gains[gains != 0], 2**12
    if 2 ** len(gains) <= resamples:
        flips = np.arange(2 ** len(gains))[:, None] >> np.arange(len(gains)) & 1
    else:
        flips = np.random.default_rng(0).integers(2, size=(resamples, len(gains)))
    return float(np.mean(flips @ gains <= 1e-12))  # The total is as large if the flipped gains sum to no gain.
