"""The regressor of "Teaching CLIP to Count": a photo's vector and a name's vector in, a count out."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from countpipe.errors import CountpipeError
from countpipe.models.base import Batch, Model

LOSSES = {
    "mmae": lambda error, truth: error.abs() / (truth + 1),
    "mae": lambda error, truth: error.abs(),
    "mse": lambda error, truth: error.square(),
}


class CountMlp(Model):
    def __init__(self, width: int = 512, dropout: float = 0.2, loss: str = "mmae") -> None:
        super().__init__(width=width, dropout=dropout, loss=loss)
        if loss not in LOSSES:
            raise CountpipeError(f"unknown loss {loss!r}; choose from {', '.join(LOSSES)}")

        def layer(inputs: int, outputs: int) -> nn.Sequential:
            return nn.Sequential(nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU(), nn.Dropout(dropout))

        self.first = layer(1024, width)
        self.skipped = nn.Sequential(layer(width, width), layer(width, width))
        self.last = nn.Sequential(layer(width, width // 4), nn.Linear(width // 4, 1))

    def forward(self, photo: Tensor, text: Tensor) -> Tensor:
        hidden = self.first(torch.cat([photo, text], dim=1))
        return self.last(hidden + self.skipped(hidden))[:, 0]

    def loss(self, batch: Batch) -> Tensor:
        error = self(**self.inputs(batch)) - batch["count"]
        # Counting more than a lower bound is no mistake.
        error = torch.where(batch["lower_bound"], error.clamp(max=0), error)
        return LOSSES[self.config["loss"]](error, batch["count"]).mean()
