"""Plots, as PNG bytes that a report, Dagster and MLflow can all show."""

from __future__ import annotations

import base64
import io
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, ScalarFormatter

from countpipe.data.balancing import TOP_BUCKET, count_buckets

COLOURS = ("#2563eb", "#ea580c", "#64748b", "#16a34a", "#9333ea", "#ca8a04", "#db2777", "#0891b2")


def data_uri(content: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _panels(count: int, width: float = 4.4, height: float = 3.2) -> tuple[Figure, list[Axes]]:
    figure = Figure((width * count, height), layout="constrained")
    panels = list(figure.subplots(1, count, squeeze=False)[0])
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_prop_cycle(color=COLOURS)
    return figure, panels


def _png(figure: Figure, dpi: int = 100) -> bytes:
    figure.savefig(file := io.BytesIO(), format="png", dpi=dpi)
    return file.getvalue()


def _count_labels(length: int) -> list[str]:
    return [*map(str, range(length - 1)), f"{length - 1}+"]


def count_distributions(tables: Mapping[str, pd.DataFrame]) -> bytes:
    figure, panels = _panels(len(tables))
    for axes, (title, pairs) in zip(panels, tables.items(), strict=True):
        if (pairs["count"] > TOP_BUCKET).sum() > (pairs["count"] > 0).sum() / 2:
            axes.hist(pairs["count"], bins=15, rwidth=0.85)
            axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        else:
            heights = np.bincount(count_buckets(pairs), minlength=TOP_BUCKET + 1)
            axes.bar_label(axes.bar(_count_labels(len(heights)), heights), fontsize=7)
        axes.set(title=title, xlabel="count", ylabel="pairs")
    return _png(figure)


def predicted_against_true(counters: Mapping[str, pd.DataFrame], tolerance: float) -> bytes:
    """The first counter in colour, over any other in grey. A mark grows with the number of pairs that share it."""
    figure, (axes,) = _panels(1, 4.6, 4.6)
    shown = {name: rows.query("count > 0 or predicted > 0") for name, rows in counters.items()}
    values = np.concatenate([[1], *(rows[["count", "predicted"]].to_numpy().ravel() for rows in shown.values())])
    top = values.max() * 1.08 + 0.5
    line = np.append(0, np.geomspace(0.1, top, 100))
    band = f"within {tolerance * 100:g}%"
    axes.fill_between(line, line * (1 - tolerance), line * (1 + tolerance), color="#bbf7d0", lw=0, label=band)
    axes.plot(line, line, color="#16a34a", lw=0.8)
    for place, (name, rows) in enumerate(shown.items()):
        marks = rows.groupby(["count", "predicted"]).size().reset_index(name="pairs")
        style: dict = {"edgecolors": "#94a3b8", "facecolors": "none"} if place else {"color": COLOURS[0], "lw": 0}
        sizes = 24 * marks["pairs"].clip(upper=200) ** 0.5
        axes.scatter(marks["count"], marks["predicted"], sizes, alpha=0.75, zorder=3 - place / 2, **style)
        axes.scatter([], [], 30, label=name, **style)
    is_wide = top > 30 and top > 12 * np.median(values[values > 0])
    for axis, set_scale in ((axes.xaxis, axes.set_xscale), (axes.yaxis, axes.set_yscale)):
        if is_wide:
            set_scale("symlog", linthresh=2, linscale=0.5)
            axis.set_ticks([0, *(tick for power in range(6) for tick in np.array([1, 3]) * 10**power if tick < top)])
            axis.set_major_formatter(ScalarFormatter())
        else:
            axis.set_major_locator(MaxNLocator(6, integer=True))
    limits = (-0.4 if is_wide else -top / 30, top)
    axes.set(xlabel="true count", ylabel="predicted count", xlim=limits, ylim=limits)
    figure.legend(loc="outside upper center", ncols=3, frameon=False, columnspacing=0.8, handletextpad=0.3, fontsize=9)
    return _png(figure, dpi=150)


def confusion_matrices(matrices: Mapping[str, Sequence[Sequence[float]]]) -> bytes:
    figure, panels = _panels(len(matrices), 4.6, 4.4)
    for axes, (title, matrix) in zip(panels, matrices.items(), strict=True):
        shares = np.array(matrix) / np.sum(matrix, axis=1, keepdims=True).clip(1e-9)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for row, column in np.argwhere(shares >= 0.005):
            ink = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, f"{shares[row, column] * 100:.0f}", ha="center", va="center", size=7, color=ink)
        ticks = (range(len(shares)), _count_labels(len(shares)))
        axes.set(title=title, xlabel="answer (% of the row)", ylabel="true count")
        axes.set_xticks(*ticks)
        axes.set_yticks(*ticks)
    return _png(figure)


def accuracy_by_count(summaries: Mapping[str, Mapping]) -> bytes:
    figure, (axes,) = _panels(1, 4.6, 3.8)
    for name, summary in summaries.items():
        by_count = summary["by_count"]
        axes.plot(
            list(map(int, by_count)), [scores["accuracy"] for scores in by_count.values()], marker="o", label=name
        )
    axes.set(xlabel="true count", ylabel="accuracy", ylim=(-0.02, 1.02))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside upper center", ncols=3, frameon=False, columnspacing=0.8, fontsize=9)
    return _png(figure)


def training_curves(curves: Mapping[str, Sequence[Mapping[str, float]]], only: str | None = None) -> bytes:
    """A panel for each figure that training recorded, or ``only`` for one, and a line for each run."""
    tables = {name: pd.DataFrame(rows).set_index("epoch") for name, rows in curves.items()}
    columns = [only] if only else list(next(iter(tables.values())).columns)
    figure, panels = _panels(len(columns), 3.8 + 0.5 * (len(tables) > 1))
    for axes, column in zip(panels, columns, strict=True):
        for name, table in tables.items():
            axes.plot(table[column], marker=".", label=name if axes is panels[0] else None)
        axes.set(xlabel="epoch", title=column.replace("_", " "), yscale="log" if "loss" in column else "linear")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if len(tables) > 1:
        figure.legend(loc="outside right upper", frameon=False)
    return _png(figure)
