"""A trained model in its dataset's workspace: how it is saved, and how it is scored."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import dagster as dg
import pandas as pd

from countpipe.counting.bundle import GRAPH, MANIFEST, WEIGHTS
from countpipe.data.dataset import Dataset
from countpipe.evaluation.scoring import SavedModel
from countpipe.files import atomically, write_json
from countpipe.home import Home
from countpipe.pipeline.code_versions import COUNTING, TRAINING, code_version
from countpipe.pipeline.workspace import Shown, Workspace
from countpipe.reporting.figures import training_curves

if TYPE_CHECKING:
    from countpipe.training.loop import Trained


def saved_model(folder: Path, dataset: Dataset, workspace: Workspace) -> SavedModel:
    return SavedModel(folder, dataset, Home().embeddings, workspace.folder / "predictions", code_version(COUNTING))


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
        return saved_model(self.folder, self.dataset, self.workspace).answers(self.dataset.known_pairs(split))
