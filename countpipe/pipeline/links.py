"""The links between Dagster and MLflow, which follow the ports that ``countpipe ui`` is given."""

import json
import os
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import dagster as dg
import sqlalchemy

from countpipe.files import write_json
from countpipe.home import Home

if TYPE_CHECKING:
    from countpipe.tracking.registry import Registry

RUN_URL = "dagster.run_url"
_DEFAULTS = {"DAGSTER": "http://127.0.0.1:3000", "MLFLOW": "http://127.0.0.1:5000"}


def _remembered(server: str) -> str:
    file = Home().data / "servers.json"
    return (json.loads(file.read_bytes()) if file.exists() else {}).get(server) or _DEFAULTS[server]


def _address(server: str) -> str:
    return (os.environ.get(f"COUNTPIPE_{server}_URL") or _remembered(server)).rstrip("/")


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
    if (old := _remembered("MLFLOW")) != (new := mlflow or old):
        _relink_dagster(instance, old, new)
    write_json(Home().data / "servers.json", {"DAGSTER": dagster, "MLFLOW": new})
    _relink_mlflow(instance)


def _relink_dagster(instance: dg.DagsterInstance, old: str, new: str) -> None:
    """Dagster has no call that edits an event, and an asset's overview does not show a later observation."""

    def replace(connection: Any, table: str, column: str) -> None:
        statement = f"UPDATE {table} SET {column} = replace({column}, :old, :new) WHERE {column} LIKE :holds_old"
        values = {"old": f'"{old}/#/', "new": f'"{new}/#/', "holds_old": f'%"{old}/#/%'}
        connection.execute(sqlalchemy.text(statement), values)

    for run_id in instance.get_run_ids():
        with instance.event_log_storage.run_connection(run_id) as connection:
            replace(connection, "event_logs", "event")
    with instance.event_log_storage.index_connection() as connection:
        replace(connection, "event_logs", "event")
        replace(connection, "asset_keys", "last_materialization")


def _relink_mlflow(instance: dg.DagsterInstance) -> None:
    from countpipe.tracking.recording import Recorder

    registry = Recorder()
    for version in registry.versions():
        run_id, old = version.tags.get("dagster.run_id"), version.tags.get(RUN_URL)
        # A shared registry also holds the versions of other homes.
        if old and old != (new := f"{dagster_url()}/runs/{run_id}") and instance.has_run(run_id):
            registry.describe(version, (version.description or f"[The Dagster run]({old})").replace(old, new))
            registry.set_tag(version, RUN_URL, new)
