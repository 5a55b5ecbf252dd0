"""Scores as tables of text, shown alike in the report, in Dagster and in the terminal."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from countpipe.evaluation.metrics import HIGH_BINS, SCORES, is_dense

Summaries = Mapping[str, Mapping[str, Any]]
TITLES = {"accuracy": "Accuracy", "mmae": "MMAE", "mae": "MAE", "rmse": "RMSE"}


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    groups: Sequence[tuple[str, int]] = ()
    """Headings above the header, each with the number of columns that it spans."""

    def cells(self) -> list[list[str]]:
        return [[_cell(value) for value in row] for row in self.rows]

    def flat_header(self) -> list[str]:
        above = [group for group, span in self.groups for _ in range(span)] or [""] * len(self.header)
        return [f"{group} {title}".strip() for group, title in zip(above, self.header, strict=True)]

    def markdown(self) -> str:
        rows = [[_escaped(cell) for cell in row] for row in (self.flat_header(), *self.cells())]
        return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], ["---"] * len(self.header), *rows[1:]))


def _cell(value: object) -> str:
    return "–" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|!&~$@:])", r"\\\1", " ".join(text.split()))


def headline(summaries: Summaries, with_mrmse: bool = True) -> Table:
    """Each counter's one set of scores."""
    if summaries and is_dense(next(iter(summaries.values()))):
        last = {"Median relative error": [s["present"]["median_relative_error"] for s in summaries.values()]}
    else:
        last = {"mRMSE": [s["mrmse"] for s in summaries.values()]} if with_mrmse else {}
    rows = [
        [name, s["total"]["n"], *(s["total"].get(key) for key in SCORES), *(column[row] for column in last.values())]
        for row, (name, s) in enumerate(summaries.items())
    ]
    return Table(["Counter", "Pairs", *TITLES.values(), *last], rows)


def uncertainty(summaries: Summaries) -> Table:
    rows = [
        [
            name,
            *("{:.3f} to {:.3f}".format(*s["intervals"][key]) if s["intervals"] else None for key in SCORES),
            *(s["present"].get(key) for key in ("coverage", "width")),
        ]
        for name, s in summaries.items()
    ]
    groups = [("", 1), ("95% bootstrap interval", 4), ("90% range, on present pairs", 2)]
    return Table(["Counter", *TITLES.values(), "Holds the truth", "Mean width"], rows, groups)


def side_by_side(first_column: str, parts: Summaries, labels: Sequence[str], titles: Mapping[str, str]) -> Table:
    """A row for each label, and for each counter a group of columns."""
    first = next(iter(parts.values()))
    labels = [label for label in labels if label in first]
    if any(part[label]["n"] != first[label]["n"] for part in parts.values() for label in labels):
        shared, titles = [], {"n": "Pairs", **titles}
    else:
        shared = ["Pairs"]
    rows = [
        [
            label,
            *(first[label]["n"] for _ in shared),
            *(part[label].get(key) for part in parts.values() for key in titles),
        ]
        for label in labels
    ]
    groups = [("", 1 + len(shared)), *((name, len(titles)) for name in parts)]
    return Table([first_column, *shared, *list(titles.values()) * len(parts)], rows, groups)


def by_count(summaries: Summaries) -> Table:
    """The rows add up to the total: higher counts are among them unless the total leaves those out."""
    parts = {
        name: {**s["by_count"], **({} if s["limit"] else s["high_counts"]), "Total": s["total"]}
        for name, s in summaries.items()
    }
    return side_by_side("Count", parts, list(next(iter(parts.values()))), TITLES)


def high_counts(summaries: Summaries) -> Table:
    parts = {name: summary["high_counts"] for name, summary in summaries.items()}
    return side_by_side(
        "Count", parts, list(HIGH_BINS), {"mae": "MAE", "median_relative_error": "Median relative error"}
    )


def by_object(summaries: Summaries) -> Table:
    parts = {name: summary["by_object"] for name, summary in summaries.items()}
    first = next(iter(parts.values()))
    titles = {"accuracy": "Accuracy", "mae": "MAE", "rmse_all_photos": "RMSE, all photos"}
    return side_by_side("Object", parts, sorted(first, key=lambda name: -first[name]["n"]), titles)
