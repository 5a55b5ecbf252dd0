"""The job that adds a dataset from the UI."""

import dagster as dg
from pydantic import Field

from countpipe.data.summary import summary
from countpipe.home import Home
from countpipe.pipeline import sources
from countpipe.pipeline.locks import dataset_lock
from countpipe.pipeline.partitions import add_partitions
from countpipe.pipeline.saved_settings import save_settings, saved_values
from countpipe.pipeline.settings import Settings
from countpipe.pipeline.workspace import Workspace, plain_failures


class NewDataset(dg.Config):
    dataset: str = Field(description="The path of a labelled folder or of a label file, or coco.")
    name: str | None = Field(None, description="By default, the folder's.")


@dg.op
@plain_failures()
def new_dataset(context: dg.OpExecutionContext, config: NewDataset) -> None:
    name = Settings.checked(config.model_dump()).dataset_name
    context.instance.add_run_tags(context.run.run_id, {"dataset": name})
    with dataset_lock(Home(), name, f"the run {context.run.run_id[:8]}", context.log.info):
        settings, workspace = Settings.checked(saved_values(name) | {"dataset": config.dataset}), Workspace.named(name)
        sources.check_source(settings)
        sources.check_name_is_free(settings, workspace)
        if settings.local_path:
            context.log.info(summary(sources.read(settings, settings.local_path)))
        sources.claim_name(settings, workspace)
        save_settings(settings)
    add_partitions(context.instance, name)
    context.log.info(f"Added {name}. To train on it, materialize that partition of the job retrain.")


@dg.job(
    description="Checks a folder's labels and makes it a partition. It trains nothing.",
    config={"ops": {"new_dataset": {"config": {"dataset": "/path/to/your/folder"}}}},
)
def add_dataset() -> None:
    new_dataset()
