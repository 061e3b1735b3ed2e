"""The planted-partition model: every cluster has its own density of edges, against one background between clusters.

Degrees are taken as given. The model rates a partition by its description length (Zhang and Peixoto, 2020), moves
nodes to their likeliest clusters, and says how sure each node's place is.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse
import torch
from scipy.special import rel_entr, softmax

from nodelight.graph.host_network import Array, Network, compiled, narrowed
from nodelight.linalg.passes import by_rows
from nodelight.linalg.tensors import blocks
from nodelight.linalg.threads import map_in_threads

MIN_SPREAD = 0.2
MAX_SWEEPS = 12
RUNS = 4
"""A large graph is swept in this many batches, each of as many runs, which do not see each other's moves."""
MIN_SAVING = 0.01
"""The least saving, in nats an edge, that is more than a few stray triangles give."""


@dataclass(eq=False)
class ClusterStats:
    """For each cluster: its nodes, their degrees and squared degrees added up, and the weight that stays inside it."""

    sizes: Array
    volume: Array
    squares: Array
    inside: Array
    whole: ClusterStats | None = None
    """The partition that the graph's totals come from, if these clusters are not one."""

    @classmethod
    def of(cls, network: Network, clusters: Array, count: int = 0) -> ClusterStats:
        each = None, network.degrees, network.degrees**2, network.weight_inside(clusters) / 2
        numbers = clusters.astype(np.intp)
        sizes, volume, squares, inside = (np.bincount(numbers, values, count).astype(float) for values in each)
        return cls(sizes, volume, squares, inside)

    def merged(self, groups: Array, between: Network) -> ClusterStats:
        """The stats of groups of these clusters, given the graph between the clusters."""
        each = self.sizes, self.volume, self.squares, self.inside + between.weight_inside(groups) / 2
        sizes, volume, squares, inside = (np.bincount(groups, values) for values in each)
        return ClusterStats(sizes, volume, squares, inside)

    def paired(self, others: Array, joining: Array) -> ClusterStats:
        """Each cluster together with another, to which it has that much weight."""
        sizes, volume, squares, inside = (
            each + each[others] for each in (self.sizes, self.volume, self.squares, self.inside)
        )
        return ClusterStats(sizes, volume, squares, inside + joining, self)

    def strengthened(self, share: float) -> ClusterStats:
        """The same clusters, if each kept at least that share of the weight that chance would send out of it."""
        least = self.expected + share * (self.volume / 2 - self.expected)
        return replace(self, inside=np.maximum(self.inside, least))

    @cached_property
    def total(self) -> float:
        """The weight of all edges."""
        return float((self.whole or self).volume.sum() / 2)

    @cached_property
    def expected(self) -> Array:
        """The weight that each cluster would hold if edges fell by degree alone."""
        return (
            (self.volume**2 - self.squares).clip(0)
            * self.total
            / max(4 * self.total**2 - (self.whole or self).squares.sum(), 1e-9)
        )

    @cached_property
    def background(self) -> float:
        """The weight between clusters, as a share of what degrees alone would put there."""
        return min(1.0, (self.total - self.inside.sum() + 1) / (self.total - self.expected.sum() + 1))

    @cached_property
    def density(self) -> Array:
        """The same share inside each cluster, drawn towards the usual one by a single edge."""
        usual = (self.inside.sum() + 1e-9) / (self.expected.sum() + 1e-9)
        return np.maximum((self.inside + 1) / (self.expected + 1 / usual), 1.001 * self.background)

    @property
    def resolution(self) -> Array:
        """For each cluster, the resolution at which modularity is this model's likelihood (Newman, 2016)."""
        return (self.density - self.background) / np.log(self.density / self.background)

    @property
    def modularity(self) -> float:
        return float((self.inside.sum() - (self.volume**2).sum() / (4 * self.total)) / self.total) if self.total else 0

    @property
    def cost(self) -> Array:
        """The nats that it takes to name each cluster's members, and to state its size and density."""
        return np.log1p(self.sizes * self.inside) / 2 - rel_entr(self.sizes, (self.whole or self).sizes.sum())

    def evidence(self, background: float) -> Array:
        """The log-likelihood ratio of each cluster's own density against that background."""
        return _surprise(self.inside, background * self.expected, self.sizes * (self.sizes - 1) / 2)

    @cached_property
    def explained(self) -> float:
        """The nats that knowing the clusters saves in describing the edges."""
        pairs = (self.sizes.sum() ** 2 - (self.sizes**2).sum()) / 2
        cut, usual = (np.maximum(self.total - inner.sum(), 0) for inner in (self.inside, self.expected))
        return float(self.evidence(1).sum() + _surprise(cut, usual, pairs))

    @property
    def explained_by_weight(self) -> float:
        """The same where a pair can hold any weight, as a pair of clusters can."""
        found, expected = (np.append(inner, max(self.total - inner.sum(), 0)) for inner in (self.inside, self.expected))
        return float(rel_entr(found, expected + 1e-9).sum())

    @property
    def saving(self) -> float:
        """``explained``, less the cost of the clusters. Chance alone all but never makes it positive."""
        return self.explained - float(self.cost.sum())

    @property
    def is_significant(self) -> bool:
        return self.saving > MIN_SAVING * self.total


