"""Sums over first- and second-order neighbours. The second order is never stored."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from nodelight.linalg.csr import Csr
from nodelight.linalg.tensors import inverse


class TwoHopAggregator(NamedTuple):
    """S1(V) = W V, and S2(V) = G (W V) - e * V, in float64.

    S2 sums, over each neighbour j of i, the mix of j's *other* neighbours. Subtracting e * V removes the walks that
    return to i, so a node's own label is never part of its evidence.

    Args:
        weights: W, the edges' weights.
        relay: G, each weight w_ij over the total weight of j's other edges.
        self_weight: e, the weight of the two-step walks from each node back to itself, ``[N, 1]``.
    """

    weights: Csr
    relay: Csr
    self_weight: Tensor

    @classmethod
    def of(cls, adj: Csr, count_walks: bool = False) -> TwoHopAggregator:
        """With ``count_walks`` every walk i-j-k counts in full. Otherwise the walks through each j sum to w_ij."""
        weights = adj.with_values(adj.values.double())
        others = (weights.row_sums()[adj.col] - weights.values) * (adj.counts[adj.col] > 1)
        relay = weights if count_walks else weights.with_values(weights.values * inverse(others))
        return cls(weights, relay, relay.with_values(relay.values * weights.values).row_sums()[:, None])

    def rows(self, nodes: Tensor) -> TwoHopAggregator:
        return TwoHopAggregator(self.weights[nodes], self.relay[nodes], self.self_weight[nodes])

    def first(self, values: Tensor) -> Tensor:
        return self.weights @ values

    def second(self, first: Tensor, own: Tensor) -> Tensor:
        """Return S2 for these rows, from S1 of all nodes and from these rows' own values."""
        return (self.relay @ first).addcmul_(self.self_weight, own, value=-1)


def independent_groups(adj: Csr, nodes: Tensor, reach: int) -> list[Tensor]:
    """Split ``nodes`` into groups whose members are over ``reach`` (1 or 2) hops apart, by greedy colouring."""
    rowptr, col = adj.pattern.rowptr.tolist(), adj.col.tolist()
    own, around = [0] * len(adj), [0] * len(adj)  # sets of colours, as bits
    groups: list[list[int]] = []
    for node in nodes.tolist():
        neighbours, taken = col[rowptr[node] : rowptr[node + 1]], 0
        for neighbour in neighbours:
            taken |= own[neighbour] | (around[neighbour] if reach == 2 else 0)
        own[node] = ~taken & (taken + 1)
        for neighbour in neighbours:
            around[neighbour] |= own[node]
        if own[node].bit_length() > len(groups):
            groups.append([])
        groups[own[node].bit_length() - 1].append(node)
    return [torch.tensor(group, device=adj.device) for group in groups]
