"""Making the instance counter's range a 90% one, on validation rows."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from countpipe.counting.bundle import read_manifest
from countpipe.counting.loading import load_counter
from countpipe.counting.policy import NEWEST_POLICY
from countpipe.counting.result import Count, from_distribution, widened
from countpipe.counting.verdict import count_chances
from countpipe.data.dataset import Dataset
from countpipe.data.splits import VALIDATION
from countpipe.evaluation.scoring import predictions
from countpipe.models.base import Model
from countpipe.training.batch_files import read_batch
from countpipe.training.loop import outputs

COVERAGE, CROWDED = 0.9, NEWEST_POLICY.crowds.crowded
TAILS = (0.12, 0.1, 0.09, 0.08, 0.07, 0.06, 0.05, 0.04, 0.03, 0.02, 0.01, 0.005, 0.002)
WIDENINGS = (1.0, 1.5, 2.0, 2.5, 3.0)
FEWEST_CROWDS, USUAL_WIDENING, USUAL_TAIL = 20, 2.0, 0.05


def _narrowest(options: Sequence[float], ranges: Sequence[Sequence[Count]], truths: Sequence[float]) -> float:
    """The first option whose ranges, one for each pair, hold ``COVERAGE`` of the truths."""
    held = [[one.low <= truth <= one.high for one in row] for row, truth in zip(ranges, truths, strict=True)]
    # Counting one more pair as a miss keeps a small validation set from promising too much.
    coverage = np.reshape(held, (-1, len(options))).sum(0) / (len(held) + 1)
    return next((option for option, share in zip(options, coverage, strict=True) if share >= COVERAGE), options[-1])


def calibrated_tail(model: Model, files: Sequence[Path], leaning: float) -> float:
    """How much of the distribution to leave out at either end, judged on the present pairs."""
    ranges, truths = [], []
    for batch in map(read_batch, files):
        presence, log_chances, *_ = outputs(model, batch)
        for row in np.flatnonzero((batch["count"] > 0) & ~batch["lower_bound"] & batch["final"]):
            chances = count_chances(presence[row] + leaning, log_chances[row])
            ranges.append([from_distribution(chances, tail) for tail in TAILS])
            truths.append(batch["count"][row])
    return _narrowest(TAILS, ranges, truths)


def calibrate_crowds(folder: Path, dataset: Dataset, embeddings: Path) -> None:
    """Widen a saved model's ranges in crowds, where it cannot know of the things that it did not see."""
    counter, pairs = load_counter(folder), dataset.listed_pairs(VALIDATION)
    counter.manifest.calibration["crowd_widening"] = 1
    pairs = pairs[(pairs["count"] >= CROWDED / 2) & ~pairs["lower_bound"]]
    rows = predictions(counter, dataset, pairs, embeddings).query(f"predicted >= {CROWDED}")
    results = [Count(row.predicted, row.estimate, row.low, row.high) for row in rows.itertuples()]
    ranges = [[widened(result, power) for power in WIDENINGS] for result in results]
    manifest = read_manifest(folder)
    if len(rows) >= FEWEST_CROWDS:
        widening = _narrowest(WIDENINGS, ranges, rows["count"].tolist())
    else:  # Too few to judge by. A small tail has widened every range already, and twice would make them useless.
        widening = USUAL_WIDENING if manifest.calibration["tail"] >= USUAL_TAIL else 1.0
    manifest.calibration["crowd_widening"] = widening
    manifest.save(folder)
