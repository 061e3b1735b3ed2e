"""Carrying an earlier run's clusters over to today's graph, and saying what changed."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import scipy.sparse

from nodelight.errors import InputError
from nodelight.estimators.communities.partitions import by_size, count
from nodelight.estimators.communities.placing import look_up
from nodelight.graph.host_network import Array
from nodelight.tasks.agreement import best_pairs

CHANGED_CLUSTER, CHANGED_NODE = 0.15, 0.5
"""The share of a cluster's, or of a node's, edge weight that must have come or gone before it is placed afresh."""
SAME = 0.8


class EarlierRun(NamedTuple):
    """A clustering run's table of predictions, the key of each of its nodes, its edges and its resolution."""

    table: pd.DataFrame
    keys: Array
    adj: scipy.sparse.csr_array
    resolution: float


@dataclass
class Previous:
    """An earlier run's answer, lined up with today's nodes.

    Args:
        clusters: For each of today's nodes, its cluster then, or -1.
        is_known: Whether the run had that node.
        adj: The edges then, between the nodes that both graphs have.
        lost: For each node, its weight then to nodes that have left.
        left: The ids and clusters of those nodes.
        resolution: The run's own setting.
    """

    clusters: Array
    is_known: Array
    adj: scipy.sparse.csr_array
    lost: Array
    left: pd.DataFrame
    resolution: float

    @classmethod
    def aligned(cls, run: EarlierRun, keys: Array) -> Self:
        """Line a run up with the nodes that have these keys."""
        table, places = run.table, look_up(keys, run.keys)
        known = np.flatnonzero(places >= 0)
        if not len(known):
            raise InputError("The previous run shares no node id with this graph. Leave previous unset.")
        pick = scipy.sparse.csr_array((np.ones(len(known)), (known, places[known])), (len(keys), len(table)))
        rows, is_left = pick @ run.adj, pick.sum(0) == 0
        clusters = np.where(places >= 0, table["cluster"].to_numpy()[places], -1).astype(np.int32)
        return cls(clusters, places >= 0, rows @ pick.T, rows @ is_left, table[is_left], run.resolution)

    def kept(self, adj: scipy.sparse.csr_array, fresh: Array) -> Array:
        """Return the clusters that still stand, given today's undamped edges and a fresh clustering of them.

        A change needs a cause. Where a fresh cluster's edges have changed much, it replaces what was there; a single
        node whose edges have changed much gets -1, to be placed again; every other node stays.
        """
        # Weights may be in another unit, or be counts over a longer time, so they are compared as shares.
        both = adj.multiply(self.adj > 0).sum()
        unit = both / self.adj.multiply(adj > 0).sum() if both else 1.0
        changed = abs(adj - unit * self.adj).sum(1) + unit * self.lost
        weight = np.maximum(adj.sum(1), unit * (self.adj.sum(1) + self.lost))
        is_changed = np.bincount(fresh, changed) > CHANGED_CLUSTER * np.bincount(fresh, weight)
        is_changed |= np.bincount(fresh, self.clusters < 0) > np.bincount(fresh) / 2
        numbers = renumber_like(fresh, self.clusters, self.first_unused)
        # A fresh cluster that is last time's, give or take a few nodes, is no reason to move those nodes.
        then = np.bincount(self.clusters + 1, minlength=count(numbers) + 1)[numbers + 1]
        now, same = (np.bincount(fresh, which)[fresh] for which in (self.clusters >= 0, numbers == self.clusters))
        is_same = same > SAME * np.maximum(then, now)
        return np.where(
            is_changed[fresh] & ~is_same, numbers, np.where(changed > CHANGED_NODE * weight, -1, self.clusters)
        )

    @property
    def first_unused(self) -> int:
        return max(count(self.clusters), count(self.left["cluster"].to_numpy()))


def renumber_like(clusters: Array, before: Array, first_unused: int) -> Array:
    """Give clusters the earlier numbers that keep the most nodes' numbers. The rest get new ones, by falling size."""
    clusters, both = by_size(clusters), (clusters >= 0) & (before >= 0)
    shape = count(clusters), max(1, count(before))
    new, old = best_pairs(scipy.sparse.csr_array((np.ones(both.sum()), (clusters[both], before[both])), shape))
    numbers = np.full(count(clusters) + 1, -1, np.int32)
    numbers[new] = old
    unmatched = np.flatnonzero(numbers[:-1] < 0)
    numbers[unmatched] = first_unused + np.arange(len(unmatched))
    return numbers[clusters]
