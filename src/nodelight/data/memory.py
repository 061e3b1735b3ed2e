"""Graphs that are already Python objects."""

from typing import Any, Literal

import networkx
from torch.utils.data import Dataset

from nodelight.data.base import GraphData
from nodelight.data.pyg.conversion import without_hidden
from nodelight.data.pyg.sets import from_graphs, graphs_of
from nodelight.errors import InputError
from nodelight.io.formats.markup import from_networkx
from nodelight.io.graph_tables import GraphTables
from nodelight.io.inference.joining import check_ignored
from nodelight.io.options import Marks
from nodelight.io.reader import Reader


class InMemory(GraphData):
    """A PyG graph, data set or list of graphs, or a networkx graph. ``nl.fit`` wraps one in this by itself.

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
        from torch_geometric.data import Data, HeteroData, TemporalData

        name, graphs = "graph", self.graph if isinstance(self.graph, list | tuple) else [self.graph]
        if isinstance(self.graph, Dataset):
            name, graphs = str(getattr(self.graph, "name", type(self.graph).__name__)), graphs_of(self.graph)
        for graph in graphs:
            if not isinstance(graph, Data | HeteroData | TemporalData):
                raise InputError(
                    f"A {type(graph).__name__} is not a graph. Pass a datamodule such as nl.Files(edges=..., "
                    "nodes=...), a PyG Data, HeteroData or Dataset, or a networkx graph."
                )
        graphs, times = [without_hidden(graph, reader) for graph in graphs], [self.split_by] if self.split_by else []
        return from_graphs(graphs, name, reader, target=self.target, metapaths=self.metapaths, columns=times)


def as_datamodule(graph: Any) -> GraphData:
    """Return a datamodule as it is, and wrap any other graph in ``InMemory``."""
    return graph if isinstance(graph, GraphData) else InMemory(graph)
