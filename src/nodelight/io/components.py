"""Counting a graph's connected components."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse
from scipy.sparse import coo_array, csr_array


class Components(NamedTuple):
    """How many connected components a graph has, and how many nodes the largest holds."""

    number: int
    largest: int

    @classmethod
    def of(cls, adj: csr_array) -> Self:
        """Count those of a symmetric matrix.

        A search of the whole graph would copy it and jump all over it. Two edges of each node usually join most nodes
        into one piece, whose other edges need not be looked at.
        """
        piece, linked = np.arange(adj.shape[0]), np.flatnonzero(np.diff(adj.indptr))
        piece[linked] = np.minimum(linked, adj.indices[adj.indptr[linked]])
        while ((above := piece[piece]) != piece).any():
            piece = above
        piece = _joined(piece, linked, adj.indices[adj.indptr[linked + 1] - 1])
        rest = linked[piece[linked] != np.bincount(piece).argmax()]
        edges = adj[rest]
        sizes = np.bincount(_joined(piece, np.repeat(rest, np.diff(edges.indptr)), edges.indices))
        return cls(int(np.count_nonzero(sizes)), int(sizes.max()))


def _joined(piece: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each node's piece, once these edges have joined theirs."""
    ends, size = (piece[source], piece[target]), piece.max() + 1
    apart = ends[0] != ends[1]
    links = coo_array((np.ones(apart.sum()), (ends[0][apart], ends[1][apart])), (size, size))
    return scipy.sparse.csgraph.connected_components(links, directed=False)[1][piece]
