"""Datasets that are only tables, and counters that are only a rule, for testing who wins."""

import numpy as np
import pandas as pd

from countpipe.data.dataset import Dataset
from countpipe.data.labels import Labels
from countpipe.evaluation.duels import Contender


def counted_dataset(train, validation, test=5, name="nut"):
    """Photo n holds 50 + 7n things."""
    splits = ["train"] * train + ["validation"] * validation + ["test"] * test
    images = [f"{split}-{number}" for number, split in enumerate(splits)]
    photos = pd.DataFrame({"image": images, "content": images, "split": splits, "exhaustive": True})
    counts = photos[["image"]].assign(object=name, count=50 + 7 * photos.index, lower_bound=False)
    return Dataset(photos, counts, Labels.of([]).instances, [name])


def off_by(share, noise=0.0, seed=0, on_training_photos=None, asked=None, **fields):
    """A contender that undercounts by a share of the truth, give or take some noise."""

    def answers(pairs):
        assert not pairs["image"].str.startswith("test").any()
        if asked is not None:
            asked.update(pairs["image"])
        shares = [share + np.random.default_rng([seed, count]).normal() * noise for count in pairs["count"]]
        if on_training_photos is not None:
            shares = np.where(pairs["image"].str.startswith("train"), on_training_photos, shares)
        return pairs.assign(predicted=(pairs["count"] * (1 - np.array(shares))).round().astype(int))

    return Contender(f"off by {share}", answers, **fields)
