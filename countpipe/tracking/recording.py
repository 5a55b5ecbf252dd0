"""Writing to the registry: a model's run and version, and what is later found out about it."""

from __future__ import annotations

import json
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from countpipe.tracking.connection import artifact_location, explained  # isort: skip

from mlflow.entities import Metric, Param, RunTag

from countpipe.counting.bundle import GRAPH, MANIFEST, WEIGHTS
from countpipe.files import PARTIAL
from countpipe.tracking.registry import DECISION, KEY, ORIGIN, REPORT_FOLDER, Registry, title


@dataclass(frozen=True)
class Submission:
    """A model, and all that is recorded with it."""

    name: str
    dataset: str
    objects: Sequence[str]
    """The dataset's. If there is one, the registered model counts it without being told."""
    key: str
    """The digest of everything that it was trained from. One key is registered once."""
    folder: Path
    parameters: Mapping[str, object] = field(default_factory=dict)
    curves: Sequence[Mapping[str, float]] = ()
    kept_epoch: int = -1
    """Its row among the curves."""
    tags: Mapping[str, str] = field(default_factory=dict)


class Recorder(Registry):
    @explained()
    def register(self, model: Submission) -> Any:
        """Record a model. The version is created last, so a crash leaves none, and the next call clears up."""
        if (version := self.with_key(model.name, model.key)) and not self.fault_of(version):
            return version
        experiment = self._experiment(model.dataset)
        in_use = {version.run_id for version in self.versions(model.name)}
        for run in self.client.search_runs([experiment], f"tags.`{KEY}` = '{model.key}' and run_name = '{model.name}'"):
            if run.info.run_id not in in_use:
                self.client.delete_run(run.info.run_id)
        tags = {KEY: model.key, **model.tags}
        run = self.client.create_run(experiment, tags=tags, run_name=model.name).info
        self.client.log_batch(run.run_id, _curves(model), [Param(k, str(v)) for k, v in model.parameters.items()])
        self._upload(model, run.run_id)
        self.client.set_terminated(run.run_id)
        version = self._new_version(model.name, f"{run.artifact_uri}/model", run.run_id, tags)
        self.client.update_run(run.run_id, name=title(version))
        return version

    def _upload(self, model: Submission, run_id: str) -> None:
        from countpipe.tracking.pyfunc import COUNTER, save_pyfunc

        self.home.artifacts.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=PARTIAL, dir=self.home.artifacts) as scratch:
            (counter := Path(scratch, COUNTER)).mkdir()
            for name in (WEIGHTS, GRAPH):
                shutil.copyfile(model.folder / name, counter / name)
            manifest = json.loads((model.folder / MANIFEST).read_bytes()) | {"dataset_objects": list(model.objects)}
            (counter / MANIFEST).write_text(json.dumps(manifest) + "\n")
            save_pyfunc(counter, Path(scratch, "model"))
            self.client.log_artifacts(run_id, str(Path(scratch, "model")), "model")

    @explained()
    def register_as(self, name: str, version: Any) -> Any:
        """The same model as a version of another name. The two share one run and one copy of the files."""
        if same := next((one for one in self.versions(name) if one.run_id == version.run_id), None):
            return same
        tags = {key: value for key, value in version.tags.items() if key != DECISION}
        return self._new_version(name, version.source, version.run_id, {ORIGIN: title(version)} | tags)

    def _new_version(self, name: str, source: str, run_id: str, tags: Mapping[str, str]) -> Any:
        if not self.client.search_registered_models(f"name = '{name}'"):
            self.client.create_registered_model(name)
        return self.client.create_model_version(name, source, run_id, dict(tags))

    @explained()
    def attach(
        self, run_id: str, metrics: Mapping[str, float], report: Path | None = None, as_folder: str = "", **tags: str
    ) -> None:
        run, now = self.client.get_run(run_id), int(time.time() * 1000)
        if run.info.lifecycle_stage == "deleted":  # MLflow takes nothing for such a run.
            self.client.restore_run(run_id)
        if report:
            self.client.log_artifacts(run_id, str(report), as_folder)
        values = [Metric(name, value, now, 0) for name, value in metrics.items()]
        self.client.log_batch(run_id, values, tags=[RunTag(*tag) for tag in tags.items()])

    @explained()
    def attach_report(self, version: Any, metrics: Mapping[str, float], report: Path, key: str | None = None) -> None:
        """A link to a report must always lead to that one. So a later one goes beside the first, if it has a key."""
        folder = "report"
        if REPORT_FOLDER in version.tags or self.client.list_artifacts(version.run_id, folder):
            if key:
                self.attach(version.run_id, metrics, report, folder := f"report-{key}")
        else:
            self.attach(version.run_id, metrics, report, folder)
        self.set_tag(version, REPORT_FOLDER, folder)

    @explained()
    def set_tag(self, version: Any, name: str, value: str) -> None:
        self.client.set_model_version_tag(version.name, version.version, name, value)
        version.tags[name] = value

    @explained()
    def describe(self, version: Any, markdown: str) -> None:
        """What the version's page shows, and its run's if that is its own."""
        self.client.update_model_version(version.name, version.version, markdown)
        if (
            (run := self.run_of(version))
            and run.info.run_name == title(version)
            and run.info.lifecycle_stage == "active"
        ):
            self.client.set_tag(version.run_id, "mlflow.note.content", markdown)

    @explained()
    def delete(self, version: Any, with_run: bool) -> None:
        self.client.delete_model_version(version.name, version.version)
        if with_run and (run := self.run_of(version)) and run.info.lifecycle_stage == "active":
            self.client.delete_run(version.run_id)

    def _experiment(self, name: str) -> str:
        if experiment := self.client.get_experiment_by_name(name):
            if experiment.lifecycle_stage == "deleted":
                self.client.restore_experiment(experiment.experiment_id)
            return experiment.experiment_id
        # Without this tag, MLflow's UI asks what kind of experiment it is.
        tags = {"mlflow.experimentKind": "custom_model_development"}
        return self.client.create_experiment(name, artifact_location(self.home, name), tags)


def _curves(model: Submission) -> list[Metric]:
    """MLflow shows a metric's last step as its value, so the kept epoch is logged once more, after the last."""
    if not model.curves:
        return []
    kept = model.curves[model.kept_epoch]
    again = {**kept, "kept_epoch": kept["epoch"], "epoch": model.curves[-1]["epoch"] + 1}
    now = int(time.time() * 1000)
    return [
        Metric(name, value, now, int(row["epoch"]))
        for row in (*model.curves, again)
        for name, value in row.items()
        if name != "epoch"
    ]
