"""The resource ``settings``: a partition's saved settings, changed by whatever its run was launched with."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import dagster as dg

from countpipe.errors import CountpipeError
from countpipe.home import Home
from countpipe.kinds import photo_kinds
from countpipe.pipeline import sources
from countpipe.pipeline.locks import dataset_lock, live_run
from countpipe.pipeline.partitions import PARTITION_TAG, add_partitions
from countpipe.pipeline.saved_settings import saved_values
from countpipe.pipeline.settings import Settings, checked_name, default_dataset
from countpipe.pipeline.watching import announce_wait
from countpipe.pipeline.workspace import plain_failures

_REGISTERING = {dg.AssetKey("eval_reports"), dg.AssetKey("shapes_report")}


def as_run_config(values: Mapping[str, Any]) -> dict[str, Any]:
    return {"resources": {"settings": {"config": values}}}


def launched_with(run: dg.DagsterRun) -> Mapping[str, Any]:
    return run.run_config.get("resources", {}).get("settings", {}).get("config") or {}


def settings_for(partition: str | None, changes: Mapping[str, Any]) -> Settings:
    name = _dataset_name(partition, changes)
    is_complete = changes.keys() >= Settings.model_fields.keys()  # As from the command, which needs no saved file.
    values = {} if is_complete else saved_values(name)
    for key, value in changes.items():
        is_group = key in Settings.groups() and isinstance(values.get(key), dict)
        values[key] = values[key] | value if is_group else value
    if "dataset" not in values and "name" not in changes:
        raise CountpipeError(f"the dataset {name} has no folder yet: give it one with the job add_dataset")
    return Settings.checked(values | {"name": name})


def _dataset_name(partition: str | None, changes: Mapping[str, Any]) -> str:
    """Settings that name another dataset than the partition's win, so that no dataset gets another's results."""
    given = Settings(dataset=changes.get("dataset") or default_dataset(), name=changes.get("name"))
    if partition is None or given.name:
        return given.dataset_name
    if "dataset" in changes and not sources.may_take_name(given, checked_name(partition)):
        return given.dataset_name
    return checked_name(partition)


def _without_defaults(field: dg.Field) -> dg.Field:
    """The launchpad would fill a default in, and it would then override the dataset's own setting."""
    if inner := getattr(field.config_type, "fields", None):
        return dg.Field({name: _without_defaults(one) for name, one in inner.items()}, is_required=False)
    has_default = field.default_provided and field.default_value is not None
    notes = [field.description, f"The default is {field.default_value}." if has_default else None]
    return dg.Field(field.config_type, is_required=False, description=" ".join(filter(None, notes)))


@dg.resource(config_schema=dg.Field(dg.Any))
def _resource(context: dg.InitResourceContext) -> Iterator[Settings]:
    run, instance, home = context.run, context.instance, Home()

    def say(message: str) -> None:
        context.log.info(message)
        announce_wait(message)

    with ExitStack() as locks:
        with plain_failures():
            locks.enter_context(live_run(home, instance, run.run_id))
            settings = settings_for(
                run.tags.get(PARTITION_TAG) or _checked_dataset(instance, run), context.resource_config
            )
            _name_the_run(instance, run, settings.dataset_name)
            _prepare_registry(run, settings)
            locks.enter_context(dataset_lock(home, settings.dataset_name, f"the run {run.run_id[:8]}", say))
        yield settings


def _checked_dataset(instance: dg.DagsterInstance, run: dg.DagsterRun) -> str | None:
    """The UI runs an asset's checks with no partition. That means the dataset it shows, the last to be made."""
    if run.asset_selection or not run.asset_check_selection:
        return None
    event = instance.get_latest_materialization_event(next(iter(run.asset_check_selection)).asset_key)
    made_by = event and instance.get_run_by_id(event.run_id)
    return made_by.tags.get("dataset") if made_by else None


def _prepare_registry(run: dg.DagsterRun, settings: Settings) -> None:
    """A registry that cannot take the models stops the run before the training, not after it."""
    is_whole_job = not run.asset_selection and not run.asset_check_selection
    if is_whole_job or _REGISTERING & (run.asset_selection or set()):
        from countpipe.tracking.registry import Registry

        Registry().prepare(settings.dataset_name, settings.named_models or [kind.name for kind in photo_kinds()])


def _name_the_run(instance: dg.DagsterInstance, run: dg.DagsterRun, name: str) -> None:
    tags = {PARTITION_TAG: name, "dataset": name}
    add_partitions(instance, name)
    instance.add_run_tags(run.run_id, tags)
    run.tags.update(tags)  # The steps take their partition from this copy of the run.


@dg.configured(_resource, config_schema=_without_defaults(Settings.to_config_schema().as_field()).config_type)
def settings_resource(changes: dict[str, Any]) -> dict[str, Any]:
    """What to train on, and how. Whatever is left out is as the dataset's last run had it."""
    # Dagster calls this before it creates a run, so a bad value leaves no failed asset behind.
    try:
        settings = Settings.checked(changes)
        if "dataset" in changes:
            sources.check_source(settings)
    except CountpipeError as error:  # The UI shows one of Dagster's own errors first, and any other under a traceback.
        raise dg.DagsterInvalidConfigError(str(error), [], changes) from None
    return changes
