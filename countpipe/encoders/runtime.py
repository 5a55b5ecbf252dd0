"""Running the towers: int8 through ONNX Runtime on a CPU, floating point through torch."""

from __future__ import annotations

import json
import os
import sys
import threading
from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnxruntime
from filelock import FileLock
from platformdirs import user_cache_path

from countpipe.encoders.spec import EncoderSpec, accelerator, slug
from countpipe.errors import CountpipeError
from countpipe.files import atomically, sweep_drafts, write_json

Tower = Callable[[np.ndarray], Sequence[np.ndarray]]

BUNDLED = "encoders"
"""The folder, inside an exported model's, that holds its converted encoders."""

_loading = threading.Lock()
_bundled: dict[str, Path] = {}


def cache_folder() -> Path:
    return Path(os.environ.get("COUNTPIPE_CACHE") or user_cache_path("countpipe"))


def converted(spec: EncoderSpec) -> Path:
    """The folder of an encoder's ONNX files. They are made on first use, and again if one is damaged."""
    folder = cache_folder() / f"{slug(spec.weights)}-v{spec.preprocessing}"
    if (bundled := _bundled.get(folder.name)) and bundled.exists():
        if not _is_whole(bundled):
            raise CountpipeError(f"{bundled} is damaged: copy the exported model again")
        return bundled
    if _is_whole(folder):
        return folder
    _require_torch(f"prepare {spec.weights}, so it counts only with an exported model that holds its encoders")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not _is_whole(folder):
            from countpipe.encoders.conversion import convert

            cost = f"a {spec.architecture.megabytes} MB download and up to half a minute's work"
            print(f"Preparing {spec.weights} (once: {cost})", file=sys.stderr)
            sweep_drafts(folder.parent, f"*-{folder.name}")
            with atomically(folder) as draft:
                convert(spec, draft)
                write_json(draft / "sizes.json", {file.name: file.stat().st_size for file in draft.iterdir()})
    return folder


def use_bundled(folder: Path) -> None:
    """Read converted encoders from this folder, such as an exported model's, in place of the cache."""
    _bundled.update({encoder.name: encoder for encoder in folder.absolute().glob("*")})


def _require_torch(purpose: str) -> None:
    if not find_spec("torch"):
        raise CountpipeError(f"this install has no torch to {purpose}")


def _is_whole(folder: Path) -> bool:
    try:
        sizes = json.loads((folder / "sizes.json").read_bytes())
        return all((folder / name).stat().st_size == size for name, size in sizes.items())
    except (OSError, ValueError):
        return False


def open_session(graph: Path, threads: int = 1, prepack: bool = True) -> onnxruntime.InferenceSession:
    """One thread a call by default: a call on each core is faster than all cores on each call."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.disable_prepacking", str(int(not prepack)))
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise CountpipeError(f"{graph} cannot be loaded: {error}") from None


def image_tower(spec: EncoderSpec) -> Tower:
    with _loading:
        return (
            _int8_tower(spec.conversion) if spec.precision == "int8" else _torch_tower(spec.conversion, spec.precision)
        )


@cache
def _int8_tower(spec: EncoderSpec) -> Tower:
    # One photo a call: activations are scaled per call, so a batch would let photos affect each other.
    session = open_session(converted(spec) / "image.onnx")
    return lambda pixels: session.run(None, {"pixels": pixels})


@cache
def _torch_tower(spec: EncoderSpec, precision: str) -> Tower:
    _require_torch(f"count in {precision}: unset COUNTPIPE_PRECISION")
    import torch

    device = accelerator() or "cpu"
    tower = spec.family.towers()["image"].to(device, getattr(torch, precision))
    one_at_a_time = threading.Lock()  # Apple's backend is not thread-safe; decoding still overlaps.

    def run(pixels: np.ndarray) -> list[np.ndarray]:
        with one_at_a_time, torch.inference_mode():
            return [output.cpu().numpy() for output in tower(torch.tensor(pixels, device=device))]

    return run
