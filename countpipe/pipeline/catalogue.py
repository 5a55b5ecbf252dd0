"""Everything that Dagster is told about."""

import dagster as dg

from countpipe.pipeline.assets import countbench, embeddings, lab, reports, tables, training
from countpipe.pipeline.automation import automation
from countpipe.pipeline.checks import CHECKS
from countpipe.pipeline.experiments import EXPERIMENTS
from countpipe.pipeline.settings import SHAPES, Settings, default_dataset


def build_definitions() -> dg.Definitions:
    retrain = dg.define_asset_job(
        "retrain",
        dg.AssetSelection.groups("counting"),
        description="From the dataset to the champion. Never calls OpenAI.",
    )
    with_countbench = dg.define_asset_job(
        "retrain_with_countbench",
        dg.AssetSelection.groups("counting", "countbench"),
        description="Also scores on CountBench.",
    )
    experiments = [
        dg.define_asset_job(
            f"{name}_experiment",
            dg.AssetSelection.groups("shapes_lab"),
            config={"resources": {"settings": {"config": {"dataset": SHAPES, "lab": {"experiment": name}}}}},
            description=purpose,
        )
        for name, purpose in EXPERIMENTS.items()
    ]
    schedule, sensor = automation(retrain)
    return dg.Definitions(
        assets=dg.load_assets_from_modules([tables, embeddings, training, reports, countbench, lab]),
        asset_checks=CHECKS,
        jobs=[retrain, with_countbench, *experiments],
        schedules=[schedule],
        sensors=[sensor],
        resources={"settings": Settings(dataset=default_dataset())},
        # One process a run: torch is imported once, and the home's lock is held from start to end.
        executor=dg.in_process_executor,
    )
