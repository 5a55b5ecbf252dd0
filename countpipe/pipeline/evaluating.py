"""A dataset's report: the new models on the test photos, beside what there was, with the election's verdict."""

from collections.abc import Mapping
from datetime import datetime
from pkgutil import resolve_name
from typing import Any

import dagster as dg
import pandas as pd

from countpipe.data.splits import TEST
from countpipe.evaluation.baselines import Constant
from countpipe.evaluation.duels import Contender, pairs_of
from countpipe.evaluation.metrics import is_dense, logged_scores
from countpipe.evaluation.scoring import predictions
from countpipe.files import digest
from countpipe.home import Home
from countpipe.pipeline.settings import Settings
from countpipe.pipeline.trained_models import TrainedModel
from countpipe.pipeline.workspace import Shown, Workspace
from countpipe.reporting import figures, tables
from countpipe.reporting.evaluation_report import Evaluated, Evaluation, decision_table, write_evaluation_report
from countpipe.reporting.page import METRICS, REPORT
from countpipe.tracking.champions import Election, Entry
from countpipe.tracking.registry import REPORT_FOLDER, title
from countpipe.tracking.verdicts import finding

SHIPPED_LABEL = "shipped"
PHOTOS_SHOWN_WITHOUT_A_TEST = 4


def reported(settings: Settings, models: Mapping[str, TrainedModel], election: Election) -> dg.MaterializeResult:
    """Write the report and attach it to the versions, unless it already tells of these models and these winners."""
    workspace = Workspace.named(settings.dataset_name)
    folder, entries = workspace.folder / "report", dict(zip(models, election.entries, strict=True))
    winners = {name: one.champion and election.models[one.champion].digest for name, one in election.rulings.items()}
    runs = [entry.version.run_id for entry in election.entries]
    inputs = [{kind: model.key for kind, model in models.items()}, runs, winners, settings.tolerance]

    def work() -> Shown:
        found, kind_of = finding(election), {entry: kind for kind, entry in entries.items()}
        evaluated = {kind_of[entry]: _evaluated(election, entry, models[kind_of[entry]]) for entry in found.ranking}
        others, had = _others(settings, election)
        has_pairs = any(kind.embeddings for kind in settings.photo_kinds)
        plot = (workspace.folder / "balance.png").read_bytes() if has_pairs else None
        evaluation = Evaluation(
            election.name, election.dataset, evaluated, others, found.verdict, settings.tolerance, had, plot
        )
        no_better = [kind for kind, entry in entries.items() if election.entrants[entry] in election.constant_losses]
        counters = write_evaluation_report(folder, evaluation, no_better_than_constant=no_better)["counters"]
        for kind, entry in entries.items():
            scores = logged_scores(counters[kind]) if kind in counters else {}
            if entry is found.ranking[0] or REPORT_FOLDER not in entry.version.tags:
                election.registry.attach_report(entry.version, scores, folder, digest(inputs, found.verdict.headline))
            else:
                election.registry.attach(entry.version.run_id, scores)
        return {
            "verdict": found.verdict.headline,
            "report": folder / REPORT,
            "challenger and champion": decision_table(evaluated),
            **(_shown_scores(evaluation, counters) if counters else {}),
        }

    return workspace.step("eval_reports", inputs, [folder / REPORT, folder / METRICS], work)


def _evaluated(election: Election, entry: Entry, model: TrainedModel) -> Evaluated:
    entrant, start, dataset = election.entrants[entry], election.starts[entry], election.dataset
    if (pairs := dataset.known_pairs(TEST)).empty:
        pairs = pairs_of(dataset, election.judge.labelled.head(PHOTOS_SHOWN_WITHOUT_A_TEST))
    return Evaluated(
        title=title(entry.version),
        trained_at=datetime.fromtimestamp(entry.version.creation_timestamp / 1000).astimezone(),
        started_from=start.title if start else None,
        predictions=entrant.answers(pairs),
        curves=model.record["curves"],
        decision=election.decision(entry),
        duel=election.rulings[entry.version.name].contest.duels.get(entrant),
    )


def _others(settings: Settings, election: Election) -> tuple[dict[str, pd.DataFrame], str | None]:
    """What the new models are shown beside, and the label of the one that counted for this dataset until now."""
    dataset, holder = election.dataset, election.rulings[election.name].contest.holder
    if (pairs := dataset.known_pairs(TEST)).empty:
        return {}, None
    labels: dict[Contender | None, str] = {election.shipped: SHIPPED_LABEL}
    labels.setdefault(holder, "earlier champion")
    for start in election.starts.values():
        labels.setdefault(start, "starting point")
    others = {
        label: one.answers(pairs)
        for one, label in labels.items()
        if one and not one.is_slow and one not in election.entrants.values()
    }
    for kind in settings.photo_kinds:
        for label, name in kind.baselines.items():
            others[label] = predictions(resolve_name(name)(settings.encoder(kind)), dataset, pairs, Home().embeddings)
    constant = Constant(dataset)
    others[f"always {constant.result.count}"] = predictions(constant, dataset, pairs, Home().embeddings)
    return others, labels[holder]


def _shown_scores(evaluation: Evaluation, counters: Mapping[str, Any]) -> Shown:
    shown: dict[str, Any] = {"scores": tables.headline(counters), "each count": tables.by_count(counters)}
    for kind in evaluation.models:
        total = counters[kind]["total"]
        scores = {score: total[score] for score in ("mae", "mmae", "accuracy") if score in total}
        shown |= {f"{kind} test {score}": round(value, 4) for score, value in scores.items()}
    if not is_dense(next(iter(counters.values()))):
        shown["accuracy by count"] = figures.accuracy_by_count(counters)
        shown["confusion"] = figures.confusion_matrices(
            {kind: counters[kind]["confusion"] for kind in evaluation.models}
        )
    return shown
