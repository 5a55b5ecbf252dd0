"""Training the instance counter's name probes, before its head."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from countpipe.counting.batches import Example
from countpipe.counting.candidates import PROBED_PATCHES, Patches, Vocabulary
from countpipe.data.dataset import Dataset
from countpipe.data.names import canonical
from countpipe.data.splits import TRAIN, VALIDATION
from countpipe.encoders.store import Store, Wanted
from countpipe.encoders.text import unit
from countpipe.encoders.tiling import Tiling
from countpipe.models.probes import SHARED, NameProbes
from countpipe.progress import in_threads, progress
from countpipe.training.batch_files import fit_on_files, read_batch, write_batches
from countpipe.training.instance_examples import overlaps
from countpipe.training.loop import Schedule

FEWEST_PHOTOS, MOST_NAMES = 12, 300
ON_OBJECT = 0.35


def names_to_probe(dataset: Dataset, objects: Sequence[str]) -> list[str]:
    """The objects that enough training photos are known to have, and enough known not to have."""
    pairs, photos = dataset.listed_pairs(TRAIN), dataset.photos_in(TRAIN)
    in_full = photos.loc[photos["exhaustive"], "image"]
    has = pairs.loc[pairs["count"] > 0, "object"].value_counts()
    zeros = pairs.loc[pairs["count"] == 0, "object"].value_counts()
    listed = pairs.loc[pairs["image"].isin(in_full), "object"].value_counts()
    unlisted = {name: len(in_full) - listed.get(name, 0) for name in dataset.objects}
    enough = [
        n for n in has.index if n in objects and min(has[n], zeros.get(n, 0) + unlisted.get(n, 0)) >= FEWEST_PHOTOS
    ]
    return list(dict.fromkeys(map(canonical, enough)))[:MOST_NAMES]


def _examples(
    dataset: Dataset, split: str, store: Store, vocabulary: Vocabulary, taught: Sequence[str], seed: int
) -> Iterator[Example]:
    pairs, photos = dataset.listed_pairs(split), dataset.photos_in(split).sample(frac=1, random_state=seed)
    rows_of, listed = pairs.groupby("image").indices, pairs[["object", "count", "lower_bound"]].to_numpy()
    columns = {name: vocabulary.probed[name] for name in taught}
    looked_for = [columns[name] for name in map(canonical, dataset.objects) if name in columns]

    def example(photo: Any) -> Example:
        features = store.features(Wanted(photo.path, photo.content))
        patches = Patches(features, Tiling((photo.width, photo.height)), store.spec, vocabulary)
        rows = np.resize(patches.probed_rows, PROBED_PATCHES)
        objects, boxes, _ = dataset.instances_of(photo.image)
        present, known = np.zeros((2, len(vocabulary.probed)), bool)
        known[looked_for] = photo.exhaustive
        boxed, on_object = known.copy(), np.zeros((len(rows), len(known)), bool)
        for name, count, lower_bound in listed[rows_of.get(photo.image, [])]:
            if (column := columns.get(canonical(name))) is not None:
                own = boxes[objects == name]
                known[column], present[column] = True, count > 0 or lower_bound
                boxed[column] = len(own) == count and np.isfinite(own).all()
                on_object[:, column] = (overlaps(patches.features["boxes"][rows], own) > ON_OBJECT).any(1)
        inputs = {"about": patches.about, "scores": patches.probed_scores, "familiar": patches.familiar_scores}
        labels = {"on_object": on_object, "boxed": boxed, "present": present, "known": known}
        return {
            "meanings": patches.features["meanings"][rows],
            **{k: v[rows].astype(np.float16) for k, v in inputs.items()},
            **labels,
        }

    return progress("Reading patches", len(photos), iterable=in_threads(example, photos.itertuples()), unit="photo")


def _stacked(examples: Iterator[Example], size: int) -> Iterator[Example]:
    examples = iter(examples)
    while group := list(islice(examples, size)):
        yield {key: np.stack([example[key] for example in group]) for key in group[0]}


def train_probes(
    start: NameProbes,
    dataset: Dataset,
    objects: Sequence[str],
    store: Store,
    rivals: np.ndarray,
    schedule: Schedule,
    scratch: Path,
) -> NameProbes:
    """Add probes for the dataset's well-labelled names and train those. Any others stay as they are."""
    if not (taught := names_to_probe(dataset, objects)):
        return start
    probes = start.with_names(taught)
    names = probes.config["names"]
    probes.get_buffer("vectors").copy_(torch.from_numpy(np.stack([store.name_vector(name) for name in names])))
    vocabulary = Vocabulary(
        [], rivals, names, {k: v.numpy() for k, v in probes.state_dict().items()}, store.name_vector
    )
    size = int(np.clip(len(dataset.photos_in(TRAIN)) // 40, 8, 64))
    training, validation = (
        write_batches(
            _stacked(_examples(dataset, split, store, vocabulary, taught, schedule.seed), size), scratch / split
        )
        for split in (TRAIN, VALIDATION)
    )
    if not start.config["names"]:
        probes.get_buffer("centre").copy_(torch.from_numpy(unit(read_batch(training[0])["meanings"]).mean((0, 1))))
    else:
        for name in SHARED:  # The untaught names depend on them.
            getattr(probes, name).requires_grad = False
    own_schedule = replace(
        schedule, epochs=min(schedule.epochs, 5), learning_rate=schedule.learning_rate * 3, weight_decay=1.5
    )
    fit_on_files(probes, training, validation, own_schedule)
    untaught = [row for row, name in enumerate(start.config["names"]) if name not in taught]
    for key, value in start.state_dict().items():  # Weight decay has shrunk them.
        if key not in SHARED:
            probes.state_dict()[key][untaught] = value[untaught]
    return probes
