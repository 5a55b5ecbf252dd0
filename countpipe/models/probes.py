"""Probes for names with plenty of labels: is it in this patch, and is it in this photo?

They learn from every name of every photo at once, which the head, asked one name at a time, could not
afford. That makes them much surer of what is absent.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from countpipe.models.base import Batch, Model
from countpipe.models.probe_scores import ABOUT_PATCH, MEANING, TRAITS, patch_logits, presence_logits
from countpipe.models.rivals import FAMILIAR

SHARED = ("centre", "rivalry", "gain", "meaning_traits", "box_traits", "common_traits")
"""Every other weight has a row for each name."""


class NameProbes(Model):
    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(names=list(names))
        self.register_buffer("vectors", torch.zeros(len(names), MEANING))
        self.register_buffer("centre", torch.zeros(MEANING))
        self.rivalry, self.gain = nn.Parameter(torch.tensor(0.3)), nn.Parameter(torch.tensor(1.2))
        self.patch_weights, self.scene_weights = (nn.Parameter(torch.zeros(len(names), MEANING)) for _ in range(2))
        self.company_weights = nn.Parameter(torch.zeros(len(names), len(FAMILIAR)))
        self.patch_bias, self.bias = (nn.Parameter(torch.zeros(len(names))) for _ in range(2))
        self.meaning_traits = nn.Parameter(torch.randn(TRAITS, MEANING) * 0.025)
        self.box_traits = nn.Parameter(torch.randn(TRAITS, ABOUT_PATCH) * 0.2)
        self.common_traits = nn.Parameter(torch.zeros(TRAITS))
        self.trait_weights, self.box_weights = (nn.Parameter(torch.zeros(len(names), n)) for n in (TRAITS, ABOUT_PATCH))

    def forward(self, meanings: Tensor, about: Tensor, scores: Tensor, familiar: Tensor) -> tuple[Tensor, Tensor]:
        weights, meanings = self.state_dict(keep_vars=True), functional.normalize(meanings.float(), dim=-1)
        logits = patch_logits(weights, meanings, about.float(), scores.float(), familiar := familiar.float(), torch)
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
            (target if key in SHARED else target[: len(value)]).copy_(value)
        return grown
