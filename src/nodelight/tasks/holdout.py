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
    """Hidden edges and sampled non-edges, ``[2, P]`` each.

    If the second ends are of another node type, ``members`` lists the embedded nodes that each still links to.
    ``by_time`` says that the hidden edges are the latest, rather than a random share. ``scored`` is set if
    only some of the hidden edges can be scored: it holds those, and then as many non-edges.
    """

    edges: Tensor
    non_edges: Tensor
    members: Csr | None = None
    by_time: bool = False
    scored: Tensor | None = None


def hold_out_edges(
    edges: EdgeTable, share: float, seed: int, by_time: bool, node_type: np.ndarray | None
) -> tuple[EdgeTable, HeldOut]:
    """Return the rows that remain once a share of the pairs is hidden, each with all its rows in both directions.

    By time, the graph is cut off at the moment when the first hidden pair appears, so the later rows of older pairs go
    too. On two kinds of node, each non-edge joins the two kinds.
    """
    width = edges.num_nodes
    keys = _pair_keys(torch.tensor(edges.source, device="cpu"), torch.tensor(edges.target, device="cpu"), width, True)
    pairs, slot = keys.unique(return_inverse=True)
    if by_time:
        assert edges.time is not None
        first = np.full(len(pairs), np.inf)
        np.minimum.at(first, slot.numpy(), edges.time)
        cut = _cut_in_time(first, _hidden_count(share, len(pairs)))
        hidden, kept = pairs[torch.from_numpy(first >= cut)], edges.time < cut
    else:
        hidden = pairs[sample_rows(len(pairs), _hidden_count(share, len(pairs)), seed, pairs.device)]
        kept = ~torch.isin(keys, hidden).numpy()
    kinds = [np.arange(width)] * 2 if node_type is None else [np.flatnonzero(node_type == kind) for kind in (0, 1)]
    possible = width * (width - 1) // 2 if node_type is None else len(kinds[0]) * len(kinds[1])
    absent = _absent_pairs(
        pairs, [torch.from_numpy(nodes) for nodes in kinds], possible, len(hidden), seed, width, True
    )
    return edges.keep(kept), HeldOut(_ends(hidden, width), _ends(absent, width), by_time=by_time)


def hold_out(adj: Csr, share: float, seed: int, symmetric: bool = True) -> tuple[Csr, HeldOut]:
    """Split a random share of the entries off a matrix. If it is symmetric, a pair's two entries leave together."""
    width = adj.shape[1]
    keys = _pair_keys(adj.row, adj.col, width, symmetric)
    pairs = keys.unique()
    hidden = pairs[sample_rows(len(pairs), _hidden_count(share, len(pairs)), seed, adj.device)]
    sides = [torch.arange(size, device="cpu") for size in adj.shape]
    possible = width * (width - 1) // 2 if symmetric else len(adj) * width
    absent = _absent_pairs(pairs, sides, possible, len(hidden), seed, width, symmetric)
    kept = adj.where(~torch.isin(keys, hidden))
    return kept, HeldOut(_ends(hidden, width), _ends(absent, width), None if symmetric else kept.T)


def among_known_nodes(held_out: HeldOut, adj: Csr, nodes: Nodes, seed: int) -> HeldOut:
    """Score only the pairs of nodes that have a visible edge or attributes of their own.

    Any other node is in the graph because of a hidden edge, so its mere presence would give that edge away.
    """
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
    sides, width = [first.nonzero()[:, 0], second.nonzero()[:, 0]], len(second)
    possible = len(sides[0]) * (len(sides[0]) - 1) // 2 if is_symmetric else len(sides[0]) * len(sides[1])
    if is_symmetric and (kinds := nodes.directory.node_type) is not None:
        sides = [side[torch.from_numpy(kinds)[side] == kind] for kind, side in enumerate(sides)]
        possible = len(sides[0]) * len(sides[1])
    edges = held_out.edges[:, is_known]
    present = _pair_keys(torch.cat([visible.row, edges[0]]), torch.cat([visible.col, edges[1]]), width, is_symmetric)
    count = min(edges.shape[1], possible - len(present := present.unique()))
    absent = _absent_pairs(present, sides, possible, count, seed, width, is_symmetric)
    return held_out._replace(scored=torch.cat([edges[:, :count], _ends(absent, width)], dim=1))


def _hidden_count(share: float, pairs: int) -> int:
    count = round(share * pairs)
    if not 0 < count < pairs:
        raise InputError(f"link_holdout {share} would hide {count} of {pairs} edges. Choose another share.")
    return count


def _cut_in_time(first: np.ndarray, count: int) -> float:
    """The time from which the number of new pairs is nearest to ``count``. Pairs of one moment stay together."""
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
