"""Writing a point model's folder."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np
import onnx
import safetensors.torch
import torch

from countpipe.counting.bundle import GRAPH, WEIGHTS, Manifest
from countpipe.counting.point_policy import PointPolicy
from countpipe.encoders.conversion import export_graph
from countpipe.encoders.dino import PATCH, TOKEN_WIDTH
from countpipe.kinds.point import POINT
from countpipe.models.point import PointNet
from countpipe.models.point_layout import SAMPLES

SMALLEST_HALVED = 1000


def save_point_model(
    folder: Path,
    model: PointNet,
    policy: PointPolicy,
    objects: Sequence[str] = (),
    held_out: Mapping[str, dict[str, int]] | None = None,
) -> None:
    """The weights are stored in float16, twice: to train on from, and in an ONNX graph to count with."""
    folder.mkdir(parents=True, exist_ok=True)
    state = {name: values.half().contiguous() for name, values in model.state_dict().items()}
    (folder / WEIGHTS).write_bytes(safetensors.torch.save(state))
    exported = PointNet(**model.config)
    exported.load_state_dict(state)
    onnx.save(_halved(_graph(exported)), folder / GRAPH)
    calibration = msgspec.to_builtins(policy)
    Manifest(
        kind=POINT.name,
        config=model.config,
        objects=list(objects),
        calibration=calibration,
        held_out=dict(held_out or {}),
    ).save(folder)


def _graph(model: PointNet) -> onnx.ModelProto:
    # The exporter takes a length of 1, or two equal lengths, for a rule; so give it odd ones.
    rows, columns, examples = 5, 7, 6
    inputs = {
        "pixels": torch.zeros(1, rows * PATCH, columns * PATCH, 3, dtype=torch.uint8),
        "tokens": torch.zeros(1, rows, columns, TOKEN_WIDTH, dtype=torch.float16),
        "example_tokens": torch.zeros(1, examples, SAMPLES, TOKEN_WIDTH),
        "example_colours": torch.zeros(1, examples, 2, 3),
        "example_sizes": torch.zeros(1, examples, 2),
    }
    free_axes = {name: (1,) if name.startswith("example") else (1, 2) for name in inputs}
    return export_graph(model, inputs, free_axes).model_proto


def _halved(graph: onnx.ModelProto) -> onnx.ModelProto:
    """The same graph in half the bytes. ONNX Runtime turns the weights back to float32 when it opens the file."""
    for stored in graph.graph.initializer:
        values = onnx.numpy_helper.to_array(stored)
        if values.dtype == np.float32 and values.size >= SMALLEST_HALVED:
            name = stored.name
            stored.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.float16"))
            graph.graph.node.insert(0, onnx.helper.make_node("Cast", [stored.name], [name], to=onnx.TensorProto.FLOAT))
    return graph