def _surprise(found: Array, expected: Array, pairs: Array) -> Array:
    """The binomial log-likelihood ratio of finding that much weight among so many pairs."""
    expected = expected + 1e-9
    pairs = np.maximum(pairs, np.maximum(found, 1.1 * expected))  # weights and hubs can overfill a pair
    return rel_entr(found, expected) + rel_entr(pairs - found, pairs - expected)


class Profiles(NamedTuple):
    """What each cluster's attributes look like, as Gaussians. A point's log-odds are ``point @ centers.T + bias``."""

    centers: Array
    bias: Array
    own_pull: Array
    """For each node, how much of the log-odds of its own cluster it put there itself."""

    @classmethod
    def fit(cls, points: Array, clusters: Array, count: int, temper: float = 1.0) -> Profiles:
        """Shrink the clusters' means by an analysis of variance, so that an axis unrelated to them says nothing.

        A node of cluster -1 is left out. The log-odds are multiplied by ``temper``, for points far from Gaussian.
        """
        if not points.shape[1]:
            return cls(np.zeros((count, 0), np.float32), np.zeros(count), np.zeros(len(points), np.float32))
        weights = (points.any(1) & (clusters >= 0)).astype(np.float32)
        members = scipy.sparse.csc_array((weights, clusters.clip(0), np.arange(len(points) + 1)), (count, len(points)))
        sizes, sums = members.sum(1)[:, None], members @ points
        squares = np.einsum("i,ij,ij->j", weights, points, points)
        total, used = max(1, sizes.sum()), np.count_nonzero(sizes)
        spread = squares / total + 1e-12
        apart = (sums**2 / sizes.clip(1)).sum(0) / total
        # A flag can be constant within clusters, and must not then outweigh every edge.
        within = np.maximum((spread - apart) * total / max(1, total - used), MIN_SPREAD * spread)
        between = (apart - within * used / total).clip(0)
        pull = between / (sizes * between + within)
        means, within = sums * pull, within / temper
        pulls = (pull / within).astype(np.float32)
        own_pull = by_rows(
            lambda rows: torch.from_numpy(np.einsum("ij,ij,ij->i", points[rows], points[rows], pulls[clusters[rows]])),
            blocks(len(points), points.shape[1]),
        ).numpy()
        return cls((means / within).astype(np.float32), -(means**2 / within).sum(1) / 2, own_pull)

    @classmethod
    def blank(cls) -> Profiles:
        """Return the profiles of no clusters, and of no attributes."""
        return cls(np.zeros((0, 0), np.float32), np.zeros(0), np.zeros(0))

    def padded(self, count: int) -> Profiles:
        """Return at least that many profiles. Those that are added look like any node."""
        extra = max(0, count - len(self.bias))
        return self._replace(centers=np.pad(self.centers, ((0, extra), (0, 0))), bias=np.pad(self.bias, (0, extra)))

    def likeliest(self, points: Array, sizes: Array) -> tuple[Array, Array]:
        """Return the likeliest cluster of each point, and its posterior."""
        prior = self.bias + np.log(sizes + 1e-300)
        best, chance = np.empty(len(points), np.int32), np.empty(len(points))
        for rows in blocks(len(points), len(sizes)):
            shares = softmax(points[rows] @ self.centers.T + prior, axis=1)
            best[rows], chance[rows] = shares.argmax(1), shares.max(1)
        return best, chance


