"""Converting published weights to ONNX, once a machine."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx
import torch
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import QuantType, quantize_dynamic
from tokenizers import Tokenizer
from torch import Tensor, nn

from countpipe.encoders.checkpoints import load_towers
from countpipe.encoders.spec import OWL_VIT, EncoderSpec

# Every CLIP, OWL-ViT included, has this one vocabulary.
TOKENIZER_REPOSITORY = "timm/vit_base_patch32_clip_224.openai"


def export_graph(module: nn.Module, example: Mapping[str, Tensor], free_axes: Mapping[str, tuple[int, ...]]) -> Any:
    """A module as an ONNX program whose inputs are named as its ``forward`` names them."""
    shapes = {name: dict.fromkeys(free_axes.get(name, ()), torch.export.Dim.DYNAMIC) for name in example}
    for chatty in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(module.eval(), kwargs=dict(example), dynamic_shapes=shapes, verbose=False)
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this machine's paths.
    return program


def convert(spec: EncoderSpec, folder: Path) -> None:
    """Write ``image.onnx`` in int8, ``text.onnx`` in float32 and ``tokenizer.json`` to a new folder."""
    folder.mkdir()
    towers = load_towers(spec.weights)
    Tokenizer.from_file(hf_hub_download(TOKENIZER_REPOSITORY, "tokenizer.json")).save(
        str(folder / "tokenizer.json"), pretty=False
    )
    ids = {"ids": torch.zeros(2, 5, dtype=torch.long)}
    export_graph(towers["text"], ids, {"ids": (0, 1)}).save(folder / "text.onnx", external_data=True)

    image: Any = towers["image"]
    # Traced at the full grid, the exporter would take a free size for a fixed one.
    side = 5 if image.free_axes else image.positions.shape[-1]
    pixels = {"pixels": torch.zeros(1, side, side, image.patches.in_features, dtype=torch.uint8)}
    graph = export_graph(image, pixels, {"pixels": image.free_axes}).model_proto
    # In int8 the patch layer would take CLIP's one vector from a cosine of 0.99 to 0.92.
    is_exact = spec.weights != OWL_VIT or spec.rules.exact_patch_layer
    patch_layer = next(node.name for node in graph.graph.node if node.op_type == "MatMul")
    logging.disable(logging.WARNING)  # It advises a pre-processing step that the exporter has already done.
    try:
        # Without reduce_range, processors that lack VNNI overflow, and the features suffer badly.
        quantize_dynamic(
            graph,
            folder / "image.onnx",
            op_types_to_quantize=["MatMul"],
            nodes_to_exclude=[patch_layer] if is_exact else [],
            per_channel=True,
            reduce_range=True,
            weight_type=QuantType.QInt8,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )
    finally:
        logging.disable(logging.NOTSET)
