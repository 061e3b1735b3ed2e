"""What a network's shape may depend on."""

from typing import NamedTuple

from nodelight.graph.attributed import Graph
from nodelight.graph.kinds import RelationKey
from nodelight.graph.messages import feature_sources, with_reverses
from nodelight.linalg.csr import Features


class Sizes(NamedTuple):
    """The sizes of the training graph. They are checkpointed, so a network is rebuilt without that graph.

    Args:
        num_nodes: The number of nodes.
        num_edges: The number of undirected edges.
        num_features: The width of the features, or of the structural ones that a method gets in their place.
        num_classes: 0 for an unsupervised method, which never sees them.
        num_metapaths: 0 unless the graph is typed.
        has_attributes: Whether the graph has features of its own.
        multilabel: Whether a node may have several labels.
        weighted: Whether the edges' weights differ.
        kinds: For a typed graph, each kind of node and its own number of features. The first kind gets the answers.
        relations: For a typed graph, the source kind, the name and the target kind of each relation.
        num_edge_features: 0 unless the edges have features and the method ``uses_all_columns``.

    Example:
        >>> nl.fit(nl.WVRN(), nl.Planted(60, 3)).method.sizes.num_classes
        3
    """

    num_nodes: int
    num_edges: int
    num_features: int
    num_classes: int
    num_metapaths: int
    has_attributes: bool
    multilabel: bool
    weighted: bool
    kinds: tuple[tuple[str, int], ...] = ()
    relations: tuple[RelationKey, ...] = ()
    num_edge_features: int = 0

    @property
    def metadata(self) -> tuple[list[str], list[RelationKey]]:
        """The node types and edge types of ``Graph.to_pyg()`` on a typed graph, as PyG's layers take them."""
        return [name for name, _ in self.kinds], with_reverses(self.relations)

    @property
    def widths(self) -> dict[str, int]:
        """The number of features that each kind has in ``Graph.to_pyg()``, on a typed graph."""
        own = dict(self.kinds) | {name: self.num_features for name, _ in self.kinds[:1]}
        widths = {name: width for name, width in own.items() if width}
        for name, key in feature_sources(widths, self.metadata[1]).items():
            widths[name] = widths[key[0]]
        return {name: widths.get(name, 1) for name in own}

    @classmethod
    def of(cls, graph: Graph, supervised: bool) -> "Sizes":
        """Measure a graph. Its labels count only for a ``supervised`` task."""
        return cls(
            num_nodes=graph.num_nodes,
            num_edges=graph.num_edges,
            num_features=_width(graph.x),
            num_classes=graph.num_classes if supervised else 0,
            num_metapaths=len(graph.metapaths),
            has_attributes=graph.x is not None,
            multilabel=supervised and graph.y is not None and graph.y.dim() == 2,
            weighted=bool((graph.adj.values != graph.adj.values[:1]).any()),
            kinds=tuple((name, _width(kind.x)) for name, kind in graph.kinds.items() if graph.is_typed),
            relations=tuple(relation.key for relation in graph.named_relations if graph.is_typed),
            num_edge_features=max((_width(relation.x) for relation in graph.named_relations), default=0),
        )


def _width(x: Features | None) -> int:
    return 0 if x is None else x.shape[1]
