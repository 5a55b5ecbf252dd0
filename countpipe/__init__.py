"""Give it a photo and an object's name, and it says how many there are."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from countpipe.errors import CountpipeError
from countpipe.progress import share_cores

if TYPE_CHECKING:
    from countpipe.counting.counter import Counter

__all__ = ["CountpipeError", "load"]

# These libraries read their switches when imported, so they are set before anything imports them.
for _switch in ("MLFLOW_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "DAGSTER_DISABLE_TELEMETRY"):
    os.environ.setdefault(_switch, "true")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
share_cores()


def load(model: str | os.PathLike[str] | None = None, *, fast: bool = False) -> Counter:
    """Load a counter: the shipped one, a model's folder, or a reference like ``models:/coco-mlp@champion``.

    ``fast`` makes it look at a smaller picture.
    """
    from countpipe.counting.loading import load_counter
    from countpipe.encoders.spec import counting_precision

    return load_counter(model_folder(model), fast=fast, precision=counting_precision())


def model_folder(model: str | os.PathLike[str] | None) -> os.PathLike[str]:
    """The folder that holds a model, fetched from the registry if that is where it is."""
    from pathlib import Path

    from countpipe.counting.bundle import SHIPPED

    if model is None or model == "shipped":
        return SHIPPED
    if str(model).startswith("models:/"):
        from countpipe.tracking.registry import Registry

        return Registry().folder(str(model))
    return Path(model).expanduser()
