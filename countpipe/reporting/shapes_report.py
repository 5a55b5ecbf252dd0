"""The report of a shapes experiment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from countpipe.data.dataset import Dataset
from countpipe.evaluation.metrics import scores, summary
from countpipe.reporting import figures
from countpipe.reporting.gallery import gallery, legend
from countpipe.reporting.page import Section, write_report
from countpipe.reporting.tables import Table

CONVERGED = 0.995


class Outcome(NamedTuple):
    predictions: pd.DataFrame
    curves: Sequence[Mapping[str, float]]
    dataset: Dataset
    published: str | None


def _figures(outcome: Outcome) -> dict[str, Any]:
    rows, curves = outcome.predictions, outcome.curves
    return scores(rows) | {
        "too_high": float((rows["predicted"] > rows["count"]).mean()),
        "too_low": float((rows["predicted"] < rows["count"]).mean()),
        "epochs": len(curves) - 1,
        "first_epoch_accuracy": curves[1]["validation_accuracy"],
        "converged_at": next((row["epoch"] for row in curves if row["validation_accuracy"] >= CONVERGED), None),
        "published": outcome.published,
    }


def results_table(trials: Mapping[str, Mapping[str, Any]]) -> Table:
    columns = {
        "n": "Questions",
        "accuracy": "Accuracy",
        "too_high": "Too high",
        "too_low": "Too low",
        "epochs": "Epochs",
        "first_epoch_accuracy": "After one",
        "converged_at": f"First at {CONVERGED}",
    }
    if any(trial["published"] for trial in trials.values()):
        columns["published"] = "Published (accuracy in epochs)"
    return Table(["Trial", *columns.values()], [[label, *map(trial.get, columns)] for label, trial in trials.items()])


def write_shapes_report(folder: Path, name: str, purpose: str, outcomes: Mapping[str, Outcome]) -> dict[str, Any]:
    """Returns what ``metrics.json`` holds."""
    metrics: dict[str, Any] = {
        "dataset": name,
        "trials": {label: _figures(outcome) for label, outcome in outcomes.items()},
    }
    by_count = {label: summary(outcome.predictions, limit=100) for label, outcome in outcomes.items()}
    curves = figures.training_curves({label: outcome.curves for label, outcome in outcomes.items()})
    sections = [
        Section(
            "Results", "The last two figures of training are on validation pictures.", results_table(metrics["trials"])
        ),
        Section("Training", pictures=[figures.data_uri(curves)]),
        Section("Each count", pictures=[figures.data_uri(figures.accuracy_by_count(by_count))]),
        *(
            Section(
                f"Predictions: {label}",
                legend(outcome.predictions),
                cards=gallery(outcome.predictions, outcome.dataset, 2),
                folded=place > 0,
            )
            for place, (label, outcome) in enumerate(outcomes.items())
        ),
    ]
    write_report(folder, f"countpipe: {name}", f"{purpose} Scored on the test pictures.".strip(), sections, metrics)
    return metrics
