"""Linear probes for names with plenty of labels: is it in this patch, and is it in this photo?

They learn from every name of every photo at once, which the head, asked one name at a time, could not
afford. That makes them much surer of what is absent.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from countpipe.models.base import Batch, Model
from countpipe.models.probe_scores import patch_logits, presence_logits
from countpipe.models.rivals import FAMILIAR

MEANING = 512
_SHARED = ("centre", "rivalry", "gain")


class NameProbes(Model):
    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(names=list(names))
        self.register_buffer("vectors", torch.zeros(len(names), MEANING))
        self.register_buffer("centre", torch.zeros(MEANING))
        self.rivalry, self.gain = nn.Parameter(torch.tensor(0.3)), nn.Parameter(torch.tensor(1.2))
        self.patch_weights, self.scene_weights = (nn.Parameter(torch.zeros(len(names), MEANING)) for _ in range(2))
        self.company_weights = nn.Parameter(torch.zeros(len(names), len(FAMILIAR)))
        self.patch_bias, self.bias = (nn.Parameter(torch.zeros(len(names))) for _ in range(2))

    def forward(self, meanings: Tensor, scores: Tensor, familiar: Tensor) -> tuple[Tensor, Tensor]:
        weights, meanings = self.state_dict(keep_vars=True), functional.normalize(meanings.float(), dim=-1)
        logits = patch_logits(weights, meanings, scores.float(), familiar := familiar.float(), torch)
        return logits, presence_logits(weights, meanings, logits, familiar, torch)

    def loss(self, batch: Batch) -> Tensor:
        logits, presence = self(**self.inputs(batch))
        surprise = functional.binary_cross_entropy_with_logits
        on_patches = surprise(logits, batch["on_object"].float(), batch["boxed"][:, None].float())
        return 15 * on_patches + surprise(presence, batch["present"].float(), batch["known"].float())

    def with_names(self, names: Sequence[str]) -> NameProbes:
        """A copy with more names, which start from the encoder's own scores."""
        grown = NameProbes(list(dict.fromkeys([*self.config["names"], *names])))
        for key, value in self.state_dict().items():
            target = grown.state_dict()[key]
            (target if key in _SHARED else target[: len(value)]).copy_(value)
        return grown
