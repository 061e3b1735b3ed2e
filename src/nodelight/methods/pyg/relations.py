"""Making a plain network typed: all the nodes are passed as one graph, and each relation gets its own layers."""

import copy
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn

from nodelight.graph.kinds import RelationKey
from nodelight.graph.messages import MessageGraph


class Layout:
    """The nodes of every kind in one numbering, and the edges of every relation in one ``index``, ``[2, E]``."""

    def __init__(self, graph: MessageGraph, kinds: list[str], keys: list[RelationKey]) -> None:
        bounds = list(accumulate((len(graph.x[kind]) for kind in kinds), initial=0))
        self.rows, self.keys = dict(zip(kinds, map(slice, bounds, bounds[1:]))), keys
        ends = [[end + self.rows[kind].start for end, kind in zip(graph.edges[key].index, key[::2])] for key in keys]
        self.index = torch.cat([torch.stack(pair) for pair in ends], dim=1)
        self.relation = torch.cat([torch.full_like(pair[0], number) for number, pair in enumerate(ends)])

    def relation_of(self, index: Tensor) -> Tensor:
        """Return the relation of each edge that a network passes to a layer, or -1 for one that it has added."""
        if index is self.index:
            return self.relation
        known, order = (self.index[0] << 32 | self.index[1]).sort(stable=True)
        wanted = index[0] << 32 | index[1]
        place = torch.searchsorted(known, wanted).clamp(max=len(known) - 1)
        return torch.where(known[place] == wanted, self.relation[order[place]], -1)


class PerRelation(nn.ModuleList):
    """A copy of a message-passing layer for each relation. A node's output is the sum over the relations into it.

    PyG's ``to_hetero`` does the same by tracing. That fails on GCN's layer, and fixes functional dropout in one mode.
    """

    layout: Layout | None = None

    def forward(self, x: Tensor, edge_index: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        assert self.layout is not None
        rows, relation = self.layout.rows, self.layout.relation_of(edge_index)
        totals: dict[str, Tensor] = {}
        for number, (layer, (start, _, end)) in enumerate(zip(self, self.layout.keys)):
            # The layer sees the targets' kind, followed by the sources' if that is another.
            parts, count = [rows[kind] for kind in dict.fromkeys([end, start])], len(x[rows[end]])
            edges = (relation == number).nonzero()[:, 0]
            source, target = edge_index[:, edges]
            index = torch.stack([source - rows[start].start + (count if start != end else 0), target - rows[end].start])

            def own(value: Any, parts: list[slice] = parts, edges: Tensor = edges) -> Any:
                length = len(value) if isinstance(value, Tensor) and value.dim() else None
                if length == len(relation) and value is not x:
                    return value[edges]
                return torch.cat([value[part] for part in parts]) if length == len(x) else value

            out = layer(own(x), index, *map(own, args), **{name: own(value) for name, value in kwargs.items()})[:count]
            totals[end] = totals[end] + out if end in totals else out
        return torch.cat([totals.get(kind, out.new_zeros(len(x[part]), out.shape[1])) for kind, part in rows.items()])


def separate_relations(module: nn.Module, count: int) -> list[PerRelation]:
    """Replace each message-passing layer that has weights by that many fresh copies, and return the replacements."""
    from torch_geometric.nn import MessagePassing

    replaced = []
    for name, child in list(module.named_children()):
        if not isinstance(child, MessagePassing):
            replaced += separate_relations(child, count)
        elif next(child.parameters(), None) is not None:
            copies = [copy.deepcopy(child) for _ in range(count)]
            for layer in copies:
                layer.reset_parameters()
            replaced.append(PerRelation(copies))
            setattr(module, name, replaced[-1])
    return replaced
