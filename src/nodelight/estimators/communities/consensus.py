"""One partition from many: nodes stay together if enough of the partitions, by weight, keep them together."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from nodelight.estimators.communities.partitions import agreement, count, indicator, intersect, row_argmax
from nodelight.graph.host_network import Array, Network
from nodelight.graph.leiden import compact, leiden

TOGETHER = 0.45
"""Two groups are joined if their pairs of nodes share a cluster in this share of the partitions, on average."""
MIN_OVERLAP = 0.002
"""A group that is less than this share of a cluster is left out of its pairs, which keeps their number linear."""
MIN_VOTE = 0.05
START_PARTITIONS, VOTING_ROUNDS = 3, 3


class Ensemble(NamedTuple):
    """Partitions of the same nodes, with weights that add up to one."""

    partitions: list[Array]
    weights: Array

    def consensus(self, random: np.random.Generator) -> Array:
        """Cut the nodes into groups that a few partitions agree on, join groups by Leiden, and let the nodes vote."""
        groups = max(self.partitions, key=count)
        for other in self.sample(START_PARTITIONS).partitions:
            groups = intersect(groups, other)
        members, weights = self._members()
        overlaps, sizes = (indicator(groups).T @ members).tocsr(), members.sum(0)
        overlaps.data *= overlaps.data >= MIN_OVERLAP * sizes[overlaps.indices]
        overlaps.eliminate_zeros()
        pairs = (overlaps * weights).tocsr() @ overlaps.T
        between = Network.from_scipy(scipy.sparse.csr_array(pairs - scipy.sparse.diags_array(pairs.diagonal())))
        return self.vote(leiden(between, np.bincount(groups) * TOGETHER**0.5, random, iterations=3)[groups])

    def vote(self, clusters: Array) -> Array:
        """Move each node to the cluster that is most like its clusters in the partitions, by Dice's coefficient."""
        members, weights = self._members()
        sizes = members.sum(0)
        for _ in range(VOTING_ROUNDS):
            likeness = (members.T @ indicator(clusters)).tocoo()
            dice = 2 * likeness.data / (sizes[likeness.row] + np.bincount(clusters)[likeness.col])
            likeness.data = dice * (dice >= MIN_VOTE) * weights[likeness.row]
            likeness.eliminate_zeros()
            best = row_argmax(members @ likeness.tocsr())
            clusters = compact(np.where(best < 0, clusters, best))
        return clusters

    def support(self, clusters: Array) -> Array:
        """Return, for each node, the weight of the partitions that agree with its cluster."""
        shares = (weight * agreement(clusters, other) for other, weight in zip(self.partitions, self.weights))
        return sum(shares, np.zeros(len(clusters))).clip(max=1)

    def sample(self, size: int) -> "Ensemble":
        """Return at most that many of the partitions, spread evenly over their weights."""
        chosen, times = np.unique(
            self.weights.cumsum().searchsorted((np.arange(size) + 0.5) / size), return_counts=True
        )
        return Ensemble([self.partitions[index] for index in chosen], times / size)

    def most_typical(self) -> Array:
        """Return the partition that the others agree with most."""
        return max(self.partitions, key=lambda clusters: self.support(clusters).sum())

    def _members(self) -> tuple[scipy.sparse.csr_array, Array]:
        """The nodes of every cluster of every partition, ``[N, L]``, and each of those clusters' weight."""
        members = scipy.sparse.hstack([*map(indicator, self.partitions)], format="csr")
        return members, np.repeat(self.weights, [*map(count, self.partitions)]).astype(np.float32)
