"""Everything that Dagster is told about."""

from typing import Any

import dagster as dg

from countpipe.pipeline import checks
from countpipe.pipeline.adding import add_dataset
from countpipe.pipeline.assets import countbench, embeddings, lab, reports, tables, training
from countpipe.pipeline.automation import automation, list_datasets
from countpipe.pipeline.declaring import CHECKS, COUNTBENCH_GROUP, COUNTING_GROUP, LAB_GROUP
from countpipe.pipeline.experiments import EXPERIMENTS
from countpipe.pipeline.partitions import DATASETS
from countpipe.pipeline.run_settings import as_run_config, settings_resource
from countpipe.pipeline.saved_settings import saved_values
from countpipe.pipeline.settings import Settings, checked_name


def _launchpad(name: str) -> dict[str, Any]:
    """The launchpad opens with the partition's own settings. Without ``name``, another ``dataset`` gets its own."""
    defaults = Settings().model_dump(exclude={"dataset"})
    return as_run_config(
        {key: value for key, value in (defaults | saved_values(checked_name(name))).items() if key != "name"}
    )


def build_definitions() -> dg.Definitions:
    saved = dg.PartitionedConfig(DATASETS, run_config_for_partition_key_fn=_launchpad)
    retrain = dg.define_asset_job(
        "retrain",
        dg.AssetSelection.groups(COUNTING_GROUP),
        config=saved,
        description="From the dataset to the champion. Never calls OpenAI.",
    )
    with_countbench = dg.define_asset_job(
        "retrain_with_countbench",
        dg.AssetSelection.groups(COUNTING_GROUP, COUNTBENCH_GROUP),
        config=saved,
        tags=countbench.ASKED_FOR,
        description="Also scores on CountBench, which fetches its photos and, with a key, calls OpenAI.",
    )
    experiments = [
        dg.define_asset_job(
            f"{name}_experiment",
            dg.AssetSelection.groups(LAB_GROUP),
            config=as_run_config({"lab": {"experiment": name}}),
            description=purpose,
        )
        for name, purpose in EXPERIMENTS.items()
    ]
    schedule, sensor = automation(retrain)
    return dg.Definitions(
        assets=dg.load_assets_from_modules([tables, embeddings, training, reports, countbench, lab, checks]),
        asset_checks=CHECKS,
        jobs=[retrain, with_countbench, add_dataset, *experiments],
        schedules=[schedule],
        sensors=[sensor, list_datasets],
        resources={"settings": settings_resource},
        # One process a run: torch is imported once, and the dataset's lock is held from start to end.
        executor=dg.in_process_executor,
    )
