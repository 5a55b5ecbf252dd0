"""The links between Dagster and MLflow, which follow the ports that ``countpipe ui`` is given."""

import json
import os
import re
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import dagster as dg

from countpipe.files import write_json
from countpipe.home import Home
from countpipe.pipeline.partitions import known_datasets

if TYPE_CHECKING:
    from countpipe.tracking.registry import Registry

RUN_URL = "dagster.run_url"
_DEFAULTS = {"DAGSTER": "http://127.0.0.1:3000", "MLFLOW": "http://127.0.0.1:5000"}
_ASSETS_WITH_LINKS = ("eval_reports", "champion", "shapes_report")


def _address(server: str) -> str:
    file = Home().data / "servers.json"
    remembered = json.loads(file.read_bytes()) if file.exists() else {}
    return (os.environ.get(f"COUNTPIPE_{server}_URL") or remembered.get(server) or _DEFAULTS[server]).rstrip("/")


def dagster_url() -> str:
    return _address("DAGSTER")


def mlflow_url() -> str:
    server = os.environ.get("MLFLOW_TRACKING_URI", "")
    return server.rstrip("/") if server.startswith("http") and "@" not in server else _address("MLFLOW")


def version_page(version: Any) -> str:
    """Within MLflow's UI, as is ``report_page``."""
    return f"#/models/{quote(version.name)}/versions/{version.version}"


def report_page(registry: "Registry", version: Any) -> str | None:
    from countpipe.tracking.registry import REPORT_FOLDER

    if not ((run := registry.run_of(version)) and (folder := version.tags.get(REPORT_FOLDER))):
        return None
    return f"#/experiments/{run.info.experiment_id}/runs/{version.run_id}/artifacts/{folder}/report.html"


def announce_servers(instance: dg.DagsterInstance, dagster: str, mlflow: str | None) -> None:
    """Remember where the UIs are for the runs to come, and lead the links of earlier runs there."""
    write_json(Home().data / "servers.json", {"DAGSTER": dagster, "MLFLOW": mlflow})
    _relink_dagster(instance)
    _relink_mlflow(instance)


def _relink_dagster(instance: dg.DagsterInstance) -> None:
    """An event cannot be changed, but Dagster shows a later observation's metadata over it."""
    for asset in _ASSETS_WITH_LINKS:
        for dataset in known_datasets():
            wanted = dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=[dataset])
            records = [
                *instance.fetch_materializations(wanted, 1).records,
                *instance.fetch_observations(wanted, 1).records,
            ]
            if not (latest := max(records, key=lambda record: record.timestamp, default=None)):
                continue
            metadata = (latest.asset_materialization or latest.asset_observation).metadata
            old = {name: one.url for name, one in metadata.items() if isinstance(one, dg.UrlMetadataValue)}
            new = {name: re.sub(r"^[^#]*(?=/#/)", mlflow_url(), url) for name, url in old.items()}
            if new != old:
                links = {name: dg.MetadataValue.url(url) for name, url in new.items()}
                instance.report_runless_asset_event(dg.AssetObservation(asset, partition=dataset, metadata=links))


def _relink_mlflow(instance: dg.DagsterInstance) -> None:
    from countpipe.tracking.recording import Recorder

    registry = Recorder()
    for version in registry.versions():
        run_id, old = version.tags.get("dagster.run_id"), version.tags.get(RUN_URL)
        # A shared registry also holds the versions of other homes.
        if old and old != (new := f"{dagster_url()}/runs/{run_id}") and instance.has_run(run_id):
            registry.describe(version, (version.description or f"[The Dagster run]({old})").replace(old, new))
            registry.set_tag(version, RUN_URL, new)
