"""Launching runs as Dagster's UI does: a job or some assets, a partition, and whatever the launchpad holds."""

import dagster as dg

from countpipe.definitions import defs
from countpipe.home import Home
from countpipe.pipeline.instance import open_instance


def launchpad(**settings):
    return {"resources": {"settings": {"config": settings}}}


def launch_job(name, partition=None, config=None, assets=None, tags=None):
    job = defs.resolve_job_def(name) if name else defs.resolve_implicit_global_asset_job_def()
    quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    with open_instance(Home()) as instance:
        return job.execute_in_process(
            (config or {}) | quiet,
            instance=instance,
            partition_key=partition,
            asset_selection=assets and list(map(dg.AssetKey, assets)),
            tags=tags,
            raise_on_error=False,
        )


def materialize(partition, *assets, **settings):
    """The lineage's Materialize button. With no assets, "Materialize all"."""
    return launch_job(None, partition, launchpad(**settings), assets or None)


def made(result):
    """Each materialization of a run, by its asset's name."""
    events = result.get_asset_materialization_events()
    return {event.asset_key.to_user_string(): event.materialization for event in events}
