"""The instance counter's head: score each candidate against the question, compare them, and sum."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from countpipe.models.base import Batch, Model, feed_forward
from countpipe.models.comparison import Comparison, neighbourhood
from countpipe.models.probe_scores import MEANING
from countpipe.models.probes import NameProbes

LOOKS = 16
NEVER = -1e4


class InstanceHead(Model):
    """Names seen often in training have rows of their own. Row 0 stays zero and serves every other name."""

    ragged_inputs = ("meanings", "cues", "boxes", "real")

    def __init__(
        self, names: Sequence[str], probed: Sequence[str], cues: int, rivals: int, width: int = 64, rounds: int = 3
    ) -> None:
        super().__init__(names=list(names), probed=list(probed), cues=cues, rivals=rivals, width=width, rounds=rounds)
        # These two make the cues, before ``forward``. They are here to be saved with the weights that rely on them.
        self.register_buffer("rivals", torch.zeros(rivals, MEANING, dtype=torch.float16))
        self.probes = NameProbes(probed).requires_grad_(False)
        # What a patch looks like reaches the head only through a name's own row. For other names it goes by
        # scores and geometry alone, so that what generated scenes teach carries over to real photos.
        self.looks = nn.Sequential(nn.Linear(MEANING, LOOKS), nn.Dropout(0.2))
        self.own_rows = nn.Embedding(len(names) + 1, MEANING + LOOKS + width, padding_idx=0)
        nn.init.zeros_(self.own_rows.weight)
        self.first = feed_forward(cues + LOOKS + 1, 2 * width, width)
        self.typical = nn.ModuleList(nn.Linear(4, width) for _ in range(rounds))
        self.context = nn.ModuleList(nn.Linear(2 * width, width) for _ in range(rounds))
        self.rounds = nn.ModuleList(Comparison(width) for _ in range(rounds))
        self.score = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 1))
        self.kinship = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 1))
        self.summary = feed_forward(2 * width + 3, width, 35)
        self.hypothesis = nn.Linear(6, 32)
        self.verdict = nn.Linear(32, 1)

    def forward(self, meanings: Tensor, cues: Tensor, boxes: Tensor, real: Tensor, name: Tensor) -> tuple[Tensor, ...]:
        """Whether there is any, as a logit; and if so how many, so that doubt about a name never shrinks a count.

        How many is given as log probabilities of 1 to k, and as an expected count that k does not limit. Last
        come two logits for each candidate: that it is one to count, and that it is on such an object at all.
        """
        meanings = functional.normalize(meanings.float(), dim=-1)
        near = neighbourhood(boxes, (meanings @ meanings.transpose(1, 2) - 0.7) * 4, real)
        direction, gate, habits = self.own_rows(name)[:, None].split([MEANING, LOOKS, self.config["width"]], dim=-1)
        learned = [self.looks(meanings) * (gate * 4).tanh() * 4, meanings @ direction.transpose(1, 2) * 4]
        hidden = self.first(torch.cat([cues, *learned], dim=-1)) + habits

        sizes = (boxes[..., 2:] - boxes[..., :2]).clamp(min=1e-3).log()
        logits = torch.where(real, cues[..., 0] * 4, NEVER)
        for typical, context, comparison in zip(self.typical, self.context, self.rounds, strict=True):
            # The best candidates so far stand in for an example of the object, which a rare name cannot give.
            share = logits.detach().sigmoid().square() + 1e-9 * real
            share = (share / share.sum(1, keepdim=True))[:, None]
            alike = (meanings @ functional.normalize(share @ meanings, dim=-1).transpose(1, 2) - 0.8) * 6
            size_gap = sizes - share @ sizes
            hidden = hidden + typical(torch.cat([alike, size_gap, size_gap.abs().sum(-1, keepdim=True)], dim=-1))
            hidden = comparison(hidden + context(_pooled(hidden, share, real))[:, None], near)
            logits = torch.where(real, self.score(hidden)[..., 0] * 3 + cues[..., 0], NEVER)

        chances = logits.sigmoid()
        total = chances.sum(1, keepdim=True)
        share = (chances / (total + 1e-4))[:, None]
        kinship = torch.where(real, self.kinship(hidden)[..., 0] * 2 + cues[..., 0], NEVER)
        best_kin = kinship.max(1, keepdim=True).values
        overall = [total.log1p(), best_kin / 3, (share @ kinship.clamp(min=-9)[..., None])[:, 0] / 3]
        summary = self.summary(torch.cat([_pooled(hidden, share, real), *overall], dim=-1))
        expected = total * (summary[:, :1] * 0.3).exp()
        presence = summary[:, 2] + best_kin[:, 0]
        return presence, self._distribution(logits, real, expected, summary), expected[:, 0], logits, kinship

    def _distribution(self, logits: Tensor, real: Tensor, expected: Tensor, summary: Tensor) -> Tensor:
        """Weigh each hypothesis "the best n are the objects". No weight belongs to one n, so there is no ceiling."""
        last_in = logits.sort(dim=1, descending=True).values.clamp(-8, 8)
        first_out = functional.pad(last_in[:, 1:], (0, 1), value=-8)
        counts, evidence = torch.ones_like(last_in).cumsum(1), last_in.cumsum(1)
        gap = (counts + 0.5).log() - (expected + 0.5).log()
        cues = [
            last_in / 3,
            first_out / 3,
            (evidence.amax(1, keepdim=True) - evidence).log1p(),
            (gap * 3).clamp(-4, 4),
            counts.log().clamp(max=3),
            (counts == 1).float(),
        ]
        learned = self.verdict((self.hypothesis(torch.stack(cues, dim=-1)) + summary[:, None, 3:]).relu())[..., 0]
        scores = learned * 2 - gap.abs() * (summary[:, 1:2] * 0.5 + 1).exp()
        return torch.where(real, scores, NEVER).log_softmax(1)

    def loss(self, batch: Batch) -> Tensor:
        presence, log_chances, expected, logits, kinship = self(**self.inputs(batch))
        truth, at_least, real = batch["count"], batch["lower_bound"], batch["real"]
        surprise = functional.binary_cross_entropy_with_logits
        presence_loss = surprise(presence, ((truth > 0) | at_least).float(), reduction="none")
        kinship_loss = (surprise(kinship, (batch["fit"] > 0).float(), reduction="none") * batch["taught"]).sum(1)

        counts = torch.arange(1, log_chances.shape[1] + 1, device=truth.device)
        right = (counts == truth[:, None]) | (at_least[:, None] & (counts > truth[:, None]))
        count_loss = -torch.where(right, log_chances, NEVER).logsumexp(1) * (truth <= real.sum(1))
        gap = expected.log1p() - truth.log1p()
        size_loss = torch.where(at_least, gap.clamp(max=0), gap).abs()
        box_loss = _one_for_each_instance(logits, batch) / (truth + 1).sqrt()
        # With no boxes, nothing else has a slope once every candidate is off.
        revival = (-(expected + 1e-6).log()).relu() * ~batch["taught"].any(1)
        how_many = torch.where(truth > 0, count_loss + size_loss + 2 * box_loss + revival, 0)
        return (presence_loss + 0.3 * kinship_loss / real.sum(1).sqrt() + how_many).mean()

    def step_weight(self, batch: Batch) -> float:
        # A batch holds a few crowded questions or a hundred plain ones, and the few must not drown the
        # hundred. It is small so that clipping does not level them again; Adam ignores the overall scale.
        return len(batch["count"]) ** 0.7 / 200

    def freeze_directions(self, names: Sequence[str]) -> None:
        """Stop these names' rows from learning which meanings to look for."""
        frozen = torch.zeros_like(self.own_rows.weight, dtype=torch.bool)
        frozen[[self.config["names"].index(name) + 1 for name in names], :MEANING] = True
        self.own_rows.weight.register_hook(lambda slope: slope.masked_fill(frozen.to(slope.device), 0))

    def extended(self, names: Sequence[str], probes: NameProbes) -> InstanceHead:
        """A copy with other probes, and with rows for more names, which start as "any other name" does."""
        added = [name for name in names if name not in self.config["names"]]
        config: dict[str, Any] = self.config | {
            "names": [*self.config["names"], *added],
            "probed": probes.config["names"],
        }
        grown, state = InstanceHead(**config), self.state_dict() | probes.state_dict(prefix="probes.")
        state["own_rows.weight"] = functional.pad(state["own_rows.weight"], (0, 0, 0, len(added)))
        grown.load_state_dict(state)
        return grown


def _pooled(hidden: Tensor, share: Tensor, real: Tensor) -> Tensor:
    return torch.cat([(share @ hidden)[:, 0], torch.where(real[..., None], hidden, NEVER).max(1).values], dim=-1)


def _one_for_each_instance(logits: Tensor, batch: Batch) -> Tensor:
    """Minus the log chance that exactly one candidate is on for each labelled box, and no other is.

    Summing over which one it is needs no matching, and leaves the head free to pick among duplicates.
    """
    taught, fit = batch["taught"], batch["fit"]
    odds = torch.zeros_like(logits).scatter_add(1, batch["group"], logits.clamp(-20, 20).exp() * fit)
    return (functional.softplus(logits) * taught).sum(1) - torch.where(odds > 0, odds, 1).log().sum(1)
