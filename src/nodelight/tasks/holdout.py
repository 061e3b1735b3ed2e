"""Link prediction: hide some edges before anything sees them, then rank them against as many non-edges."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nodelight.errors import InputError
from nodelight.io.edge_table import EdgeTable
from nodelight.io.graph_tables import Nodes
from nodelight.linalg.csr import Csr
from nodelight.linalg.randomness import generator, sample_rows


class HeldOut(NamedTuple):
    """The edges that are kept from a method.

    Args:
        edges: ``[2, P]``.
        non_edges: As many sampled pairs to rank them against, unless the edges have relations.
        members: If the second ends are of another node type, the embedded nodes that each still links to.
        by_time: Whether the hidden edges are the latest, rather than a random share.
        scored: If only some of the hidden edges are scored: those, and then as many non-edges.
        known: Which nodes are known without the hidden edges, ``[N]``, if some are not.
        relation: The number of each hidden edge's relation, ``[P]``, if they have relations.
        tested: Which hidden edges are scored, ``[P]``, if they have relations or come from a published split.
        shown: Which of the table's rows the method sees, in the same cases.
    """

    edges: Tensor
    non_edges: Tensor
    members: Csr | None = None
    by_time: bool = False
    scored: Tensor | None = None
    known: Tensor | None = None
    relation: Tensor | None = None
    tested: Tensor | None = None
    shown: Tensor | None = None


def hold_out_edges(
    edges: EdgeTable, share: float, seed: int, by_time: bool, node_type: np.ndarray | None
) -> tuple[EdgeTable, HeldOut]:
    """Return the rows that remain once a share of the pairs is hidden, each with all its rows in both directions.

    By time, the graph is cut off at the moment when the first hidden pair appears, so the later rows of older pairs go
    too. On two kinds of node, each non-edge joins the two kinds.
    """
    width, node_type = edges.num_nodes, edges.sides(node_type)
    keys = _pair_keys(torch.tensor(edges.source, device="cpu"), torch.tensor(edges.target, device="cpu"), width, True)
    pairs, slot = keys.unique(return_inverse=True)
    if by_time:
        assert edges.time is not None
        kept = edges.time < latest_cut(slot.numpy(), edges.time, share)
        hidden = pairs[~torch.isin(pairs, keys[torch.from_numpy(kept)])]
    else:
        hidden = pairs[sample_rows(len(pairs), hidden_count(share, len(pairs)), seed, pairs.device)]
        kept = ~torch.isin(keys, hidden).numpy()
    absent = _absent_pairs(
        pairs, *_sides(torch.ones(width, dtype=torch.bool, device="cpu"), node_type), len(hidden), seed, width, True
    )
    return edges.keep(kept), HeldOut(_ends(hidden, width), _ends(absent, width), by_time=by_time)


def hold_out(adj: Csr, share: float, seed: int, symmetric: bool = True) -> tuple[Csr, HeldOut]:
    """Split a random share of the entries off a matrix. If it is symmetric, a pair's two entries leave together."""
    width = adj.shape[1]
    keys = _pair_keys(adj.row, adj.col, width, symmetric)
    pairs = keys.unique()
    hidden = pairs[sample_rows(len(pairs), hidden_count(share, len(pairs)), seed, adj.device)]
    sides = [torch.arange(size, device="cpu") for size in adj.shape]
    possible = width * (width - 1) // 2 if symmetric else len(adj) * width
    absent = _absent_pairs(pairs, sides, possible, len(hidden), seed, width, symmetric)
    kept = adj.where(~torch.isin(keys, hidden))
    return kept, HeldOut(_ends(hidden, width), _ends(absent, width), None if symmetric else kept.T)


