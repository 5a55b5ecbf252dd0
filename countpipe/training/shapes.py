"""Training the models for shapes."""

from __future__ import annotations

import inspect
from pathlib import Path
from typing import Any

import numpy as np

from countpipe.counting.batches import padded
from countpipe.counting.shape_counter import bags_of_words, picture_inputs, stacked_inputs, words_of
from countpipe.counting.views import StoredView
from countpipe.data.dataset import Dataset
from countpipe.data.splits import TRAIN, VALIDATION
from countpipe.errors import CountpipeError
from countpipe.models import model_class
from countpipe.models.base import Model
from countpipe.training.loop import Arrays, Schedule, Trained, fit, outputs, shuffled_batches
from countpipe.training.saving import save_model, trained_objects

BATCH_PICTURES = 32
LARGEST_PICTURE = 128


class ShapeData:
    """A dataset as arrays. Its pictures are tiny, so all of it stays in memory."""

    def __init__(self, dataset: Dataset, crop_size: int) -> None:
        self.dataset = dataset
        self.settings: dict[str, Any] = {
            "words": sorted(
                {word for name in dataset.listed_pairs(TRAIN)["object"].unique() for word in words_of(name)}
            ),
            "picture_size": min(LARGEST_PICTURE, int(dataset.photos["width"].median())),
            "crop_size": crop_size,
        }
        self.training, self.validation = self._arrays(TRAIN), self._arrays(VALIDATION)
        self.answers = int(max(self.training["count"].max(), self.validation["count"].max())) + 1

    def _arrays(self, split: str) -> dict[str, np.ndarray]:
        pairs = self.dataset.known_pairs(split)
        rows_of, counts = pairs.groupby("image").indices, pairs["count"].to_numpy()
        photos = list(self.dataset.photos[self.dataset.photos["image"].isin(pairs["image"])].itertuples())
        if not photos:
            raise CountpipeError(f"no question is asked of the {split} pictures: use more pictures")
        bags = bags_of_words(pairs["object"].tolist(), self.settings["words"])
        views = (StoredView(photo, None, self.dataset.given_boxes(photo.image)) for photo in photos)
        arrays = stacked_inputs(
            [picture_inputs(v, self.settings["picture_size"], self.settings["crop_size"]) for v in views]
        )
        return arrays | {
            "question": padded([bags[rows_of[photo.image]] for photo in photos]),
            "count": padded([counts[rows_of[photo.image]] for photo in photos], fill=-1),
        }

    def batch(self, planned: tuple[np.ndarray, int]) -> Arrays:
        """Some pictures, flipped and transposed as the bits of a number say. No answer changes with that."""
        rows, symmetry = planned
        batch = {key: values[rows] for key, values in self.training.items()}
        for bit, turned, moved in (
            (1, lambda pixels: pixels[..., ::-1], lambda boxes: np.abs([1, 0, 1, 0] - boxes[..., [2, 1, 0, 3]])),
            (2, lambda pixels: pixels[..., ::-1, :], lambda boxes: np.abs([0, 1, 0, 1] - boxes[..., [0, 3, 2, 1]])),
            (4, lambda pixels: pixels.swapaxes(-1, -2), lambda boxes: boxes[..., [1, 0, 3, 2]]),
        ):
            if symmetry & bit:
                batch |= {key: turned(batch[key]).copy() for key in ("picture", "crops")}
                batch["boxes"] = moved(batch["boxes"]).astype(np.float32)
        return batch

    def validate(self, model: Model) -> dict[str, float]:
        truth = self.validation["count"]
        chunks = np.array_split(np.arange(len(truth)), len(truth) // 128 + 1)
        logits = np.concatenate(
            [outputs(model, {k: v[rows] for k, v in self.validation.items()})[0] for rows in chunks]
        )
        logits, truth = logits[truth >= 0], truth[truth >= 0]
        surprise = np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(truth)), truth]
        return {
            "validation_loss": float(surprise.mean()),
            "validation_accuracy": float((logits.argmax(1) == truth).mean()),
        }


def fit_shape_model(data: ShapeData, kind: str, options: dict[str, Any], schedule: Schedule) -> Trained:
    """``options`` may hold more than this kind of model takes; it gets the ones that it names."""
    model_type = model_class(kind)
    taken = {name: value for name, value in options.items() if name in inspect.signature(model_type).parameters}

    def build() -> Model:
        model = model_type(words=len(data.settings["words"]), answers=data.answers, **taken)
        outputs(model, data.batch((np.arange(1), 0)))  # Lazy layers learn their sizes.
        return model

    def plan(random: np.random.Generator) -> list[tuple[np.ndarray, int]]:
        batches = shuffled_batches(len(data.training["count"]), BATCH_PICTURES, random)
        return [(rows, int(random.integers(8))) for rows in batches]

    return fit(build, plan, data.batch, data.validate, schedule)


def train_shape_model(folder: Path, data: ShapeData, kind: str, options: dict[str, Any], schedule: Schedule) -> Trained:
    trained = fit_shape_model(data, kind, options, schedule)
    save_model(folder, kind, trained.model, data.batch((np.arange(1), 0)), trained_objects(data.dataset), data.settings)
    return trained
