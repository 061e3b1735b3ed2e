"""The training-free minimiser of two-dimensional structural entropy."""

from typing import TypedDict

from torch import Tensor

from nodelight.graph.attributed import Graph
from nodelight.graph.entropy import structural_entropy
from nodelight.graph.partition import weight_inside
from nodelight.graph.smoothing import structural_features
from nodelight.linalg.tensors import inverse
from nodelight.methods.base import Losses
from nodelight.methods.clustering import ClusteringMixin
from nodelight.methods.entropy.greedy import merge_down, minimise_entropy, split_up
from nodelight.methods.solver import SolverMethod
from nodelight.settings import Count
from nodelight.tasks.prediction import Prediction


class State(TypedDict, total=False):
    clusters: Tensor


class GreedyEntropy(ClusteringMixin[Graph, State], SolverMethod[Graph, State]):
    """Moves nodes and merges modules while that lowers the entropy. It reads the edges alone.

    Left to itself it finds many small modules. A node's confidence is the share of its weight inside its own.

    Structural entropy is from Li and Pan, IEEE Transactions on Information Theory, 2016.

    Args:
        num_clusters: Go on merging, or split, to reach this count.

    Example:
        >>> graph = nl.Planted(60, 3, signal=2, homophily=0.95)
        >>> nl.fit(nl.GreedyEntropy(num_clusters=3), graph).metrics["cluster/nmi"] > 0.8
        True
    """

    num_clusters: Count | None = None

    needs_features = False

    def prepare(self, graph: Graph) -> Graph:
        if "clusters" not in self.state:
            modules = minimise_entropy(graph.adj, self.seed)
            if self.num_clusters is not None and modules.max() >= self.num_clusters:
                modules = merge_down(graph.adj, modules, self.num_clusters)
            elif self.num_clusters is not None:
                modules = split_up(
                    structural_features(graph.adj, seed=self.seed), modules, self.num_clusters, self.seed
                )
            self.state["clusters"] = modules
        self.note("GreedyEntropy uses the graph's structure alone, and no features.")
        return Graph(graph.adj)

    def sweep(self) -> Losses:
        return {"entropy": structural_entropy(self.inputs.adj, [self.state["clusters"]])}

    def embed(self) -> None:
        return None

    def infer(self) -> Prediction:
        adj, clusters = self.inputs.adj, self.state["clusters"]
        return Prediction(clusters, confidence=(weight_inside(adj, clusters) * inverse(adj.row_sums())).clamp(max=1))

    def step_bytes(self, nodes: int, edges: int) -> float:
        return 150 * edges
