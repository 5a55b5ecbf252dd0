"""Letting candidates see each other, so that two boxes over one thing are counted once."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn

from countpipe.models.base import feed_forward

NEIGHBOURS = 8
RELATIONS = 9


class Neighbourhood(NamedTuple):
    rows: Tensor
    """(questions, candidates, neighbours): each neighbour's row, with the first two axes flattened."""
    relations: Tensor
    real: Tensor


def _at(values: Tensor, rows: Tensor) -> Tensor:
    return values.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape)


@torch.no_grad()
def neighbourhood(boxes: Tensor, likeness: Tensor, real: Tensor) -> Neighbourhood:
    """Each candidate's nearest others, most overlapping first. A fixed number keeps the cost linear in crowds.

    ``boxes`` is (questions, candidates, xyxy), best first, with at least ``NEIGHBOURS + 1`` candidates.
    """
    x0, y0, x1, y1 = boxes.unbind(-1)
    width, height = (x1 - x0).clamp(min=1e-3), (y1 - y0).clamp(min=1e-3)
    area, x, y = width * height, (x0 + x1) / 2, (y0 + y1) / 2
    shared = (torch.minimum(x1[..., None], x1[:, None]) - torch.maximum(x0[..., None], x0[:, None])).clamp(min=0)
    shared = shared * (torch.minimum(y1[..., None], y1[:, None]) - torch.maximum(y0[..., None], y0[:, None])).clamp(
        min=0
    )
    overlap = shared / (area[..., None] + area[:, None] - shared)
    distance = (x[..., None] - x[:, None]).abs() + (y[..., None] - y[:, None]).abs()
    place = torch.arange(boxes.shape[1], device=boxes.device)
    others = real[:, None] & (place[:, None] != place)
    nearness = overlap + 0.3 * shared / torch.minimum(area[..., None], area[:, None]) - 0.2 * distance
    nearness, nearest = torch.where(others, nearness, -9.0).topk(NEIGHBOURS, dim=-1)

    rows = nearest + torch.arange(boxes.shape[0], device=boxes.device)[:, None, None] * boxes.shape[1]
    shared = shared.gather(2, nearest)
    relations = [
        overlap.gather(2, nearest) * 2,
        shared / area[..., None],
        shared / _at(area, rows),
        likeness.gather(2, nearest),
        (_at(width, rows) / width[..., None]).log().clamp(-2, 2),
        (_at(height, rows) / height[..., None]).log().clamp(-2, 2),
        ((_at(x, rows) - x[..., None]).abs() / width[..., None]).clamp(max=2),
        ((_at(y, rows) - y[..., None]).abs() / height[..., None]).clamp(max=2),
        (nearest < place[:, None]).float(),  # Breaks the tie between two identical candidates.
    ]
    return Neighbourhood(rows, torch.stack(relations, dim=-1), (nearness > -9)[..., None].float())


class Comparison(nn.Module):
    """One round: each candidate hears from its neighbours, and changes its mind about itself."""

    def __init__(self, width: int, message: int = 32) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.speaker, self.listener = nn.Linear(width, message), nn.Linear(width, message)
        self.relation = nn.Linear(RELATIONS, message)
        self.update = feed_forward(width + 2 * message, 2 * width, width)

    def forward(self, hidden: Tensor, near: Neighbourhood) -> Tensor:
        own = self.norm(hidden)
        messages = _at(self.speaker(own), near.rows) + self.listener(own)[:, :, None] + self.relation(near.relations)
        messages = messages.relu() * near.real
        return hidden + self.update(torch.cat([own, messages.max(2).values, messages.mean(2)], dim=-1))
