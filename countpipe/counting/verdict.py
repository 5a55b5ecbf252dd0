"""What one look at a photo found for one name."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from countpipe.counting.candidates import Patches, Question
from countpipe.counting.views import View


class Verdict(NamedTuple):
    question: Question
    chances: np.ndarray
    """The probabilities of 0, 1, 2 and so on."""
    expected: float
    """How many, if there are any."""
    patches: Patches
    rows: np.ndarray
    """The candidates among the patches, likeliest first."""
    scores: np.ndarray
    """The chance that each candidate is one of them, if there are any."""
    other_look: float | None = None
    """How many were expected by a closer look that was not believed."""
    spot: View | None = None
    """The small part of the view that was looked at, if it was not the whole."""
    hides_things: bool = False
    """Whether a spot showed things too small for this look, without showing that they have the name."""

    @property
    def presence(self) -> float:
        return float(1 - self.chances[0])

    @property
    def finds(self) -> np.ndarray:
        """The rows that would be counted, if there are any."""
        return self.rows[: max(1, round(self.expected))]

    @property
    def boxes(self) -> np.ndarray:
        """Of every candidate, as shares of what was looked at."""
        return self.patches.features["boxes"][self.rows]

    @property
    def find_size(self) -> float:
        """The side of a typical find, in patches."""
        boxes = self.boxes[: len(self.finds)]
        return float(np.median(np.sqrt(((boxes[:, 2:] - boxes[:, :2]) * self.patches.features["grid"]).prod(1))))

    @property
    def sureness(self) -> float:
        return float(self.scores[: len(self.finds)].mean())

    @property
    def name_scores(self) -> np.ndarray:
        """The encoder's own score for the name at each find."""
        return self.patches.scores(self.question.vector[None], self.finds)[:, 0]

    @property
    def objectness(self) -> float:
        """The log odds that the clearer finds are things, and not pieces of a surface."""
        return float(np.quantile(self.patches.objectness[self.finds], 0.75))


def count_chances(presence: float, log_chances: np.ndarray) -> np.ndarray:
    """The probabilities of 0 to k, from the log odds that there is any and the chances of how many."""
    chances = np.exp(np.concatenate([[min(-presence, 50)], log_chances], dtype=float))
    return chances / chances.sum()
