"""Nodes and edges that each carry their own attributes, as networkx, GraphML, GEXF and JSON hold them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nodelight.errors import InputError
from nodelight.io import limits
from nodelight.io.graph_tables import GraphTables
from nodelight.io.inference import roles
from nodelight.io.inference.edges import read_edges
from nodelight.io.inference.joining import read_tables
from nodelight.io.reader import Reader
from nodelight.io.tables.table import from_frame, plain

Values = dict[str, Any]
ID, SOURCE, TARGET = "node id", "source node", "target node"


def from_records(
    reader: Reader,
    name: str,
    nodes: list[tuple[Any, Values]],
    edges: list[tuple[Any, Any, Values]],
    directed: bool | None,
) -> GraphTables:
    """Read attributes as the columns of a node table and of an edge table. A node's vector becomes several columns.

    Args:
        nodes: Each node's id and attributes.
        edges: Each edge's two ids and attributes.
        directed: What the format says of direction, if it says anything.
    """
    if not nodes or not edges:
        raise InputError(f"{name} has no {'edges' if nodes else 'nodes'}.")
    for role in ("label", "weight", "time", "relation", "name"):
        for column in reader.asked(role):
            reader.refuse_ignored(name, column, f"the {role}")
    node_frame = _frame(reader, f"The node table of {name}", [values for _, values in nodes])
    node_frame.insert(0, ID, [str(node) for node, _ in nodes])
    edge_frame = _frame(reader, f"The edge table of {name}", [_scalars(values) for *_, values in edges])
    if not reader.rules.infers_keys:  # The weight then has one name, and need not be there.
        edge_frame = edge_frame.filter([reader.weight_column or "weight"])
        reader = replace(reader, weight_column=next(iter(edge_frame), None))
    weight = reader.weight_column or next((column for column in edge_frame if plain(column) in roles.WEIGHT), "weight")
    if weight in edge_frame and edge_frame[weight].notna().any():
        edge_frame[weight] = edge_frame[weight].fillna(1)
    ends = pd.DataFrame([(str(source), str(target)) for source, target, _ in edges], columns=[SOURCE, TARGET])
    two_kinds = _orient(reader, node_frame, ends)
    reader = replace(reader, id_column=ID, source_column=SOURCE, target_column=TARGET)
    edge_table = from_frame(pd.concat([ends, edge_frame], axis=1), f"the edges of {name}", reader.rules)
    rows = replace(read_edges(reader, edge_table, pd.Index(node_frame[ID])), directed=directed, two_kinds=two_kinds)
    rows = replace(rows, ends=(rows.ends[0]._replace(kind="source"), rows.ends[1]._replace(kind="target")))
    # These two roles are this module's own, and a later table must not be searched for them.
    del reader.columns["source"], reader.columns["target"]
    node_frame = node_frame.drop(columns="bipartite") if two_kinds else node_frame
    return read_tables(reader, name, rows, from_frame(node_frame, f"the nodes of {name}", reader.rules))


def _frame(reader: Reader, name: str, records: list[Values]) -> pd.DataFrame:
    hidden = set(filter(reader.is_hidden, set().union(*records)))
    rows = [_flattened(reader, values, hidden) for values in records]
    limits.check_table(name, len(rows), len(set().union(*rows)))
    return pd.DataFrame(rows, index=range(len(rows)))


def _scalars(values: Values) -> Values:
    return {
        key: value
        for key, value in values.items()
        if getattr(value, "ndim", 0) == 0 and not isinstance(value, list | tuple)
    }


def _flattened(reader: Reader, values: Values, hidden: set[str]) -> Values:
    flat: Values = {}
    for key, value in values.items():
        is_list = isinstance(value, list | tuple | set) and reader.rules.infers_column_kinds
        if key in hidden:
            continue
        if is_list and all(isinstance(item, str) for item in value):
            flat[key] = "|".join(sorted(value))
        elif isinstance(value, list | tuple) or (hasattr(value, "__array__") and not np.isscalar(value)):
            flat |= {f"{key} {index}": item for index, item in enumerate(np.asarray(value).ravel().tolist())}
        elif not isinstance(value, dict) and value is not None:
            flat[key] = value
    return flat


def _orient(reader: Reader, nodes: pd.DataFrame, ends: pd.DataFrame) -> bool:
    """If networkx's ``bipartite`` attribute parts the two ends of every edge, make its 0s the sources."""
    if "bipartite" not in nodes or reader.choice("bipartite") is False or not nodes["bipartite"].isin([0, 1]).all():
        return False
    second = ends.isin(set(nodes.loc[nodes["bipartite"] == 1, ID]))
    if (second[SOURCE] == second[TARGET]).any():
        return False
    ends.loc[second[SOURCE]] = ends.loc[second[SOURCE], [TARGET, SOURCE]].to_numpy()
    return True
