"""Between a torch model and a model's folder."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from countpipe.counting.bundle import GRAPH, WEIGHTS, Manifest, read_manifest, read_weights
from countpipe.counting.loading import load_counter, reference_outputs
from countpipe.data.dataset import Dataset
from countpipe.data.names import canonical
from countpipe.data.splits import TRAIN
from countpipe.encoders.conversion import export_graph
from countpipe.encoders.spec import EncoderSpec
from countpipe.errors import CountpipeError
from countpipe.models import model_class
from countpipe.models.base import Model
from countpipe.training.loop import Arrays, as_batch


def trained_objects(dataset: Dataset, earlier: Iterable[str] = ()) -> list[str]:
    pairs = dataset.listed_pairs(TRAIN)
    return sorted({*earlier, *map(canonical, pairs.loc[pairs["count"] > 0, "object"].unique())})


def save_model(
    folder: Path,
    kind: str,
    model: Model,
    example: Arrays,
    objects: list[str],
    calibration: dict[str, Any],
    encoder: EncoderSpec | None = None,
) -> Manifest:
    """Write the weights, to train on from, and the same model as an ONNX graph, to count without torch."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / WEIGHTS).write_bytes(safetensors.torch.save({k: v.contiguous() for k, v in model.state_dict().items()}))
    inputs = model.inputs(as_batch({name: _traceable(name, values, model) for name, values in example.items()}, model))
    free_axes = {name: (0, 1) if name in model.ragged_inputs else (0,) for name in inputs}
    export_graph(model, inputs, free_axes).save(folder / GRAPH, external_data=False)
    manifest = Manifest(kind=kind, config=model.config, encoder=encoder, objects=objects, calibration=calibration)
    manifest.save(folder)
    if encoder:
        manifest.reference = reference_outputs(load_counter(folder))
        manifest.save(folder)
    return manifest


def _traceable(name: str, values: np.ndarray, model: Model) -> np.ndarray:
    # The exporter takes a length of 1, or two equal lengths, for a rule; so give it odd ones.
    values = values.take(range(3), axis=0, mode="wrap")
    return values.take(range(13), axis=1, mode="wrap") if name in model.ragged_inputs else values


def load_model(folder: Path, kind: str, encoder: EncoderSpec | None = None) -> tuple[Model, Manifest]:
    """A saved model, to train further on ``encoder``'s features."""
    manifest = read_manifest(folder)
    if manifest.kind != kind:
        raise CountpipeError(f"a {kind} model cannot start from {folder}, which is of the kind {manifest.kind}")
    if encoder and manifest.encoder and manifest.encoder.weights != encoder.weights:
        raise CountpipeError(f"the model in {folder} reads {manifest.encoder.weights}, not {encoder.weights}")
    model = model_class(kind)(**manifest.config)
    model.load_state_dict({name: torch.from_numpy(array) for name, array in read_weights(folder, manifest).items()})
    return model, manifest
