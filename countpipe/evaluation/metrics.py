"""Scores of a table of predictions: ``image, object, count, weight, predicted``, and a range if there is one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

PAPER_LIMIT = 9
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


def selection_error(rows: pd.DataFrame) -> float:
    """What epochs and champions are chosen by: MMAE over every count, where passing a lower bound is no error."""
    forgiven = rows["predicted"].mask(rows["lower_bound"], np.minimum(rows["predicted"], rows["count"]))
    return scores(rows.assign(predicted=forgiven))["mmae"]


def confusion(rows: pd.DataFrame) -> list[list[float]]:
    """Weighted pairs by true count (rows) and answer (columns). The last of each is "more than the paper's limit"."""
    matrix = np.zeros((PAPER_LIMIT + 2,) * 2)
    np.add.at(matrix, tuple(rows[column].clip(0, PAPER_LIMIT + 1) for column in ("count", "predicted")), rows["weight"])
    return matrix.round(2).tolist()


def summary(rows: pd.DataFrame, limit: int = PAPER_LIMIT) -> dict[str, Any]:
    """Everything that a report shows of one counter. ``total`` is the paper's: counts up to ``limit``."""
    low, high, present = rows[rows["count"] <= limit], rows[rows["count"] > limit], rows[rows["count"] > 0]
    bins = pd.cut(high["count"], [PAPER_LIMIT, *HIGH_BINS.values()], labels=list(HIGH_BINS))
    found = {
        "total": scores(low),
        "all_counts": scores(rows),
        "mrmse": mean_class_rmse(rows),
        "present": (relative_scores(present) | range_scores(present)) if len(present) else {"n": 0},
        "by_count": {str(count): scores(group) for count, group in low.groupby("count")},
        "high_counts": {str(label): relative_scores(group) for label, group in high.groupby(bins, observed=True)},
        "by_object": {
            str(name): scores(group[group["count"] > 0]) | {"rmse_all_photos": mean_class_rmse(group)}
            for name, group in rows.groupby("object")
        },
        "confusion": confusion(rows),
    }
    return found | {"intervals": intervals(rows if is_dense(found) else low)}


def is_dense(summary: Mapping[str, Any]) -> bool:
    """Whether most present pairs lie above the paper's range, so that the headline must be over every count."""
    return sum(part["n"] for part in summary["high_counts"].values()) > summary["present"]["n"] / 2
