"""A graph's edges as rows, and the sparse matrices that they add up to."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csr_array

from nodelight.io.components import Components

OWN_COLUMN = "column:"
ROW_ARRAYS = ("source", "target", "weight", "time", "relation", "split")


@dataclass
class EdgeTable:
    """Rows that each join two different nodes. Rows for the same pair add up.

    Args:
        num_nodes: N.
        source: The position of each row's first node, ``[E]``.
        target: That of its second, ``[E]``.
        weight: Above 0, ``[E]``. Without it, each row weighs 1.
        time: In seconds since 1970 if it was read from dates, and otherwise as given, ``[E]``.
        directed: Whether a row runs from its source to its target.
        columns: The user's other columns, a row for each edge row.
        unit: What a weight of 1 was in the file. It is 1 unless the file's weights were too small or large for float32.
        relation: Each row's index into ``relation_names``, ``[E]``, if the rows have relations.
        relation_names: In sorted order.
        split: Each row's index into ``PARTS``, or -1, ``[E]``, if the file publishes a split of its edges.
        zero_pairs: The two nodes of each row that was dropped for its weight of 0, ``[2, Z]``, if any was.

    Example:
        >>> edges = nl.EdgeTable(2, source=np.array([0, 0, 1]), target=np.array([1, 1, 0]), directed=True)
        >>> edges.out_adjacency.toarray().tolist(), edges.adjacency.toarray().tolist()
        ([[0.0, 2.0], [1.0, 0.0]], [[0.0, 3.0], [3.0, 0.0]])
    """

    num_nodes: int
    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray | None = None
    time: np.ndarray | None = None
    directed: bool = False
    columns: pd.DataFrame | None = None
    unit: float = 1.0
    relation: np.ndarray | None = None
    relation_names: list[str] = field(default_factory=list)
    split: np.ndarray | None = None
    zero_pairs: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.source)

    @cached_property
    def out_adjacency(self) -> csr_array:
        """The weight from each source, a row, to each target, a column: float32, ``[N, N]``."""
        weights = np.ones(len(self), np.float32) if self.weight is None else self.weight
        rows = coo_array((weights, (self.source, self.target)), shape=(self.num_nodes, self.num_nodes))
        return rows.tocsr().astype(np.float32, copy=False)

    @cached_property
    def adjacency(self) -> csr_array:
        """The sum of both directions: symmetric float32 weights, ``[N, N]``."""
        if self.weight is None:
            return _count_both_ways(self.num_nodes, self.source, self.target)
        if self.directed:
            return self.out_adjacency + self.out_adjacency.T
        # Which way a row is written must not change the rounding.
        ends = np.minimum(self.source, self.target), np.maximum(self.source, self.target)
        return replace(self, source=ends[0], target=ends[1], directed=True).adjacency

    @cached_property
    def components(self) -> Components:
        """The connected components, whatever the direction of the edges."""
        return Components.of(self.adjacency)

    @property
    def num_distinct(self) -> int:
        """The number of edges once repeated rows are merged."""
        return self.out_adjacency.nnz if self.directed else self.adjacency.nnz // 2

    @property
    def is_plain(self) -> bool:
        """Whether ``adjacency`` holds all that the rows say."""
        extras = (self.time, self.columns, self.relation, self.split)
        return not self.directed and all(extra is None for extra in extras) and self.unit == 1

    def sides(self, node_type: np.ndarray | None) -> np.ndarray | None:
        """Return the nodes' kinds if there are two and every edge joins them, and otherwise None."""
        if node_type is None or node_type.max() != 1:
            return None
        return node_type if (node_type[self.source] != node_type[self.target]).all() else None

    def to_frame(self) -> pd.DataFrame:
        """Return the rows as a DataFrame that Parquet can hold. The user's columns get a prefix, to keep them apart."""
        ours = {name: getattr(self, name) for name in ROW_ARRAYS}
        theirs = {} if self.columns is None else self.columns.astype("str").add_prefix(OWN_COLUMN).items()
        frame = pd.DataFrame({name: part for name, part in ours.items() if part is not None})
        frame = frame.assign(**{name: cells.array for name, cells in dict(theirs).items()})
        frame.attrs = {"directed": self.directed, "unit": self.unit, "relation_names": self.relation_names}
        return frame

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, num_nodes: int) -> Self:
        """Read what ``to_frame`` returned."""
        ours = {name: frame[name].to_numpy() for name in ROW_ARRAYS if name in frame}
        theirs = frame.drop(columns=list(ours)).rename(columns=lambda name: name.removeprefix(OWN_COLUMN))
        return cls(num_nodes, **ours, **frame.attrs, columns=theirs if len(theirs.columns) else None)

    def keep(self, rows: np.ndarray) -> Self:
        """Return only the rows that ``rows`` marks."""
        if rows.all():
            return self
        parts = {name: getattr(self, name) for name in (*ROW_ARRAYS, "columns")}
        return replace(self, **{name: part[rows] for name, part in parts.items() if part is not None})


def _count_both_ways(num_nodes: int, source: np.ndarray, target: np.ndarray) -> csr_array:
    """How many rows join each two nodes. One sort in place takes a third of the memory that adding a transpose does."""
    keys = np.concatenate([source, target], dtype=np.int64)
    keys <<= 32
    keys[: len(source)] |= target
    keys[len(source) :] |= source
    keys.sort()
    counts, repeats = np.ones(len(keys), np.float32), keys[1:] == keys[:-1]
    if repeats.any():
        starts = np.flatnonzero(np.append(True, ~repeats))
        keys, counts = keys[starts], np.add.reduceat(counts, starts)
    indptr = np.searchsorted(keys, np.arange(num_nodes + 1) << 32)
    keys &= 0xFFFFFFFF
    return csr_array((counts, keys, indptr), (num_nodes, num_nodes))


def pair_keys(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return one integer for each row that names its two nodes, in whichever order they come."""
    return np.minimum(source, target) << 32 | np.maximum(source, target)


def distinct_pairs(num_nodes: int, source: np.ndarray, target: np.ndarray, weight: np.ndarray | None) -> EdgeTable:
    """Merge edge rows into one undirected row for each pair, in float32.

    Self-loops and weights of 0 are dropped. Unweighted repeats count once, and so does a reverse row of equal weight.
    Other repeats add up.
    """
    keep = source != target if weight is None else (source != target) & (weight > 0)
    source, target = source[keep], target[keep]
    pairs = pair_keys(source, target)
    if weight is None:
        pairs.sort()
        pairs = pairs[np.diff(pairs, prepend=-1) != 0]
        return EdgeTable(num_nodes, pairs >> 32, pairs & 0xFFFFFFFF)
    pairs, slot = np.unique(pairs, return_inverse=True)
    # A positive float32 is its 31 bits, so one integer names a pair together with a weight.
    kinds, kind = np.unique(slot << 31 | weight[keep].astype(np.float32).view(np.int32), return_inverse=True)
    times = np.maximum(*(np.bincount(kind[way], minlength=len(kinds)) for way in (source < target, source > target)))
    sums = np.zeros(len(pairs), np.float32)
    np.add.at(sums, kinds >> 31, (kinds % 2**31).astype(np.int32).view(np.float32) * times.astype(np.float32))
    return EdgeTable(num_nodes, pairs >> 32, pairs & 0xFFFFFFFF, sums)
