"""The nodes that matter most to the graph: the central ones, and those that bridge its communities."""

from typing import NamedTuple

import numpy as np

from nodelight.report.context import Context
from nodelight.runs.ranking import centrality, highest_first

LISTED = 30
MAX_EDGES_TO_CLUSTER = 1_000_000
"""A run with no clusters of its own needs a search for them, which would outlast the rest of a larger graph's page."""


class KeyNodes(NamedTuple):
    """The first nodes by PageRank and by bridging, each with its score. ``bridging`` is None if it was skipped."""

    central: list[tuple[int, float]]
    bridging: list[tuple[int, float]] | None
    limit: int = LISTED


def key_nodes(run: Context, has_groups: bool) -> KeyNodes:
    """Return the heads of the lists that ``nodelight rank`` prints. With no real groups, nothing bridges them."""

    def first(measure: str) -> list[tuple[int, float]]:
        scores = centrality(run.outputs, measure)
        if np.ptp(scores) <= 1e-6 * scores.max():  # No node stands out.
            return []
        return [(node, scores[node]) for node in highest_first(run.outputs, scores)[:LISTED].tolist() if scores[node]]

    if not run.degree.any():
        return KeyNodes([], [])
    if not has_groups:
        return KeyNodes(first("pagerank"), [])
    is_quick = "cluster" in run.table or run.degree.sum() // 2 <= MAX_EDGES_TO_CLUSTER
    return KeyNodes(first("pagerank"), first("bridging") if is_quick else None)
