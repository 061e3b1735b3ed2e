"""A graph without the columns that the user has told a run to ignore, for keeping it on disk."""

from dataclasses import replace

from nodelight.io.graph_tables import GraphTables, Nodes, Typed
from nodelight.io.tables.cells import Cells


def without_ignored(tables: GraphTables) -> GraphTables:
    """Return the same graph, with only those columns of its node tables that a run may use."""
    if isinstance(edges := tables.edges, Typed):
        edges = replace(edges, nodes={kind: _trimmed(nodes) for kind, nodes in edges.nodes.items()})
        return replace(tables, nodes=edges.nodes[edges.target], edges=edges)
    return replace(tables, nodes=_trimmed(tables.nodes))


def _trimmed(nodes: Nodes) -> Nodes:
    attributes, target = nodes.attributes, nodes.target
    if attributes is not None:
        attributes = replace(attributes, table=attributes.table.only(attributes.kept))
    if target is not None and (cells := target.cells) is not None:
        target = replace(target, cells=Cells(cells.table.only([cells.column]), cells.column))
    return replace(nodes, attributes=attributes, target=target)
