"""HANEP: DANEP for typed graphs (Dong et al., 2022). Known from its abstract; this is our reading."""

from dataclasses import KW_ONLY
from typing import ClassVar

import torch
from torch import Tensor

from nodelight.graph.attributed import Graph
from nodelight.graph.sizes import Sizes
from nodelight.graph.smoothing import smoothed_features
from nodelight.linalg.tensors import inverse
from nodelight.methods.surfing.reduced import ReducedEmbedding
from nodelight.methods.surfing.surfers import View
from nodelight.settings import Count, Natural, Positive, Weight

GUIDE_WIDTH = 32
TRUSTED_COSINE = 0.1
"""The mean cosine of neighbours' attributes from which those attributes are trusted in full."""


class HANEP(ReducedEmbedding):
    """An auto-encoder for the PPMI of the attribute graph, and one for that of each meta-path.

    Paper: Dong et al., 2022. It is known to us from its abstract, so the equations are our reading.

    Args:
        neighbours: The similar nodes that each node links to in the attribute graph (k).
        attributes: Whether to keep the attribute view.
        smoothing_hops: Attributes are summed over this many meta-path steps before they are compared.
        weigh_views: Scale each view's code by how well it agrees with those smoothed attributes. The less alike
            neighbours' attributes are, the more equal the weights.
        ppmi: Without it, the auto-encoders read the plain shares of visits.

    Example:
        >>> nl.fit(nl.HANEP(out_channels=8), nl.Planted(40, 2), max_epochs=2).embeddings.shape
        (40, 16)
    """

    _: KW_ONLY
    neighbours: Count = 10
    attributes: bool = True
    smoothing_hops: Natural = 3
    weigh_views: bool = True
    ppmi: bool = True
    pair_weight: Weight = 0.04
    # Hundreds of nodes can be alike along a meta-path, so telling them apart in a batch would only amplify noise.
    pair_temperature: Positive | None = None

    paper_settings: ClassVar = ReducedEmbedding.paper_settings | {"weigh_views": False, "pair_weight": 0.01}
    needs_features = False

    def widths(self, sizes: Sizes) -> list[int]:
        return [self.profile_width] * (max(1, sizes.num_metapaths) + (self.attributes and sizes.has_attributes))

    def views(self, graph: Graph) -> list[View]:
        views = [
            View([self.profiles(path, self.ppmi)], [path.topk_per_row(self.neighbours)]) for path in graph.metapaths
        ]
        views = views or [View([self.profiles(graph.adj, self.ppmi)], [graph.adj])]
        if graph.x is None:
            self.note("The graph has no features, so HANEP embeds its structure alone.")
        elif self.attributes:
            if "smoothed" not in self.state:
                self.state["trust"] = _trust(graph, self.seed)
            smoothed = self.smoothed(graph, self.smoothing_hops, GUIDE_WIDTH)
            compared = smoothed if self.smoothing_hops or self.tfidf else self.unsmoothed(graph)
            similar = self.similar_nodes(compared, self.neighbours, self.form)
            views.append(View([self.profiles(similar, self.ppmi)], [similar]))
        return views

    def combine(self, codes: list[Tensor]) -> Tensor:
        if self.weigh_views:
            guide = self.state.get("smoothed", torch.cat(codes, dim=1))  # Without attributes, the views guide.
            power = 2 * self.state.get("trust", 1.0)
            codes = [code * _alignment(code, guide) ** power for code in codes]
        return super().combine(codes)


def _trust(graph: Graph, seed: int) -> float:
    """How far the edges bear out the attributes, from 0 to 1. Noisy attributes must not weigh the paths."""
    attributes = smoothed_features(graph.features, graph.adj, 0, GUIDE_WIDTH, seed)
    cosines = (attributes * (graph.adj.row_normalized() @ attributes)).sum(1)
    linked = graph.adj.counts.count_nonzero().clamp(min=1)
    return float((cosines.sum() / linked / TRUSTED_COSINE).clamp(0, 1))


def _alignment(first: Tensor, second: Tensor) -> Tensor:
    """How alike two embeddings' similarities are, from 0 to 1: their linear kernel alignment."""
    return (first.T @ second).square().sum() * inverse((first.T @ first).norm() * (second.T @ second).norm())
