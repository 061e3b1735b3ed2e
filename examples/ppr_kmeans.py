"""A clustering method of your own, in one file.

nodelight fit --model examples.ppr_kmeans.PageRankKMeans --model.num_clusters 4 --data Benchmark
"""

from torch import Tensor

import nodelight as nl
from nodelight.graph.features import dense, unit_rows
from nodelight.graph.smoothing import smoother


class PageRankKMeans(nl.Clustering[nl.Graph]):
    """Smooths the features by personalised PageRank. The base class runs k-means on the result.

    Args:
        restart: The chance of returning to the node's own features.
        steps: Of the power iteration.
    """

    num_clusters: int
    restart: float = 0.15
    steps: int = 10

    def embed(self) -> Tensor:
        graph = self.inputs
        operator, start = smoother(graph.adj), unit_rows(dense(graph.features))
        z = start
        for _ in range(self.steps):
            z = (1 - self.restart) * (operator @ z) + self.restart * start
        return unit_rows(z)
