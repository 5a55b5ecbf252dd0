"""A home's Dagster instance."""

import dagster as dg

from countpipe.files import write_text
from countpipe.home import Home

_QUIET = "telemetry:\n  enabled: false\nnux:\n  enabled: false\n"


def open_instance(home: Home) -> dg.DagsterInstance:
    with home.lock("dagster"):  # Two processes creating the same databases would crash.
        if not (settings := home.dagster / "dagster.yaml").exists():
            write_text(settings, _QUIET)
        instance = dg.DagsterInstance.from_config(str(home.dagster))
        instance.get_runs_count(), instance.all_asset_keys(), instance.all_instigator_state()
        return instance
