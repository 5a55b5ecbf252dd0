"""Model versions and their champions."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from countpipe.tracking.connection import connect, explained, outside_uri  # isort: skip

from mlflow.entities import Metric, Param, RunTag
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from countpipe.errors import CountpipeError
from countpipe.files import PARTIAL, atomically, digest
from countpipe.home import Home

CHAMPION = "champion"
KEY, DECISION = "countpipe.key", "countpipe.decision"
_COUNTER_ARTIFACT = "model/artifacts/counter"


@dataclass(frozen=True)
class Submission:
    """A trained model, and all that is recorded with it."""

    name: str
    experiment: str
    key: str
    """The digest of everything that it was trained from. One key is registered once."""
    folder: Path
    parameters: Mapping[str, object]
    curves: Sequence[Mapping[str, float]]
    metrics: Mapping[str, float]
    tags: Mapping[str, str]
    report: Path


class Registry:
    def __init__(self, home: Home | None = None) -> None:
        self.home = home or Home()

    @cached_property
    def client(self) -> Any:
        return connect(self.home)

    @explained()
    def versions(self, name: str | None = None) -> list[Any]:
        """Every version, or every version of one model, oldest first."""
        if not outside_uri() and not self.home.database.exists():
            return []
        if name is not None and not re.fullmatch(r"[\w.-]+", name):
            return []
        found, token = [], None
        while True:
            found += (page := self.client.search_model_versions(name and f"name = '{name}'", page_token=token))
            if not (token := page.token):
                return sorted(found, key=lambda version: (version.name, int(version.version)))

    @explained()
    def aliases(self, name: str) -> dict[str, str]:
        return {alias: str(number) for alias, number in self.client.get_registered_model(name).aliases.items()}

    def champion(self, name: str) -> Any | None:
        versions = self.versions(name)
        number = self.aliases(name).get(CHAMPION) if versions else None
        return next((version for version in versions if str(version.version) == number), None)

    def with_key(self, name: str, key: str) -> Any | None:
        return next((version for version in self.versions(name) if version.tags.get(KEY) == key), None)

    def resolve_key(self, name: str, key: str) -> Any:
        if version := self.with_key(name, key):
            return version
        raise CountpipeError(f"this {name} model is not registered yet: materialize champion first")

    def resolve(self, reference: str) -> Any:
        """``NAME@alias``, ``NAME/3``, ``NAME/latest``, or ``NAME`` for its champion; with or without ``models:/``."""
        name, alias, number = re.fullmatch(  # type: ignore[union-attr]
            r"(.*?)(?:@(.*)|/(.*))?", reference.removeprefix("models:/"), re.DOTALL
        ).groups()
        if not (versions := self.versions(name or " ")):
            known = ", ".join(sorted({version.name for version in self.versions()})) or "none"
            where = "the MLflow server" if outside_uri() else self.home.root
            raise CountpipeError(f"there is no model {name!r} in {where}. Registered models: {known}")
        by_number = {str(version.version): version for version in versions}
        if found := (by_number | {"latest": versions[-1]}).get(number or self.aliases(name).get(alias or CHAMPION, "")):
            return found
        raise CountpipeError(f"{name} has no {number or alias or CHAMPION!r}. Its versions: {', '.join(by_number)}")

    def folder(self, reference: str) -> Path:
        return self.folder_of(self.resolve(reference))

    @explained()
    def folder_of(self, version: Any) -> Path:
        """The version's model folder: where it lies if that is on this machine, or else a kept download."""
        root = self.client.get_run(version.run_id).info.artifact_uri
        artifacts = get_artifact_repository(root, tracking_uri=self.client.tracking_uri)
        if local := getattr(artifacts, "artifact_dir", None):
            return Path(local, _COUNTER_ARTIFACT)
        if not (copy := self.home.downloads / "models" / digest(root)).exists():
            with atomically(copy) as draft:
                draft.mkdir()
                artifacts.download_artifacts(_COUNTER_ARTIFACT, str(draft))
        return copy / _COUNTER_ARTIFACT

    @explained()
    def register(self, model: Submission) -> Any:
        """Record a model. The version is created last, so a crash leaves none, and the next call clears up."""
        from countpipe.tracking.pyfunc import save_pyfunc

        if version := self.with_key(model.name, model.key):
            return version
        experiment = self._experiment(model.experiment)
        for run in self.client.search_runs([experiment], f"tags.`{KEY}` = '{model.key}' and run_name = '{model.name}'"):
            self.client.delete_run(run.info.run_id)
        run = self.client.create_run(experiment, tags={KEY: model.key, **model.tags}, run_name=model.name).info
        now = int(time.time() * 1000)
        curves = [Metric(k, v, now, int(row["epoch"])) for row in model.curves for k, v in row.items() if k != "epoch"]
        self.client.log_batch(run.run_id, curves, [Param(name, str(value)) for name, value in model.parameters.items()])
        self.attach(run.run_id, model.metrics, model.report, "report")
        with TemporaryDirectory(prefix=PARTIAL, dir=self.home.data) as scratch:
            save_pyfunc(model.folder, Path(scratch, "model"))
            self.client.log_artifacts(run.run_id, str(Path(scratch, "model")), "model")
        self.client.set_terminated(run.run_id)
        if not self.client.search_registered_models(f"name = '{model.name}'"):
            self.client.create_registered_model(model.name)
        tags = {KEY: model.key, **{name: value for name, value in model.tags.items() if not name.startswith("mlflow.")}}
        return self.client.create_model_version(model.name, f"{run.artifact_uri}/model", run.run_id, tags)

    @explained()
    def attach(self, run_id: str, metrics: Mapping[str, float], report: Path, as_folder: str, **tags: str) -> None:
        now = int(time.time() * 1000)
        self.client.log_artifacts(run_id, str(report), as_folder)
        values = [Metric(name, value, now, 0) for name, value in metrics.items()]
        self.client.log_batch(run_id, values, tags=[RunTag(*tag) for tag in tags.items()])

    @explained()
    def record_decision(self, version: Any, promoted: bool, reason: str) -> str:
        if promoted:
            self.promote(version)
        decision = f"{'promoted' if promoted else 'not promoted'}: {reason}"
        self.client.set_model_version_tag(version.name, version.version, DECISION, decision)
        return decision

    @explained()
    def promote(self, version: Any) -> None:
        self.client.set_registered_model_alias(version.name, CHAMPION, version.version)

    @explained()
    def run_of(self, version: Any) -> Any:
        return self.client.get_run(version.run_id)

    def _experiment(self, name: str) -> str:
        if experiment := self.client.get_experiment_by_name(name):
            if experiment.lifecycle_stage == "deleted":
                self.client.restore_experiment(experiment.experiment_id)
            return experiment.experiment_id
        on_server = (outside_uri() or "sqlite:").partition(":")[0] != "sqlite"
        location = None if on_server else (self.home.artifacts / name).as_uri()
        # Without this tag, MLflow's UI asks what kind of experiment it is.
        return self.client.create_experiment(name, location, {"mlflow.experimentKind": "custom_model_development"})
