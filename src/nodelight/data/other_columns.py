"""The columns of the edges and of the other kinds of node, which are encoded only for a method that reads them."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import torch

from nodelight.data.encoding import Encoded, encode, used_columns
from nodelight.data.typed import as_relation
from nodelight.errors import InputError
from nodelight.graph.attributed import PLAIN_RELATION, Graph
from nodelight.graph.columns import FeatureColumn
from nodelight.graph.features import dense
from nodelight.graph.kinds import NodeKind, Relation, RelationKey
from nodelight.io.graph_tables import Attributes, GraphTables, Nodes, Typed
from nodelight.io.relations import RelationRows
from nodelight.io.tables.columns import MAX_CATEGORIES
from nodelight.io.tables.table import from_frame

AllColumns = bool | Literal["typed"]
"""Whether a method reads them: always, never, or only in a typed graph."""


class OtherColumns(NamedTuple):
    """The features of each other kind and of each relation's rows, and a digest of all that they were made from."""

    kinds: dict[str, Encoded]
    rows: dict[RelationKey, RelationRows]
    edges: dict[RelationKey, Encoded]
    fingerprint: str

    @property
    def encoding(self) -> dict[str, Any]:
        """What a trained model keeps, to encode another graph alike."""
        return {part: {name: own.encoding for name, own in getattr(self, part).items()} for part in ("kinds", "edges")}


def encode_others(source: GraphTables, saved: dict[str, Any] | None) -> OtherColumns:
    """Encode them as a trained model's graph was encoded, or else as suits this one."""
    edges, kinds = source.edges, {}
    if isinstance(edges, Typed):
        kinds, rows = {name: nodes for name, nodes in edges.nodes.items() if name != edges.target}, edges.relations
    else:
        shape = edges.num_nodes, edges.num_nodes
        listed = RelationRows(shape, edges.source, edges.target, edges.weight, edges.time, edges.columns)
        rows = {PLAIN_RELATION: source.listed or listed}
    tables: dict[str, dict[Any, Nodes]] = {
        "kinds": kinds,
        "edges": {key: _as_nodes(key, own) for key, own in rows.items()},
    }
    encoded: dict[str, dict[Any, Encoded]] = {part: {} for part in tables}
    fingerprint = ""
    for part, members in tables.items():
        if saved and set(saved[part]) != set(members):
            raise InputError(
                f"The model was trained on the {part} {list(saved[part])}, but this graph has {list(members)}."
            )
        for name, nodes in members.items():
            own = encode(nodes, saved and saved[part][name])
            own = encoded[part][name] = _with_identity(own, nodes, is_fitted=bool(saved)) if part == "kinds" else own
            fingerprint += "" if own.x is None else nodes.fingerprint(used_columns(own.encoding))
    return OtherColumns(encoded["kinds"], rows, encoded["edges"], fingerprint)


def with_others(graph: Graph, others: OtherColumns, source: GraphTables) -> Graph:
    """Return the graph with those features. The rows of edges that are held out stay out."""
    kinds = {
        name: NodeKind(kind.num_nodes, others.kinds[name].x, others.kinds[name].columns)
        for name, kind in graph.other_kinds.items()
    }
    relations = {relation.key: relation for relation in graph.named_relations}
    for key, (x, *_) in others.edges.items():
        if x is not None and (key in relations or not relations):
            directed = isinstance(source.edges, Typed) or source.listed is not None or source.edges.directed
            listed = replace(as_relation(key, others.rows[key]), x=dense(x), directed=directed)
            relations[key] = _still_shown(listed, relations.get(key) or graph.relations[0])
    return replace(graph, other_kinds=kinds, named_relations=list(relations.values()))


def _with_identity(own: Encoded, nodes: Nodes, is_fitted: bool) -> Encoded:
    """A kind with few nodes and no columns, such as venues, is a category: each of its ids becomes a flag."""
    encoding, ids = own.encoding, nodes.ids.astype("str")
    if not is_fitted and own.x is None and 0 < len(ids) <= MAX_CATEGORIES:
        encoding = encoding | {"ids": sorted(ids)}
    if not (known := encoding.get("ids")):
        return own
    codes = torch.from_numpy(pd.Index(known).get_indexer(ids))
    x = (codes[:, None] == torch.arange(len(known), device="cpu")).float()
    return Encoded(
        x, [f"id: {name}" for name in known], [FeatureColumn("id", "category", slice(0, len(known)))], encoding
    )


def _still_shown(listed: Relation, shown: Relation) -> Relation:
    adj, width = shown.adj, listed.shape[1]
    kept = torch.isin(listed.source * width + listed.target, adj.row * width + adj.col)
    if listed.time is not None and shown.time is not None and len(shown):
        kept &= listed.time <= shown.time.max()
    return listed.keep(kept)


def _as_nodes(key: RelationKey, rows: RelationRows) -> Nodes:
    """A relation's rows as a node table, so that the same rules encode their columns."""
    attributes = None
    if rows.columns is not None:
        table = from_frame(rows.columns, f"the edges of {' '.join(key)}")
        attributes = Attributes(table, table.columns)
    return Nodes(pd.RangeIndex(len(rows)), attributes, None if rows.matrix is None else np.asarray(rows.matrix))
