"""Training the instance counter's head on stored patches."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch

from countpipe.counting.candidates import CUES
from countpipe.counting.instance_counter import read_vocabulary
from countpipe.data.balancing import listed_and_absent_pairs
from countpipe.data.dataset import Dataset
from countpipe.data.names import canonical
from countpipe.data.splits import TRAIN, VALIDATION
from countpipe.encoders.store import Store
from countpipe.files import PARTIAL
from countpipe.kinds.description import TrainingTask
from countpipe.kinds.instance import INSTANCE, InstanceSettings
from countpipe.models.instance import InstanceHead
from countpipe.models.rivals import FAMILIAR, RIVALS
from countpipe.training.batch_files import fit_on_files, read_batch, write_batches
from countpipe.training.instance_examples import ExampleMaker, in_batches
from countpipe.training.loop import Schedule, Trained
from countpipe.training.policy import save_policy
from countpipe.training.probes import train_probes
from countpipe.training.ranges import calibrate_crowds, calibrated_tail
from countpipe.training.saving import load_model, save_model, trained_objects

PHOTOS_FOR_OWN_ROW = 5
MOST_LABELLED_RIVALS = 300
# Added to the log odds that an object is there. People mostly ask for what is in the photo, while the
# probes learn from every name of every photo.
LEANING = {"head": 1.2, "probe": 2.75}


def names_to_learn(dataset: Dataset, objects: Sequence[str]) -> list[str]:
    """The objects that are in enough photos for a row of their own, commonest first."""
    pairs = dataset.listed_pairs(TRAIN)
    names = pairs.loc[(pairs["count"] > 0) & pairs["object"].isin(objects), "object"]
    photos = names.map(canonical).value_counts()
    return photos.index[photos >= PHOTOS_FOR_OWN_ROW].tolist()


def _new_head(names: Sequence[str], store: Store) -> InstanceHead:
    labelled = [name for name in names if name not in FAMILIAR][:MOST_LABELLED_RIVALS]
    head = InstanceHead([], [], CUES, len(RIVALS) + len(labelled))
    head.get_buffer("rivals").copy_(torch.from_numpy(np.stack([store.name_vector(n) for n in (*RIVALS, *labelled)])))
    return head


def train(task: TrainingTask[InstanceSettings]) -> Trained:
    chosen = task.settings
    assert task.pairs is not None and task.store is not None and chosen.learning_rate
    schedule = Schedule(chosen.epochs, chosen.learning_rate, chosen.weight_decay, chosen.patience, task.seed)
    return train_instance_counter(task.folder, task.dataset, task.pairs, task.store, schedule, task.start_from)


def train_instance_counter(
    folder: Path,
    dataset: Dataset,
    pairs: pd.DataFrame,
    store: Store,
    schedule: Schedule,
    start_from: Path | None = None,
    smaller: Sequence[tuple[pd.DataFrame, Store]] = (),
    more_objects: Sequence[str] = (),
) -> Trained:
    """Train the probes, and then the head on what they say.

    ``smaller`` adds pairs as another input size sees them. ``more_objects`` may get rows of their own, though
    the fully labelled photos say nothing of them.
    """
    torch.manual_seed(schedule.seed)
    objects = [*dataset.objects, *more_objects]
    names = names_to_learn(dataset, objects)
    start, earlier = (
        load_model(start_from, INSTANCE.name, store.spec) if start_from else (_new_head(names, store), None)
    )
    assert isinstance(start, InstanceHead)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=PARTIAL, dir=folder.parent) as scratch:
        rivals = start.get_buffer("rivals").numpy()
        head = start.extended(
            names, train_probes(start.probes, dataset, objects, store, rivals, schedule, Path(scratch, "probes"))
        )
        if not dataset.instances.empty:
            # The encoder and a probe taught by boxes know these well, and a third opinion only overfits.
            head.freeze_directions([name for name in names if name in FAMILIAR and name in head.config["probed"]])
        weights = {key: value.numpy() for key, value in head.state_dict().items()}
        maker = ExampleMaker(dataset, read_vocabulary(head.config, weights, cache(store.name_vector)), schedule.seed)

        size = int(np.clip(len(pairs) // 4, 300, 2000))  # A small dataset needs small batches to get enough steps.
        examples = chain.from_iterable(maker.examples(*part, teaching=True) for part in [(pairs, store), *smaller])
        training = write_batches(in_batches(examples, size), Path(scratch, TRAIN))
        held_out = maker.examples(listed_and_absent_pairs(dataset, VALIDATION, 1), store, teaching=False)
        validation = write_batches(in_batches(held_out, 4000), Path(scratch, VALIDATION))
        trained = fit_on_files(head, training, validation, schedule)

        calibration = {"leaning": LEANING, "tail": calibrated_tail(head, validation, LEANING["head"])}
        seen = trained_objects(dataset, earlier.objects if earlier else ())
        save_model(folder, INSTANCE.name, head, read_batch(training[0]), seen, calibration, store.spec)
    save_policy(folder, dataset.objects, start_from)
    calibrate_crowds(folder, dataset, store.root)
    return trained
