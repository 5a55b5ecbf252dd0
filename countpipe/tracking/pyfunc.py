"""Wrapping a model's folder as an MLflow model."""

from __future__ import annotations

import os
import warnings
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType

from countpipe.counting.wheel import COUNTING_LIBRARIES, PACKAGE

COUNTER = "counter"
# countpipe is on no package index, so its code travels with the model. That code counts, serves, converts the
# encoders on first use, and reads every kind of photo.
_REQUIREMENTS = (
    *COUNTING_LIBRARIES,
    *("mlflow", "pandas", "scipy"),
    *("huggingface-hub", "onnx", "onnxscript", "torch"),
    "imagecodecs",
)
_REQUEST = [
    ColSpec("string", "image"),
    ColSpec("string", "object", required=False),
    # Of any type, so that a bad value reaches the model, which can name its row.
    ColSpec(AnyType(), "examples", required=False),
    ColSpec("string", "examples_from", required=False),
    ColSpec(AnyType(), "region", required=False),
]


def save_pyfunc(counter_folder: Path, target: Path) -> None:
    """``counter_folder`` must be named ``COUNTER``: MLflow keeps it as ``artifacts/<its name>``."""
    # MLflow would copy in the uv.lock and pyproject.toml of whatever project the current folder is.
    os.environ["MLFLOW_UV_AUTO_DETECT"] = "false"
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # It would like a sample photo.
        mlflow.pyfunc.save_model(
            str(target),
            python_model=str(Path(__file__).with_name("served.py")),
            artifacts={COUNTER: str(counter_folder)},
            code_paths=[str(PACKAGE)],
            signature=ModelSignature(Schema(_REQUEST)),
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in sorted(_REQUIREMENTS)],
        )
