"""A model's folder: everything that counting needs besides the encoder."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from countpipe.counting.policy import FORMAT_2_POLICY, Policy
from countpipe.encoders.spec import EncoderSpec
from countpipe.errors import CountpipeError
from countpipe.files import write_text
from countpipe.kinds.description import SHIPPED_MODELS
from countpipe.kinds.instance import INSTANCE
from countpipe.models.probe_scores import ABOUT_PATCH, MEANING, TRAITS

FORMAT = 3
SHIPPED = SHIPPED_MODELS
MANIFEST, WEIGHTS, GRAPH = "model.json", "weights.safetensors", "graph.onnx"


class Manifest(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    kind: str
    config: dict[str, Any]
    """The arguments of the model's class."""
    encoder: EncoderSpec | None = None
    objects: list[str]
    """The canonical names that it was trained on."""
    dataset_objects: list[str] = []
    """The canonical names in the dataset that it was registered for, without those of a model that it started from."""
    calibration: dict[str, Any] = {}
    """What turns its outputs into answers, chosen on validation rows."""
    reference: dict[str, list[float]] = {}
    """What it makes of a test picture, for checking it at another precision."""
    held_out: dict[str, dict[str, int]] = {}
    """By a photo's content hash and then by object: what cross-validation counted while that photo was held out."""
    policy: Policy | None = None
    """How an instance counter decides."""

    def __post_init__(self) -> None:
        if self.kind == INSTANCE.name and self.policy is None:
            self.policy = FORMAT_2_POLICY

    def save(self, folder: Path) -> None:
        write_text(folder / MANIFEST, msgspec.json.encode(self).decode() + "\n")


class _Version(msgspec.Struct):
    format: int


def read_manifest(folder: Path) -> Manifest:
    if missing := [name for name in (MANIFEST, WEIGHTS, GRAPH) if not (folder / name).is_file()]:
        raise CountpipeError(
            f"{folder} is not a model's folder: it has no {missing[0]}. "
            "A registered model is written models:/NAME@champion or models:/NAME/VERSION"
        )
    text = (folder / MANIFEST).read_bytes()
    try:
        if (version := msgspec.json.decode(text, type=_Version).format) > FORMAT:
            raise CountpipeError(f"{folder} is in model format {version}, newer than this countpipe: upgrade it")
        return msgspec.json.decode(text, type=Manifest)
    except msgspec.DecodeError as error:
        raise CountpipeError(f"{folder / MANIFEST} is damaged: {error}") from None


def read_weights(folder: Path, manifest: Manifest) -> dict[str, np.ndarray]:
    """A model's weights as today's format has them."""
    try:
        weights = safetensors.numpy.load_file(folder / WEIGHTS)
    except safetensors.SafetensorError as error:
        raise CountpipeError(f"{folder / WEIGHTS} is damaged: {error}") from None
    if manifest.format == 1 and manifest.kind == INSTANCE.name:  # Its probes were linear: zeros leave them so.
        names = len(manifest.config["probed"])
        shapes = {
            "meaning_traits": (TRAITS, MEANING),
            "box_traits": (TRAITS, ABOUT_PATCH),
            "common_traits": (TRAITS,),
            "trait_weights": (names, TRAITS),
            "box_weights": (names, ABOUT_PATCH),
        }
        weights |= {f"probes.{name}": np.zeros(shape, np.float32) for name, shape in shapes.items()}
    return weights
