"""Wrapping a model's folder as an MLflow model."""

from __future__ import annotations

import warnings
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema

COUNTER = "counter"
# countpipe is on no package index, so its code travels with the model, and these are what that code needs.
_REQUIREMENTS = (
    "filelock huggingface-hub inflect mlflow msgspec numpy onnx onnxruntime onnxscript open-clip-torch pandas "
    "pillow pillow-heif platformdirs safetensors scipy threadpoolctl tokenizers torch tqdm"
)


def save_pyfunc(counter_folder: Path, target: Path) -> None:
    """``counter_folder`` must be named ``COUNTER``: MLflow keeps it as ``artifacts/<its name>``."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # It would like a sample photo.
        mlflow.pyfunc.save_model(
            str(target),
            python_model=str(Path(__file__).with_name("served.py")),
            artifacts={COUNTER: str(counter_folder)},
            code_paths=[str(Path(__file__).parents[1])],
            signature=ModelSignature(Schema([ColSpec("string", "image"), ColSpec("string", "object")])),
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in _REQUIREMENTS.split()],
        )
