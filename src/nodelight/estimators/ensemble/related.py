"""The columns of a typed graph's other kinds of node, and of its edges, as features of the nodes that get answers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from nodelight.graph.attributed import Graph
from nodelight.graph.columns import FeatureColumn
from nodelight.graph.features import row_norms, scale_columns, side_by_side
from nodelight.graph.kinds import Relation, lacking_a_reverse
from nodelight.linalg.csr import Csr, Features
from nodelight.linalg.products import pruned_product
from nodelight.linalg.tensors import inverse

MAX_STEPS = 3
MAX_ENTRIES = 256
"""A mean of sparse rows keeps this many of its largest entries."""


class Block(NamedTuple):
    """Features with a row for each node of one kind, and the columns that they came from."""

    x: Features
    columns: list[FeatureColumn]


def with_related_columns(graph: Graph, gains: list[float] | None = None) -> tuple[Graph, list[float]]:
    """Return the graph with further features, and the factor by which each block of them was multiplied.

    Each relation that leads away from the answered kind gives the number of its edges, the mean of their columns, and
    the mean of all that is known at its far end.

    Args:
        gains: The factors of the training graph. By default each block is made as large as the nodes' own features.
    """
    distances = {graph.kind: 0}
    for step in range(MAX_STEPS):
        reached = (end.key[2] for end in _both_ways(graph) if distances.get(end.key[0]) == step)
        distances = dict.fromkeys(reached, step + 1) | distances
    blocks = list(_gathered(graph, graph.kind, distances))
    if gains is None:
        gains = [float(_size(graph.features) * inverse(_size(block.x))) or 1.0 for block in blocks]
    parts, columns = [graph.features], list(graph.columns)
    for (x, own), gain in zip(blocks, gains):
        start = sum(part.shape[1] for part in parts)
        columns += [FeatureColumn(name, kind, slice(at.start + start, at.stop + start)) for name, kind, at in own]
        parts.append(scale_columns(x, torch.full((x.shape[1],), gain, device=x.device)))
    dense = [part for part in parts if isinstance(part, Tensor)]
    x = torch.cat(dense, dim=1) if len(dense) == len(parts) else side_by_side(parts)
    return replace(graph, x=x, columns=columns), gains


def _gathered(graph: Graph, kind: str, distances: dict[str, int]) -> Iterator[Block]:
    """Yield what the nodes of a kind learn from the kinds that are one step further from the answered one."""
    for relation in _both_ways(graph):
        start, name, end = relation.key
        if start != kind or distances.get(end) != distances[kind] + 1:
            continue
        via, mean, far = name.removeprefix("rev_"), relation.adj.row_normalized(), graph.kinds[end]
        yield _one_column(relation.adj.counts.float().log1p()[:, None], f"number of {end} ({via})")
        if relation.x is not None:
            edges = torch.arange(len(relation), device=mean.device)
            ends = Csr.from_entries(relation.source, edges, torch.ones_like(relation.x[:, 0]), (len(mean), len(edges)))
            yield _one_column(ends.row_normalized() @ relation.x, f"columns of {via}")
        if far.x is not None:
            named = [FeatureColumn(f"{end}.{own.name}", "vector", own.features) for own in far.columns]
            yield Block(_mean(mean, far.x), named)
        for x, columns in _gathered(graph, end, distances):
            yield Block(_mean(mean, x), columns)


def _both_ways(graph: Graph) -> list[Relation]:
    """Return the relations in a fixed order, with the reverse of each that has none."""
    relations = {relation.key: relation for relation in graph.relations}
    relations |= {relations[key].reversed().key: relations[key].reversed() for key in lacking_a_reverse(relations)}
    return [relations[key] for key in sorted(relations)]


def _one_column(x: Tensor, name: str) -> Block:
    return Block(x, [FeatureColumn(name, "vector", slice(0, x.shape[1]))])


def _mean(mean: Csr, x: Features) -> Features:
    return pruned_product(mean, x, MAX_ENTRIES) if isinstance(x, Csr) else mean @ x


def _size(x: Features) -> Tensor:
    return row_norms(x).square().mean().sqrt()
