"""The edges as link prediction reads them: rows with a weight and perhaps a time, from which any part can be hidden."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from nodelight.linalg.scipy_rows import entry_rows, row_lengths, shared_entries, topk_per_row, with_values

if TYPE_CHECKING:
    from nodelight.graph.attributed import Graph


@dataclass(frozen=True, eq=False)
class LinkGraph:
    """R rows that join E distinct pairs of N nodes. A pair's key is ``low * N + high``, whatever its direction.

    Args:
        source: ``[R]``.
        target: ``[R]``; never the row's source.
        weight: Positive, ``[R]``.
        time: ``[R]``, if the rows are a log.
        directed: Whether it matters which end is the source.
        kind: 0 or 1, ``[N]``, if every edge joins two kinds of node.
        repeats: Whether a pair that is linked may be suggested again, as a log's next row.
    """

    num_nodes: int
    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    time: np.ndarray | None = None
    directed: bool = False
    kind: np.ndarray | None = None
    repeats: bool = False

    @classmethod
    def of(cls, graph: Graph) -> LinkGraph:
        """The edges of a graph on the CPU: its log if it has one, and otherwise a row for each weighted edge."""
        kind, directed = None if graph.node_type is None else graph.node_type.numpy(), graph.out_adj is not None
        if kind is not None and graph.is_typed:  # Its relations need not join two kinds.
            kind = None
        if (events := graph.events) is None:
            return cls.of_matrix((graph.adj if graph.out_adj is None else graph.out_adj).to_scipy(), directed, kind)
        source, target, weight, time = (column.numpy() for column in events)
        return cls(graph.num_nodes, source, target, weight, time, directed, kind)

    @classmethod
    def of_matrix(cls, matrix: csr_array, directed: bool, kind: np.ndarray | None) -> LinkGraph:
        """A row for each edge of an adjacency matrix, which is symmetric unless it is ``directed``."""
        source, target = entry_rows(matrix), matrix.indices.astype(np.int64)
        kept = slice(None) if directed else source < target
        return cls(matrix.shape[0], source[kept], target[kept], matrix.data[kept], None, directed, kind)

    def __post_init__(self) -> None:
        # Between two kinds of node, the kind of an end says all that direction could.
        object.__setattr__(self, "directed", self.directed and self.kind is None)

    def only(self, rows: np.ndarray) -> LinkGraph:
        """The graph of the rows that a mask marks."""
        time = None if self.time is None else self.time[rows]
        return replace(self, source=self.source[rows], target=self.target[rows], weight=self.weight[rows], time=time)

    def without(self, keys: np.ndarray) -> LinkGraph:
        """The graph that lacks every row of these pairs."""
        return self.only(~contains(np.sort(keys), self.edges)[self.edge_of_row])

    def key(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """The keys of these pairs."""
        return np.minimum(u, v).astype(np.int64) * self.num_nodes + np.maximum(u, v)

    def ends(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ends of these pairs: first the node of the first kind, or else the one with fewer neighbours."""
        u, v = np.divmod(keys, self.num_nodes)
        rank = self.degree if self.kind is None else self.kind
        swap = rank[u] > rank[v]
        return np.where(swap, v, u), np.where(swap, u, v)

    def likelier_way(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The source and target to show for these pairs. With direction, the one that more often links out is first."""
        if self.kind is not None:
            return self.ends(keys)
        u, v = np.divmod(keys, self.num_nodes)
        if not self.directed:
            return u, v
        out, into = (with_values(self.adj, way).sum(axis=1) + 1 for way in (self.points_out, self.points_in))
        swap = out[u] * into[v] < out[v] * into[u]
        return np.where(swap, v, u), np.where(swap, u, v)

    def is_open(self, keys: np.ndarray) -> np.ndarray:
        """Whether each pair may be suggested: edges may join its nodes, and none does yet unless it may repeat."""
        u, v = np.divmod(keys, self.num_nodes)
        may_join = u != v if self.kind is None else self.kind[u] != self.kind[v]
        return may_join if self.repeats else may_join & ~contains(self.edges, keys)

    @cached_property
    def sides(self) -> tuple[np.ndarray, np.ndarray]:
        """The nodes that may be a pair's first end, and those that may be its second."""
        nodes = np.arange(self.num_nodes)
        return (nodes, nodes) if self.kind is None else (nodes[self.kind == 0], nodes[self.kind == 1])

    @property
    def num_open(self) -> int:
        """How many pairs may be suggested."""
        first, second = map(len, self.sides)
        return (first * (first - 1) // 2 if self.kind is None else first * second) - (
            0 if self.repeats else len(self.edges)
        )

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.key(self.source, self.target), return_inverse=True)

    @property
    def edges(self) -> np.ndarray:
        """The keys of the linked pairs, ascending, ``[E]``."""
        return self._distinct[0]

    @property
    def edge_of_row(self) -> np.ndarray:
        """``[R]``."""
        return self._distinct[1]

    @cached_property
    def edge_of_entry(self) -> csr_array:
        """The symmetric adjacency matrix, holding each edge's index plus one."""
        low, high = (end.astype(np.int32) for end in np.divmod(self.edges, self.num_nodes))
        upper = csr_array((np.arange(1, len(low) + 1, dtype=np.int32), (low, high)), shape=(self.num_nodes,) * 2)
        return upper + upper.T

    def matrix(self, edge_values: np.ndarray) -> csr_array:
        """The symmetric adjacency matrix with these values, ``[E]``."""
        return with_values(self.edge_of_entry, edge_values[self.edge_of_entry.data - 1])

    @cached_property
    def adj(self) -> csr_array:
        """The symmetric adjacency matrix of ones."""
        return self.matrix(np.ones(len(self.edges), np.float32))

    @cached_property
    def entry_keys(self) -> np.ndarray:
        """``row * N + column`` for each entry of ``adj``."""
        return entry_rows(self.adj) * self.num_nodes + self.adj.indices

    @cached_property
    def degree(self) -> np.ndarray:
        """The number of neighbours, ``[N]``."""
        return row_lengths(self.edge_of_entry)

    @cached_property
    def strength(self) -> csr_array:
        """The adjacency matrix of damped weights, which is free of their unit and is 1 for the median edge."""
        weight = np.bincount(self.edge_of_row, self.weight, len(self.edges))
        relative = weight / (np.median(weight) if len(weight) else 1)
        return self.matrix(np.log2(1 + relative.clip(min=1e-6)))

    @cached_property
    def points_out(self) -> np.ndarray:
        """For each entry of ``adj``, whether some row runs from the entry's row to its column."""
        return self._runs(entry_rows(self.adj) < self.adj.indices)

    @cached_property
    def points_in(self) -> np.ndarray:
        """For each entry of ``adj``, whether some row runs from the entry's column to its row."""
        return self._runs(entry_rows(self.adj) > self.adj.indices)

    def _runs(self, upward: np.ndarray) -> np.ndarray:
        ways = np.zeros((len(self.edges), 2), bool)
        ways[self.edge_of_row, (self.source < self.target).astype(int)] = True
        return ways[self.edge_of_entry.data - 1, upward.astype(int)]

    @cached_property
    def age(self) -> np.ndarray:
        """The share of the log that came after each row, ``[R]``. Quiet spells and the unit of time play no part."""
        assert self.time is not None
        return 1 - np.sort(self.time).searchsorted(self.time, "right") / max(1, len(self.time))

    @cached_property
    def edge_ages(self) -> tuple[np.ndarray, np.ndarray]:
        """The age of each edge's first row, and of its last."""
        first, last = np.zeros(len(self.edges)), np.ones(len(self.edges))
        np.maximum.at(first, self.edge_of_row, self.age)
        np.minimum.at(last, self.edge_of_row, self.age)
        return first, last

    def recent_degree(self, half_life: float) -> np.ndarray:
        """Each node's neighbours, counted less the longer ago they were gained, ``[N]``."""
        return self.matrix(0.5 ** (self.edge_ages[0] / half_life)).sum(axis=1)

    def recent_rows(self, half_life: float) -> np.ndarray:
        """Each edge's rows, counted less the longer ago they came, ``[E]``."""
        return np.bincount(self.edge_of_row, 0.5 ** (self.age / half_life), len(self.edges))

    def capped(self, most: int) -> csr_array:
        """``strength``, in which a hub keeps only this many of its strongest ties to well-linked nodes."""
        return topk_per_row(self.strength, most, self.strength.data * self.degree[self.adj.indices])

    def shared_neighbours(self, u: np.ndarray, v: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """In blocks, for each neighbour that a pair shares: the pair's index, and the two entries of ``adj``.

        A pair costs the smaller of its degrees, and the entry of that end comes first.
        """
        swap = self.degree[u] > self.degree[v]
        return shared_entries(self.adj, self.entry_keys, np.where(swap, v, u), np.where(swap, u, v))


def contains(ascending: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Whether each key is in a sorted array."""
    return ascending.searchsorted(keys, "right") > ascending.searchsorted(keys)
