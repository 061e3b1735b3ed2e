"""DANEP: deep attributed network embedding by PPMI (Dong et al., 2021). This is our reading of its abstract."""

from dataclasses import KW_ONLY
from typing import ClassVar

from nodelight.graph.attributed import Graph
from nodelight.graph.sizes import Sizes
from nodelight.methods.surfing.reduced import ReducedEmbedding
from nodelight.methods.surfing.surfers import TwoGraphSurfer, View
from nodelight.settings import Count


class DANEP(ReducedEmbedding, TwoGraphSurfer):
    """One auto-encoder reads the PPMI of the graph beside the PPMI of a graph of similar attributes.

    Paper: Dong et al., 2021. It is known to us from its abstract, so the equations are our reading.

    Example:
        >>> nl.fit(nl.DANEP(out_channels=8), nl.Planted(40, 2), max_epochs=2).embeddings.shape
        (40, 8)
    """

    _: KW_ONLY
    out_channels: Count = 128

    paper_settings: ClassVar = ReducedEmbedding.paper_settings | {"pair_weight": 0.01}

    def widths(self, sizes: Sizes) -> list[int]:
        return [self.profile_width * (2 if self.graphs == "both" else 1)]

    def views(self, graph: Graph) -> list[View]:
        return [self.view(graph)]
