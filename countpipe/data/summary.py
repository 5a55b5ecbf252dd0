"""What was read from a dataset, and what was not, in a few lines for its user."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

from countpipe.data.labels import NOTHING, Labels, count_table
from countpipe.data.terminal_text import printable

_SPLIT_TITLES = {"train": "train", "val": "validation", "validation": "validation", "test": "test"}


def summary(labels: Labels, splits: pd.Series | None = None, counts: pd.DataFrame | None = None) -> str:
    """``splits`` are the photos' final splits, if known. ``counts`` saves making the count table again."""
    report, counts = labels.report, count_table(labels) if counts is None else counts
    present = counts[counts["object"] != NOTHING]
    totals = present.groupby("object")["count"].sum().reindex(labels.objects, fill_value=0)
    classes = [f"{name} {total:,}" for name, total in totals.sort_values(ascending=False, kind="stable").items()]
    lines = [
        f"Read {report.format} from {_some(report.files)}",
        f"Photos: {len(labels.photos):,} ({_by_split(labels, splits)})"
        + (f"; {empty:,} with nothing in them" if (empty := len(counts) - len(present)) else ""),
        f"Classes, with their totals: {_some(classes, 12) or 'none'}",
    ]
    if lower_bounds := int(counts["lower_bound"].sum()):
        lines.append(f"Counts that are only lower bounds, as beside a crowd: {lower_bounds:,}")
    lines += [f"Note: {note}" for note in report.notes]
    left_out = dict(report.left_out)
    if splits is not None and (copies := labels.photos["image"][splits.to_numpy() == "unused"].tolist()):
        left_out["photos that are copies of held-out ones"] = copies
    for reason, items in left_out.items():
        lines.append(f"Left out, {reason}: {len(items):,} ({_some(list(dict.fromkeys(items)))})")
    return "\n".join(map(printable, lines))


def _by_split(labels: Labels, splits: pd.Series | None) -> str:
    sizes = (labels.photos["given_split"] if splits is None else splits).value_counts()
    parts = [f"{sizes[split]:,} {title}" for split, title in _SPLIT_TITLES.items() if split in sizes]
    if unsplit := len(labels.photos) - sizes.sum():
        parts.append(f"{unsplit:,} with no split given" if parts else "no splits given")
    return ", ".join(parts)


def _some(items: Sequence[str], most: int = 3) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")
