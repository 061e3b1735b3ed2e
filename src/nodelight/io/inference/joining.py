"""Edge rows and node tables, joined by id into one graph."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nodelight.errors import InputError, listing
from nodelight.io.edge_rows import EdgeRows
from nodelight.io.edge_table import EdgeTable
from nodelight.io.graph_tables import GraphTables, Nodes
from nodelight.io.inference import typed_ends
from nodelight.io.inference.direction import settle_edges
from nodelight.io.inference.edges import read_edges
from nodelight.io.inference.kinds import side_of, two_kinds
from nodelight.io.inference.nodes import (
    NodeTable,
    find_id_column,
    node_table,
    read_nodes,
    settle_lone_nodes,
    settle_nodes,
)
from nodelight.io.inference.unknown_ids import with_unknown_ids
from nodelight.io.inference.window import in_window
from nodelight.io.reader import Reader
from nodelight.io.tables.ids import index_in
from nodelight.io.tables.table import Table, stack


def read_tables(reader: Reader, name: str, edges: Any, nodes: Any) -> GraphTables:
    """Read the edges, unless they are rows already, and join them to any node tables."""
    sources = {"nodes": nodes, "target nodes": reader.target_nodes}
    tables = [None if source is None else node_table(reader, source, role) for role, source in sources.items()]
    columns = [pd.Index(table.text(find_id_column(reader, table))) for table in tables if table is not None]
    if not isinstance(rows := edges, EdgeRows):
        rows = read_edges(reader, edges, columns[0].append(columns[1:]) if columns else None)
    rows = in_window(reader, rows)
    headers = tuple(end.column for end in rows.ends if rows.table.has_header)
    rows, keyed = _with_kinds(reader, rows)
    own = typed_ends.node_kind_column(reader, tables[0], keyed.linked) if keyed and tables[0] is not None else None
    first, second = (None if t is None else settle_nodes(reader, t, rows.linked, headers, own) for t in tables)
    _check_named_columns(reader, rows, [nodes for nodes in (first, second) if nodes])
    if first is not None:
        reader.columns["id"] = first.id_column
    if keyed is not None and (joined := _join_kinds(reader, keyed, first, own)):
        return graph_tables(reader, name, rows, *joined)
    kinds = None if keyed else two_kinds(reader, rows, first)
    if kinds is None:
        return graph_tables(reader, name, rows, *_join(reader, rows, [(rows.linked, first)]))
    return graph_tables(reader, name, rows, *_join_two_kinds(reader, rows, kinds, first, second))


def read_table_alone(reader: Reader, name: str, source: Any) -> GraphTables:
    """Read a node table as a graph with no edges."""
    if reader.target_nodes is not None:
        raise InputError("target_nodes is the table of a second kind of node, which needs edges. Add --data.edges.")
    listed = settle_lone_nodes(reader, node_table(reader, source))
    reader.columns["id"] = listed.id_column
    nodes = read_nodes(reader, listed._replace(table=listed.table.without(listed.id_column)))
    reader.notes.append("No edges were given, so only the columns describe the nodes (--data.edges).")
    ends = np.zeros(0, np.int64)
    edges = EdgeTable(len(nodes.ids), ends, ends, directed=bool(reader.choice("directed")))
    return GraphTables(name, nodes, edges, reader.notes, reader.columns)


def graph_tables(reader: Reader, name: str, rows: EdgeRows, nodes: Nodes, ends: list[np.ndarray]) -> GraphTables:
    """Return the graph, given where among the nodes each row's ends are. A row with an end of -1 is dropped."""
    edges = EdgeTable(len(nodes.ids), ends[0], ends[1], rows.weight, rows.time, columns=rows.columns, split=rows.split)
    if rows.relation is not None:
        codes, names = pd.factorize(rows.relation, sort=True)
        edges.relation, edges.relation_names = codes, names.tolist()
    nodes.rules = reader.rules
    edges = edges.keep((ends[0] >= 0) & (ends[1] >= 0))
    has_sides = nodes.types is not None and edges.sides(nodes.directory.node_type) is not None
    stated = (False, "all join the two kinds") if has_sides else (rows.directed, "")
    return GraphTables(name, nodes, settle_edges(reader, edges, nodes.ids, *stated), reader.notes, reader.columns)


def check_ignored(reader: Reader, tables: GraphTables) -> None:
    """Refuse a name in ``ignore`` that none of the graph's tables had."""
    attributes, others = tables.nodes.attributes, getattr(tables.edges, "columns", None)
    columns = [*(attributes.table.columns if attributes else ()), *(() if others is None else others.columns)]
    reader.check_ignored(attributes.table.name if attributes else tables.name, columns)


