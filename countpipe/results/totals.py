"""A sum for each folder and object."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from countpipe.results.rows import Record

_SUMS = ("photos", "count", "low", "high", "needs_review", "errors")


def total_columns(several_models: bool = False) -> list[str]:
    return ["folder", "object", *["model"] * several_models, *_SUMS]


def totals(records: Iterable[Record]) -> list[Record]:
    """``photos`` were counted, ``needs_review`` of them are marked, and ``errors`` more could not be counted.

    The ranges are simply added, since a model tends to err the same way on all the photos of one job.
    """
    sums: dict[tuple[str, str, str], Record] = {}
    for record in records:
        folder, model = str(Path(record["image"]).parent), record.get("model", "")
        names = {"folder": folder, "object": record["object"]} | ({"model": model} if model else {})
        total = sums.setdefault((folder, record["object"], model), names | dict.fromkeys(_SUMS, 0))
        if "error" in record:
            total["errors"] += 1
        else:
            total["photos"] += 1
            for key in ("count", "low", "high", "needs_review"):
                total[key] += record[key]
    return [sums[key] for key in sorted(sums, key=lambda key: key[0])]
