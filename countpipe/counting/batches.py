"""Examples with different numbers of boxes, as padded batches."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

Example = dict[str, np.ndarray]

FEWEST = 9
"""A box is compared with eight neighbours, so no batch is shorter."""


def padded(rows: Sequence[np.ndarray], fill: int = 0) -> np.ndarray:
    """Stack arrays whose first lengths differ."""
    stacked = np.full((len(rows), max(FEWEST, *map(len, rows)), *rows[0].shape[1:]), fill, rows[0].dtype)
    for target, row in zip(stacked, rows, strict=True):
        target[: len(row)] = row
    return stacked


def batched(examples: Sequence[Mapping[str, np.ndarray]], unpadded: Sequence[str] = ()) -> Example:
    """Stack examples. Every array but the ``unpadded`` has a row for each box."""
    return {
        key: (padded if first.ndim and key not in unpadded else np.array)([example[key] for example in examples])
        for key, first in examples[0].items()
    }


def similar_sizes(examples: Sequence[Example], candidates_per_batch: int) -> list[list[int]]:
    """Indices in groups of about equal length, so that little of a batch is padding."""
    groups: list[list[int]] = []
    for index in sorted(range(len(examples)), key=lambda index: len(examples[index]["real"])):
        length = len(examples[index]["real"])
        if not groups or (len(groups[-1]) + 1) * length > candidates_per_batch:
            groups.append([])
        groups[-1].append(index)
    return groups
