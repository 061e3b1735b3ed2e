"""From the tables as they were read to the graph that a links method sees, and the links that are kept from it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import scipy.sparse
import torch

from nodelight.graph.attributed import PLAIN_RELATION, Graph
from nodelight.graph.kinds import Relation, RelationKey
from nodelight.graph.links.triples import TripleGraph
from nodelight.graph.sizes import Sizes
from nodelight.io.edge_table import EdgeTable, pair_keys
from nodelight.io.graph_tables import TEST, TRAIN, Attributes, GraphTables, Nodes, Typed
from nodelight.io.relations import RelationRows
from nodelight.io.tables.table import from_frame
from nodelight.tasks.holdout import HeldOut, hidden_count, latest_cut, with_non_edges
from nodelight.tasks.tensors import as_graph

SEPARATOR = "__"


def as_one_table(source: GraphTables) -> GraphTables:
    """Return a typed graph with all its kinds of node in one numbering, and its relations in one table of edges.

    A relation that only repeats another backwards is dropped, since it would give that one's hidden edges away.
    """
    if not isinstance(typed := source.edges, Typed):
        return _with_relations_between_kinds(source, typed)
    relations: dict[RelationKey, RelationRows] = {}
    for key, rows in _without_junctions(typed).items():
        mirrors = (own for other, own in relations.items() if other[::-2] == key[::2] and len(own) == len(rows))
        if not any((own.adjacency.T.astype(bool) != rows.adjacency.astype(bool)).nnz == 0 for own in mirrors):
            relations[key] = rows
    kinds = {kind: typed.nodes[kind] for key in relations for kind in key[::2]}
    sizes = [len(own.ids) for own in kinds.values()]
    first = dict(zip(kinds, np.cumsum([0, *sizes])))
    ids = [own.ids.astype("str") for own in kinds.values()]
    nodes = Nodes(ids[0].append(ids[1:]), _joined_attributes(kinds), _joined_matrices(kinds))
    nodes.types = pd.Index(list(kinds), dtype="str").repeat(sizes) if len(kinds) > 1 else None
    if any(own.names is not None for own in kinds.values()):
        names = [[""] * len(own.ids) if own.names is None else own.names for own in kinds.values()]
        nodes.names = pd.Index(np.concatenate(names, dtype=object), dtype="str")
    parts, is_bipartite = list(relations.values()), len(relations) == 1 and len(kinds) == 2
    edges = EdgeTable(
        len(nodes.ids),
        np.concatenate([rows.source + first[key[0]] for key, rows in relations.items()]),
        np.concatenate([rows.target + first[key[2]] for key, rows in relations.items()]),
        parts[0].weight if len(parts) == 1 else None,
        None if any(rows.time is None for rows in parts) else np.concatenate([rows.time for rows in parts]),
        directed=not is_bipartite,
    )
    if len(relations) > 1:
        middles = [key[1] for key in relations]
        edges.relation_names = [key[1] if middles.count(key[1]) == 1 else SEPARATOR.join(key) for key in relations]
        edges.relation = np.repeat(np.arange(len(parts)), [len(rows) for rows in parts])
    notes = [note for note in source.notes if not note.startswith("Meta-paths")]
    return GraphTables(source.name, nodes, edges.keep(edges.source != edges.target), notes, source.columns)


def _without_junctions(typed: Typed) -> dict[RelationKey, RelationRows]:
    """Make a relation of each kind whose nodes only pair two others, as a database's table of order lines does."""
    relations = dict(typed.relations)
    for kind in typed.nodes:
        keys = [key for key in typed.relations if kind in key[::2]]
        parts = [typed.relations[key] for key in keys if key[2] != kind]
        if kind == typed.target or not len(keys) == len(parts) == 2 or any(key not in relations for key in keys):
            continue
        if all(len(np.unique(rows.source)) == len(rows) for rows in parts):
            _, first, second = np.intersect1d(parts[0].source, parts[1].source, return_indices=True)
            shape, time = (parts[0].shape[1], parts[1].shape[1]), parts[0].time
            joined = RelationRows(
                shape, parts[0].target[first], parts[1].target[second], None, None if time is None else time[first]
            )
            relations = {key: rows for key, rows in relations.items() if key not in keys}
            relations[keys[0][2], kind, keys[1][2]] = joined
    return relations


def _with_relations_between_kinds(source: GraphTables, edges: EdgeTable) -> GraphTables:
    """If edges with no relations join several pairs of kinds, each pair of kinds is a relation."""
    kind = source.nodes.directory.node_type
    if edges.relation is not None or kind is None or source.nodes.types is None or edges.sides(kind) is not None:
        return source
    swap = (kind[edges.source] > kind[edges.target]) & (not edges.directed)
    first, second = np.where(swap, edges.target, edges.source), np.where(swap, edges.source, edges.target)
    names = list(source.nodes.types.unique())
    pairs, relation = np.unique(kind[first] * len(names) + kind[second], return_inverse=True)
    called = [SEPARATOR.join(names[end] for end in divmod(pair, len(names))) for pair in pairs]
    return replace(source, edges=replace(edges, source=first, target=second, relation=relation, relation_names=called))


