"""What the point counter's maps are taught."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from countpipe.models.base import Batch


def point_loss(peaks: Tensor, maps: Tensor, batch: Batch) -> Tensor:
    """The targets are those of ``training.point_targets``."""
    heat, odds, size, target = maps[:, 0], maps[:, 1], maps[:, 2], batch["heat"]
    surprise = functional.binary_cross_entropy_with_logits
    # Less the target's own entropy, so that a perfect map costs nothing.
    heat_loss = surprise(heat, target, reduction="none") - functional.binary_cross_entropy(
        target, target, reduction="none"
    )
    odds_loss = surprise(odds, _is_first_find(peaks, heat.detach(), batch["owner"]).float(), reduction="none") * peaks
    size_loss = (size - batch["size"].nan_to_num()).abs() * target * batch["size"].isfinite()
    loss = heat_loss + 1.5 * odds_loss + 0.3 * size_loss
    if maps.shape[1] > 3:
        loss = loss + 0.3 * functional.cross_entropy(maps[:, 3:], batch["class"], reduction="none") * target
    return (loss * batch["weight"]).sum((1, 2)).mean()


def _is_first_find(peaks: Tensor, heat: Tensor, owner: Tensor) -> Tensor:
    """True for the highest peak on each thing. Any other peak, on a thing or off one, is a false find."""
    heights, owners = torch.where(peaks, heat, -torch.inf).flatten(1), owner.flatten(1)
    highest = heights.new_full((len(heights), int(owners.max()) + 1), -torch.inf).scatter_reduce(
        1, owners, heights, "amax"
    )
    return (heights == highest.gather(1, owners)).view_as(peaks) & peaks & (owner > 0)
