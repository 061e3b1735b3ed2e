"""DANEP: deep attributed network embedding by PPMI (Dong et al., 2021). This is our reading of its abstract."""

from dataclasses import KW_ONLY
from typing import Literal

from nodelight.graph.attributed import Graph
from nodelight.graph.features import Features, tfidf
from nodelight.graph.smoothing import smoothed_features
from nodelight.methods.base import Sizes
from nodelight.methods.embedding.base import Embedding, View
from nodelight.settings import Count, Natural


class DANEP(Embedding):
    """One auto-encoder reads the PPMI of the graph beside the PPMI of a graph of similar attributes.

    Args:
        neighbours: The similar nodes that each node links to in the attribute graph (k).
        smoothing_hops: Attributes are summed over this many hops before they are compared. 0 takes them as they are.
        graphs: Which of the two graphs to keep.
        ppmi: Without it, the auto-encoder reads the plain shares of visits.
    """

    _: KW_ONLY
    out_channels: Count = 128
    neighbours: Count = 10
    smoothing_hops: Natural = 1
    graphs: Literal["both", "topology", "attributes"] = "both"
    ppmi: bool = True

    def widths(self, sizes: Sizes) -> list[int]:
        return [self.profile_width * (2 if self.graphs == "both" else 1)]

    def prepare(self, graph: Graph) -> list[View]:
        graphs = [] if self.graphs == "attributes" else [graph.adj]
        if self.graphs != "topology":
            graphs.append(self.similar_nodes(self._compared(graph), self.neighbours, self.form))
        return [View([self.profiles(each, self.ppmi) for each in graphs], graphs)]

    def _compared(self, graph: Graph) -> Features:
        if not self.smoothing_hops:
            return tfidf(graph.features)
        if "smoothed" not in self.state:
            self.state["smoothed"] = smoothed_features(graph.features, graph.adj, self.smoothing_hops, 64, self.seed)
        return self.state["smoothed"]