def _joined_attributes(kinds: dict[str, Nodes]) -> Attributes | None:
    """One table, in which each kind's columns are called ``kind.column``."""
    tables = {kind: nodes.attributes for kind, nodes in kinds.items() if nodes.attributes and nodes.attributes.kept}
    if not tables:
        return None
    frames = [pd.DataFrame(index=range(len(nodes.ids))) for nodes in kinds.values()]
    for place, kind in enumerate(kinds):
        if kind in tables and (frame := tables[kind].table.to_frame(tables[kind].kept)) is not None:
            frames[place] = frame.add_prefix(f"{kind}.")
    lists = {
        field: [f"{kind}.{name}" for kind, own in tables.items() for name in getattr(own, field) if name in own.kept]
        for field in ("columns", "categorical", "kept", "wanted")
    }
    table = from_frame(pd.concat(frames, ignore_index=True), "the nodes")
    return replace(next(iter(tables.values())), table=table, **lists)  # type: ignore[arg-type]


def _joined_matrices(kinds: dict[str, Nodes]) -> scipy.sparse.csr_array | None:
    """The feature matrices along a diagonal, so that no two kinds share a feature."""
    blocks = [scipy.sparse.csr_array((len(own.ids), 0) if own.matrix is None else own.matrix) for own in kinds.values()]
    joined = scipy.sparse.block_diag(blocks, format="csr", dtype=np.float32)
    return joined if joined.shape[1] else None


def link_graph(edges: EdgeTable, node_type: np.ndarray | None) -> Graph:
    """Return the graph of these rows, with a relation for each name. One whose rows all run both ways is undirected."""
    graph = as_graph(edges, node_type)
    if edges.relation is not None and node_type is not None:
        graph.node_type = torch.from_numpy(node_type)
    for number, name in enumerate(edges.relation_names if edges.relation is not None else ()):
        own = edges.keep(np.asarray(edges.relation == number))
        source, target = own.source.astype(np.int64), own.target.astype(np.int64)
        is_mirrored = len(own) > 0 and np.isin(target << 32 | source, source << 32 | target).all()
        joins_kinds = node_type is not None and (node_type[source] != node_type[target]).any()
        directed = bool(edges.directed or joins_kinds) and not is_mirrored
        time = None if own.time is None else torch.tensor(own.time, device="cpu")
        key = PLAIN_RELATION[0], name, PLAIN_RELATION[2]
        first, second = torch.from_numpy(source), torch.from_numpy(target)
        graph.named_relations.append(Relation(key, graph.adj.shape, first, second, time=time, directed=directed))
    return graph


def link_sizes(sizes: Sizes, graph: Graph, nodes: Nodes) -> Sizes:
    """Return the sizes with the graph's kinds of node, and with the kinds that each relation joins."""
    if not graph.is_typed or nodes.types is None or graph.node_type is None:
        return sizes
    kinds, relations = list(nodes.types.unique()), []
    for own in graph.relations:
        ends = (graph.node_type[own.source] * len(kinds) + graph.node_type[own.target]).unique().tolist() or [0]
        relations += [(kinds[pair // len(kinds)], own.key[1], kinds[pair % len(kinds)]) for pair in ends]
    return sizes._replace(kinds=tuple((kind, sizes.num_features) for kind in kinds), relations=tuple(relations))


def hide_links(
    source: GraphTables, share: float | None, by_time: bool, seed: int
) -> tuple[Graph, HeldOut | None] | None:
    """Return the visible graph and what is held out, if the edges have relations or come with a split of their own.

    Of a published split, only the training rows are seen, and only the test rows are scored. A ``share`` replaces it.
    """
    edges, node_type = source.edges, source.nodes.directory.node_type
    assert isinstance(edges, EdgeTable)
    is_published = (
        not share and edges.split is not None and (edges.split == TEST).any() and (edges.split == TRAIN).any()
    )
    if edges.relation is None and not is_published:
        return None
    whole = link_graph(edges, node_type)
    if not share and not is_published:
        return whole, None
    distinct, slot = np.unique(_row_keys(edges, whole), return_inverse=True)
    if not share:
        assert edges.split is not None
        shown = edges.split <= TRAIN
        if edges.time is not None and edges.time[shown].max() > edges.time[edges.split == TEST].min():
            edges = replace(edges, time=None)  # The test rows are missing links, and not the log's next ones.
    elif by_time:
        assert edges.time is not None
        shown = edges.time < latest_cut(slot, edges.time, share)
    else:
        shown = np.random.default_rng(seed).permutation(len(distinct))[slot] >= hidden_count(share, len(distinct))
    # A relation that runs both ways in the whole table may not do so in the rows that are shown.
    keys = _row_keys(edges, graph := link_graph(edges.keep(shown), node_type))
    distinct, first = np.unique(keys, return_index=True)
    hidden = first[~np.isin(distinct, keys[shown])]
    ends = torch.from_numpy(np.stack([edges.source[hidden], edges.target[hidden]]).astype(np.int64))
    if share:  # As in ``among_known_nodes``.
        tested = (graph.adj.row_sums()[ends] > 0).all(dim=0)
    else:
        tested = torch.from_numpy(np.isin(keys[hidden], keys[edges.split == TEST]))
    relation = None if edges.relation is None else torch.from_numpy(edges.relation[hidden].astype(np.int64))
    held_out = HeldOut(
        ends, ends[:, :0], by_time=by_time, relation=relation, tested=tested, shown=torch.from_numpy(shown)
    )
    return graph, held_out if relation is not None else with_non_edges(
        held_out, whole.adj, edges.sides(node_type), seed
    )


def _row_keys(edges: EdgeTable, graph: Graph) -> np.ndarray:
    """A number for each row, which rows share if that graph takes them for one link."""
    if edges.relation is None:
        return pair_keys(edges.source, edges.target)
    return TripleGraph.of(graph).key(edges.source, edges.target, edges.relation.astype(np.int64))
