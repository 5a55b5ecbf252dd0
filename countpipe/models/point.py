"""The point counter's network: how much each patch is like the examples, joined with the pixels in a small U-Net."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from countpipe.encoders.dino import LAYERS, TOKEN_WIDTH
from countpipe.models.base import Batch, Model
from countpipe.models.point_layout import CELLS_PER_PATCH, SAMPLES, WEAKEST_PEAK
from countpipe.models.point_loss import point_loss
from countpipe.models.precision import quickest_dtype

FINE, MIDDLE, COARSE = 32, 56, 88
LEARNED_SPACES, SPACE_WIDTH, GLIMPSE = 2, 64, 24
SPACES = len(LAYERS) + LEARNED_SPACES
INNER_MEAN, RING = SAMPLES - 2, SAMPLES - 1
PIXELS_PER_CELL = 4


def _conv(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, dilation * (size // 2), dilation)


def _zeroed(layer: nn.Conv2d) -> nn.Conv2d:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.first, self.second = _conv(width, width, dilation=dilation), _zeroed(_conv(width, width))

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.second(self.first(maps).relu())


class Likeness(nn.Module):
    """Each patch's cosine to each part of the examples, in the encoder's own spaces and in learned ones."""

    outputs = SPACES * (2 * SAMPLES + 3)

    def __init__(self) -> None:
        super().__init__()
        self.learned = nn.Linear(TOKEN_WIDTH, LEARNED_SPACES * SPACE_WIDTH)

    def forward(self, tokens: Tensor, example_tokens: Tensor) -> Tensor:
        """(pictures, patches, width) and (pictures, examples, SAMPLES, width) to (pictures, patches, outputs)."""
        cues = []
        for patches, examples in zip(self._spaces(tokens), self._spaces(example_tokens), strict=True):
            cosines = (patches @ examples.flatten(1, 2).transpose(1, 2)).unflatten(2, (-1, SAMPLES))
            # Examples that differ from each other, or hardly from their surroundings, call for another tolerance.
            agreement = examples[:, :, INNER_MEAN].mean(1).square().sum(-1)
            camouflage = (examples[:, :, INNER_MEAN] * examples[:, :, RING]).sum(-1).mean(1)
            about_examples = torch.stack([agreement * 2 - 1.2, camouflage - 0.2], dim=-1).to(cosines.dtype)
            mean = cosines.mean(2)
            # From 0 for what is like the examples' surroundings to 1 for what is like them, however alike those are.
            contrast = (mean[..., INNER_MEAN] - mean[..., RING]) / (1.1 - camouflage[:, None]) / 2 + 0.25
            cues += [
                mean,
                cosines.amax(2),
                contrast[..., None].to(mean.dtype),
                about_examples[:, None].expand(-1, patches.shape[1], -1),
            ]
        return torch.cat(cues, dim=-1) * 4 - 1

    def _spaces(self, tokens: Tensor) -> list[Tensor]:
        spaces = [*tokens.chunk(len(LAYERS), dim=-1), *self.learned(tokens).chunk(LEARNED_SPACES, dim=-1)]
        return [space * (space.square().sum(-1, keepdim=True) + 1e-6).rsqrt() for space in spaces]


class PointNet(Model):
    """With no ``classes`` it counts by example. One that has learned a job keeps ``examples`` of its own."""

    token_mean: Tensor
    token_spread: Tensor

    def __init__(self, classes: int = 0, examples: int = 0) -> None:
        super().__init__(classes=classes, examples=examples)
        self.register_buffer("token_mean", torch.zeros(TOKEN_WIDTH))
        self.register_buffer("token_spread", torch.ones(TOKEN_WIDTH))
        self.likeness = Likeness()
        # So narrow a view of the tokens themselves can tell edges and centres, but cannot memorize generated things.
        self.glimpse = nn.Linear(TOKEN_WIDTH, GLIMPSE)
        self.stem = _conv(3 * PIXELS_PER_CELL**2 + 8, FINE)
        self.to_middle, self.to_coarse = _conv(FINE, MIDDLE, stride=2), _conv(MIDDLE, COARSE, stride=2)
        self.middle_in = Residual(MIDDLE)
        self.cues = nn.Linear(Likeness.outputs + GLIMPSE + 7, COARSE)
        self.coarse = nn.Sequential(Residual(COARSE), Residual(COARSE, dilation=2), Residual(COARSE))
        self.from_coarse, self.from_middle = _conv(COARSE, 4 * MIDDLE, 1), _conv(MIDDLE, 4 * FINE, 1)
        self.middle_out = nn.Sequential(Residual(MIDDLE), Residual(MIDDLE))
        self.fine = Residual(FINE)
        self.maps = _zeroed(_conv(FINE, 3))
        self.maps.bias.data[0] = -3  # type: ignore[union-attr]
        if classes:
            self.job = _zeroed(_conv(TOKEN_WIDTH, COARSE, 1))
            self.class_from_tokens = _zeroed(_conv(TOKEN_WIDTH + COARSE, classes, 1))
            self.class_from_pixels = _zeroed(_conv(FINE, classes, 1))
            self.register_buffer("example_tokens", torch.zeros(examples, SAMPLES, TOKEN_WIDTH))
            self.register_buffer("example_colours", torch.zeros(examples, 2, 3))
            self.register_buffer("example_sizes", torch.zeros(examples, 2))

    def forward(
        self,
        pixels: Tensor,
        tokens: Tensor,
        example_tokens: Tensor,
        example_colours: Tensor,
        example_sizes: Tensor,
        token_dropout: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Where the heat map peaks, and these maps: the heat, the odds that a peak is a thing, its size, its class.

        The heat says where. The odds are learned on peaks alone, so they stay calibrated where a centre is unclear.
        """
        rows, columns = tokens.shape[1:3]
        tokens, example_tokens = (
            (part.float() - self.token_mean) / self.token_spread for part in (tokens, example_tokens)
        )
        patches = tokens.flatten(1, 2)
        about_examples = _about_examples(example_colours, example_sizes)[:, None].expand(-1, patches.shape[1], -1)
        cues = self.cues(torch.cat([self.likeness(patches, example_tokens), self.glimpse(patches), about_examples], -1))

        fine = self.stem(_pixel_cues(pixels, example_colours, rows, columns)).relu()
        middle = self.middle_in(self.to_middle(fine))
        coarse = self.to_coarse(middle.relu()) + cues.unflatten(1, (rows, columns)).permute(0, 3, 1, 2)
        tokens = tokens.permute(0, 3, 1, 2)
        if token_dropout is not None:  # It comes with the batch, so that copies in threads share no generator.
            tokens = tokens * token_dropout[..., None, None]
        if self.config["classes"]:
            coarse = coarse + self.job(tokens) * 0.5
        coarse = self.coarse(coarse).relu()
        middle = self.middle_out(middle + functional.pixel_shuffle(self.from_coarse(coarse), 2))
        fine = self.fine(fine + functional.pixel_shuffle(self.from_middle(middle.relu()), 2)).relu()
        maps = self.maps(fine).float()
        if self.config["classes"] > 1:
            by_tokens = self.class_from_tokens(torch.cat([tokens, coarse], dim=1))
            by_tokens = functional.interpolate(by_tokens, scale_factor=CELLS_PER_PATCH, mode="bilinear")
            maps = torch.cat([maps, (by_tokens + self.class_from_pixels(fine)).float()], dim=1)
        heat = maps[:, :1].detach()
        return ((heat >= functional.max_pool2d(heat, 3, 1, 1)) & (heat > WEAKEST_PEAK))[:, 0], maps

    def loss(self, batch: Batch) -> Tensor:
        device = batch["pixels"].device
        with torch.autocast(device.type, torch.bfloat16, enabled=quickest_dtype(device) == torch.bfloat16):
            peaks, maps = self(**self.inputs(batch))
        return point_loss(peaks, maps, batch)


