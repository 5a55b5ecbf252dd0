"""Looking into a home after a run."""

import json

from countpipe.home import Home
from countpipe.pipeline.launch import launch
from countpipe.pipeline.settings import Settings
from countpipe.tracking.registry import Registry
from countpipe_tests.support.commands import TINY_SETTINGS


def run(countbench=False, **changes):
    """``countpipe run`` in this process, with the tiny settings."""
    values = TINY_SETTINGS | {k: TINY_SETTINGS.get(k, {}) | v if isinstance(v, dict) else v for k, v in changes.items()}
    return launch(Settings.checked(values), countbench)


def versions(home):
    """Each version, with a star on the champions."""
    registry = Registry(Home(home))
    return [
        f"{one.name}/{one.version}" + "*" * (registry.aliases(one.name).get("champion") == str(one.version))
        for one in registry.versions()
    ]


def metrics(home, name="shapes", report="report"):
    return json.loads((Home(home).datasets / name / report / "metrics.json").read_text())
