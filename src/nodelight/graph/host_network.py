"""A graph as the compiled loops take it, and the passes over its edges."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from types import ModuleType
from typing import TypeVar

import numpy as np
import scipy.sparse

from nodelight.linalg.threads import map_in_threads, thread_count

Array = np.ndarray
Room = tuple[Array, Array]
Value = TypeVar("Value")
LARGE = 1_300_000
"""A graph with more edge ends than this gets a quicker search."""
MIN_ENTRIES_PER_THREAD = 250_000
MIN_NODES_TO_NARROW = 500_000
"""Each type of number needs its own compiled loops, which pay only on a graph with that many nodes."""


def compiled() -> ModuleType:
    """Return the compiled loops. Importing numba takes a moment, which only a run that needs them should pay."""
    return importlib.import_module("nodelight.graph.kernels")


@dataclass(eq=False)
class Network:
    """Symmetric, positive weights with no self-loops, as the CSR arrays that the compiled loops take."""

    rowptr: Array
    col: Array
    weight: Array

    @classmethod
    def from_scipy(cls, matrix: scipy.sparse.csr_array) -> Network:
        parts = zip((matrix.indptr, matrix.indices, matrix.data), (np.int64, np.int32, np.float32))
        return cls(*(np.ascontiguousarray(part, dtype) for part, dtype in parts))

    def to_scipy(self) -> scipy.sparse.csr_array:
        rowptr = self.rowptr.astype(np.int32) if len(self.col) < 2**31 else self.rowptr  # else SciPy widens `col`
        return scipy.sparse.csr_array((self.weight, self.col, rowptr), shape=(len(self), len(self)))

    def __len__(self) -> int:
        return len(self.rowptr) - 1

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        return self.rowptr, self.col, self.weight

    @property
    def is_large(self) -> bool:
        return len(self.col) > LARGE

    @property
    def num_threads(self) -> int:
        """How many threads a pass over its edges is worth."""
        return min(thread_count(), 1 + len(self.col) // MIN_ENTRIES_PER_THREAD)

    def in_threads(self, work: Callable[[int, int], Value], size: int) -> list[Value]:
        """Return ``work(start, stop)`` for runs of the numbers below ``size``, one for each of ``num_threads``."""
        count = self.num_threads
        return list(map_in_threads(lambda run: work(*run), [*pairwise(size * n // count for n in range(count + 1))]))

    @cached_property
    def degrees(self) -> Array:
        return self.weight_inside(np.zeros(len(self), np.int32))

    def weight_inside(self, clusters: Array) -> Array:
        """Each node's weight into its own cluster."""
        totals, clusters = np.empty(len(self)), narrowed(clusters)
        self.in_threads(
            lambda start, stop: compiled().weigh_inside(*self.arrays, clusters, totals, start, stop), len(self)
        )
        return totals

    def inside(self, clusters: Array) -> Network:
        """The same nodes, with only the edges that stay inside a cluster."""
        kept = self._blank(len(self))
        compiled().keep_inside(*self.arrays, narrowed(clusters), *kept.arrays)
        return kept._trimmed()

    def thinned(self, tickets: Array, chosen: Array) -> Network:
        """The same nodes, with some of the edges.

        Args:
            tickets: A random byte for each node. An edge's byte is the XOR of its ends'.
            chosen: For each of the 256 bytes, whether its edges are kept.
        """
        kept = self._blank(len(self))
        compiled().keep_some(*self.arrays, tickets, chosen, *kept.arrays)
        return kept._trimmed()

    def contracted(self, clusters: Array, room: Room | None = None) -> Network:
        """The graph between clusters, which must be numbered from zero with no gaps. It may overwrite a ``room``."""
        count = int(clusters.max(initial=-1)) + 1
        merged, members = self._blank(count, room), members_in_order(clusters)
        narrow, scratch = narrowed(clusters), partial(np.zeros, count, np.float32)
        if self.num_threads == 1:
            compiled().contract(*self.arrays, narrow, members, scratch(), *merged.arrays)
            return merged._trimmed()
        # Each thread takes a run of clusters, and writes where it would if no edges merged. The gaps are then closed.
        first_member, first_entry = (
            np.append(0, np.bincount(clusters, each).cumsum()).astype(int) for each in (None, np.diff(self.rowptr))
        )

        def contract(start: int, stop: int) -> tuple[int, Network]:
            at, own = first_entry[start], members[first_member[start] : first_member[stop]]
            part = Network(np.zeros(stop - start + 1, np.int64), merged.col[at:], merged.weight[at:])
            compiled().contract(*self.arrays, narrow, own, scratch(), *part.arrays)
            return start, part._trimmed()

        for start, part in self.in_threads(contract, count):
            at = merged.rowptr[start]
            merged.rowptr[start : start + len(part) + 1] = at + part.rowptr
            merged.col[at : at + len(part.col)], merged.weight[at : at + len(part.col)] = part.col, part.weight
        return merged._trimmed()

    def room(self) -> Room:
        """Space for the entries of any graph that is made from this one. What is never written to costs nothing."""
        return np.empty(len(self.col) + 1, np.int32), np.empty(len(self.col) + 1, np.float32)

    def reordered(self, order: Array) -> Network:
        """The same graph, in which node ``i`` is the one that was ``order[i]``."""
        places = np.empty(len(self), np.int32)
        places[order] = np.arange(len(self))
        return self.rows(order, places)

    def rows(self, nodes: Array, places: Array) -> Network:
        """The graph of these nodes, whose edges must all stay among them. ``places`` has each one's new number."""
        rows = self.to_scipy()[nodes]
        return Network(rows.indptr.astype(np.int64), places.take(rows.indices), rows.data)

    def among(self, kept: Array) -> Network:
        """The graph of the nodes that a mask marks."""
        # Each node that is left out has a cluster of its own, and so keeps no edge.
        rows = self.inside(np.where(kept, 0, np.arange(1, len(self) + 1)).astype(np.int32))
        return Network(rows.rowptr[np.append(kept, True)], (np.cumsum(kept, dtype=np.int32) - 1)[rows.col], rows.weight)

    def components(self) -> Array:
        # On a symmetric matrix the strong components are the same, and SciPy needs no transpose for them.
        return scipy.sparse.csgraph.connected_components(self.to_scipy(), connection="strong")[1].astype(np.int32)

    def _blank(self, size: int, room: Room | None = None) -> Network:
        return Network(np.zeros(size + 1, np.int64), *(room or self.room()))

    def _trimmed(self) -> Network:
        return Network(self.rowptr, self.col[: self.rowptr[-1]], self.weight[: self.rowptr[-1]])


def narrowed(clusters: Array) -> Array:
    """The same numbers, in a byte each if they are many and small. Many more of them then stay in the cache."""
    return clusters.astype(np.int8) if len(clusters) >= MIN_NODES_TO_NARROW and clusters.max() < 127 else clusters


def members_in_order(clusters: Array) -> Array:
    """The nodes, cluster by cluster. Sorting one array of pairs is several times faster than ``argsort``."""
    return np.sort(clusters.astype(np.int64) << 32 | np.arange(len(clusters))) & 0xFFFFFFFF
