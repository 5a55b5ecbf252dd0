"""The paper's second table: every model on CountBench."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from countpipe.data.countbench.objects import agree
from countpipe.data.countbench.summaries import PUBLIC_SOURCE
from countpipe.data.names import canonical
from countpipe.evaluation.metrics import scores, summary
from countpipe.reporting import figures, tables
from countpipe.reporting.page import Section, write_report

COUNTS = range(2, 11)


def write_countbench_report(
    folder: Path,
    name: str,
    summaries: pd.DataFrame,
    predictions: Mapping[str, pd.DataFrame],
    trained_on: Mapping[str, Collection[str]],
) -> dict[str, Any]:
    """``trained_on`` has each model's objects; a baseline is split as the first model is. Returns the metrics."""
    source, counters = summaries["source"].iloc[0], {}
    for label, rows in predictions.items():
        seen = rows["object"].map(canonical).isin(trained_on.get(label, next(iter(trained_on.values()))))
        parts = {"In training": scores(rows[seen]), "Not in training": scores(rows[~seen])}
        counters[label] = summary(rows, limit=COUNTS[-1]) | {"by_familiarity": parts}
    familiarity = {label: counter["by_familiarity"] for label, counter in counters.items()}
    statuses = summaries["status"].value_counts()
    sections = [
        Section(
            "Each count",
            f"Chance is {1 / len(COUNTS):.3f}. Zero-shot CLIP chooses among 2 to 10; the others may give any count.",
            tables.by_count(counters),
            [figures.data_uri(figures.accuracy_by_count(counters))],
        ),
        Section(
            "Objects in and out of training",
            "",
            tables.side_by_side("Objects", familiarity, list(parts), tables.TITLES),
        ),
        Section("How sure the scores are", "", tables.uncertainty(counters)),
        Section(
            "Captions", "A row that is not ok has no object.", tables.Table(["Status", "Rows"], list(statuses.items()))
        ),
    ]
    scored = len(next(iter(predictions.values())))
    metrics = {"dataset": name, "source": source, "records": len(summaries), "n": scored, "counters": counters}
    if source != PUBLIC_SOURCE and len(both := summaries.dropna(subset=["object", "question_object"])):
        differing = both[[not agree(*names) for names in zip(both["object"], both["question_object"], strict=True)]]
        listed = differing[["row", "caption", "object", "question_object"]]
        share = 1 - len(differing) / len(both)
        metrics["agreement"] = {"n": len(both), "share": share, "disagreements": listed.to_dict("records")}
        totals = tables.Table(["Compared", "Same noun", "Agreement"], [[len(both), len(both) - len(differing), share]])
        sections += [
            Section(f"Agreement with {PUBLIC_SOURCE}", "Two names agree if their noun is the same.", totals),
            Section(
                "Disagreements", "", tables.Table(["Row", "Caption", source, PUBLIC_SOURCE], listed.to_numpy().tolist())
            ),
        ]
    subtitle = f"n = {scored} of {len(summaries)} records have a photo and an object. Objects come from {source}."
    write_report(folder, f"countpipe: {name} on CountBench", subtitle, sections, metrics)
    return metrics
