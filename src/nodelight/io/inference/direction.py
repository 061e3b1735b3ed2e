"""From rows to edges, by one rule for the whole file: are the rows directed, and do their repeats add up?"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from nodelight.io.edge_rows import first_appearance
from nodelight.io.edge_table import EdgeTable, distinct_pairs, pair_keys
from nodelight.io.reader import Reader
from nodelight.io.tables.cells import as_arrow
from nodelight.io.tables.weights import scaled_weights

MIN_SHARE = 0.99
"""The share of rows that must have a mirror, or run one way, for a file to be a listing of pairs."""
SAMPLE_ROWS = 100_000


def settle_edges(reader: Reader, rows: EdgeTable, ids: pd.Index, stated: bool | None, why: str = "") -> EdgeTable:
    """Return the rows as edges, and add a note of what was decided.

    Args:
        rows: As the file has them, with any self-loops and weights of 0.
        ids: The nodes' ids.
        stated: Whether the format says that the edges are directed, if it says.
        why: The reason for ``stated``, if it is not the format.
    """
    if rows.weight is not None:
        weight, unit = scaled_weights(reader, rows.weight)
        rows = replace(rows, weight=weight, unit=unit)
    loops = rows.source == rows.target
    zeros = np.zeros_like(loops) if rows.weight is None else (rows.weight == 0) & ~loops
    edges = rows.keep(~(loops | zeros))
    if reader.rules.keeps_direction:
        edges, clauses = _direct_and_count(reader, edges, ids, stated, why)
    else:
        real, edges = len(edges), distinct_pairs(edges.num_nodes, edges.source, edges.target, edges.weight)
        clauses = ["read as undirected", _counted(real - len(edges), "repeated or reverse rows merged")]
    if zeros.any():
        edges.zero_pairs = np.stack([rows.source[zeros], rows.target[zeros]])
    clauses += [_counted(loops.sum(), "self-loops dropped"), _counted(zeros.sum(), "rows of weight 0 dropped")]
    reader.notes.append(f"{len(rows):,} edge rows, {'; '.join(filter(None, clauses))}.")
    return edges


def _direct_and_count(
    reader: Reader, edges: EdgeTable, ids: pd.Index, stated: bool | None, why: str
) -> tuple[EdgeTable, list[str]]:
    once, asked = "once" in (reader.repeats, reader.remembered.get("repeats")), reader.choice("directed")
    real = len(edges)
    if once:
        edges = _once(edges, edges.source << 32 | edges.target)
    mirrors = None if asked else _mirror_rows(edges)
    if mirrors is not None:
        edges, real = edges.keep(~mirrors), real - int(mirrors.sum())
        directed, why = False, "each has a mirror row"
    elif asked is not None:
        directed, why = asked, ""
    elif stated is not None:
        directed, why = stated, why or "the file says so"
    elif edges.relation is not None:
        directed, why = True, "they have relations"
    else:
        order = _one_way_order(edges, ids)
        directed, why = not order, order and f"all run one way {order}"
    if once and not directed:
        edges = _once(edges, pair_keys(edges.source, edges.target))
    edges = replace(edges, directed=directed)
    reader.columns |= {"directed": str(directed)} | ({"repeats": "once"} if once else {})
    distinct = edges.num_distinct
    if edges.relation is not None:
        pairs = edges.source << 32 | edges.target if directed else pair_keys(edges.source, edges.target)
        distinct = len(np.unique(_with_relation(edges, pairs)))
    way = f"read as {'directed' if directed else 'undirected'}{why and f', as {why}'}"
    repeats = "repeats count once (--data.repeats count)" if once else "repeats add up as weight (--data.repeats once)"
    return edges, [f"{way} (--data.directed {str(not directed).lower()})", _counted(real - distinct, repeats)]


def _counted(count: int, what: str) -> str:
    return f"{count:,} {what}" if count else ""


def _with_relation(edges: EdgeTable, keys: np.ndarray) -> np.ndarray:
    """Keys that also tell the rows of different relations apart."""
    if edges.relation is None:
        return keys
    return np.unique(keys, return_inverse=True)[1] * len(edges.relation_names) + edges.relation


def _once(edges: EdgeTable, keys: np.ndarray) -> EdgeTable:
    """The earliest row for each key and relation, with the largest weight, whatever the order of the rows."""
    keys = _with_relation(edges, keys)
    order = np.lexsort((keys,) if edges.time is None else (edges.time, keys))
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    if edges.weight is not None and len(edges):
        weight = edges.weight.copy()
        weight[order[starts]] = np.maximum.reduceat(edges.weight[order], starts)
        edges = replace(edges, weight=weight)
    return edges.keep(np.bincount(order[starts], minlength=len(edges)) > 0)


def _mirror_rows(edges: EdgeTable) -> np.ndarray | None:
    """The rows that only restate another in reverse, with its weight and time; or None, unless nearly all pair up."""
    backward = edges.source > edges.target
    if not len(edges) or 2 * min(backward.sum(), (~backward).sum()) < MIN_SHARE * len(edges):
        return None
    keys = pair_keys(edges.source, edges.target).view(np.uint64)
    for values in (edges.weight, edges.time, edges.relation, edges.split):
        if values is not None:
            keys = pd.util.hash_array(keys, categorize=False) + values.astype(np.float64).view(np.uint64)
    ahead, back = np.sort(keys[~backward]), np.sort(keys[backward])
    if np.array_equal(ahead, back):
        return backward
    # A row mirrors one other at most, or a log in which everyone replies would pass for a listing.
    earlier = np.arange(len(back)) - np.searchsorted(back, back)
    matched = earlier < np.searchsorted(ahead, back, "right") - np.searchsorted(ahead, back)
    if 2 * matched.sum() < MIN_SHARE * len(edges):
        return None
    mirrors = np.zeros(len(edges), bool)
    mirrors[np.flatnonzero(backward)[keys[backward].argsort(kind="stable")[matched]]] = True
    return mirrors


def _one_way_order(edges: EdgeTable, ids: pd.Index) -> str:
    """The order of the nodes in which nearly all rows run one way, as those of a listing of pairs do; or ""."""
    source, target, count = edges.source, edges.target, len(edges)
    rows = np.arange(count) if count <= SAMPLE_ROWS else np.random.default_rng(0).integers(count, size=SAMPLE_ROWS)

    def one_way(ascending: np.ndarray) -> bool:
        return max(ascending.sum(), (~ascending).sum()) >= MIN_SHARE * len(ascending)

    first, second = (as_arrow(ids[ends[rows]].astype("str")) for ends in (source, target))
    as_text = np.asarray(pc.less(first, second))
    lengths = np.asarray(pc.subtract(pc.binary_length(first), pc.binary_length(second)))
    if one_way(as_text) or one_way(np.where(lengths == 0, as_text, lengths < 0)):  # The latter puts 9 before 10.
        return "by id"
    if one_way(source[rows] < target[rows]):
        return "in the order of the nodes"
    ranks = [first_appearance(edges.num_nodes, source, target)]
    changes = np.r_[True, source[1:] != source[:-1]]
    if changes.sum() <= edges.num_nodes and np.bincount(starts := source[changes]).max() == 1:
        # Node by node, a listing gives the neighbours whose turn has not come yet.
        ranks.append(first_appearance(edges.num_nodes, starts, starts))
    return "by first appearance" if any(one_way(rank[source[rows]] < rank[target[rows]]) for rank in ranks) else ""
