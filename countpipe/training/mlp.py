"""Training the MLP on stored CLIP vectors."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from countpipe.counting.mlp_counter import ERROR_GROUPS, whole
from countpipe.data.dataset import Dataset
from countpipe.data.names import canonical
from countpipe.data.splits import UNUSED, VALIDATION
from countpipe.encoders.spec import EncoderSpec
from countpipe.encoders.store import Store, Wanted
from countpipe.evaluation.metrics import scores, selection_error
from countpipe.kinds.description import TrainingTask
from countpipe.kinds.mlp import MLP, MlpSettings
from countpipe.models.base import Model
from countpipe.models.mlp import CountMlp
from countpipe.training.loop import Arrays, Schedule, Trained, fit, outputs, shuffled_batches
from countpipe.training.saving import load_model, save_model, trained_objects

# Early stopping sees this many of a photo's absent pairs, weighted up, and not all 77 of COCO's.
CHECKED_ABSENT = 8


class PairVectors:
    """Pairs as row numbers into one matrix of photos and one of names, so that memory grows with the photos only."""

    def __init__(self, pairs: pd.DataFrame, dataset: Dataset, store: Store) -> None:
        self.pairs = pairs
        photos = dataset.photos[dataset.photos["image"].isin(pairs["image"])]
        self.photos = np.stack(
            [store.features(photo)["vector"] for photo in map(Wanted, photos["path"], photos["content"])]
        )
        self.photo_rows = pd.Index(photos["image"]).get_indexer(pairs["image"])
        self.name_rows, names = pd.factorize(pairs["object"])
        self.names = np.stack([store.name_vector(canonical(name)) for name in names])
        self.counts, self.lower_bounds = pairs["count"].to_numpy(np.float32), pairs["lower_bound"].to_numpy(bool)

    def batch(self, rows: np.ndarray) -> Arrays:
        return {
            "photo": self.photos[self.photo_rows[rows]].astype(np.float32),
            "text": self.names[self.name_rows[rows]],
            "count": self.counts[rows],
            "lower_bound": self.lower_bounds[rows],
        }

    def predicted(self, model: Model) -> pd.DataFrame:
        chunks = np.array_split(np.arange(len(self.pairs)), len(self.pairs) // 4096 + 1)
        return self.pairs.assign(
            predicted=whole(np.concatenate([outputs(model, self.batch(rows))[0] for rows in chunks]))
        )


def whole_photos(dataset: Dataset, spec: EncoderSpec) -> list[Wanted]:
    photos = dataset.photos[dataset.photos["split"] != UNUSED]
    return list(map(Wanted, photos["path"], photos["content"]))


def train(task: TrainingTask[MlpSettings]) -> Trained:
    chosen = task.settings
    assert task.pairs is not None and task.store is not None
    schedule = Schedule(chosen.epochs, chosen.learning_rate, chosen.weight_decay, chosen.patience, task.seed)
    config = {"width": chosen.width, "dropout": chosen.dropout, "loss": chosen.loss}
    return train_mlp(task.folder, task.dataset, task.pairs, task.store, schedule, config, task.start_from)


def train_mlp(
    folder: Path,
    dataset: Dataset,
    pairs: pd.DataFrame,
    store: Store,
    schedule: Schedule,
    config: dict[str, Any],
    start_from: Path | None = None,
) -> Trained:
    training, validation = PairVectors(pairs, dataset, store), PairVectors(_thinned(dataset), dataset, store)
    start, earlier = load_model(start_from, MLP.name, store.spec) if start_from else (None, None)
    if start:
        start.config["loss"] = config["loss"]

    def validate(model: Model) -> dict[str, float]:
        rows = validation.predicted(model)
        return {"validation_mmae": selection_error(rows), "validation_accuracy": scores(rows)["accuracy"]}

    size = int(np.clip(len(pairs) // 40, 16, 256))
    trained = fit(
        lambda: start or CountMlp(**config),
        lambda random: shuffled_batches(len(pairs), size, random),
        training.batch,
        validate,
        schedule,
    )
    calibration = {"relative_errors": _relative_errors(validation.predicted(trained.model))}
    objects = trained_objects(dataset, earlier.objects if earlier else ())
    save_model(folder, MLP.name, trained.model, training.batch(np.arange(1)), objects, calibration, store.spec)
    return trained


def _thinned(dataset: Dataset) -> pd.DataFrame:
    pairs = dataset.known_pairs(VALIDATION).sample(frac=1, random_state=0)
    absent = pairs[pairs["weight"] < 1].groupby("image").head(CHECKED_ABSENT)
    return pd.concat(
        [pairs[pairs["weight"] == 1], absent.assign(weight=1 / absent.groupby("image")["count"].transform("size"))]
    )


def _relative_errors(rows: pd.DataFrame) -> list[list[float]]:
    """For each group of answers, the 5th and 95th percentiles of (truth - answer) / (answer + 1)."""
    ranges = []
    for group in range(ERROR_GROUPS):
        own = rows[rows["predicted"].clip(upper=ERROR_GROUPS - 1) == group]
        own = own if own["weight"].sum() >= 20 else rows
        errors = (own["count"] - own["predicted"]) / (own["predicted"] + 1)
        ranges.append(np.quantile(errors, [0.05, 0.95], weights=own["weight"], method="inverted_cdf").tolist())
    return ranges
