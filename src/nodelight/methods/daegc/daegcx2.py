"""DAEGC-X²: DAEGC with feature similarity. Known from a thesis abstract alone; the equations are our reading."""

from dataclasses import KW_ONLY
from typing import ClassVar

from nodelight.graph.attributed import Graph
from nodelight.graph.features import unit_rows
from nodelight.graph.neighbours import Form
from nodelight.graph.proximity import proximity_on_edges
from nodelight.graph.smoothing import smoothed_features
from nodelight.linalg.products import row_dots
from nodelight.methods.daegc.daegc import DAEGC, Inputs
from nodelight.settings import Count, Share, Weight


class DAEGCX2(DAEGC):
    """Puts the cosine of two nodes' features into their attention, and attends over a network of similar nodes too.

    With ``similarity_weight`` and ``network_share`` both 0, it is DAEGC exactly.

    It is known only from a thesis abstract, so the equations are our reading.

    Args:
        similarity_weight: Of the cosine beside the proximity, on the graph's own edges (beta). With
            ``main_directions`` it is a multiple of that proximity.
        network_share: Of the similarity network in each layer's output (lambda).
        neighbours: The similar nodes that each node links to in that network (K). They are compared by their features
            summed over ``smoothing_hops``, with ``main_directions`` or without.
        form: The neighbour search. ``auto`` is exact up to 20,000 nodes (500,000 on a GPU).

    Example:
        >>> graph = nl.Planted(60, 3, signal=2, homophily=0.95)
        >>> nl.fit(nl.DAEGCX2(num_clusters=3), graph, max_epochs=10).metrics["cluster/nmi"] > 0.8
        True
    """

    _: KW_ONLY
    similarity_weight: Weight = 1.0
    network_share: Share = 0.2
    neighbours: Count = 10
    form: Form = "auto"

    paper_settings: ClassVar = DAEGC.paper_settings | {"smoothing_hops": 0, "form": "exact"}

    @property
    def shares(self) -> tuple[float, ...]:
        return (1 - self.network_share, self.network_share) if self.network_share else (1.0,)

    def prepare(self, graph: Graph) -> Inputs:
        x, (near,), target = super().prepare(graph)
        if self.similarity_weight:
            unit = unit_rows(x)
            cosines = row_dots(unit, unit, near.row, near.col).clamp(min=0).masked_fill(near.row == near.col, 1)
            # Unscaled, the cosines of many neighbours would outweigh a node's self-loop and the edges' weights.
            scale = near.values if self.main_directions else 1
            near = near.with_values(near.values + self.similarity_weight * scale * cosines)
        if not self.network_share:
            return Inputs(x, (near,), target)
        compared = (
            smoothed_features(graph.features, graph.adj, self.smoothing_hops, 32, self.seed)
            if self.smoothing_hops and not self.main_directions
            else x
        )
        network = self.similar_nodes(compared, self.neighbours, self.form).with_diagonal()
        return Inputs(x, (near, proximity_on_edges(network.row_normalized(), self.hops)), target)