def _about_examples(colours: Tensor, sizes: Tensor) -> Tensor:
    """Their mean size, how much their sizes and colours vary, and how few they are."""
    tones = _tones(colours[:, :, 0] / 64, dim=-1)
    spreads = [(values - values.mean(1, keepdim=True)).abs().mean(1) for values in (sizes, tones)]
    fewness = 1 / torch.ones_like(sizes[..., :1]).sum(1)
    return torch.cat(
        [sizes.mean(1) * 3, spreads[0] * 5, spreads[1][:, :1] * 3, spreads[1][:, 1:].sum(1, True) * 3, fewness * 2], -1
    )


def _tones(colours: Tensor, dim: int) -> Tensor:
    """Brightness, red against green, and yellow against blue."""
    red, green, blue = colours.split(1, dim)
    return torch.cat([(red + green + blue) / 3, red - green, (red + green) / 2 - blue], dim)


def _pixel_cues(pixels: Tensor, example_colours: Tensor, rows: int, columns: int) -> Tensor:
    """For each cell: its pixels, and how its colour compares with the examples' and with their surroundings'."""
    side = CELLS_PER_PATCH * PIXELS_PER_CELL
    picture = functional.interpolate(
        pixels.permute(0, 3, 1, 2).float() / 64, (rows * side, columns * side), mode="bilinear"
    )
    cells = _tones(functional.avg_pool2d(picture, PIXELS_PER_CELL), dim=1)
    own, around = _tones(example_colours / 64, dim=-1)[..., None, None].unbind(2)
    gaps = (cells[:, None] - own).abs()
    nearness = (-2 * torch.cat([gaps[:, :, :1], gaps[:, :, 1:2] + gaps[:, :, 2:]], dim=2)).exp() * 3 - 1
    # In units of how much the examples stand out, or of how much they differ from each other.
    offset, standing_out = cells - own.mean(1), (own - around).mean(1)
    along = (offset * standing_out).sum(1, keepdim=True) / (standing_out.square().sum(1, keepdim=True) + 0.05)
    oddness = offset / ((own - own.mean(1, keepdim=True)).abs().mean(1) + 0.15)
    cues = [nearness.amax(1), nearness.mean(1), along.clamp(-2, 1) * 2 + 1, (oddness / 4).tanh() * 2]
    cues.append(functional.pixel_unshuffle(picture - 2, PIXELS_PER_CELL))
    return torch.cat(cues, dim=1).contiguous(memory_format=torch.channels_last)
