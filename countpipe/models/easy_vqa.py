"""The baseline of "Easy VQA Counting": a small CNN on the whole picture, merged with the question."""

from __future__ import annotations

from itertools import pairwise

from torch import Tensor, nn

from countpipe.models.shape_model import ShapeModel


class EasyVqa(ShapeModel):
    def __init__(self, words: int, answers: int, big: bool = False, width: int = 32) -> None:
        super().__init__(words, answers, big=big, width=width)
        channels = (3, 8, 16, 32) if big else (3, 8, 16)
        stages = [
            nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.MaxPool2d(2), nn.ReLU())
            for inputs, outputs in pairwise(channels)
        ]
        self.picture = nn.Sequential(*stages, nn.Flatten(), nn.LazyLinear(width), nn.LayerNorm(width), nn.Tanh())
        self.question = nn.Sequential(nn.Linear(words, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh())
        self.answer = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, answers))

    def forward(self, picture: Tensor, question: Tensor) -> Tensor:
        return self.answer(self.picture(picture / 255)[:, None] * self.question(question))
