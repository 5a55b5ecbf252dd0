"""Teaching the point counter a job, from as little as one photo."""

from __future__ import annotations

import copy
import math
from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace
from tqdm import tqdm

from countpipe.counting.bundle import read_manifest
from countpipe.counting.point_finder import Finds
from countpipe.counting.point_job import EXAMPLE_INPUTS, find_job
from countpipe.counting.point_policy import Decision, PointPolicy
from countpipe.counting.views import View
from countpipe.data.photos import Photo
from countpipe.kinds.description import TrainingTask
from countpipe.kinds.point import POINT, SHIPPED_POINT, PointSettings
from countpipe.models.point import PointNet
from countpipe.progress import in_threads, progress
from countpipe.training.loop import Schedule, Trained, fit, outputs
from countpipe.training.point_calibration import calibrated, class_counts
from countpipe.training.point_folds import folds_of, scenes_of
from countpipe.training.point_labels import MarkedPhoto, marked_photos
from countpipe.training.point_saving import save_point_model
from countpipe.training.point_sizes import with_sizes
from countpipe.training.point_targets import thing_sizes
from countpipe.training.point_views import (
    EXAMPLE_SETS,
    EXAMPLES,
    TrainingView,
    crop_batch,
    job_examples,
    training_views,
)
from countpipe.training.saving import load_model

WORKING_SIZE, FAST_SIZE = 22, 13
SMALL_PICTURE = 220
"""``--fast`` saves little time by shrinking a photo to fewer pixels across than this."""
STEPS_FOR_TWENTY_PHOTOS, STEPS_PER_EPOCH = 1000, 5
PATCHES_PER_STEP, MOST_PATCHES = 260, 600_000
"""Of the encoded views, which take 2 KB of memory for each patch."""
SHARE_OF_FOLDS = 0.6
SIZE_STEP = 2
"""The ratio between the sizes that a job is looked for at."""

HeldOut = dict[MarkedPhoto, Finds]


def train(task: TrainingTask[PointSettings]) -> Trained:
    """Train one copy on each fold's other photos, average the copies, and finish on all the photos.

    What each copy finds in the photos that it did not see sets the threshold and the range.
    """
    photos, objects = marked_photos(task.dataset)
    photos = with_sizes(photos, task.settings.thing_size)
    policy = _first_policy(photos)
    steps = task.settings.steps or round(STEPS_FOR_TWENTY_PHOTOS * np.clip((len(photos) / 20) ** 0.4, 0.3, 5))
    views = training_views(photos, policy, min(steps * PATCHES_PER_STEP, MOST_PATCHES), task.seed)
    start = _started(task.start_from or SHIPPED_POINT, objects)
    folds = folds_of(scenes := scenes_of({view.photo for view in views}))
    fold_epochs = math.ceil(steps * SHARE_OF_FOLDS / len(folds) / STEPS_PER_EPOCH) if folds else 0
    last_epochs = max(1, math.ceil(steps / STEPS_PER_EPOCH) - fold_epochs * len(folds))

    with progress("Training", fold_epochs * len(folds) + last_epochs, unit="epoch") as bar:
        teach = partial(_taught, learning_rate=task.settings.learning_rate, bar=bar)

        def cross_validate(index: int) -> tuple[PointNet, list[HeldOut]]:
            model, (new_scenes, new_frames) = copy.deepcopy(start), folds[index]
            seen = [view for view in views if view.photo not in new_scenes and view.photo not in new_frames]
            teach(model, seen, fold_epochs, np.random.default_rng([task.seed, index]))
            asked = [(new_scenes, False), (new_scenes, True), (new_frames, False)]
            return model, [_found(model, photos, policy, fast) for photos, fast in asked]

        with _one_thread_each():
            tried = list(in_threads(cross_validate, range(len(folds))))
        model = _averaged([one for one, _ in tried] or [start])
        trained = teach(model, views, last_epochs, np.random.default_rng(task.seed))

    default, fast, frames = (dict(ChainMap(*(found[part] for _, found in tried))) for part in range(3))
    policy = replace(
        policy,
        default=calibrated(policy.default, default, len(objects), len(scenes)),
        fast=calibrated(policy.fast, fast, len(objects), len(scenes)),
    )
    counts = {
        photo.content: dict(zip(objects, class_counts(finds, policy.default.threshold).tolist(), strict=True))
        for photo, finds in (default | frames).items()
    }
    save_point_model(task.folder, model, policy, objects, counts)
    return trained


