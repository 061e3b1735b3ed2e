"""BRWCD: community detection by biased random walks (Guo et al., IEEE TCSS 2022)."""

from abc import abstractmethod
from dataclasses import KW_ONLY
from typing import ClassVar, TypedDict, TypeVar

import torch
from torch import Tensor

from nodelight.graph.attributed import Graph
from nodelight.graph.neighbours import Form, is_exact
from nodelight.linalg.csr import Csr
from nodelight.linalg.kmeans import kmeans_bytes
from nodelight.methods.clustering import ClusteringMixin
from nodelight.methods.memory import feature_bytes
from nodelight.methods.solver import SolverMethod
from nodelight.methods.walks import transitions
from nodelight.settings import Count, Preset, Rate, Weight

EXACT_SIZE, EXACT_WORK = 10_000, 5 * 10**9


class WalkState(TypedDict, total=False):
    embedding: Tensor


State = TypeVar("State", bound=WalkState)


class WalkClustering(ClusteringMixin[Tensor, State]):
    """Factorises the co-occurrences of a walk over nodes and attributes. The result is ``self.inputs``.

    Args:
        attribute_share: The chance of stepping from a node to an attribute (w).
        hub_bias: Lower values turn the walk further from hubs (alpha).
        window: The walk's length (L).
        rank: The embedding's width (r).
        form: ``exact`` is quadratic in time. ``auto`` is that up to 10,000 nodes and attributes, if they are sparse.
        landmarks: The columns that the approximate, linear form computes.
        preset: ``paper`` changes the defaults to the paper's method. A setting that is given overrides either preset.
    """

    num_clusters: Count
    _: KW_ONLY
    attribute_share: Rate = 0.5
    hub_bias: Weight = 15.0
    window: Count = 5
    rank: Count = 128
    form: Form = "auto"
    landmarks: Count = 2048
    preset: Preset = "tuned"

    paper_settings: ClassVar = {"form": "exact"}
    needs_features = uses_weights = False

    @abstractmethod
    def walk(self, adj: Csr, x: Csr, attribute_share: float) -> Csr:
        """The transition matrix of the enlarged graph."""

    def prepare(self, graph: Graph) -> Tensor:
        if "embedding" not in self.state:
            self.state["embedding"] = self._factorise(graph)
        return self.state["embedding"]

    def step_bytes(self, nodes: int, edges: int) -> float:
        factors = 20 * nodes**2 if self.form == "exact" else 4 * nodes * (self.landmarks + 4 * self.rank)
        return factors + 60 * edges + 10 * feature_bytes(self.attached.graph) + kmeans_bytes(nodes, self.num_clusters)

    def _factorise(self, graph: Graph) -> Tensor:
        adj, share = graph.adj.binary(), self.attribute_share
        if graph.x is None:
            self.note("The graph has no features, so the walk follows its structure alone.")
            x, share = Csr.from_dense(torch.zeros(len(adj), 0, device=adj.device)), 0.0
        else:
            x = transitions.as_attributes(graph.x)
        walk = self.walk(adj, x, share)
        limit = min(EXACT_SIZE, EXACT_WORK // max(1, len(walk.col)))
        landmarks = None if is_exact(self.form, len(walk), limit) else self.landmarks
        self.note(f"Co-occurrences are computed {f'for {landmarks:,} sampled columns' if landmarks else 'exactly'}.")
        z = transitions.walk_embedding(
            walk, transitions.background(adj, x, share), self.window, self.rank, landmarks, self.seed
        )
        return torch.nn.functional.pad(z[: len(adj)], (0, self.rank - z.shape[1])).clone()


class BRWCD(WalkClustering[WalkState], SolverMethod[Tensor, WalkState]):
    """Clusters by a random walk that is biased away from hubs and towards shared attributes.

    The walk's co-occurrences are factorised by a randomised SVD, and k-means runs on the result. Nothing is trained.

    Paper: Guo et al., IEEE Transactions on Computational Social Systems, 2022.

    Example:
        >>> graph = nl.Planted(60, 3, signal=2, homophily=0.95)
        >>> nl.fit(nl.BRWCD(num_clusters=3, rank=8), graph).metrics["cluster/nmi"] > 0.8
        True
    """

    adjustable = ("num_clusters",)

    def walk(self, adj: Csr, x: Csr, attribute_share: float) -> Csr:
        return transitions.enlarged(transitions.biased_blocks(adj, x, attribute_share, self.hub_bias), attribute_share)

    def embed(self) -> Tensor:
        return self.inputs
