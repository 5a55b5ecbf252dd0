"""Published files: fetched at their pinned commits, and loaded into the towers."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import TypeVar

import torch
from huggingface_hub import constants, hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

from countpipe.encoders.architectures import Architecture, HubFile
from countpipe.encoders.towers import ImageTower, TextTower
from countpipe.errors import CountpipeError

Read = TypeVar("Read")

PIXEL_MEAN = torch.tensor([0.48145466, 0.4578275, 0.40821073])
PIXEL_STD = torch.tensor([0.26862954, 0.26130258, 0.27577711])


def read_published(file: HubFile, read: Callable[[str], Read]) -> Read:
    """Download a file if need be, and read it. A pinned file that is in the hub's cache needs no network."""
    try:
        return read(hf_hub_download(file.repository, file.name, revision=file.revision))
    except Exception as error:  # The hub, its HTTP client and the readers each have their own.
        raise CountpipeError(
            f"{file.name} of {file.repository} could not be fetched from huggingface.co, or its copy in the cache "
            f"({constants.HF_HUB_CACHE}) is damaged: {error}"
        ) from None


def read_checkpoint(file: HubFile) -> dict[str, Tensor]:
    return read_published(file, load_file)


def renamed(state: Mapping[str, Tensor], names: Mapping[str, str]) -> dict[str, Tensor]:
    """The tensors whose names start with a pattern in ``names``, under our names and in float32."""
    ours = {}
    for name, value in state.items():
        if pattern := next((pattern for pattern in names if re.match(pattern, name)), None):
            ours[re.sub(pattern, names[pattern], name, count=1)] = value.float()
    return ours


def clip_towers(image_tower: type[ImageTower], architecture: Architecture, state: dict[str, Tensor]) -> nn.ModuleDict:
    """The two towers of an encoder that is built as CLIP is."""
    _fold_preprocessing(state, architecture.grid)
    with torch.device("meta"):
        towers = nn.ModuleDict({"image": image_tower(architecture), "text": TextTower(architecture)})
    towers.load_state_dict({name: value.contiguous() for name, value in state.items()}, assign=True)
    return towers.eval().requires_grad_(False)


def _fold_preprocessing(state: dict[str, Tensor], grid: int) -> None:
    """Turn the patch convolution and the pixel normalization into one linear layer on raw pixels."""
    kernel = state["image.patches.weight"].permute(0, 2, 3, 1) / PIXEL_STD
    state["image.patches.weight"] = kernel.flatten(1)
    state["image.patches.bias"] = -(kernel * PIXEL_MEAN).sum((1, 2, 3))
    positions = state["image.positions"]
    state["image.class_token"] = (state["image.class_token"] + positions[0]).reshape(1, 1, -1)
    state["image.positions"] = positions[1:].T.reshape(1, -1, grid, grid)
