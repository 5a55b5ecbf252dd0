"""A model's folder: everything that counting needs besides the encoder."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import msgspec

from countpipe.encoders.spec import EncoderSpec
from countpipe.errors import CountpipeError
from countpipe.files import write_text

FORMAT = 1
SHIPPED = Path(__file__).parents[1] / "shipped"
MANIFEST, WEIGHTS, GRAPH = "model.json", "weights.safetensors", "graph.onnx"


class Manifest(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    kind: str
    config: dict[str, Any]
    """The arguments of the model's class."""
    encoder: EncoderSpec | None = None
    objects: list[str]
    """The canonical names that it was trained on."""
    calibration: dict[str, Any] = {}
    """What turns its outputs into answers, chosen on validation rows."""
    reference: dict[str, list[float]] = {}
    """What it makes of a test picture, for checking it at another precision."""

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
