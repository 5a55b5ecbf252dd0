"""Training from batches that lie on disk, so that memory does not grow with the dataset."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch

from countpipe.models.base import Model
from countpipe.training.loop import Schedule, Trained, as_batch, fit


def write_batches(batches: Iterable[dict[str, np.ndarray]], folder: Path) -> list[Path]:
    folder.mkdir(parents=True)
    files = []
    for number, batch in enumerate(batches):
        files.append(folder / f"{number}.safetensors")
        files[-1].write_bytes(safetensors.numpy.save(batch))
    return files


def read_batch(file: Path) -> dict[str, np.ndarray]:
    return safetensors.numpy.load(file.read_bytes())


def fit_on_files(model: Model, training: Sequence[Path], validation: Sequence[Path], schedule: Schedule) -> Trained:
    @torch.no_grad()
    def validate(model: Model) -> dict[str, float]:
        losses, sizes = [], []
        for batch in map(read_batch, validation):
            losses.append(model.loss(as_batch(batch, model)).item())
            sizes.append(len(batch["meanings"]))
        return {"validation_loss": float(np.average(losses, weights=sizes))}

    def plan(random: np.random.Generator) -> list[Path]:
        return [training[index] for index in random.permutation(len(training))]

    return fit(lambda: model, plan, read_batch, validate, schedule)
