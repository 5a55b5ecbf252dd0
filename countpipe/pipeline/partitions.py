"""Each dataset is a partition, named as the dataset is."""

from contextlib import suppress

import dagster as dg

from countpipe.errors import CountpipeError
from countpipe.home import Home
from countpipe.pipeline.saved_settings import saved_datasets
from countpipe.pipeline.settings import Settings, default_dataset
from countpipe.pipeline.workspace import SOURCE

DATASETS = dg.DynamicPartitionsDefinition(name="datasets")
PARTITION_TAG = "dagster/partition"


def known_datasets() -> list[str]:
    """The default dataset, and each one that has been added or read in this home."""
    names = sorted([*saved_datasets(), *(file.parent.name for file in Home().datasets.glob(f"*/{SOURCE}"))])
    with suppress(CountpipeError):
        names.insert(0, Settings(dataset=default_dataset()).dataset_name)
    return list(dict.fromkeys(names))


def add_partitions(instance: dg.DagsterInstance, *names: str) -> None:
    with Home().lock("dagster"):  # Dagster looks and then inserts, so two at once would collide.
        instance.add_dynamic_partitions(DATASETS.name, list(names))


def remove_partition(instance: dg.DagsterInstance, name: str) -> None:
    instance.delete_dynamic_partition(DATASETS.name, name)
