"""The counting model of "Easy VQA Counting": score each box against the question, then sum."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from countpipe.errors import CountpipeError
from countpipe.models.base import feed_forward
from countpipe.models.comparison import Comparison, neighbourhood
from countpipe.models.shape_model import ShapeModel

OPERATIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "concat": lambda box, question: torch.cat([box, question], dim=-1),
    "add_n": torch.add,
    "mul_n": torch.mul,
}
FUSIONS = ("gated_tanh", *OPERATIONS, *(f"gated_{name}" for name in OPERATIONS))
"""``gated_tanh`` is the write-up's name for multiplying two gated tanh units, so it equals ``gated_mul_n``."""
READS = ("crops", "classes", "coordinates")


class GatedTanh(nn.Linear):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, 2 * outputs)

    def forward(self, values: Tensor) -> Tensor:
        value, gate = super().forward(values).chunk(2, dim=-1)
        return value.tanh() * gate.sigmoid()


def _stage(inputs: int, outputs: int, stride: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


class BoxCount(ShapeModel):
    """With ``compare``, the boxes see each other before they are scored, as in the instance counter."""

    def __init__(
        self,
        words: int,
        answers: int,
        fusion: str = "gated_tanh",
        width: int = 32,
        reads: str = "crops",
        compare: bool = False,
    ) -> None:
        super().__init__(words, answers, fusion=fusion, width=width, reads=reads, compare=compare)
        for value, choices in ((fusion, FUSIONS), (reads, READS)):
            if value not in choices:
                raise CountpipeError(f"box-count has no option {value!r}; choose from {', '.join(choices)}")
        operation = "mul_n" if fusion == "gated_tanh" else fusion.removeprefix("gated_")
        self.fuse = OPERATIONS[operation]
        if reads == "crops":
            stages = [_stage(3, 16, 1), _stage(16, 32, 2), _stage(32, 64, 2), _stage(64, 64, 1), nn.Flatten()]
            self.look = nn.Sequential(*stages, nn.LazyLinear(64), nn.BatchNorm1d(64), nn.ReLU())
        else:
            self.look = feed_forward(3 if reads == "classes" else 4, 64, 64)
        unit = GatedTanh if fusion.startswith("gated") else nn.Linear
        # Normalizing both sides keeps their product from starting so small that nothing is learned.
        self.box = nn.Sequential(unit(64, width), nn.LayerNorm(width))
        self.question = nn.Sequential(nn.Linear(words, 64), nn.ReLU(), unit(64, width), nn.LayerNorm(width))
        self.score = feed_forward(width * (2 if operation == "concat" else 1), 2 * width, 1)
        self.comparison = Comparison(64) if compare else None
        self.sharpness = nn.Parameter(torch.zeros(()))

    def forward(self, crops: Tensor, boxes: Tensor, classes: Tensor, real: Tensor, question: Tensor) -> Tensor:
        seen = self._look({"crops": crops / 255, "classes": classes, "coordinates": boxes}[self.config["reads"]], real)
        if self.comparison:
            direction = functional.normalize(seen, dim=-1)
            seen = self.comparison(seen, neighbourhood(boxes, direction @ direction.transpose(1, 2), real))
        fused = self.fuse(*torch.broadcast_tensors(self.box(seen)[:, None], self.question(question)[:, :, None]))
        total = (self.score(fused)[..., 0].sigmoid() * real[:, None]).sum(-1, keepdim=True)
        # Each answer's logit falls with its distance from the sum. A learned layer here is where a bad seed
        # gets stuck, since it must find out the order of the numbers before any box can be taught.
        answers = torch.arange(self.config["answers"], device=total.device)
        return -(total - answers).square() * self.sharpness.exp()

    def _look(self, inputs: Tensor, real: Tensor) -> Tensor:
        if not self.training:
            return self.look(inputs.flatten(0, 1)).unflatten(0, real.shape)
        seen = inputs.new_zeros(*real.shape, 64)
        chosen = inputs[real]  # Padding stays out of the batch statistics.
        seen[real] = self.look(chosen.contiguous(memory_format=torch.channels_last) if chosen.ndim == 4 else chosen)
        return seen
