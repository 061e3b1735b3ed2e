"""Carrying an earlier run's clusters over to today's graph."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import scipy.sparse

from nodelight.errors import InputError
from nodelight.estimators.communities.consensus import Ensemble
from nodelight.estimators.communities.folds import uniform_by_key
from nodelight.estimators.communities.partitions import by_size, count, with_the_bulk
from nodelight.estimators.communities.placing import look_up
from nodelight.graph.host_network import Array
from nodelight.tasks.agreement import best_pairs

SURE = 0.9
"""The share of today's partitions that must contradict the earlier run before it is changed."""
SAME = 0.8
"""Two clusters are the same one if they share this much of the larger."""


class EarlierRun(NamedTuple):
    """A clustering run's table of predictions, the key of each of its nodes, and its resolution.

    Args:
        adj: Its edges, if another method made it. That method's clusters are changed only where the edges have.
    """

    table: pd.DataFrame
    keys: Array
    resolution: float
    adj: scipy.sparse.csr_array | None = None


@dataclass
class Previous:
    """An earlier run's answer, lined up with today's nodes.

    Args:
        clusters: For each of today's nodes, its cluster then, or -1.
        is_known: Whether the run had that node.
        left: The ids and clusters of the nodes that today's graph lacks.
        may_change: The nodes that may be given another cluster.
    """

    clusters: Array
    is_known: Array
    left: pd.DataFrame
    may_change: Array

    @classmethod
    def aligned(cls, run: EarlierRun, keys: Array, adj: scipy.sparse.csr_array) -> Self:
        """Line a run up with the nodes that have these keys and these edges."""
        places = look_up(keys, run.keys)
        if (places < 0).all():
            raise InputError("The previous run shares no node id with this graph. Leave previous unset.")
        clusters = np.where(places >= 0, run.table["cluster"].to_numpy()[places], -1).astype(np.int32)
        may_change = np.ones(len(keys), bool)
        if run.adj is not None:  # A sum of random numbers, one for each neighbour, tells whether they are the same.
            then, now = (a.sign().astype(float) @ uniform_by_key(k, 0) for a, k in ((run.adj, run.keys), (adj, keys)))
            may_change = (places < 0) | ~np.isclose(then[places], now, rtol=1e-9)
        return cls(clusters, places >= 0, run.table[~np.isin(run.keys, keys)], may_change)

    def kept(self, fresh: Array, ensemble: Ensemble, posterior: Array) -> Array:
        """Return the earlier clusters, changed where today's search is sure that they are wrong.

        Only today's graph is the judge, so a slow drift is followed as a sudden change is.

        Args:
            fresh: Today's clusters, numbered with no gaps.
            ensemble: The partitions that they are the consensus of.
            posterior: The probability of each node's fresh cluster.

        Returns:
            Clusters, with -1 for the nodes that must be placed again.
        """
        numbers, support, sizes = self.renumbered(fresh), ensemble.support(fresh), np.bincount(fresh)
        then = np.bincount(self.clusters + 1, minlength=count(numbers) + 1)[numbers + 1]
        now, shared = (np.bincount(fresh, which)[fresh] for which in (self.clusters >= 0, numbers == self.clusters))
        is_same = shared > SAME * np.maximum(then, now)
        # The nodes at a cluster's edge are always unsure, so a cluster is judged by its middle node.
        is_sure = pd.Series(support).groupby(fresh).transform("median").to_numpy() >= SURE
        is_replaced = ~is_same & (is_sure | (now < sizes[fresh] / 2)) & (np.bincount(fresh, self.may_change) > 0)[fresh]
        stays = sum(weight * with_the_bulk(self.clusters + 1, other) for other, weight in zip(*ensemble))
        has_moved = (numbers != self.clusters) & (stays < 1 - SURE) & (posterior >= SURE) & (support >= SURE)
        return np.where(is_replaced | (has_moved & is_same & self.may_change), numbers, self.clusters)

    def renumbered(self, clusters: Array) -> Array:
        """Give clusters the earlier numbers that keep the most nodes' numbers. The rest get new ones, by size."""
        clusters, both = by_size(clusters), (clusters >= 0) & (self.clusters >= 0)
        shape = count(clusters), max(1, count(self.clusters))
        overlaps = scipy.sparse.csr_array((np.ones(both.sum()), (clusters[both], self.clusters[both])), shape)
        new, old = best_pairs(overlaps)
        numbers = np.full(count(clusters) + 1, -1, np.int32)
        numbers[new] = old
        unmatched = np.flatnonzero(numbers[:-1] < 0)
        first_unused = max(count(self.clusters), count(self.left["cluster"].to_numpy()))
        numbers[unmatched] = first_unused + np.arange(len(unmatched))
        return numbers[clusters]