def _first_policy(photos: Sequence[MarkedPhoto]) -> PointPolicy:
    """The scales to work at. The thresholds and ranges are the usual ones until they are calibrated."""
    relative = np.concatenate([thing_sizes(photo.sides) / photo.thing_size for photo in photos])
    for_small_ones = float(np.clip(0.55 / np.percentile(relative, 8), 1, 1.7))
    smallest, largest = np.percentile([photo.thing_size for photo in photos], [10, 80])
    looks = 1 + round(math.log(largest / smallest, SIZE_STEP))
    sizes = np.geomspace(largest, smallest, looks) if looks > 1 else np.sqrt([smallest * largest])
    sides = [math.sqrt(math.prod(photo.size)) for photo in photos]
    things_across = np.median([side / photo.thing_size for side, photo in zip(sides, photos, strict=True)])
    fast_size = float(np.clip(SMALL_PICTURE / things_across, FAST_SIZE, 0.8 * WORKING_SIZE))
    return PointPolicy(
        default=Decision(working_size=WORKING_SIZE * for_small_ones),
        fast=Decision(working_size=fast_size * for_small_ones),
        thing_sizes=tuple(sizes.round(1).tolist()),
        photo_sides=(min(sides), max(sides)),
    )


def _started(start_from: Path, objects: list[str]) -> PointNet:
    """A network for these objects, with every weight of the starting point that still has its meaning."""
    start, model = load_model(start_from, POINT.name)[0], PointNet(len(objects), EXAMPLES)
    left_out = ("example_",) if read_manifest(start_from).objects == objects else ("example_", "class_")
    model.load_state_dict(
        {name: value for name, value in start.state_dict().items() if not name.startswith(left_out)}, strict=False
    )
    return model.to(memory_format=torch.channels_last)


def _taught(
    model: PointNet,
    views: Sequence[TrainingView],
    epochs: int,
    random: np.random.Generator,
    learning_rate: float,
    bar: tqdm | None = None,
) -> Trained:
    """The examples change from step to step, so that it leans on none of them. The model keeps the first few."""
    examples = job_examples(views, EXAMPLES * EXAMPLE_SETS, random)
    kept = {name: torch.from_numpy(values[:EXAMPLES]) for name, values in examples.items()}
    model.load_state_dict(kept, strict=False)
    return fit(
        lambda: model,
        lambda random: random.integers(2**31, size=STEPS_PER_EPOCH).tolist(),
        partial(crop_batch, views, examples),
        None,
        Schedule(epochs, learning_rate, 0.02, epochs, int(random.integers(2**31)), orthogonal=True),
        bar,
    )


@contextmanager
def _one_thread_each() -> Iterator[None]:
    """So small a network trains nearly twice as fast with a copy on each core as with all the cores on one copy."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _averaged(models: Sequence[PointNet]) -> PointNet:
    mean, states = copy.deepcopy(models[0]), [model.state_dict() for model in models]
    mean.load_state_dict({name: sum(state[name] for state in states) / len(states) for name in states[0]})
    return mean


def _found(model: PointNet, photos: Sequence[MarkedPhoto], policy: PointPolicy, fast: bool) -> HeldOut:
    """By the same code as a saved model counts with, on the torch network in place of its graph."""
    examples = {name: model.get_buffer(name).numpy() for name in EXAMPLE_INPUTS}
    return {
        photo: find_job(View(Photo(photo.path)), examples, partial(outputs, model), policy, fast) for photo in photos
    }
