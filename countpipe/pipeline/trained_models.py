"""What every trained model goes through: being saved, scored, set against the champion and registered."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import dagster as dg
import pandas as pd

from countpipe.counting.bundle import GRAPH, MANIFEST, WEIGHTS
from countpipe.counting.loading import load_counter
from countpipe.data.dataset import Dataset
from countpipe.data.splits import TEST, VALIDATION
from countpipe.encoders.spec import local_precision
from countpipe.errors import InputError
from countpipe.evaluation.metrics import mean_class_rmse, scores, selection_error
from countpipe.evaluation.promotion import Contest, ignores_object
from countpipe.evaluation.scoring import predictions
from countpipe.files import atomically, digest, file_digest, write_json
from countpipe.home import Home
from countpipe.pipeline.code_versions import COUNTING, TRAINING, code_version
from countpipe.pipeline.workspace import Shown, Workspace
from countpipe.reporting.figures import training_curves

if TYPE_CHECKING:
    from countpipe.tracking.registry import Registry
    from countpipe.training.loop import Trained


def model_digest(folder: Path) -> str:
    return digest(file_digest(folder / WEIGHTS), file_digest(folder / MANIFEST))


def scored(folder: Path, dataset: Dataset, split: str, workspace: Workspace) -> pd.DataFrame:
    """A model's predictions on one side of a dataset, made once."""
    code = code_version(COUNTING)
    name = f"predictions/{split}-{digest(model_digest(folder), dataset.fingerprint, local_precision(), code)}"
    if not workspace.table_file(name).exists():
        workspace.write(name, predictions(load_counter(folder), dataset, dataset.known_pairs(split), Home().embeddings))
    return workspace.read(name)


def mlflow_url(version: Any) -> str:
    server = os.environ.get("MLFLOW_TRACKING_URI", "")
    is_public = server.startswith("http") and "@" not in server
    base = server if is_public else os.environ.get("COUNTPIPE_MLFLOW_URL", "http://127.0.0.1:5000")
    return f"{base.rstrip('/')}/#/models/{version.name}/versions/{version.version}"


@dataclass
class TrainedModel:
    workspace: Workspace
    label: str
    """Its folder's name in the workspace."""
    registered_name: str
    load_dataset: Callable[[], Dataset]

    @property
    def folder(self) -> Path:
        return self.workspace.model_folder(self.label) / "counter"

    @property
    def key(self) -> str:
        return self.workspace.key(f"trained-{self.label}")

    @cached_property
    def dataset(self) -> Dataset:
        return self.load_dataset()

    @cached_property
    def record(self) -> dict[str, Any]:
        """Its ``parameters``, ``curves`` and ``best_epoch``."""
        return json.loads(self.folder.with_name("training.json").read_bytes())

    def train(self, parameters: Mapping[str, Any], train: Callable[[Path], "Trained"]) -> dg.MaterializeResult:
        """``parameters`` must hold all that the result depends on, the data's digest included."""

        def work() -> Shown:
            with atomically(self.folder.parent) as draft:
                trained = train(draft / self.folder.name)
                record = {"parameters": parameters, "curves": trained.curves, "best_epoch": trained.best_epoch}
                write_json(draft / "training.json", record)
            return {
                **{name: round(value, 4) for name, value in trained.curves[trained.best_epoch].items()},
                "weights": sum(parameter.numel() for parameter in trained.model.parameters()),
                "path": self.folder,
                "curves": training_curves({self.label: trained.curves}),
            }

        outputs = [self.folder / name for name in (MANIFEST, WEIGHTS, GRAPH)]
        return self.workspace.step(f"trained-{self.label}", [dict(parameters)], outputs, work, TRAINING)

    def predictions(self, split: str) -> pd.DataFrame:
        return scored(self.folder, self.dataset, split, self.workspace)

    def contest(self, registry: "Registry") -> Contest:
        from countpipe.tracking.registry import KEY

        error = selection_error(self.predictions(VALIDATION))
        is_blind = ignores_object(load_counter(self.folder), self.dataset, Home().embeddings)
        if (champion := registry.champion(self.registered_name)) is None:
            return Contest(error, is_blind)
        try:
            to_beat = selection_error(scored(registry.folder_of(champion), self.dataset, VALIDATION, self.workspace))
        except InputError:  # It cannot be asked this dataset's questions at all.
            return Contest(error, is_blind)
        return Contest(error, is_blind, str(champion.version), to_beat, champion.tags.get(KEY) == self.key)

    def submit(self, registry: "Registry", report: Path, context: dg.AssetExecutionContext) -> tuple[Any, str]:
        """Register the model and decide on it, once. Returns its version and the decision."""
        from countpipe.tracking.registry import DECISION, Submission

        version = registry.with_key(self.registered_name, self.key)
        if version and DECISION in version.tags:
            return version, version.tags[DECISION]
        # The gate is checked here, against today's champion: an asset check guards only its own run.
        contest, test = self.contest(registry), self.predictions(TEST)
        metrics = {f"test_{name}": value for name, value in scores(test).items()}
        metrics |= {"test_mrmse": mean_class_rmse(test), "selection_mmae": contest.challenger_error}
        run_url = f"{os.environ.get('COUNTPIPE_DAGSTER_URL', 'http://127.0.0.1:3000')}/runs/{context.run.run_id}"
        tags = {
            "dataset_fingerprint": self.dataset.fingerprint,
            "dagster.run_id": context.run.run_id,
            "dagster.run_url": run_url,
            "mlflow.note.content": f"Registered by [this Dagster run]({run_url}).",
        }
        parameters, curves = self.record["parameters"], self.record["curves"]
        name, experiment = self.registered_name, self.workspace.folder.name
        version = registry.register(
            Submission(name, experiment, self.key, self.folder, parameters, curves, metrics, tags, report)
        )
        context.instance.add_run_tags(context.run.run_id, {f"mlflow/{name}/{version.version}": version.run_id})
        return version, registry.record_decision(version, contest.won, contest.reason)
