"""Clusters that the attributes lead: they are smoothed along the edges, cut by k-means, and refined."""

from dataclasses import dataclass
from typing import NamedTuple, TypedDict

import torch
from torch import Tensor

from nodelight.estimators.communities.blockmodel import BlockModel
from nodelight.estimators.communities.columns import NARROW, Columns
from nodelight.estimators.communities.counting import choose_count, count_clumps
from nodelight.graph.partition import modularity, renumber
from nodelight.graph.smoothing import Directions, hop_sum
from nodelight.linalg.csr import Csr
from nodelight.linalg.kmeans import kmeans, nearest_center
from nodelight.linalg.randomness import sample_rows
from nodelight.linalg.svd import principal_axes
from nodelight.messages import progress

WIDTH = 32
PRIOR_LOG_ODDS, SWEEPS = 5.0, 30
RERUNS, SAMPLE_SIZE = 5, 20_000
MAX_MEMBERSHIPS = 2**25
"""The block model holds a number for each node and cluster. Past this many, k-means has the last word."""
GAP, FLAT = 1.2, 1.35


class Smoothing(TypedDict):
    """The fitted map from points to an embedding."""

    hops: int
    middle: Tensor
    mean_direction: Tensor | None
    """If there is one, rows are scaled to length one before and after they meet the axes."""
    axes: Tensor


def embed(points: Tensor, adj: Csr, smoothing: Smoothing) -> Tensor:
    """Apply a fitted smoothing, to this graph or to another."""
    return _narrowed(_smoothed(points, adj, smoothing["hops"]), smoothing)


class Embedding(NamedTuple):
    """The rows, ``[N, D]``, the map that gave them, how far it turned its loudest direction down, and a limit."""

    z: Tensor
    smoothing: Smoothing
    first_axis_ratio: float
    most_clusters: int


class Candidate(NamedTuple):
    """Clusters before and after refinement, the posterior of the latter, and what they explain in nats a node."""

    first: Tensor
    clusters: Tensor
    posterior: Tensor
    explained: tuple[float, float]

    @property
    def score(self) -> float:
        return sum(self.explained)


