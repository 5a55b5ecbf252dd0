"""From a model's folder to the right counter."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
from PIL import Image, ImageDraw

from countpipe.counting.bundle import read_manifest
from countpipe.counting.counter import TrainedCounter
from countpipe.counting.query import Query
from countpipe.counting.views import View
from countpipe.data.photos import Photo
from countpipe.encoders.runtime import BUNDLED, use_bundled
from countpipe.encoders.spec import local_precision
from countpipe.encoders.text import unit
from countpipe.errors import CountpipeError
from countpipe.kinds import kind_named

LEAST_LIKENESS = 0.95


def load_counter(folder: os.PathLike[str], fast: bool = False, precision: str | None = None) -> TrainedCounter:
    """By default its encoder runs at the precision at which this machine embeds datasets, to share their features."""
    manifest = read_manifest(folder := Path(folder))
    use_bundled(folder / BUNDLED)
    counter_class = resolve_name(kind_named(manifest.kind).counter)
    spec = manifest.encoder and replace(manifest.encoder, precision=precision or local_precision())
    counter = counter_class(folder, manifest, spec)
    if spec != manifest.encoder:
        _check_precision(counter)
    if fast:
        counter.make_fast()
    return counter


def reference_outputs(counter: TrainedCounter) -> dict[str, list[float]]:
    """What the encoder and the whole model make of one fixed picture."""
    assert counter.spec
    picture = Image.new("RGB", (256, 192), "white")
    for place, colour in enumerate(("red", "green", "blue")):
        ImageDraw.Draw(picture).circle((48 + 80 * place, 60 + 36 * place), 28, colour)
    view = View(Photo(picture))
    vector = counter.spec.family.summary(view.features(counter.spec))
    return {
        "features": unit(vector).astype(float).round(3).tolist(),
        "estimates": [result.estimate for result in counter.answer(view, [Query("circle"), Query("elephant")])],
    }


def _check_precision(counter: TrainedCounter) -> None:
    """A model meets features of another precision only once it has shown that it reads them the same way."""
    trained_at, then, now = counter.manifest.encoder, counter.manifest.reference, reference_outputs(counter)
    assert trained_at and counter.spec
    likeness = np.dot(then["features"], now["features"])
    if not (likeness >= LEAST_LIKENESS and np.allclose(now["estimates"], then["estimates"], rtol=0.25, atol=0.75)):
        raise CountpipeError(
            f"this model was trained on {trained_at.precision} features and answers differently on this machine's "
            f"{counter.spec.precision} ones: set COUNTPIPE_PRECISION={trained_at.precision}"
        )
