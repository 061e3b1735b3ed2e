"""The parts of a graph: kinds of node, each with its own features, and the relations between them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import torch
from torch import Tensor

from nodelight.graph.columns import FeatureColumn
from nodelight.linalg.csr import Csr, Features

RelationKey = tuple[str, str, str]
"""The sources' kind, the relation's name and the targets' kind, as in PyG."""
Part = TypeVar("Part")
EDGE_FIELDS = "source", "target", "weight", "time", "x"


@dataclass(eq=False)
class NodeKind:
    """The nodes of one kind, numbered from 0.

    Args:
        x: Their features, ``[N, F]``, if they have any.
        columns: Which features came from which of the user's columns.
    """

    num_nodes: int
    x: Features | None = None
    columns: list[FeatureColumn] = field(default_factory=list)

    def to(self, device: torch.device | str, non_blocking: bool = False) -> NodeKind:
        return moved(self, device)


@dataclass(eq=False)
class Relation:
    """Edges of one meaning, from the nodes of one kind to those of the same kind or another. A pair may repeat.

    Args:
        shape: The numbers of nodes of the two kinds.
        source: Each edge's first node, ``[E]``.
        target: Its second node, ``[E]``.
        weight: float32, ``[E]``, if the edges have weights.
        time: float64, ``[E]``, if they have times.
        x: Their features, ``[E, F]``, if they have any and the method reads them.
        directed: Whether an edge runs one way. If not, it is listed once.
    """

    key: RelationKey
    shape: tuple[int, int]
    source: Tensor
    target: Tensor
    weight: Tensor | None = None
    time: Tensor | None = None
    x: Tensor | None = None
    directed: bool = True

    def __len__(self) -> int:
        return len(self.source)

    @cached_property
    def adj(self) -> Csr:
        """The weights, with a row for each source. Unweighted repeats count once, and weighted ones add up."""
        weight = torch.ones(len(self), device=self.source.device) if self.weight is None else self.weight
        adj = Csr.from_entries(self.source, self.target, weight, self.shape, "amax" if self.weight is None else "sum")
        return adj if self.directed else adj.merged(adj.T, "amax" if self.weight is None else "sum")

    def reversed(self) -> Relation:
        """Return the same edges the other way round, under PyG's name for that."""
        return replace(self, key=reverse_key(self.key), shape=self.shape[::-1], source=self.target, target=self.source)

    def both_ways(self) -> Relation:
        """Return these edges of one kind of node, and the reverse of each that has none."""
        back = self.reversed()
        back = back.keep(~torch.isin(back.source << 32 | back.target, self.source << 32 | self.target))
        names = [name for name in EDGE_FIELDS if getattr(self, name) is not None]
        joined: dict[str, Any] = {name: torch.cat([getattr(self, name), getattr(back, name)]) for name in names}
        return replace(self, **joined)

    def keep(self, edges: Tensor) -> Relation:
        """Return only the edges that ``edges`` marks or lists."""
        parts = {name: getattr(self, name) for name in EDGE_FIELDS}
        return replace(self, **{name: part[edges] for name, part in parts.items() if part is not None})

    def to(self, device: torch.device | str, non_blocking: bool = False) -> Relation:
        return moved(self, device)


def reverse_key(key: RelationKey) -> RelationKey:
    return key[2], f"rev_{key[1]}", key[0]


def lacking_a_reverse(keys: Iterable[RelationKey]) -> list[RelationKey]:
    """Return the relations along which a message could not go back, unless their reverse is added."""
    keys = list(keys)
    paired = {each for key in keys if reverse_key(key) in keys for each in (key, reverse_key(key))}
    ends = {(start, end) for start, _, end in keys if start != end}
    return [key for key in keys if key not in paired and (key[2], key[0]) not in ends]


def moved(record: Part, device: torch.device | str) -> Part:
    """Return a dataclass with its tensors on that device, also those in lists and dicts; itself if they were there."""

    def move(value: Any) -> Any:
        if isinstance(value, list | dict):
            old = list(value.values()) if isinstance(value, dict) else value
            new = [move(item) for item in old]
            if all(first is second for first, second in zip(old, new)):
                return value
            return dict(zip(value, new)) if isinstance(value, dict) else new
        return value.to(device) if hasattr(value, "to") else value

    values = {each.name: getattr(record, each.name) for each in fields(record)}  # type: ignore[arg-type]
    changed = {name: new for name, value in values.items() if (new := move(value)) is not value}
    return replace(record, **changed) if changed else record  # type: ignore[type-var]
