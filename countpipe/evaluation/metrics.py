"""Scores of a table of predictions: ``image, object, count, weight, predicted``, and a range if there is one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

PAPER_LIMIT = 9
TOLERANCE = 0.1
HIGH_BINS = {"10-14": 14, "15-24": 24, "25-49": 49, "50-99": 99, "100+": np.inf}
SCORES = ("accuracy", "mmae", "mae", "rmse")
RESAMPLES = 500


def _terms(rows: pd.DataFrame) -> np.ndarray:
    """Each row's weight, and its weighted part in each score."""
    truth = rows["count"].to_numpy(float)
    error = np.abs(rows["predicted"].to_numpy(float) - truth)
    return (
        np.stack([np.ones_like(error), error == 0, error / (truth + 1), error, error**2], 1)
        * rows[["weight"]].to_numpy()
    )


def _from_totals(totals: np.ndarray) -> np.ndarray:
    means = totals[..., 1:] / totals[..., :1]
    means[..., -1] **= 0.5
    return means


def scores(rows: pd.DataFrame) -> dict[str, float]:
    if rows.empty:
        return {"n": 0}
    return {"n": len(rows), **dict(zip(SCORES, _from_totals(_terms(rows).sum(0)).tolist(), strict=True))}


def intervals(rows: pd.DataFrame) -> dict[str, list[float]]:
    """95% bootstrap intervals. Photos are resampled, since the pairs of one photo are not independent."""
    if rows.empty:
        return {}
    by_photo = pd.DataFrame(_terms(rows)).groupby(rows["image"].to_numpy()).sum().to_numpy()
    random = np.random.default_rng(0)
    totals = np.array([by_photo[random.integers(len(by_photo), size=len(by_photo))].sum(0) for _ in range(RESAMPLES)])
    return dict(zip(SCORES, np.percentile(_from_totals(totals), [2.5, 97.5], axis=0).T.tolist(), strict=True))


def mean_class_rmse(rows: pd.DataFrame) -> float:
    """mRMSE. Every absent pair weighs in full, so unlike the paper's scores it punishes false alarms."""
    return float(((rows["predicted"] - rows["count"]) ** 2).groupby(rows["object"]).mean().pow(0.5).mean())


def relative_scores(rows: pd.DataFrame) -> dict[str, float]:
    error = (rows["predicted"] - rows["count"]).abs()
    return {
        "n": len(rows),
        "mae": float(error.mean()),
        "median_relative_error": float((error / rows["count"]).median()),
    }


def range_scores(rows: pd.DataFrame) -> dict[str, float]:
    """How often the range holds the truth, and its mean width, ``high - low``."""
    holds = rows["count"].between(rows["low"], rows["high"])
    return {"coverage": float(holds.mean()), "width": float((rows["high"] - rows["low"]).mean())}


def selection_errors(rows: pd.DataFrame) -> pd.Series:
    """Each pair's |error| / (truth + 1), where passing a lower bound is no error."""
    return _errors(rows).abs() / (rows["count"] + 1)


def selection_error(rows: pd.DataFrame) -> float:
    """What epochs and champions are chosen by: MMAE over every count."""
    return float(np.average(selection_errors(rows), weights=rows["weight"]))


def _errors(rows: pd.DataFrame) -> pd.Series:
    errors = rows["predicted"] - rows["count"]
    return errors.mask(rows["lower_bound"], errors.clip(upper=0)) if "lower_bound" in rows else errors


def everyday_scores(rows: pd.DataFrame, tolerance: float) -> dict[str, float | None]:
    """The share of pairs within the tolerance, how far the sum of the counts is off, and the share of false alarms."""
    if rows.empty:
        return {}
    present, absent = rows[rows["count"] > 0], rows[rows["count"] == 0]
    is_within = (rows["predicted"] - rows["count"]).abs() <= tolerance * rows["count"] + 1e-9
    return {
        "tolerance": tolerance,
        "within_tolerance": float(np.average(is_within, weights=rows["weight"])),
        "bias": float(_errors(present).sum() / present["count"].sum()) if len(present) else None,
        "false_alarms": float((absent["predicted"] > 0).mean()) if len(absent) else None,
        "needs_review": float(present["needs_review"].mean()) if len(present) and "needs_review" in rows else None,
    }


def confusion(rows: pd.DataFrame) -> list[list[float]]:
    """Weighted pairs by true count (rows) and answer (columns). The last of each is "more than the paper's limit"."""
    matrix = np.zeros((PAPER_LIMIT + 2,) * 2)
    np.add.at(matrix, tuple(rows[column].clip(0, PAPER_LIMIT + 1) for column in ("count", "predicted")), rows["weight"])
    return matrix.round(2).tolist()


def summary(rows: pd.DataFrame, limit: int | None = PAPER_LIMIT, tolerance: float = TOLERANCE) -> dict[str, Any]:
    """Everything that is shown of one counter. ``total`` is its one set of scores, over the counts up to ``limit``."""
    is_low, present = rows["count"] <= (limit or PAPER_LIMIT), rows[rows["count"] > 0]
    low, high = rows[is_low], rows[~is_low]
    scored = low if limit else rows
    bins = pd.cut(high["count"], [PAPER_LIMIT, *HIGH_BINS.values()], labels=list(HIGH_BINS))
    return {
        "limit": limit,
        "total": scores(scored),
        "intervals": intervals(scored),
        "everyday": everyday_scores(scored, tolerance),
        "all_counts": scores(rows),
        "mrmse": mean_class_rmse(rows),
        "present": (relative_scores(present) | range_scores(present)) if len(present) else {"n": 0},
        "by_count": {str(count): scores(group) for count, group in low.groupby("count")},
        "high_counts": {
            str(label): scores(group) | relative_scores(group) for label, group in high.groupby(bins, observed=True)
        },
        "by_object": {
            str(name): scores(group[group["count"] > 0]) | {"rmse_all_photos": mean_class_rmse(group)}
            for name, group in rows.groupby("object")
        },
        "confusion": confusion(rows),
    }


def logged_scores(summary: Mapping[str, Any]) -> dict[str, float]:
    """The report's own figures, under the names that they have in MLflow and in Dagster's plots."""
    everyday = {name: summary["everyday"].get(name) for name in ("within_tolerance", "bias")}
    figures = summary["total"] | everyday | {"mrmse": summary["mrmse"]}
    return {f"test_{name}": value for name, value in figures.items() if value is not None}


def is_dense(summary: Mapping[str, Any]) -> bool:
    """Whether most present pairs lie above the paper's range."""
    return sum(part["n"] for part in summary["high_counts"].values()) > summary["present"]["n"] / 2
