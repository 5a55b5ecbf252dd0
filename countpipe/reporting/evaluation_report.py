"""The report on a dataset's trained models: first whether to use one, then the paper's tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from countpipe.data.dataset import Dataset
from countpipe.data.splits import TEST
from countpipe.evaluation.duels import Duel
from countpipe.evaluation.metrics import PAPER_LIMIT, is_dense, summary
from countpipe.reporting import figures, sentences, tables
from countpipe.reporting.figures import data_uri
from countpipe.reporting.gallery import gallery, legend
from countpipe.reporting.gif import counting_gif
from countpipe.reporting.page import Section, Verdict, write_report

COCO_OBJECTS = 80
WEIGHTS = "A photo's absent objects together weigh as much as one that is present. mRMSE weighs them in full."
ERROR = "That error is the average miscount, as a share of the true count plus one."
TERMS = (
    "A pair is a photo and an object. Accuracy is the share that is exactly right, MAE the mean error, "
    "and MMAE the mean of |error| / (truth + 1)."
)


@dataclass
class Evaluated:
    """A newly trained model."""

    title: str
    trained_at: datetime
    started_from: str | None
    predictions: pd.DataFrame
    """On the test photos or, where there are none, on some that it learned from."""
    curves: Sequence[Mapping[str, float]]
    decision: str
    duel: Duel | None = None
    """Against the champion of its kind, or where it started."""


@dataclass
class Evaluation:
    name: str
    dataset: Dataset
    models: Mapping[str, Evaluated]
    """By kind, the best first."""
    others: Mapping[str, pd.DataFrame]
    """The test predictions that they are shown beside."""
    verdict: Verdict
    tolerance: float
    had: str | None = None
    """Which of the others counted for this dataset until now."""
    balance_plot: bytes | None = None


def scored_up_to(dataset: Dataset) -> int | None:
    """On COCO the scores follow the paper, to be comparable with it. Elsewhere no count is left out."""
    paths = dataset.photos_in(TEST)["path"]
    is_coco = len(dataset.objects) == COCO_OBJECTS and all(Path(path).parent.name == "val2017" for path in paths)
    return PAPER_LIMIT if is_coco else None


def decision_table(models: Mapping[str, Evaluated]) -> tables.Table:
    return tables.Table(["Model", "Among its kind"], [[model.title, model.decision] for model in models.values()])


def write_evaluation_report(folder: Path, evaluation: Evaluation, **more_metrics: object) -> dict[str, Any]:
    """Returns what ``metrics.json`` holds."""
    dataset, models = evaluation.dataset, evaluation.models
    (best_kind, best), limit = next(iter(models.items())), scored_up_to(dataset)
    tested = len(dataset.photos_in(TEST))
    answers = {kind: model.predictions for kind, model in models.items()} | dict(evaluation.others) if tested else {}
    summaries = {label: summary(rows, limit, evaluation.tolerance) for label, rows in answers.items() if len(rows)}
    beside = {kind: f"{model.title} was trained too. It" for kind, model in models.items() if model is not best}
    if evaluation.had:
        beside = {evaluation.had: f"On the same photos, what you had before ({evaluation.had})"} | beside
    verdict = replace(
        evaluation.verdict,
        sentences=[
            *([ERROR] if "(error " in evaluation.verdict.headline else []),
            *evaluation.verdict.sentences,
            sentences.origin(best.title, best.trained_at, dataset, best.started_from),
            *sentences.performance(summaries.get(best_kind), dataset),
            *(
                sentences.in_brief(subject, summaries[label])
                for label, subject in beside.items()
                if label in summaries and summaries[label]["total"]["n"]
            ),
        ],
    )
    sections = [
        *_comparison(evaluation, summaries),
        *(
            Section(
                f"{'Worst photos' if tested else 'On the photos that it learned from'}: {model.title}",
                legend(model.predictions),
                cards=gallery(model.predictions, dataset, 4 if model is best else 2),
                folded=model is not best,
            )
            for model in models.values()
        ),
        Section(
            "Challenger and champion",
            "Each kind of model has its own champion too. The error is MMAE, and no test photo is used.",
            decision_table(models),
        ),
        *_details(summaries, models),
        *_training(evaluation),
    ]
    metrics = {
        "dataset": evaluation.name,
        "fingerprint": dataset.fingerprint,
        "photos": dataset.photos["split"].value_counts().to_dict(),
        "about": best_kind,
        "verdict": asdict(verdict),
        "counters": summaries,
        "contests": {kind: _contest(model) for kind, model in models.items()},
        **more_metrics,
    }
    subtitle = f"{best.title}. Data {dataset.fingerprint}. This file holds pictures of the photos."
    write_report(folder, f"countpipe: {evaluation.name}", subtitle, sections, metrics, verdict)
    return metrics


def _contest(model: Evaluated) -> dict[str, Any]:
    duel = model.duel
    errors = {"challenger_error": duel and duel.challenger_error, "champion_error": duel and duel.holder_error}
    return {"decision": model.decision, **errors, "against": duel and duel.holder, "photos": duel and duel.photos}


def _comparison(evaluation: Evaluation, summaries: tables.Summaries) -> list[Section]:
    if not summaries:
        return []
    had = {label: rows for label, rows in evaluation.others.items() if label == evaluation.had}
    plots = [
        data_uri(figures.predicted_against_true({kind: model.predictions} | had, evaluation.tolerance))
        for kind, model in evaluation.models.items()
    ]
    limit = next(iter(summaries.values()))["limit"]
    scope = f"As in the paper, counts above {limit} are left out." if limit else "Every count is included."
    return [
        Section("Scores", f"On the test photos. {scope} {TERMS}", tables.headline(summaries)),
        Section("Predicted against true", "On the test photos. Marks below the line are undercounts.", pictures=plots),
    ]


def _details(summaries: tables.Summaries, models: Mapping[str, Evaluated]) -> list[Section]:
    if not summaries:
        return []
    trained, first = {kind: summaries[kind] for kind in models}, next(iter(summaries.values()))
    has_small_counts, has_several_objects = not is_dense(first), len(first["by_object"]) > 1
    sections = [
        Section(
            "Each count",
            WEIGHTS * has_several_objects,
            tables.by_count(summaries),
            [data_uri(figures.accuracy_by_count(summaries))] if has_small_counts else [],
        ),
        Section("Higher counts", "Relative error is |error| / truth.", tables.high_counts(summaries)),
        Section("How sure the scores are", "Photos are resampled.", tables.uncertainty(summaries)),
    ]
    if has_small_counts:
        matrices = [figures.confusion_matrices({kind: one["confusion"]}) for kind, one in trained.items()]
        sections.append(Section("Confusion", pictures=list(map(data_uri, matrices))))
    if has_several_objects:
        note = "Accuracy and MAE are on the photos that have it."
        sections.append(Section("Each object", note, tables.by_object(trained), folded=True))
    return sections


def _training(evaluation: Evaluation) -> list[Section]:
    sections = []
    for model in evaluation.models.values():
        recorded = dict.fromkeys(name for row in model.curves for name in row if name != "epoch")
        plots = [data_uri(figures.training_curves({model.title: model.curves}, only=name)) for name in recorded]
        sections.append(Section(f"Training: {model.title}", pictures=plots, folded=True))
    if plot := evaluation.balance_plot:
        sections.append(
            Section("Training pairs", "Only training rows are rebalanced.", pictures=[data_uri(plot)], folded=True)
        )
    if gif := counting_gif(evaluation.dataset):
        sections.append(Section("The labels", "Each frame lights one kind of object.", pictures=[data_uri(gif, "gif")]))
    return sections
