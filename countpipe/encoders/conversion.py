"""Converting published weights to ONNX, once a machine."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from tokenizers import Tokenizer
from torch import Tensor, nn

from countpipe.encoders.checkpoints import read_published
from countpipe.encoders.spec import EncoderSpec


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
    """Write ``image.onnx`` in int8 to a new folder; with a text tower, ``text.onnx`` and ``tokenizer.json`` too."""
    folder.mkdir()
    family = spec.family
    towers = family.towers()
    if text := spec.architecture.text:
        read_published(text.tokenizer, Tokenizer.from_file).save(str(folder / "tokenizer.json"), pretty=False)
        ids = {"ids": torch.zeros(2, 5, dtype=torch.long)}
        export_graph(towers["text"], ids, {"ids": (0, 1)}).save(folder / "text.onnx", external_data=True)

    pixels = {"pixels": torch.from_numpy(family.example_pixels())}
    graph = export_graph(towers["image"], pixels, {"pixels": family.free_axes}).model_proto
    patch_layer = [node.name for node in graph.graph.node if node.op_type == "MatMul"][:1]
    logging.disable(logging.WARNING)  # It advises a pre-processing step that the exporter has already done.
    try:
        # Without reduce_range, processors that lack VNNI overflow, and the features suffer badly.
        quantize_dynamic(
            graph,
            folder / "image.onnx",
            op_types_to_quantize=["MatMul"],
            nodes_to_exclude=patch_layer if spec.rules.exact_patch_layer else [],
            per_channel=True,
            reduce_range=True,
            weight_type=QuantType.QInt8,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )
    finally:
        logging.disable(logging.NOTSET)
