"""Graphs that are already Python objects."""

from typing import Any, Literal

import networkx

from nodelight.data.base import GraphData
from nodelight.data.pyg import from_data, from_hetero_data
from nodelight.errors import InputError
from nodelight.io.formats.markup import from_networkx
from nodelight.io.graph_tables import GraphTables
from nodelight.io.reader import Reader


class InMemory(GraphData):
    """A PyG ``Data`` or ``HeteroData``, or a networkx graph. ``nl.fit`` wraps one in this by itself.

    Args:
        label: The networkx node attribute that holds the class.
        ignore: networkx node attributes that are not features.
        target: The node type of a ``HeteroData`` to work on.
        metapaths: The meta-paths of a ``HeteroData``.
        directed: Whether an edge runs one way. By default the graph decides, by the rule for files.
        repeats: Whether repeated edges ``count`` and add up as weight, or count only ``once``.

    Example:
        >>> nl.InMemory(networkx.karate_club_graph(), label="club").dataset.class_names
        ['Mr. Hi', 'Officer']
    """

    graph: Any
    label: str | None = None
    ignore: str | list[str] | None = None
    target: str | None = None
    metapaths: str | list[str] | None = None
    directed: bool | None = None
    repeats: Literal["count", "once"] = "count"

    def read(self, columns: dict[str, str]) -> GraphTables:
        reader = Reader(
            label=self.label, ignore=self.ignore, directed=self.directed, repeats=self.repeats, remembered=columns
        )
        if isinstance(self.graph, networkx.Graph):
            return from_networkx(self.graph, self.graph.name or "graph", reader)
        from torch_geometric.data import Data, HeteroData

        if isinstance(self.graph, HeteroData):
            return from_hetero_data(self.graph, "graph", reader, self.target, self.metapaths)
        if isinstance(self.graph, Data):
            return from_data(self.graph, "graph", reader)
        raise InputError(
            f"A {type(self.graph).__name__} is not a graph. Pass a datamodule such as nl.Files(edges=..., nodes=...), "
            "a PyG Data or HeteroData, or a networkx graph."
        )


def as_datamodule(graph: Any, edge_index: Any = None, **edges: Any) -> GraphData:
    """Return a datamodule as it is, and wrap any other graph in ``InMemory``. With ``edge_index``, it is ``x``."""
    if edge_index is not None:
        from torch_geometric.data import Data

        graph = Data(graph, edge_index, **edges)
    return graph if isinstance(graph, GraphData) else InMemory(graph)
