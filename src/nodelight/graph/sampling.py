"""Neighbourhoods of a batch of nodes, cut from CSR arrays one layer at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from nodelight.linalg.csr import Csr, Features
from nodelight.linalg.pattern import Pattern
from nodelight.linalg.tensors import offsets, runs

Layer = tuple[Csr, ...]
"""The graphs that one layer reads. Rows are its targets; columns are its sources, which start with the targets."""


class SampledBlocks(NamedTuple):
    """All that a stack of layers needs to compute some nodes: input features, and each layer's graphs."""

    x: Features
    layers: list[Layer]


def receptive_field(
    x: Features, graphs: Layer, nodes: Tensor | None, depth: int, fanout: int | None = None
) -> SampledBlocks:
    """The field of ``nodes`` (all, if None). It is exact unless ``fanout`` limits each node's neighbours."""
    if nodes is None:
        return SampledBlocks(x, [graphs] * depth)
    layers: list[Layer] = []
    for _ in range(depth):
        rows = [graph[nodes] if fanout is None else sample_neighbours(graph, nodes, fanout) for graph in graphs]
        nodes, layer = renumbered(nodes, rows)
        layers.insert(0, layer)
    return SampledBlocks(x[nodes] if isinstance(x, Csr) else x.index_select(0, nodes), layers)


def sample_neighbours(graph: Csr, nodes: Tensor, fanout: int, at_random: bool = True) -> Csr:
    """Up to ``fanout`` entries of each row, evenly spaced from a random start, or from one that the row fixes."""
    start = graph.pattern.rowptr[nodes]
    lengths = graph.pattern.rowptr[nodes + 1] - start
    taken = lengths.clamp(max=fanout)
    owner, place = runs(taken)
    shift = torch.randint(2**31, nodes.shape, device=nodes.device) if at_random else nodes * 2654435761
    shift = shift % lengths.clamp(min=1)
    entries = start[owner] + (place * lengths[owner] + shift[owner]) // taken[owner]
    return Csr(Pattern(offsets(taken), graph.col[entries], graph.shape[1]), graph.values[entries])


def surroundings(graph: Csr, nodes: Tensor, hops: int, fanout: int) -> Tensor:
    """``nodes`` and a sample of those within ``hops`` of them, ascending."""
    for _ in range(hops):
        nodes = torch.cat([nodes, sample_neighbours(graph, nodes, fanout).col]).unique()
    return nodes


def draw_neighbour(graph: Csr, nodes: Tensor) -> Tensor:
    """One neighbour of each node, drawn by weight. A node with none draws itself."""
    if not len(graph.col):
        return nodes
    start, stop, total = graph.pattern.rowptr[nodes], graph.pattern.rowptr[nodes + 1], graph.running_total
    drawn = total[start].lerp(total[stop], torch.rand_like(total[start]))
    entry = torch.minimum(torch.searchsorted(total, drawn, right=True), stop) - 1
    return torch.where(stop > start, graph.col[entry], nodes)


def subgraph(graph: Csr, nodes: Tensor) -> Csr:
    """The entries among ``nodes``, which must ascend, numbered by their place in it."""
    rows = graph[nodes]
    place = torch.searchsorted(nodes, rows.col).clamp(max=len(nodes) - 1)
    inside = nodes[place] == rows.col
    return Csr.from_sorted(rows.row[inside], place[inside], rows.values[inside], (len(nodes), len(nodes)))


def renumbered(targets: Tensor, parts: Sequence[Csr]) -> tuple[Tensor, Layer]:
    """Number the parts' columns from zero, targets first. Returns the original id of each column, and the parts."""
    seen, slot = torch.cat([targets, *(part.col for part in parts)]).unique(return_inverse=True)
    own, *slots = slot.split([len(targets), *(len(part.col) for part in parts)])
    others = torch.ones_like(seen, dtype=torch.bool).index_fill_(0, own, False)
    number = others.cumsum(0) + len(targets) - 1
    number[own] = torch.arange(len(targets), device=targets.device)
    layer = []
    for part, part_slots in zip(parts, slots):
        col = number[part_slots]
        order = (part.row * len(seen) + col).argsort()
        layer.append(Csr(Pattern(part.pattern.rowptr, col[order], len(seen)), part.values[order]))
    return torch.cat([targets, seen[others]]), tuple(layer)
