"""Teaching the point counter a job, from as little as one photo."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace

from countpipe.counting.bundle import read_manifest
from countpipe.counting.point_examples import Described
from countpipe.counting.point_finder import Finds
from countpipe.counting.point_job import find_job
from countpipe.counting.point_policy import Decision, PointPolicy
from countpipe.counting.views import View
from countpipe.data.photos import Photo
from countpipe.kinds.description import TrainingTask
from countpipe.kinds.point import POINT, SHIPPED_POINT, PointSettings
from countpipe.models.point import PointNet
from countpipe.progress import in_threads, progress
from countpipe.training.loop import Schedule, Trained, fit, outputs
from countpipe.training.point_calibration import calibrated, class_counts
from countpipe.training.point_labels import MarkedPhoto, marked_photos
from countpipe.training.point_saving import save_point_model
from countpipe.training.point_sizes import with_sizes
from countpipe.training.point_targets import thing_sizes
from countpipe.training.point_views import TrainingView, crop_batch, job_examples, training_views
from countpipe.training.saving import load_model

WORKING_SIZE, FAST_SIZE = 22, 13
STEPS_FOR_TWENTY_PHOTOS, STEPS_PER_EPOCH = 900, 50
PATCHES_PER_STEP, MOST_PATCHES = 260, 600_000
"""Of the encoded views, which take 2 KB of memory for each patch."""
FOLDS, SHARE_OF_FOLDS = 3, 0.6
EXAMPLES = 6
WIDEST_SIZE_RANGE = 2.6


def train(task: TrainingTask[PointSettings]) -> Trained:
    """Train one copy on each fold's other photos, average the copies, and finish on all the photos.

    What each copy finds in the photos that it did not see sets the threshold and the range.
    """
    photos, objects = marked_photos(task.dataset)
    photos = with_sizes(photos, task.settings.thing_size)
    policy, random = _first_policy(photos), np.random.default_rng(task.seed)
    steps = task.settings.steps or round(STEPS_FOR_TWENTY_PHOTOS * np.clip((len(photos) / 20) ** 0.4, 0.3, 5))
    views = training_views(photos, policy, min(steps * PATCHES_PER_STEP, MOST_PATCHES), task.seed)
    model = _started(task.start_from or SHIPPED_POINT, objects)
    teach = partial(_taught, learning_rate=task.settings.learning_rate)

    held_out: dict[bool, dict[MarkedPhoto, Finds]] = {False: {}, True: {}}
    copies = []
    for fold in (folds := _folds(photos, {view.photo for view in views if len(view.boxes)})):
        seen = [view for view in views if view.photo not in fold]
        examples = job_examples(seen, EXAMPLES, random)
        fold_steps = steps * SHARE_OF_FOLDS / len(folds)
        copies.append(teach(copy.deepcopy(model), seen, examples, fold_steps, random).model)
        for fast, finds in held_out.items():
            finds |= _found(copies[-1], examples, fold, policy, fast)
    if copies:
        model.load_state_dict(
            {name: sum(one.state_dict()[name] for one in copies) / len(copies) for name in model.state_dict()}
        )
    examples = job_examples(views, EXAMPLES, random)
    trained = teach(model, views, examples, steps * (1 - SHARE_OF_FOLDS * bool(copies)), random)
    model.load_state_dict({name: torch.from_numpy(values) for name, values in examples.items()}, strict=False)

    policy = replace(
        policy,
        default=calibrated(policy.default, held_out[False], len(objects)),
        fast=calibrated(policy.fast, held_out[True], len(objects)),
    )
    counts = {
        photo.content: dict(zip(objects, class_counts(finds, policy.default.threshold).tolist(), strict=True))
        for photo, finds in held_out[False].items()
    }
    save_point_model(task.folder, model, policy, objects, counts)
    return trained


def _first_policy(photos: Sequence[MarkedPhoto]) -> PointPolicy:
    """The scales to work at. The thresholds and ranges are the usual ones until they are calibrated."""
    relative = np.concatenate([thing_sizes(photo.sides) / photo.thing_size for photo in photos])
    for_small_ones = float(np.clip(0.55 / np.percentile(relative, 8), 1, 1.7))
    smallest, largest = np.percentile([photo.thing_size for photo in photos], [10, 90])
    looks = max(1, math.ceil(math.log(largest / smallest, WIDEST_SIZE_RANGE)))
    sides = [math.sqrt(math.prod(photo.size)) for photo in photos]
    return PointPolicy(
        default=Decision(working_size=WORKING_SIZE * for_small_ones),
        fast=Decision(working_size=FAST_SIZE * for_small_ones),
        thing_sizes=tuple(np.geomspace(smallest, largest, 2 * looks + 1)[1::2].round(1).tolist()),
        photo_sides=(min(sides), max(sides)),
    )


def _started(start_from: Path, objects: list[str]) -> PointNet:
    """A network for these objects, with every weight of the starting point that still has its meaning."""
    start, model = load_model(start_from, POINT.name)[0], PointNet(len(objects), EXAMPLES)
    left_out = ("example_",) if read_manifest(start_from).objects == objects else ("example_", "class_")
    model.load_state_dict(
        {name: value for name, value in start.state_dict().items() if not name.startswith(left_out)}, strict=False
    )
    return model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def _folds(photos: Sequence[MarkedPhoto], with_things: set[MarkedPhoto]) -> list[set[MarkedPhoto]]:
    """Dealt out in order of their counts, so that each fold has its share. None if one would hold all the things."""
    ordered = sorted(photos, key=lambda photo: (photo not in with_things, -len(photo.centres), photo.content))
    folds = min(FOLDS, len(photos))
    return [set(ordered[start::folds]) for start in range(folds)] if len(with_things) > 1 else []


def _taught(
    model: PointNet,
    views: Sequence[TrainingView],
    examples: Described,
    steps: float,
    random: np.random.Generator,
    learning_rate: float,
) -> Trained:
    epochs = math.ceil(steps / STEPS_PER_EPOCH)
    schedule = Schedule(epochs, learning_rate, 0.02, epochs, int(random.integers(2**31)), orthogonal=True)
    return fit(
        lambda: model,
        lambda random: random.integers(2**31, size=math.ceil(steps / epochs)).tolist(),
        partial(crop_batch, views, examples),
        None,
        schedule,
    )


def _found(
    model: PointNet, examples: Described, photos: set[MarkedPhoto], policy: PointPolicy, fast: bool
) -> dict[MarkedPhoto, Finds]:
    """By the same code as a saved model counts with, on the torch network in place of its graph."""
    ordered = sorted(photos, key=lambda photo: photo.content)
    finds = in_threads(
        lambda photo: find_job(View(Photo(photo.path)), examples, partial(outputs, model), policy, fast), ordered
    )
    return dict(zip(ordered, progress("Cross-validating", len(ordered), iterable=finds, unit="photo"), strict=True))