@dataclass
class AttributeSearch:
    """The steps that turn a graph's weighed columns into clusters."""

    adj: Csr
    columns: Columns
    wanted: int | None
    seed: int
    two_kinds: bool = False

    def __post_init__(self) -> None:
        self.model = BlockModel(self.adj, *self.columns.observations(), self.two_kinds)

    def fit_embedding(self, hops: int) -> Embedding:
        """Return the main directions of the points summed over ``hops``."""
        x, width = _smoothed(self.columns.points, self.adj, hops), max(WIDTH, 2 * (self.wanted or 0))
        has_words = any(block.counts and block.is_many for block in self.columns.blocks)
        if self.columns.width <= NARROW or not (hops or has_words):
            smoothing = Smoothing(hops=hops, middle=x.mean(0), mean_direction=None, axes=_signal_axes(x, width))
            return Embedding(_narrowed(x, smoothing), smoothing, 1.0, len(x))
        middle, mean_direction, axes = Directions.fit(x, width)
        smoothing = Smoothing(hops=hops, middle=middle, mean_direction=mean_direction, axes=axes)
        spread = _narrowed(x[sample_rows(len(x), SAMPLE_SIZE, self.seed, x.device)], smoothing).std(0, correction=0)
        most = _most_clusters(spread, self.columns.width) or len(x)
        # One loud direction, such as a flag that the edges follow, would leave room for only a few clusters.
        first_axis_ratio = (
            max(1.0, float(spread[0] / spread[1].clamp(min=1e-6))) if most > 2 and not self.wanted else 1.0
        )
        axes[:, 0] /= first_axis_ratio
        return Embedding(_narrowed(x, smoothing), smoothing, first_axis_ratio, most)

    def count(self, embedding: Embedding, most: int, allowed: int) -> int:
        """Return the user's count, or one up to ``most`` that suits the embedding. No gap rules out ``allowed``."""
        adj, most = self.adj if self.columns.follow_edges else None, min(most, max(allowed, embedding.most_clusters))
        if self.wanted is None and adj is None and embedding.smoothing["mean_direction"] is None:
            return count_clumps(embedding.z, self.seed)
        return self.wanted or choose_count(embedding.z, adj, embedding.first_axis_ratio, most, self.seed)

    def cluster(self, z: Tensor, count: int, thoroughly: bool = True) -> Candidate:
        """Run k-means, and refine the result."""
        return self.refine(kmeans(z, count, 10 if thoroughly else 3, self.seed)[0])

    def refine(self, first: Tensor, sweeps: int = SWEEPS) -> Candidate:
        """Let the block model move nodes out of their ``first`` clusters."""
        first = renumber(first)
        if len(first) * (int(first.max()) + 1) > MAX_MEMBERSHIPS:
            return Candidate(first, first, torch.ones(len(first), device=first.device), (0.0, 0.0))
        shares = self.model.refine(first, prior_log_odds(self.adj, first), sweeps)
        clusters = shares.argmax(1)
        if len(clusters.unique()) < (self.wanted or 2):  # A refinement that loses a cluster has not helped.
            clusters = first
        posterior, clusters = shares.gather(1, clusters[:, None])[:, 0], renumber(clusters)
        return Candidate(first, clusters, posterior, self.model.explained(clusters))

    def reruns(self, z: Tensor, count: int) -> list[Tensor]:
        """Cluster again several times, placing the centres by a random half of the nodes."""
        found = []
        for seed in progress(range(self.seed + 1, self.seed + 1 + RERUNS), "stability"):
            half = z[sample_rows(len(z), max(min(len(z) // 2, SAMPLE_SIZE), 4 * count), seed, z.device)]
            first = nearest_center(z, kmeans(half, count, restarts=3, seed=seed)[1])[0]
            found.append(self.refine(first, SWEEPS // 3).clusters)
        return found


def prior_log_odds(adj: Csr, clusters: Tensor) -> float:
    """Return the evidence that a node needs to leave these clusters: none, unless the edges bear them out."""
    return PRIOR_LOG_ODDS * max(0.0, float(modularity(adj, clusters))) ** 2


def _smoothed(points: Tensor, adj: Csr, hops: int) -> Tensor:
    """A hub is linked to every kind of node, so a walk takes its edges less often."""
    if not hops or not len(adj.col):
        return points
    degrees = adj.row_sums()
    factors = (degrees + degrees.mean()).rsqrt()
    return hop_sum(points, adj.scale_rows(factors).scale_columns(factors), hops)


def _narrowed(x: Tensor, smoothing: Smoothing) -> Tensor:
    if smoothing["mean_direction"] is None:
        return (x - smoothing["middle"]) @ smoothing["axes"]
    return Directions(smoothing["middle"], smoothing["mean_direction"], smoothing["axes"])(x)


def _most_clusters(spread: Tensor, width: int) -> int | None:
    """K clusters differ along K - 1 directions. If a gap sets some apart from a flat rest, that rest is noise."""
    spread = spread.sort(descending=True).values
    # Noise has a quiet end too, so the rest is judged no further than a third of the way through all ``width`` axes.
    rest = spread[min(len(spread) - 1, width // 3)]
    gaps = ((spread[:-1] > GAP * spread[1:]) & (spread[1:] < FLAT * rest))[: min(len(spread) - 8, width // 3)].nonzero()
    return int(gaps[-1]) + 2 if len(gaps) else None


def _signal_axes(x: Tensor, width: int) -> Tensor:
    """The main directions, less those that noise alone would give (Marchenko and Pastur) if some stand out."""
    values, axes = principal_axes(x - x.mean(0), x.shape[1])
    used = int(values.count_nonzero())
    loud = int((values > 1.05 * values[used // 2] * (1 + (used / len(x)) ** 0.5)).sum())
    return axes[:, : min(width, loud if loud and used >= NARROW else max(1, used))]
