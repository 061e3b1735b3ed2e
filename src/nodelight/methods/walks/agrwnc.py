"""AGRWNC: BRWCD with attention and self-optimising clusters. This is our reading of a thesis abstract."""

from dataclasses import KW_ONLY
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nodelight.graph.attributed import Graph
from nodelight.graph.features import sparse, tfidf
from nodelight.graph.neighbours import nearest_neighbours
from nodelight.graph.sizes import Sizes
from nodelight.graph.smoothing import Directions, smoothed_features
from nodelight.linalg.csr import Csr
from nodelight.linalg.kmeans import cluster_means, nearest_center
from nodelight.methods.base import Losses
from nodelight.methods.self_training.base import SelfTrainingState
from nodelight.methods.self_training.centers import SelfTraining
from nodelight.methods.walks import transitions
from nodelight.methods.walks.brwcd import WalkClustering, WalkState
from nodelight.settings import Count, Natural, Positive, Rate


class State(WalkState, SelfTrainingState, total=False):
    """The walk's embedding, and what self-training adds."""


class AGRWNC(WalkClustering[State], SelfTraining[Tensor, State]):
    """Attention over high-order neighbourhoods, four transition blocks, an SVD, then self-training of a linear map.

    It extends BRWCD. It is known only from a thesis abstract, so the equations are our reading.

    Args:
        tfidf: Weigh rare attributes up.
        hops: The reach of the attention (t).
        temperature: Of the attention's cosines (tau). A large one switches the attention off.
        attribute_neighbours: The similar attributes that each attribute can step to.
        attribute_stay: The chance of that step (eta). 0 switches the fourth block off.
        smoothing_hops: The features' main directions, summed over this many hops, are half of the embedding. With None
            it is the walk's alone.
        pretrain_epochs: The SVD is the pretraining, so none are needed.
        lr: Adam's learning rate.
        preset: ``paper`` changes the defaults to our plain reading of the abstract, with none of our additions. A
            setting that is given overrides either preset.

    Example:
        >>> graph = nl.Planted(60, 3, signal=2, homophily=0.95)
        >>> nl.fit(nl.AGRWNC(num_clusters=3, rank=8), graph, max_epochs=5).metrics["cluster/nmi"] > 0.8
        True
    """

    _: KW_ONLY
    attribute_share: Rate = 0.6
    rank: Count = 32
    tfidf: bool = True
    hops: Count = 2
    temperature: Positive = 0.2
    attribute_neighbours: Count = 10
    attribute_stay: Rate = 0.1
    smoothing_hops: Natural | None = 4
    pretrain_epochs: Natural = 0
    lr: Positive = 1e-3

    paper_settings: ClassVar = WalkClustering.paper_settings | {
        "attribute_share": 0.5,
        "rank": 128,
        "tfidf": False,
        "temperature": 0.5,
        "attribute_stay": 0.2,
        "smoothing_hops": None,
        "posterior_targets": False,
        "tolerance": 0.0,
    }

    def build(self, sizes: Sizes) -> None:
        self.transform = nn.Parameter(torch.eye(self.rank))
        # Centres that follow the gradient move far from the points, and the clusters collapse.
        self.build_centers(self.rank, trainable=False)

    def walk(self, adj: Csr, x: Csr, attribute_share: float) -> Csr:
        x = sparse(tfidf(x)) if self.tfidf else x
        parts = transitions.biased_blocks(adj, x, attribute_share, self.hub_bias)._replace(
            node_node=transitions.attentive_step(adj, x, self.hub_bias, self.hops, self.temperature),
            attribute_attribute=nearest_neighbours(x.T, self.attribute_neighbours, seed=self.seed).row_normalized(),
        )
        return transitions.enlarged(
            parts, attribute_share, 1 - self.attribute_stay, self.attribute_stay
        ).row_normalized()

    def _factorise(self, graph: Graph) -> Tensor:
        walked = super()._factorise(graph)
        if graph.x is None or self.smoothing_hops is None:
            return walked
        # Most steps go through attributes, so the edges have little effect on the walk.
        smoothed = smoothed_features(graph.x, graph.adj.binary(), self.smoothing_hops, self.rank, self.seed)
        both = torch.cat([Directions.fit(walked, self.rank)(walked), smoothed], dim=1)
        return Directions.fit(both, self.rank)(both)

    def cut(self, nodes: Tensor | None) -> Tensor:
        return self.inputs if nodes is None else self.inputs[nodes]

    def losses(self, nodes: Tensor | None) -> Losses:
        first = self.batch(nodes)
        z = F.normalize((first @ self.transform).float())
        return {"anchor": (z - first).square().sum(1).mean(), "clustering": self.clustering_term(z, nodes)}

    def embed(self) -> Tensor:
        return F.normalize(self.inputs @ self.transform.to(self.data_device))

    def step_bytes(self, nodes: int, edges: int) -> float:
        return max(super().step_bytes(nodes, edges) + 400 * edges, self.clustering_bytes(nodes))

    def move_centers(self, z: Tensor) -> None:
        centers = self.centers.to(z.device)
        self.centers.copy_(cluster_means(z, nearest_center(z, centers)[0], centers))
