"""Candidates from the attributes: they are smoothed along the edges, and cut by k-means at each likely count."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor

from nodelight.estimators.communities.candidates import TEMPERATURE, Candidate, Criterion, EdgeCandidates
from nodelight.estimators.communities.columns import NARROW, Columns
from nodelight.estimators.communities.folds import Folds, uniform_by_key
from nodelight.estimators.communities.partitions import count
from nodelight.graph.host_network import Array
from nodelight.graph.leiden import compact
from nodelight.graph.smoothing import Directions, hop_sum
from nodelight.linalg.csr import Csr
from nodelight.linalg.kmeans import cluster_means, lloyd, nearest_center
from nodelight.linalg.passes import row_wise
from nodelight.linalg.svd import principal_axes

WIDTH, HOPS = 32, 12
COLUMN_WEIGHT = 1.2
"""How much many columns count in a score, where the edges count for one."""
COUNTS = (*range(2, 9), 10, 12, 14, 17, 20, 24, 29, 35, 42, 52, 64)
SAMPLE_SIZE = 4000
MARGIN = 2.5 * TEMPERATURE
"""A count is tried on every fold if its score on the first is this near the best."""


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


class AttributeSearch:
    """The embedding of a graph's weighed columns, and the candidates that come from it.

    Attributes:
        z: The main directions of the points summed over ``hops``, ``[N, D]``.
        smoothing: The map from the points to ``z``.
        share: How much the columns count beside the edges. A few columns can tell only a few clusters apart.
    """

    def __init__(self, columns: Columns, adj: Csr, keys: Array, hops: int, wanted: int | None, seed: int) -> None:
        self.keys = keys
        self.points, self.seed, self.share = (
            columns.points,
            seed,
            COLUMN_WEIGHT * (min(1.0, columns.width / WIDTH) if hops else 1.0),
        )
        x, width = _smoothed(columns.points, adj, hops), max(WIDTH, 2 * (wanted or 0))
        has_words = any(block.counts and block.is_many for block in columns.blocks)
        if columns.width <= NARROW or not (hops or has_words):
            self.smoothing = Smoothing(hops=hops, middle=x.mean(0), mean_direction=None, axes=signal_axes(x, width))
        else:
            middle, mean_direction, axes = Directions.fit(x, width)
            self.smoothing = Smoothing(hops=hops, middle=middle, mean_direction=0 * mean_direction, axes=axes)
            if wanted is None:
                # One direction of much more spread, such as a flag, would leave room for only a few clusters.
                spread = _narrowed(x[self._tensor(self._sample(0))], self.smoothing).std(0, correction=0)
                axes[:, 0] /= (spread[0] / spread[1].clamp(min=1e-6)).clamp(min=1)
        self.z = _narrowed(x, self.smoothing)

    def completed(self, candidate: Candidate, edges: EdgeCandidates) -> Candidate:
        """Score a candidate of the edges on the columns, once the nodes that it cannot place have the nearest mean."""
        backbone, partitions = edges.backbone, []
        inner = self.z[torch.from_numpy(backbone.nodes).to(self.z.device)]
        for clusters in candidate.partitions:
            whole = backbone.extend(clusters)
            if (is_apart := whole >= count(clusters)).any():
                means = cluster_means(inner, self._tensor(clusters))
                whole[is_apart] = _nearest(self.z[torch.from_numpy(is_apart).to(self.z.device)], means)
            partitions.append(whole)
        return replace(candidate, partitions=partitions, columns=self._explained(partitions))

    def candidates(
        self, edges: EdgeCandidates, folds: Folds, criterion: Criterion, wanted: int | None, rival: float
    ) -> list[Candidate]:
        """Run k-means on each fold, at the counts that can match each other and the ``rival`` score.

        Args:
            folds: Those of the whole graph.
        """
        embeddings = folds.each(partial(self._embedded_on, folds))
        rows = [self._sample(fold, wanted or 0) for fold in range(folds.count)]
        samples = [z[self._tensor(each)] for z, each in zip(embeddings, rows)]
        pickers = [_spread_rows(samples[fold], self.keys[each], self.seed, fold) for fold, each in enumerate(rows)]
        starts: list[list[int]] = [[] for _ in rows]

        def cut(size: int, fold: int) -> tuple[Array, float]:
            z, sample = embeddings[fold], samples[fold]
            while len(starts[fold]) < size:
                starts[fold].append(next(pickers[fold]))
            centers = lloyd(sample, sample[starts[fold][:size]][None])[0]
            explained = edges.folds.explained(_nearest(z, centers)[edges.backbone.nodes], fold)
            return compact(_nearest(self.z, centers)), explained

        def candidate(size: int, cuts: list[tuple[Array, float]]) -> Candidate:
            found = Candidate.of(f"{size} means", cuts)
            return replace(found, size=size, columns=self._explained(found.partitions))

        scores: dict[int, float] = {}
        for size in [wanted] if wanted else (size for size in COUNTS if size <= max(2, len(self.z) // 3)):
            scores[size] = criterion.score(candidate(size, [cut(size, 0)]))
            if size > 2 * max(scores, key=scores.__getitem__) + 4:
                break
        sizes = [size for size in scores if scores[size] > max(rival, *scores.values()) - MARGIN]
        return [candidate(size, folds.each(partial(cut, size))) for size in sizes]

    def _embedded_on(self, folds: Folds, fold: int) -> Tensor:
        """The embedding without a fold's edges. Smoothing is linear, so the points are narrowed first."""
        hops, middle, axes = self.smoothing["hops"], self.smoothing["middle"], self.smoothing["axes"]
        mean_direction = self.smoothing["mean_direction"]
        if not hops:
            return self.z
        adj, same = Csr.from_scipy(folds.shown(fold).to_scipy()).to(axes.device), axes.new_ones(axes.shape[1]).diag()
        narrow = Smoothing(
            hops=hops, middle=middle @ axes, mean_direction=None if mean_direction is None else 0 * same[0], axes=same
        )
        return embed(row_wise(lambda block: block @ axes, self.points), adj, narrow)

    def _explained(self, partitions: list[Array]) -> float:
        """-log of the share of the variance of ``z`` that the partitions leave, on average."""
        total, shares = self.z.var(0).sum().clamp(min=1e-12), []
        for clusters in map(self._tensor, partitions):
            within = (self.z - cluster_means(self.z, clusters)[clusters]).square().sum()
            shares.append(float(within / max(1, len(clusters) - int(clusters.max()) - 1) / total))
        return float(-np.log(np.clip(shares, 1e-4, 1)).mean())

    def _sample(self, fold: int, size: int = 0) -> Array:
        return np.argsort(uniform_by_key(self.keys, self.seed, fold + 1))[: max(SAMPLE_SIZE, 50 * size)]

    def _tensor(self, clusters: Array) -> Tensor:
        return torch.from_numpy(clusters).to(self.points.device, torch.long)


def _spread_rows(z: Tensor, keys: Array, *seeds: int) -> Iterator[int]:
    """Yield starts for k-means, each likelier the further it is from the earlier ones, as k-means++ does.

    Each is the winner of a race between draws that go by key. So a small edit seldom changes the starts.
    """
    points, gaps = z.cpu().numpy(), np.ones(len(z))
    for index in itertools.count(1):
        yield (row := int(np.argmax(gaps**2 / -np.log(uniform_by_key(keys, *seeds, index)))))
        squares = np.square(points - points[row]).sum(1)
        gaps = squares if index == 1 else np.minimum(gaps, squares)


def _nearest(z: Tensor, centers: Tensor) -> Array:
    return nearest_center(z, centers)[0].cpu().numpy().astype(np.int32)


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


def signal_axes(x: Tensor, width: int) -> Tensor:
    """The main directions, less those that noise alone would give (Marchenko and Pastur) if some stand out."""
    values, axes = principal_axes(x - x.mean(0), x.shape[1])
    used = int(values.count_nonzero())
    loud = int((values > 1.05 * values[used // 2] * (1 + (used / len(x)) ** 0.5)).sum())
    return axes[:, : min(width, loud if loud and used >= NARROW else max(1, used))]
