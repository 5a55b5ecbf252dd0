"""The report on a dataset's trained models."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from countpipe.data.dataset import Dataset
from countpipe.data.splits import TEST
from countpipe.evaluation.metrics import is_dense, summary
from countpipe.evaluation.promotion import Contest
from countpipe.reporting import figures, tables
from countpipe.reporting.figures import data_uri
from countpipe.reporting.page import Section, write_report
from countpipe.reporting.pictures import counting_gif, gallery

PROTOCOL = (
    "As in the paper: every present pair with a count up to 9, and each photo's absent pairs weighted to one. "
    "MMAE is |error| / (truth + 1). mRMSE asks every object of every photo, so it also punishes false alarms."
)
DENSE_PROTOCOL = "Most counts are above 9, so these scores take in every pair. MMAE is |error| / (truth + 1)."


@dataclass
class Evaluated:
    """A newly trained model."""

    predictions: pd.DataFrame
    curves: Sequence[Mapping[str, float]]
    contest: Contest


def contest_table(contests: Mapping[str, Contest]) -> tables.Table:
    rows = [
        [
            name,
            one.challenger_error,
            one.champion_version,
            one.champion_error,
            f"{'yes' if one.won else 'no'}: {one.reason}",
        ]
        for name, one in contests.items()
    ]
    return tables.Table(["Model", "Challenger MMAE", "Champion version", "Champion MMAE", "Promoted"], rows)


def write_evaluation_report(
    folder: Path,
    name: str,
    dataset: Dataset,
    models: Mapping[str, Evaluated],
    others: Mapping[str, pd.DataFrame],
    balance_plot: bytes,
) -> dict[str, Any]:
    """``others`` are the predictions that the models are shown beside. Returns what ``metrics.json`` holds."""
    trained = {kind: summary(model.predictions) for kind, model in models.items()}
    summaries = trained | {label: summary(rows) for label, rows in others.items()}
    contests = {kind: model.contest for kind, model in models.items()}
    gif = counting_gif(dataset)
    protocol = DENSE_PROTOCOL if is_dense(next(iter(summaries.values()))) else PROTOCOL
    sections = [
        Section("Scores", protocol, tables.headline(summaries)),
        Section(
            "Challenger and champion",
            "Both are scored on the same validation rows, over all counts.",
            contest_table(contests),
        ),
        Section("How sure the scores are", "Photos are resampled.", tables.uncertainty(summaries)),
        Section("Each count", "", tables.by_count(summaries), [data_uri(figures.accuracy_by_count(summaries))]),
        Section("Higher counts", "Relative error is |error| / truth.", tables.high_counts(summaries)),
        Section(
            "Confusion",
            pictures=[data_uri(figures.confusion_matrices({k: s["confusion"] for k, s in trained.items()}))],
        ),
        *(Section(f"Predictions: {kind}", cards=gallery(model.predictions, dataset)) for kind, model in models.items()),
        Section(
            "Each object", "Accuracy and MAE are on the photos that have it.", tables.by_object(trained), folded=True
        ),
        *(
            Section(f"Training: {kind}", pictures=[data_uri(figures.training_curves({kind: model.curves}))])
            for kind, model in models.items()
        ),
        Section("Training pairs", "Only training rows are rebalanced.", pictures=[data_uri(balance_plot)]),
        Section("The labels", "Each frame lights one kind of object.", pictures=[data_uri(gif, "gif")] if gif else []),
    ]
    photos = dataset.photos["split"].value_counts().to_dict()
    metrics = {
        "dataset": name,
        "fingerprint": dataset.fingerprint,
        "photos": photos,
        "counters": summaries,
        "contests": {kind: asdict(contest) for kind, contest in contests.items()},
    }
    subtitle = (
        f"Scored on {photos[TEST]:,} held-out photos that nothing was trained or chosen on. Data {dataset.fingerprint}."
    )
    write_report(folder, f"countpipe: {name}", subtitle, sections, metrics)
    return metrics
