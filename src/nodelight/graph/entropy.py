"""Structural entropy (Li and Pan, 2016) in bits: of a partitioning tree, and its differentiable form."""

from collections.abc import Sequence

import torch
from torch import Tensor

from nodelight.graph.partition import renumber, volumes
from nodelight.linalg.csr import Csr
from nodelight.linalg.tensors import inverse


def structural_entropy(adj: Csr, levels: Sequence[Tensor] = ()) -> Tensor:
    """Return the entropy of the graph under a partitioning tree, in bits (Li and Pan, 2016).

    Args:
        adj: The symmetric adjacency matrix.
        levels: Each node's module, ``[N]``, at each level from just below the root to just above the leaves. A module
            is split wherever it crosses the level above. With none, this is the one-dimensional entropy.

    Example:
        >>> adj = nl.undirected(torch.tensor([0, 2]), torch.tensor([1, 3]), None, 4)
        >>> float(nl.structural_entropy(adj)), float(nl.structural_entropy(adj, [torch.tensor([0, 0, 1, 1])]))
        (2.0, 1.0)
    """
    degrees = adj.row_sums().double()
    above = degrees.sum().expand_as(degrees)
    entropy = degrees.new_zeros(())
    for modules in nested(levels):
        volume, inside = volumes(adj, modules)
        parent = torch.zeros_like(volume).scatter_(0, modules, above)
        entropy += _information(volume - inside, volume, parent)
        above = volume[modules]
    return (entropy + _information(degrees, degrees, above)) * inverse(degrees.sum())


def differentiable_entropy(adj: Csr, assignments: Sequence[Tensor], eps: float = 1e-6) -> Tensor:
    """Return the differentiable structural information (DSI) of Sun et al., 2024, in time O(E K + N K^2).

    Args:
        adj: The symmetric adjacency matrix.
        assignments: From the leaves up, how each level's nodes are shared among their parents: ``[N, K1]``, then
            ``[K1, K2]`` and so on. The last level's parent is the root. One-hot rows give ``structural_entropy``.
        eps: Added to each volume, so that an empty module has a gradient.

    Example:
        >>> adj = nl.undirected(torch.tensor([0, 2]), torch.tensor([1, 3]), None, 4)
        >>> round(float(nl.differentiable_entropy(adj, [torch.eye(2).repeat_interleave(2, dim=0)])), 3)
        1.0
    """
    volume = cut = adj.row_sums().to(assignments[0].dtype)
    total = volume.sum()
    graph: Csr | Tensor = adj
    entropy = volume.new_zeros(())
    for assignment in assignments:
        graph = assignment.T @ (graph @ assignment)
        parents = graph.sum(1)
        entropy = entropy + _information(cut, volume + eps, assignment @ parents + eps)
        volume, cut = parents, parents - graph.diagonal()
    return (entropy + _information(cut, volume + eps, total + eps)) * inverse(total)


def nested(levels: Sequence[Tensor]) -> list[Tensor]:
    """Split each level by the one above it, so that the levels form a tree."""
    tree: list[Tensor] = []
    for modules in levels:
        tree.append(renumber(tree[-1] * (modules.max() + 1) + modules if tree else modules))
    return tree


def _information(cut: Tensor, volume: Tensor, parent: Tensor) -> Tensor:
    ratio = torch.where(volume > 0, volume, 1) / torch.where(volume > 0, parent, 1)
    return -(cut * ratio.log2()).sum()
