"""Comparing a run's clusters with those of simple methods, and with those of a shuffled graph."""

from functools import cached_property

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from nodelight.graph.host_network import Network
from nodelight.graph.leiden import leiden
from nodelight.graph.partition import modularity, renumber
from nodelight.linalg.csr import Csr
from nodelight.linalg.kmeans import cluster_means, kmeans, nearest_center
from nodelight.linalg.tensors import inverse
from nodelight.report import words
from nodelight.report.context import Context
from nodelight.report.similarity import column_vectors
from nodelight.report.tasks.base import Approach, Comparison, Measure
from nodelight.tasks.cluster_metrics import AMI

MAX_EDGES, MAX_MEANS, SAMPLE, SWAPPED_TOGETHER = 3_000_000, 100, 5_000, 64
MAX_SIZE_WITHOUT_PAGE = 50_000
"""A run that writes no page is compared only if it has at most this many edges, and this many nodes."""


class ClusterBaselines:
    """Leiden on the edges alone, which is what most graph tools offer, and k-means on the columns alone.

    Args:
        run: A run that saw no labels.
        count: How many clusters k-means is to find.
    """

    def __init__(self, run: Context, count: int) -> None:
        self.run, self.count, self.graph = run, count, run.dataset.graph
        self.is_skipped = not run.has_page and max(self.graph.num_edges, self.graph.num_nodes) > MAX_SIZE_WITHOUT_PAGE

    @cached_property
    def own(self) -> Approach:
        assert self.run.prediction.clusters is not None
        return self._scored(self.run.method, words.count(self.count, "cluster"), self.run.prediction.clusters)

    @cached_property
    def by_edges(self) -> Approach | None:
        if self.is_skipped or not 0 < self.graph.num_edges <= MAX_EDGES:
            return None
        # Nodes with no edge share one group. As a cluster each, they would explain their own columns perfectly.
        clusters = torch.where(self.graph.adj.counts > 0, _leiden(self.graph.adj.to_scipy(), self.run.seed), -1)
        count = words.count(len(clusters[clusters >= 0].unique()), "cluster")
        return self._scored("Leiden", f"the usual method, on the edges alone; {count}", clusters)

    @cached_property
    def by_columns(self) -> Approach | None:
        if self._points is None or not self.count:
            return None
        count = min(self.count, MAX_MEANS)
        centers = kmeans(self._points[self._sample], count, restarts=2, seed=self.run.seed)[1]
        how = f"on the columns alone; {words.count(count, 'cluster')}"
        return self._scored("k-means", how, nearest_center(self._points, centers)[0])

    def comparison(self) -> Comparison:
        """Return the three side by side. The verdict goes by known labels if there are any, and else by modularity."""
        target = words.quoted(self.run.target)
        measures = {
            "ami": Measure(
                "Fit to the labels",
                f"agreement with the {target} column, which none of them saw, from 0 for chance to 1 (AMI)",
            ),
            "modularity": Measure(
                "Fit to the edges",
                "the share of edges inside clusters, less the share that chance would put there (modularity)",
            ),
            "explained": Measure(
                "Fit to the columns", "the share of the variation in the nodes' columns that the clusters explain"
            ),
        }
        return Comparison(measures, [each for each in (self.own, self.by_edges, self.by_columns) if each])

    def has_structure(self) -> bool | None:
        """Return whether the edges cluster better than shuffled ones, or follow the columns. None if not tested."""
        if self.by_edges is None:
            return None if self.graph.num_edges else False
        noise = 1 / np.sqrt(self.graph.num_edges)
        if self.by_columns and self.by_columns.scores["modularity"] > 0.02 + 4 * noise / np.sqrt(self.count):
            return True
        shuffled = _shuffled(self.graph.adj.to_scipy(), self.run.seed)
        by_chance = float(modularity(Csr.from_scipy(shuffled), _leiden(shuffled, self.run.seed)))
        found = [self.by_edges] if self.run.prediction.clusters is None else [self.by_edges, self.own]
        return bool(max(each.scores["modularity"] for each in found) > by_chance + 0.01 + noise / 2)

    @cached_property
    def _points(self) -> Tensor | None:
        return None if self.graph.x is None or self.is_skipped else column_vectors(self.graph.x, self.run.seed)

    @property
    def _sample(self) -> Tensor:
        return torch.from_numpy(np.random.default_rng(self.run.seed).permutation(self.graph.num_nodes)[:SAMPLE])

    def _scored(self, name: str, how: str, clusters: Tensor) -> Approach:
        clusters, points, classes = renumber(clusters), self._points, self.run.dataset.classes
        scores = {"modularity": float(modularity(self.graph.adj, clusters))}
        if points is not None:
            within = (points - cluster_means(points, clusters)[clusters]).square().sum()
            total = (points - points.mean(0)).square().sum()
            scores["explained"] = float((total - within) * inverse(total))
        if classes is not None and not self.is_skipped:
            scores["ami"] = AMI().score(classes[classes >= 0].numpy(), clusters[classes >= 0].numpy())
        return Approach(name, how, scores)


def _shuffled(adj: scipy.sparse.csr_array, seed: int) -> scipy.sparse.csr_array:
    """Swap ends among edges of about the same weight, so that each node keeps its degree and, roughly, its weight."""
    upper, random = scipy.sparse.triu(adj, format="coo"), np.random.default_rng(seed)
    order = np.lexsort((random.random(upper.nnz), upper.data))
    ends = np.column_stack([upper.row, upper.col])[order].ravel()
    batch = np.arange(len(ends)) // (2 * SWAPPED_TOGETHER)
    source, target = ends[np.argsort(batch + random.random(len(ends)))].reshape(-1, 2).T
    shuffled = scipy.sparse.csr_array((upper.data[order] * (source != target), (source, target)), adj.shape)
    return shuffled + shuffled.T


def _leiden(adj: scipy.sparse.csr_array, seed: int) -> Tensor:
    network = Network.from_scipy(adj)
    mass = network.degrees / np.sqrt(max(network.degrees.sum(), 1e-300))
    return torch.from_numpy(leiden(network, mass, np.random.default_rng(seed))).long()
