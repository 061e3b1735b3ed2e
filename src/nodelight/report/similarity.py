"""Which nodes are alike. The map keeps them near each other, and a node's card lists them."""

import math

import numpy as np
import torch
from torch import Tensor

from nodelight.graph.features import dense, tfidf, unit_rows
from nodelight.graph.neighbours import nearest_neighbours
from nodelight.linalg.csr import Csr, Features
from nodelight.linalg.randomness import gaussian, generator, sample_rows
from nodelight.linalg.svd import principal_axes, truncated_svd
from nodelight.linalg.tensors import topk

SIMILAR, EXACT_NODES, WIDTH, LEAF = 6, 10_000, 32, 128


def column_vectors(x: Features, seed: int) -> Tensor:
    """Return the features reduced to their main directions, as rows of length one."""
    x = tfidf(x)
    return unit_rows(truncated_svd(x, WIDTH, seed, iterations=1)[0] if x.shape[1] > WIDTH else dense(x))


def profiles(adj: Csr, x: Features | None, seed: int) -> Tensor:
    """Return vectors that are close for nodes with similar columns and neighbourhoods. They use no labels."""
    walk = adj.row_normalized()
    # Random vectors, averaged over a few hops, become similar for nodes whose walks reach the same nodes.
    reached = walk @ gaussian(len(adj), 2 * WIDTH if len(adj) <= EXACT_NODES else WIDTH, seed, adj.device)
    total = torch.zeros_like(reached)
    for _ in range(4):
        reached = walk @ reached
        total += unit_rows(reached - reached.mean(0))
    parts = [unit_rows(total) * (adj.counts[:, None] > 0)]
    if x is not None:
        own = column_vectors(x, seed)
        parts.append(unit_rows(own + walk @ own))
    return torch.cat(parts, dim=1)


def similar_nodes(points: Tensor, kinds: np.ndarray | None, seed: int) -> Csr:
    """Return each node's cosines with its nearest few nodes of the same kind, ``[N, N]``."""
    entries = []
    for kind in [None] if kinds is None else np.unique(kinds):
        nodes = torch.from_numpy(np.arange(len(points)) if kind is None else np.flatnonzero(kinds == kind))
        exact = len(nodes) <= EXACT_NODES
        found = nearest_neighbours(points[nodes], SIMILAR, "exact") if exact else _search_trees(points[nodes], seed)
        entries.append((nodes[found.row], nodes[found.col], found.values))
    row, col, values = (torch.cat(parts) for parts in zip(*entries))
    return Csr.from_entries(row, col, values, (len(points), len(points)))


def _search_trees(points: Tensor, seed: int) -> Csr:
    """Search the leaves of a few random projection trees, which is rougher than ``nearest_neighbours`` but faster."""
    points, count, draws = unit_rows(points), len(points), generator(seed)
    if points.shape[1] > 2 * WIDTH:
        sample = points[sample_rows(count, EXACT_NODES, seed, points.device)]
        points = unit_rows(points @ principal_axes(sample, 2 * WIDTH)[1])
    leaves = 2 ** math.ceil(math.log2(count / LEAF))
    found, cosines = [], []
    for _ in range(min(12, max(3, 300_000 // count))):
        # A few nodes occur twice, so that all leaves have one size.
        nodes = (torch.randperm(math.ceil(count / leaves) * leaves, generator=draws, device="cpu") % count)[None]
        while len(nodes) < leaves:
            rows = points.index_select(0, nodes.flatten()).view(*nodes.shape, -1)
            first, second = torch.randint(nodes.shape[1], (2,), generator=draws, device="cpu")
            side = (rows @ (rows[:, first] - rows[:, second - (first == second).long()])[..., None])[..., 0]
            nodes = nodes.gather(1, torch.from_numpy(side.numpy().argpartition(nodes.shape[1] // 2)))
            nodes = nodes.view(2 * len(nodes), -1)
        rows = points.index_select(0, nodes.flatten()).view(*nodes.shape, -1)
        best, slots = topk((rows @ rows.mT).flatten(0, 1), SIMILAR + 1)
        back = torch.from_numpy(np.unique(nodes.numpy(), return_index=True)[1])
        found.append(nodes.gather(1, slots.view(leaves, -1)).view(-1, SIMILAR + 1)[back])
        cosines.append(best[back])
    others, order = torch.cat(found, dim=1).sort()
    values, own = torch.cat(cosines, dim=1).gather(1, order), torch.arange(count, device="cpu")[:, None]
    values[(others == own) | (others.diff(prepend=own) == 0)] = 0
    values, slots = values.topk(SIMILAR)
    kept = values > 0
    return Csr.from_entries(own.expand_as(kept)[kept], others.gather(1, slots)[kept], values[kept], (count, count))
