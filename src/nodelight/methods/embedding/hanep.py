"""HANEP: DANEP for typed graphs (Dong et al., 2022). Known from its abstract; this is our reading."""

from dataclasses import KW_ONLY

from nodelight.graph.attributed import Graph
from nodelight.graph.features import tfidf
from nodelight.methods.base import Sizes
from nodelight.methods.embedding.base import Embedding, View
from nodelight.settings import Count


class HANEP(Embedding):
    """An auto-encoder for the PPMI of the attribute graph, and one for that of each meta-path.

    Args:
        neighbours: The similar nodes that each node links to in the attribute graph (k).
        attributes: Whether to keep the attribute view.
        ppmi: Without it, the auto-encoders read the plain shares of visits.
    """

    _: KW_ONLY
    neighbours: Count = 10
    attributes: bool = True
    ppmi: bool = True

    needs_features = False

    def widths(self, sizes: Sizes) -> list[int]:
        return [self.profile_width] * (max(1, sizes.num_metapaths) + (self.attributes and sizes.has_attributes))

    def prepare(self, graph: Graph) -> list[View]:
        views = [View([self.profiles(path, self.ppmi)], [path.strongest(self.neighbours)]) for path in graph.metapaths]
        views = views or [View([self.profiles(graph.adj, self.ppmi)], [graph.adj])]
        if graph.x is None:
            self.note("The graph has no features, so HANEP embeds its structure alone.")
        elif self.attributes:
            similar = self.attribute_graph(tfidf(graph.x), self.neighbours)
            views.append(View([self.profiles(similar, self.ppmi)], [similar]))
        return views
