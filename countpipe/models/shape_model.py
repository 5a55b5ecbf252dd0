"""What the models for shapes have in common. A batch is pictures, each with its boxes and its questions.

=========  ================================  ==========================================
picture    (pictures, 3, size, size)         bytes
crops      (pictures, boxes, 3, crop, crop)  bytes
boxes      (pictures, boxes, 4)              xyxy, as shares of the picture
classes    (pictures, boxes, 3)              one-hot: circle, triangle, rectangle
real       (pictures, boxes)                 false for padding
question   (pictures, questions, words)      bag of words
=========  ================================  ==========================================
"""

from __future__ import annotations

from typing import Any

from torch import Tensor
from torch.nn import functional

from countpipe.models.base import Batch, Model


class ShapeModel(Model):
    """``forward`` takes any of the inputs above, and gives logits shaped (pictures, questions, answers)."""

    ragged_inputs = ("crops", "boxes", "classes", "real", "question")

    def __init__(self, words: int, answers: int, **options: Any) -> None:
        super().__init__(words=words, answers=answers, **options)

    def loss(self, batch: Batch) -> Tensor:
        asked = batch["count"] >= 0
        return functional.cross_entropy(self(**self.inputs(batch))[asked], batch["count"][asked])
