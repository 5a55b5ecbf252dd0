"""The one training loop: seeded, with a warm start, cosine decay and early stopping."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

import numpy as np
import torch
from tqdm import tqdm

from countpipe.encoders.spec import accelerator
from countpipe.errors import CountpipeError
from countpipe.models.base import Batch, Model
from countpipe.models.precision import quickest_dtype
from countpipe.progress import progress
from countpipe.training.muon import Muon

Arrays = Mapping[str, np.ndarray]

NARROWEST_FOR_MUON = 16


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float
    weight_decay: float
    patience: int
    """Epochs without a better validation score before training stops."""
    seed: int = 0
    orthogonal: bool = False
    """Whether the wide matrices are trained with Muon. All else is trained with AdamW."""


@dataclass
class Trained:
    model: Model
    curves: list[dict[str, float]] = field(default_factory=list)
    """A row for each epoch; epoch 0 is the model before training."""
    best_epoch: int = 0


def as_batch(arrays: Arrays, model: Model) -> Batch:
    device = next(model.parameters()).device
    return {
        name: torch.as_tensor(np.require(values, requirements="W"), device=device) for name, values in arrays.items()
    }


def outputs(model: Model, arrays: Arrays) -> list[np.ndarray]:
    with torch.no_grad():
        result = model.eval()(**model.inputs(as_batch(arrays, model)))
    return [part.cpu().numpy() for part in (result if isinstance(result, tuple) else [result])]


def shuffled_batches(rows: int, size: int, random: np.random.Generator) -> list[np.ndarray]:
    """Row numbers in batches of nearly equal size: batch norm cannot take a last batch of one."""
    return np.array_split(random.permutation(rows), max(1, rows // size))


def fit(
    build: Callable[[], Model],
    plan: Callable[[np.random.Generator], Sequence],
    load: Callable[..., Arrays],
    validate: Callable[[Model], dict[str, float]] | None,
    schedule: Schedule,
    shared_bar: tqdm | None = None,
) -> Trained:
    """Train, and keep the epoch whose first validation figure is lowest, or the last if there is no ``validate``.

    ``plan`` gives an epoch's batches in order, as anything that ``load`` turns into arrays.
    """
    torch.manual_seed(schedule.seed)
    random = np.random.default_rng(schedule.seed)
    model = build().to("cuda" if accelerator() == "cuda" else "cpu")
    optimizers = _optimizers(model, schedule)

    result = Trained(model, [{"epoch": 0, **(validate(model.eval()) if validate else {})}])
    best_state, chosen_by = copy.deepcopy(model.state_dict()), [*result.curves[0], "train_loss"][1]
    with progress("Training", schedule.epochs, unit="epoch") if shared_bar is None else nullcontext(shared_bar) as bar:
        for epoch in range(1, schedule.epochs + 1):
            batches = plan(random)
            shares_done = (epoch - 1 + (np.arange(len(batches)) + 0.5) / len(batches)) / schedule.epochs
            rates = schedule.learning_rate * np.minimum(shares_done / 0.04, (1 + np.cos(math.pi * shares_done)) / 2)
            loss = _run_epoch(model, optimizers, zip(map(load, batches), rates, strict=True))
            result.curves.append({"epoch": epoch, **(validate(model.eval()) if validate else {}), "train_loss": loss})
            if not validate or result.curves[-1][chosen_by] < result.curves[result.best_epoch][chosen_by]:
                best_state, result.best_epoch = copy.deepcopy(model.state_dict()), epoch
            bar.set_postfix({chosen_by: f"{result.curves[-1][chosen_by]:.4f}"}, refresh=False)
            bar.update()
            if epoch - result.best_epoch >= schedule.patience:
                break
    model.load_state_dict(best_state)
    model.cpu().eval()
    return result


def _optimizers(model: Model, schedule: Schedule) -> list[torch.optim.Optimizer]:
    wide: list[torch.Tensor] = []
    matrices: list[torch.Tensor] = []
    others: list[torch.Tensor] = []
    for weights in (weights for weights in model.parameters() if weights.requires_grad):
        is_wide = schedule.orthogonal and weights.ndim > 1 and len(weights) >= NARROWEST_FOR_MUON
        (wide if is_wide else matrices if weights.ndim > 1 else others).append(weights)
    groups = [{"params": matrices, "weight_decay": schedule.weight_decay}, {"params": others, "weight_decay": 0}]
    adam = torch.optim.AdamW(groups, fused=True)
    return [adam, Muon(wide, schedule.weight_decay, quickest_dtype(wide[0].device))] if wide else [adam]


def _run_epoch(
    model: Model, optimizers: Sequence[torch.optim.Optimizer], steps: Iterable[tuple[Arrays, float]]
) -> float:
    model.train()
    losses = []
    for arrays, rate in steps:
        for group in (group for optimizer in optimizers for group in optimizer.param_groups):
            group["lr"] = float(rate)
        model.zero_grad()
        loss = model.loss(batch := as_batch(arrays, model))
        (loss * model.step_weight(batch)).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        for optimizer in optimizers:
            optimizer.step()
        losses.append(loss.item())
    if not np.isfinite(losses).all():
        raise CountpipeError("training diverged: lower the learning rate")
    return float(np.mean(losses))
