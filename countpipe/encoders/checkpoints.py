"""Published weights, loaded into the towers."""

from __future__ import annotations

import re

import torch
from huggingface_hub import constants, hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

from countpipe.encoders.spec import ARCHITECTURES, OWL_VIT
from countpipe.encoders.towers import DetectionTower, PooledTower, TextTower
from countpipe.errors import CountpipeError

PIXEL_MEAN = torch.tensor([0.48145466, 0.4578275, 0.40821073])
PIXEL_STD = torch.tensor([0.26862954, 0.26130258, 0.27577711])

# Published parameter name -> ours. The first pattern that matches is used.
_OPEN_CLIP_BLOCK = {"ln_1": "layer_norm1", "ln_2": "layer_norm2", "mlp.c_fc": "fc1", "mlp.c_proj": "fc2", "attn.": ""}
_OPEN_CLIP = {
    r"visual\.transformer\.resblocks": "image.layers",
    r"visual\.conv1": "image.patches",
    r"visual\.class_embedding": "image.class_token",
    r"visual\.positional_embedding": "image.positions",
    r"visual\.ln_(pre|post)": r"image.\1_norm",
    r"visual\.proj": "image.projection.weight",
    r"transformer\.resblocks": "text.layers",
    r"token_embedding": "text.words",
    r"positional_embedding": "text.positions",
    r"ln_final": "text.post_norm",
    r"text_projection": "text.projection.weight",
}
_OWL_VIT = {
    r"owlvit\.vision_model\.encoder": "image",
    r"owlvit\.vision_model\.embeddings\.patch_embedding": "image.patches",
    r"owlvit\.vision_model\.embeddings\.class_embedding": "image.class_token",
    r"owlvit\.vision_model\.embeddings\.position_embedding\.weight": "image.positions",
    r"owlvit\.vision_model\.(pre|post)_layernorm": r"image.\1_norm",
    r"layer_norm": "image.merge_norm",
    r"class_head\.dense0": "image.meaning",
    r"class_head": "image",
    r"box_head\.dense0": "image.box.0",
    r"box_head\.dense1": "image.box.2",
    r"box_head\.dense2": "image.box.4",
    r"owlvit\.text_model\.encoder": "text",
    r"owlvit\.text_model\.embeddings\.token_embedding": "text.words",
    r"owlvit\.text_model\.embeddings\.position_embedding\.weight": "text.positions",
    r"owlvit\.text_model\.final_layer_norm": "text.post_norm",
    r"owlvit\.text_projection": "text.projection",
}


def load_towers(weights: str) -> nn.ModuleDict:
    """The ``image`` and ``text`` towers of an architecture, downloaded if need be."""
    architecture = ARCHITECTURES[weights]
    try:
        state = _owl_vit_state() if weights == OWL_VIT else _open_clip_state(weights)
    except Exception as error:  # The hub, its HTTP client, open_clip and safetensors each have their own.
        raise CountpipeError(
            f"the weights of {weights} could not be fetched from huggingface.co, or their copy in its cache "
            f"({constants.HF_HUB_CACHE}) is damaged: {error}"
        ) from None
    _fold_preprocessing(state, architecture.grid)
    image_tower = DetectionTower if weights == OWL_VIT else PooledTower
    with torch.device("meta"):
        towers = nn.ModuleDict(
            {"image": image_tower(architecture.patch, architecture.grid), "text": TextTower(architecture.context)}
        )
    towers.load_state_dict({name: value.contiguous() for name, value in state.items()}, assign=True)
    return towers.eval().requires_grad_(False)


def _renamed(state: dict[str, Tensor], names: dict[str, str]) -> dict[str, Tensor]:
    renamed = {}
    for name, value in state.items():
        if pattern := next((pattern for pattern in names if re.match(pattern, name)), None):
            renamed[re.sub(pattern, names[pattern], name, count=1)] = value.float()
    return renamed


def _owl_vit_state() -> dict[str, Tensor]:
    published = load_file(hf_hub_download(OWL_VIT, "model.safetensors"))
    state = _renamed(published, _OWL_VIT)
    return {
        re.sub(r"self_attn\.|mlp\.", "", name): value for name, value in state.items() if "position_ids" not in name
    }


def _open_clip_state(weights: str) -> dict[str, Tensor]:
    import open_clip

    # Unlike create_model, this raises where the weights are missing instead of leaving them random.
    model = open_clip.create_model_from_pretrained(*weights.split("/"), return_transform=False)
    state: dict[str, Tensor] = {}
    for name, value in _renamed(model.state_dict(), _OPEN_CLIP).items():
        for published, ours in _OPEN_CLIP_BLOCK.items():
            name = name.replace(published, ours)
        if "in_proj_" in name:
            state |= {
                name.replace("in_proj_", f"{part}_proj."): v for part, v in zip("qkv", value.chunk(3), strict=True)
            }
        else:
            state[name] = value.T if name.endswith("projection.weight") else value
    return state


def _fold_preprocessing(state: dict[str, Tensor], grid: int) -> None:
    """Turn the patch convolution and the pixel normalization into one linear layer on raw pixels."""
    kernel = state["image.patches.weight"].permute(0, 2, 3, 1) / PIXEL_STD
    state["image.patches.weight"] = kernel.flatten(1)
    state["image.patches.bias"] = -(kernel * PIXEL_MEAN).sum((1, 2, 3))
    positions = state["image.positions"]
    state["image.class_token"] = (state["image.class_token"] + positions[0]).reshape(1, 1, -1)
    state["image.positions"] = positions[1:].T.reshape(1, -1, grid, grid)
