"""What the embedding methods read: where a random surfer from each node goes."""

from dataclasses import KW_ONLY
from typing import ClassVar, Literal, NamedTuple, TypedDict

import torch
from torch import Tensor

from nodelight.graph.attributed import Graph
from nodelight.graph.features import row_norms, tfidf, unit_rows
from nodelight.graph.neighbours import Form, is_exact
from nodelight.graph.smoothing import smoothed_features
from nodelight.linalg.csr import Csr, Features
from nodelight.linalg.kmeans import kmeans_bytes
from nodelight.methods.clustering import ClusteringMixin
from nodelight.methods.surfing.profiles import Walkable, exact_profiles, regional_profiles
from nodelight.settings import Count, Natural, Share

EXACT_NODES = 2_000
COMPARED_WIDTH = 64


class View(NamedTuple):
    """What one auto-encoder reads, as blocks of columns, and the graphs whose neighbours should get close codes."""

    parts: list[Features]
    graphs: list[Csr]

    @property
    def described(self) -> Tensor:
        """Which nodes the view knows anything of, ``[N]``."""
        return torch.stack([row_norms(part) > 0 for part in self.parts]).any(0)


class SurferState(TypedDict, total=False):
    """What came from an SVD is kept, as another machine's might give other signs."""

    smoothed: Tensor
    """The smoothed attributes, which ANEDF reads and by which the others find similar nodes."""
    topology_weight: float
    """The one that ANEDF chose."""
    trust: float
    """How far HANEP lets the attributes weigh its views, from 0 to 1."""
    axes: list[Tensor]
    """The principal axes of each view."""
    embedding: Tensor
    """PPMISVD's answer."""


class Surfer(ClusteringMixin[list[View], SurferState]):
    """Describes each node by random surfing.

    Args:
        num_clusters: Also cluster the embedding, with k-means.
        steps: Of random surfing (K).
        continuation: The chance that the surfer goes on rather than starts again (alpha).
        form: ``exact`` describes a node by the nodes that it visits, and is quadratic; ``approximate``, by the regions
            that it visits, and is linear. ``auto`` is exact up to 2,000 nodes.
        regions: How many regions the approximate form has.
        tfidf: With ``smoothing_hops`` 0, whether rare attributes are weighed up. Smoothed ones always are.
    """

    num_clusters: Count | None = None
    _: KW_ONLY
    steps: Count = 10
    continuation: Share = 0.98
    form: Form = "auto"
    regions: Count = 512
    tfidf: bool = True

    adjustable: ClassVar[tuple[str, ...]] = ("num_clusters",)

    @property
    def exact(self) -> bool:
        return is_exact(self.form, self.sizes.num_nodes, EXACT_NODES)

    @property
    def profile_width(self) -> int:
        return self.sizes.num_nodes if self.exact else self.regions

    def profiles(self, graph: Walkable, use_ppmi: bool) -> Features:
        """Unit rows that say where a surfer from each node goes."""
        self.note(f"Surfing counts visits to {'each node, exactly' if self.exact else f'{self.regions} regions'}.")
        if self.exact:
            return unit_rows(exact_profiles(graph, self.steps, self.continuation, use_ppmi))
        return unit_rows(regional_profiles(graph, self.steps, self.continuation, use_ppmi, self.regions, self.seed))

    def smoothed(self, graph: Graph, hops: int, width: int) -> Tensor:
        """Unit rows, ``[N, width]``, from the main directions of the attributes, summed over that many hops."""
        if "smoothed" not in self.state:
            self.state["smoothed"] = smoothed_features(graph.features, graph.adj, hops, width, self.seed)
        return self.state["smoothed"]

    def unsmoothed(self, graph: Graph) -> Features:
        """The attributes as unit rows."""
        return tfidf(graph.features) if self.tfidf else unit_rows(graph.features)

    def step_bytes(self, nodes: int, edges: int) -> float:
        return 16 * nodes * self.profile_width + 60 * edges + kmeans_bytes(nodes, self.num_clusters or 0)


class TwoGraphSurfer(Surfer):
    """Surfs the graph, and a graph of similar attributes.

    Args:
        neighbours: The similar nodes that each node links to in the attribute graph (k).
        smoothing_hops: Attributes are summed over this many hops before they are compared. 0 takes them as they are.
        graphs: Which of the two graphs to keep.
        ppmi: Without it, a node is described by the plain shares of visits.
    """

    _: KW_ONLY
    neighbours: Count = 10
    smoothing_hops: Natural = 1
    graphs: Literal["both", "topology", "attributes"] = "both"
    ppmi: bool = True

    def view(self, graph: Graph) -> View:
        graphs = [] if self.graphs == "attributes" else [graph.adj]
        if self.graphs != "topology":
            hops = self.smoothing_hops
            compared = self.smoothed(graph, hops, COMPARED_WIDTH) if hops else self.unsmoothed(graph)
            graphs.append(self.similar_nodes(compared, self.neighbours, self.form))
        return View([self.profiles(each, self.ppmi) for each in graphs], graphs)
