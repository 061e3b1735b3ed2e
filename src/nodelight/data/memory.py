"""Graphs that are already Python objects."""

import copy
from dataclasses import replace
from typing import Any, Literal

import networkx

from nodelight.data.base import GraphData
from nodelight.data.pyg import from_data, from_hetero_data
from nodelight.errors import InputError
from nodelight.io.formats.markup import from_networkx
from nodelight.io.graph_tables import GraphTables
from nodelight.io.inference.joining import check_ignored
from nodelight.io.options import Marks
from nodelight.io.reader import Reader


class InMemory(GraphData):
    """A PyG ``Data`` or ``HeteroData``, or a networkx graph. ``nl.fit`` wraps one in this by itself.

    Args:
        label: The networkx node attribute that holds the class.
        ignore: Private attributes, of nodes or of edges. They play no role, and reach no file that is written.
        missing: Further values of networkx attributes that mean unknown.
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
    missing: Marks = None

    def read(self, columns: dict[str, str]) -> GraphTables:
        settings = {name: getattr(self, name) for name in ("label", "ignore", "missing", "directed", "repeats")}
        reader = Reader(**settings, remembered=columns)
        tables = self._read(reader)
        check_ignored(reader, tables)
        return tables

    def _read(self, reader: Reader) -> GraphTables:
        if isinstance(self.graph, networkx.Graph):
            return from_networkx(self.graph, self.graph.name or "graph", reader)
        from torch_geometric.data import Data, HeteroData

        if isinstance(self.graph, HeteroData):
            tables = from_hetero_data(_without_hidden(self.graph, reader), "graph", reader, self.target, self.metapaths)
            return replace(tables, columns=reader.columns)
        if isinstance(self.graph, Data):
            return from_data(_without_hidden(self.graph, reader), "graph", reader)
        raise InputError(
            f"A {type(self.graph).__name__} is not a graph. Pass a datamodule such as nl.Files(edges=..., nodes=...), "
            "a PyG Data or HeteroData, or a networkx graph."
        )


def _without_hidden(data: Any, reader: Reader) -> Any:
    """A shallow copy of a PyG graph, without its ignored attributes."""
    data = copy.copy(data)
    for store in data.node_stores:
        store.num_nodes = store.num_nodes  # PyG may count them by an attribute that is about to go.
    for store in data.stores:
        for key in list(filter(reader.is_hidden, store.keys())):
            del store[key]
    return data


def as_datamodule(graph: Any) -> GraphData:
    """Return a datamodule as it is, and wrap any other graph in ``InMemory``."""
    return graph if isinstance(graph, GraphData) else InMemory(graph)
