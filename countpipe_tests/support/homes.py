"""Looking into a home after a run."""

import json

import dagster as dg

from countpipe.definitions import defs
from countpipe.home import Home
from countpipe.pipeline.instance import open_instance
from countpipe.pipeline.launch import launch
from countpipe.pipeline.settings import Settings
from countpipe.tracking.registry import Registry
from countpipe_tests.support.commands import TINY_SETTINGS


def run(countbench=False, **changes):
    """``countpipe run`` in this process, with the tiny settings."""
    values = TINY_SETTINGS | {k: TINY_SETTINGS.get(k, {}) | v if isinstance(v, dict) else v for k, v in changes.items()}
    return launch(Settings.checked(values), countbench)


def schedule_tick():
    """What the weekly schedule would do now."""
    with open_instance(Home()) as instance:
        context = dg.build_schedule_context(instance, repository_def=defs.get_repository_def())
        return defs.resolve_schedule_def("weekly_retrain").evaluate_tick(context)


def versions(home):
    """Each version, with a star on the champions."""
    registry = Registry(Home(home))
    return [
        f"{one.name}/{one.version}" + "*" * (registry.aliases(one.name).get("champion") == str(one.version))
        for one in registry.versions()
    ]


def metrics(home, name="shapes", report="report"):
    return json.loads((Home(home).datasets / name / report / "metrics.json").read_text())