def _join(
    reader: Reader, rows: EdgeRows, kinds: list[tuple[pd.Index, NodeTable | None]], names: tuple[str, ...] = ()
) -> tuple[Nodes, list[np.ndarray]]:
    """The nodes, one kind after the other, and each row's two positions among them.

    Args:
        kinds: For each kind of node, the ids that the edges name, and its table if it has one.
        names: What the kinds are called, if there are two.
    """
    ids, places, parts = list[pd.Index](), [], list[Table | int]()
    for linked, nodes in kinds:
        own, at = (linked, np.arange(len(linked))) if nodes is None else with_unknown_ids(reader, rows, linked, nodes)
        parts += [len(own)] if nodes is None else [nodes.table.without(nodes.id_column), len(own) - len(nodes.ids)]
        places.append(np.where(at < 0, -1, at + sum(map(len, ids))))
        ids.append(own)
    everyone, listed = ids[0].append(ids[1:]), [nodes for _, nodes in kinds if nodes is not None]
    members = read_nodes(reader, NodeTable(stack(parts), listed[0].id_column, everyone)) if listed else Nodes(everyone)
    if not names:
        return members, [places[0][end.codes] for end in rows.together]
    members.types = pd.Index(names, dtype="str").repeat([len(own) for own in ids])
    return members, [at[end.codes] for at, end in zip(places, rows.apart)]


def _with_kinds(reader: Reader, rows: EdgeRows) -> tuple[EdgeRows, EdgeRows | None]:
    """The rows, and the same with ``type:id`` for their ends if columns give the ends several kinds each."""
    if not (columns := typed_ends.kind_columns(reader, rows)):
        return rows, None
    first, second = (rows.table.text(column).unique() for column in columns)
    if len(first) == len(second) == 1 and first[0] and second[0]:
        ends = rows.ends[0]._replace(kind=first[0]), rows.ends[1]._replace(kind=second[0])
        if reader.target_nodes is not None or first[0] == second[0]:
            return replace(rows, ends=ends, two_kinds=first[0] != second[0]), None
    if reader.target_nodes is not None:
        raise InputError(f"{rows.table.name} has several kinds of node. List them in one table, with a column type.")
    return rows, typed_ends.keyed_rows(rows, columns)


def _join_kinds(
    reader: Reader, keyed: EdgeRows, listed: NodeTable | None, column: str | None
) -> tuple[Nodes, list[np.ndarray]] | None:
    """The join by ``type:id``; or None if the node table, with no ``column`` of kinds, has one row for several."""
    if listed is not None and (listed := typed_ends.keyed_nodes(listed, keyed.linked, column)) is None:
        reader.notes.append(
            "The edges give some ids several types, but the node table has no column type: one id is one node."
        )
        return None
    nodes, ends = _join(reader, keyed, [(keyed.linked, listed)])
    nodes.types, nodes.ids = typed_ends.split_keys(nodes.ids)
    counts = listing(f"{count:,} {kind}" for kind, count in nodes.types.value_counts(sort=False).items())
    reader.notes.append(f"Kinds of node: {counts} (--data.bipartite false makes them one).")
    return nodes, ends


def _join_two_kinds(
    reader: Reader, rows: EdgeRows, kinds: tuple[str, str], first: NodeTable | None, second: NodeTable | None
) -> tuple[Nodes, list[np.ndarray]]:
    side = 0 if first is None else side_of(first, rows, kinds, default=None if second is None else 0)
    if side is None and second is None:  # One table lists both kinds, whose ids differ.
        nodes, ends = _join(reader, rows, [(rows.linked, first)])
        nodes.types = pd.Index(np.where(index_in(nodes.ids, rows.apart[1].ids) < 0, *kinds), dtype="str")
    else:
        tables = (second, first) if side else (first, second)
        nodes, ends = _join(reader, rows, [(end.ids, table) for end, table in zip(rows.apart, tables)], kinds)
    counts = " and ".join(f"{np.sum(nodes.types == kind):,} {kind}" for kind in kinds)
    reader.notes.append(f"Two kinds of node: {counts} (--data.bipartite false).")
    return nodes, ends


def _check_named_columns(reader: Reader, rows: EdgeRows, tables: list[NodeTable]) -> None:
    if not tables and (reader.label or (reader.name_column and not reader.is_off("name"))):
        raise InputError("label and name_column name columns of a node table, but none was given. Add --data.nodes.")
    for end in rows.ends:
        # One file may be both tables, and its column of managers an end that is not wanted as a feature too.
        if not any(nodes.table.find([end.column]) not in (None, nodes.id_column) for nodes in tables):
            reader.refuse_ignored(rows.table.name, end.column, "an end of the edges")