def among_known_nodes(held_out: HeldOut, adj: Csr, nodes: Nodes, seed: int) -> HeldOut:
    """Score only the pairs of nodes that have a visible edge or attributes of their own.

    Any other node is in the graph because of a hidden edge, so its mere presence would give that edge away.
    """
    if held_out.tested is not None:
        return held_out
    is_symmetric, visible = held_out.members is None, adj if held_out.members is None else held_out.members.T
    first, second = (
        torch.bincount(end, minlength=size) > 0 for end, size in zip((visible.row, visible.col), visible.shape)
    )
    if nodes.matrix is not None:
        first[:] = True
    elif nodes.attributes is not None and nodes.attributes.columns:
        first |= torch.from_numpy(~nodes.attributes.table.added)
    second = first if is_symmetric else second
    source, target = held_out.edges
    if (is_known := first[source] & second[target]).all():
        return held_out
    kinds = nodes.directory.node_type if is_symmetric else None
    if kinds is not None and (kinds.max() > 1 or (kinds[adj.row.numpy()] == kinds[adj.col.numpy()]).any()):
        kinds = None
    sides, width = [first.nonzero()[:, 0], second.nonzero()[:, 0]], len(second)
    sides, possible = _sides(first, kinds) if is_symmetric else (sides, len(sides[0]) * len(sides[1]))
    edges = held_out.edges[:, is_known]
    present = _pair_keys(torch.cat([visible.row, edges[0]]), torch.cat([visible.col, edges[1]]), width, is_symmetric)
    count = min(edges.shape[1], possible - len(present := present.unique()))
    absent = _absent_pairs(present, sides, possible, count, seed, width, is_symmetric)
    scored = torch.cat([edges[:, :count], _ends(absent, width)], dim=1)
    return held_out._replace(scored=scored, known=first if is_symmetric else None)


def with_non_edges(held_out: HeldOut, whole: Csr, node_type: np.ndarray | None, seed: int) -> HeldOut:
    """Set the tested edges against as many pairs that the ``whole`` graph does not link."""
    size, edges = len(whole), held_out.edges[:, held_out.tested]
    present, everyone = (
        _pair_keys(whole.row, whole.col, size, True).unique(),
        torch.ones(size, dtype=torch.bool, device="cpu"),
    )
    absent = _ends(_absent_pairs(present, *_sides(everyone, node_type), edges.shape[1], seed, size, True), size)
    return held_out._replace(non_edges=absent, scored=torch.cat([edges, absent], dim=1))


def _sides(nodes: Tensor, node_type: np.ndarray | None) -> tuple[list[Tensor], int]:
    """Of the marked nodes, those that may be a pair's first end and its second; and how many pairs that makes."""
    chosen = nodes.nonzero()[:, 0]
    if node_type is None:
        return [chosen, chosen], len(chosen) * (len(chosen) - 1) // 2
    first, second = (chosen[torch.from_numpy(node_type)[chosen] == kind] for kind in (0, 1))
    return [first, second], len(first) * len(second)


def hidden_count(share: float, pairs: int) -> int:
    """How many of that many edges to hide. Some must be hidden, and some left."""
    count = round(share * pairs)
    if not 0 < count < pairs:
        raise InputError(f"link_holdout {share} would hide {count} of {pairs} edges. Choose another share.")
    return count


def latest_cut(pair_of_row: np.ndarray, time: np.ndarray, share: float) -> float:
    """The time from which the share of new pairs is nearest to ``share``. Pairs of one moment stay together."""
    first = np.full(pair_of_row.max(initial=-1) + 1, np.inf)
    np.minimum.at(first, pair_of_row, time)
    count = hidden_count(share, len(first))
    times, earlier = np.unique(np.sort(first), return_index=True)
    if len(times) < 2:
        raise InputError("Every pair first appears at the same time, so none can be held out by time.")
    return times[1:][np.abs(len(first) - earlier[1:] - count).argmin()]


def _ends(keys: Tensor, width: int) -> Tensor:
    return torch.stack([keys // width, keys % width])


def _pair_keys(row: Tensor, col: Tensor, width: int, symmetric: bool) -> Tensor:
    return torch.minimum(row, col) * width + torch.maximum(row, col) if symmetric else row * width + col


def _absent_pairs(
    present: Tensor, sides: list[Tensor], possible: int, count: int, seed: int, width: int, symmetric: bool
) -> Tensor:
    """Keys of ``count`` random pairs that are not ``present``, out of the ``possible`` ones between the two sides."""
    if (free := possible - len(present)) < count:
        raise InputError(f"link_holdout needs {count} unlinked pairs to compare with, but this graph has only {free}.")
    draws = generator(seed + 1)
    found = present[:0]
    while len(found) < count:
        row, col = (side[torch.randint(len(side), (2 * count + 64,), generator=draws, device="cpu")] for side in sides)
        keys = _pair_keys(row, col, width, symmetric)[(row != col) | (not symmetric)]
        found = torch.cat([found, keys[~torch.isin(keys, present)]]).unique()
    return found[torch.randperm(len(found), generator=draws, device="cpu")[:count]]