class Posterior:
    """Moves nodes between the clusters of a partition, by their edges and by any ``points`` for their attributes."""

    def __init__(self, network: Network, start: Array, points: Array | None = None, profiles: Profiles | None = None):
        self.network, self.start = network, start
        self.points = np.zeros((len(network), 0), np.float32) if points is None else np.ascontiguousarray(points)
        self.profiles = profiles or Profiles.fit(self.points, start, int(start.max(initial=0)) + 1)
        self.count = len(self.profiles.bias)
        self.bonus = -self.profiles.own_pull.astype(np.float64)
        self.nodes = np.flatnonzero(np.diff(network.rowptr))
        """The nodes that may move, ascending."""

    def likeliest(self, settled: float = 0.002) -> Array:
        """Give each node its likeliest cluster, again and again, until no more than that share of them move."""
        clusters = self.start.copy()
        for _ in range(MAX_SWEEPS):
            before = clusters.copy()
            self._sweep(clusters, np.zeros(0), np.zeros(0))
            if (before != clusters).sum() <= settled * len(self.nodes):
                break
        return clusters

    def sample(self, sweeps: int, random: np.random.Generator) -> tuple[Array, Array]:
        """Run Gibbs sweeps. Return the posterior of each node's first cluster, and the cluster it was in most."""
        clusters, chance, warm_up = self.start.copy(), np.zeros(len(self.start)), sweeps // 3
        favourite, lead = clusters.copy(), np.zeros(len(clusters), np.int32)
        for index in range(sweeps):
            self._sweep(clusters, random.random(len(clusters)), chance)
            if index < warm_up:
                chance[:] = 0
            else:  # Boyer and Moore's majority vote needs no table of nodes by clusters.
                favourite = np.where(lead == 0, clusters, favourite)
                lead += np.where(favourite == clusters, 1, -1)
        return chance / (sweeps - warm_up), favourite

    def gibbs_steps(self, sweeps: int, random: np.random.Generator) -> Array:
        """Return where that many Gibbs sweeps leave the nodes, if the clusters are taken to be at least detectable.

        That is the Kesten-Stigum threshold. A weaker model lets a trace of the communities fade, and a stronger one
        freezes on noise.
        """
        clusters, chance, degrees = self.start.copy(), np.zeros(len(self.start)), self.network.degrees
        threshold = 1 / max(4, degrees @ degrees / degrees.sum() - 1) ** 0.5
        for _ in range(sweeps):
            self._sweep(clusters, random.random(len(clusters)), chance, threshold)
        return clusters

    def _sweep(self, clusters: Array, draws: Array, chance: Array, least_strength: float = 0) -> None:
        stats, network = ClusterStats.of(self.network, clusters, self.count), self.network
        stats = stats.strengthened(least_strength) if least_strength else stats
        attraction = np.log(stats.density / stats.background)
        crowding = (stats.density - stats.background) / max(2 * stats.total, 1e-9)
        model = np.stack([attraction, crowding, self.profiles.bias, np.log((stats.sizes + 1e-3) / len(network))], 1)
        moving, degrees = narrowed(clusters), network.degrees

        def move(nodes: Array) -> tuple[Array, Array]:
            own, volume = moving.copy(), stats.volume.copy()
            workspace = np.zeros(self.count, np.float32), np.empty(self.count + 2, np.int32), np.empty(self.count + 2)
            state = nodes, own, volume, model, self.points, self.profiles.centers, self.start, self.bonus
            compiled().sweep(*network.arrays, degrees, *state, draws, chance, *workspace)
            return own[nodes], volume - stats.volume

        count = RUNS if network.is_large else 1
        for batch in np.array_split(self.nodes, count):
            runs = np.array_split(batch, count)
            for nodes, (moved, gained) in zip(runs, list(map_in_threads(move, runs))):
                moving[nodes] = moved
                stats.volume += gained
        clusters[:] = moving
