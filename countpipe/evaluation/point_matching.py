"""Pairing found points with labelled ones, so that a right count from wrong places shows."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree


def matched(found: np.ndarray, labelled: np.ndarray, reach: np.ndarray | float) -> np.ndarray:
    """True for each found point that can be given a labelled one of its own, within that label's ``reach``."""
    if not len(found) or not len(labelled):
        return np.zeros(len(found), bool)
    near = KDTree(found).query_ball_point(labelled, reach)
    starts = np.cumsum([0, *map(len, near)])
    links = csr_array((np.ones(starts[-1]), np.concatenate(near).astype(np.int32), starts), (len(labelled), len(found)))
    return maximum_bipartite_matching(links, perm_type="row") >= 0
