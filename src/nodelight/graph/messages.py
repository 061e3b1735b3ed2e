"""A graph arranged for message passing, as PyG's networks read it, and sampled neighbourhoods of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from nodelight.graph.kinds import NodeKind, Relation, RelationKey, lacking_a_reverse, moved, reverse_key
from nodelight.graph.sampling import sample_neighbours
from nodelight.linalg.csr import Csr, Features
from nodelight.linalg.pattern import Pattern
from nodelight.linalg.products import pruned_product
from nodelight.linalg.tensors import offsets

MAX_BORROWED_FEATURES = 256
"""A node that takes the mean of its neighbours' sparse features keeps this many of the largest."""


@dataclass(eq=False)
class Edges:
    """The edges of one relation, along which messages go from ``index[0]`` to ``index[1]``.

    Args:
        index: PyG's ``edge_index``, ``[2, E]``.
        weight: ``[E]``.
        attr: Their features, ``[E, F]``, if they have any.
        num_targets: The number of nodes of the targets' kind.
    """

    index: Tensor
    weight: Tensor
    attr: Tensor | None
    num_targets: int

    @cached_property
    def by_target(self) -> Csr:
        """A row for each target, whose values are the numbers of its edges."""
        order = self.index[1].argsort(stable=True)
        rowptr = offsets(self.index[1].bincount(minlength=self.num_targets))
        return Csr(Pattern(rowptr, order, len(order)), order)

    def keep(self, edges: Tensor) -> Edges:
        """Return only the edges that ``edges`` marks or lists."""
        attr = None if self.attr is None else self.attr[edges]
        return Edges(self.index[:, edges], self.weight[edges], attr, self.num_targets)

    def to(self, device: torch.device | str, non_blocking: bool = False) -> Edges:
        return moved(self, device)


@dataclass(eq=False)
class MessageGraph:
    """Features for every kind of node, and edges for every relation.

    Args:
        nodes: In a sample, the number that each node of each kind has in the whole graph.
    """

    x: dict[str, Features]
    edges: dict[RelationKey, Edges]
    nodes: dict[str, Tensor] = field(default_factory=dict)

    @classmethod
    def of(cls, kinds: Mapping[str, NodeKind], relations: list[Relation], is_typed: bool) -> MessageGraph:
        """Arrange a graph. A typed one gains the reverse relations that it lacks, and features for every kind."""
        width = max((relation.x.shape[1] for relation in relations if relation.x is not None), default=0)
        one_way = lacking_a_reverse(relation.key for relation in relations) if is_typed else []
        relations = [*relations, *(relation.reversed() for relation in relations if relation.key in one_way)]
        x = {name: kind.x for name, kind in kinds.items() if kind.x is not None}
        by_key = {relation.key: relation for relation in relations}
        for name, key in feature_sources(x, by_key).items():
            mean, lent = by_key[key].adj.T.row_normalized(), x[key[0]]
            x[name] = pruned_product(mean, lent, MAX_BORROWED_FEATURES) if isinstance(lent, Csr) else mean @ lent
        device = relations[0].source.device
        x = {
            name: x[name] if name in x else torch.ones(kind.num_nodes, 1, device=device) for name, kind in kinds.items()
        }
        return cls(x, {relation.key: _edges(relation, width) for relation in relations})

    def around(
        self, seeds: Mapping[str, Tensor], hops: int, fanout: int | None, at_random: bool = True
    ) -> MessageGraph:
        """Return the part that sends messages to the seeds within that many hops. The seeds are its first nodes.

        Args:
            seeds: Distinct nodes, by kind.
            fanout: The most edges that are drawn into a node, for each relation. None takes all.
            at_random: Whether to draw them afresh. Otherwise a node always gets the same ones.
        """
        none = next(iter(seeds.values()))[:0]
        nodes = {kind: seeds.get(kind, none) for kind in self.x}
        frontier, chosen = dict(nodes), dict.fromkeys(self.edges, none)
        for _ in range(hops):
            reached = {kind: [none] for kind in nodes}
            for key, edges in self.edges.items():
                rows, targets = edges.by_target, frontier[key[2]]
                drawn = rows[targets] if fanout is None else sample_neighbours(rows, targets, fanout, at_random)
                chosen[key] = torch.cat([chosen[key], drawn.values])
                reached[key[0]].append(edges.index[0, drawn.values])
            for kind, pieces in reached.items():
                found = torch.cat(pieces).unique()
                frontier[kind] = found[~torch.isin(found, nodes[kind])]
                nodes[kind] = torch.cat([nodes[kind], frontier[kind]])
        ordered, parts = {kind: own.sort() for kind, own in nodes.items()}, {}
        for key, edges in self.edges.items():
            part = edges.keep(chosen[key])
            ends = [
                ordered[kind].indices[torch.searchsorted(ordered[kind].values, end.contiguous())]
                for kind, end in zip(key[::2], part.index)
            ]
            parts[key] = replace(part, index=torch.stack(ends), num_targets=len(nodes[key[2]]))
        return MessageGraph({kind: x[nodes[kind]] for kind, x in self.x.items()}, parts, nodes)

    def to(self, device: torch.device | str, non_blocking: bool = False) -> MessageGraph:
        return moved(self, device)


def with_reverses(keys: Iterable[RelationKey]) -> list[RelationKey]:
    """Return the relations of a typed graph's ``MessageGraph``."""
    keys = list(keys)
    return [*keys, *map(reverse_key, lacking_a_reverse(keys))]


def feature_sources(with_features: Iterable[str], keys: Iterable[RelationKey]) -> dict[str, RelationKey]:
    """For each kind with no features, nearest first: the relation over which it takes the mean of its neighbours'."""
    known, keys = set(with_features), list(keys)
    sources: dict[str, RelationKey] = {}
    while usable := [key for key in keys if key[0] in known and key[2] not in known]:
        sources |= {key[2]: key for key in reversed(usable)}
        known |= set(sources)
    return sources


def _edges(relation: Relation, width: int) -> Edges:
    """List an undirected edge both ways, and pad the features to the width of the widest relation."""
    index, copies = torch.stack([relation.source, relation.target]), 1 if relation.directed else 2
    weight = torch.ones(len(relation), device=index.device) if relation.weight is None else relation.weight
    own = weight.new_zeros(len(relation), 0) if relation.x is None else relation.x
    attr = F.pad(own, (0, width - own.shape[1])).repeat(copies, 1) if width else None
    index = index if relation.directed else torch.cat([index, index.flip(0)], dim=1)
    return Edges(index, weight.repeat(copies), attr, relation.shape[1])
