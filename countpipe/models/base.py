"""The small interface that training and saving need from every model."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor, nn

Batch = Mapping[str, Tensor]


class Model(nn.Module):
    """``forward`` names the entries of a batch that it takes. Their first axis is the batch."""

    ragged_inputs: ClassVar[tuple[str, ...]] = ()
    """Inputs whose second axis, the boxes, varies in length too."""

    def __init__(self, **config: Any) -> None:
        super().__init__()
        self.config = config
        """The arguments that build this model again, as JSON can hold them."""

    def inputs(self, batch: Batch) -> dict[str, Tensor]:
        return {name: batch[name] for name in inspect.signature(self.forward).parameters if name in batch}

    def loss(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def step_weight(self, batch: Batch) -> float:
        """How much this batch's mean loss should move the weights, next to the other batches'."""
        return 1.0


def feed_forward(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))
