"""Faint communities, from the eigenvalues that stand out beside those of a rewired graph."""

import numpy as np
import scipy.sparse
import torch
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh

from nodelight.graph.features import unit_rows
from nodelight.graph.host_network import Array, Network
from nodelight.graph.leiden import compact
from nodelight.linalg.kmeans import kmeans

MAX_EIGENVALUES, DEVIATIONS, MIN_DEVIATION = 16, 4.0, 0.003
MAX_REWIRED, DENSE_NODES = 6, 200


def faint_communities(network: Network, copies: list[Network], random: np.random.Generator) -> tuple[bool, list[Array]]:
    """Return whether the graph has more structure than chance, and the clusters of each of its thinned ``copies``.

    There are no clusters if too many eigenvalues stand out to say how many, as on a road map.
    """
    matrix = network.to_scipy()
    if len(network) < 4:
        return False, []
    side = sides(matrix)
    chance = [_leading(rewired(matrix, side, random), 1, random)[0][0] for _ in copies[:MAX_REWIRED]]
    threshold = np.mean(chance) + DEVIATIONS * max(np.std(chance, ddof=1), MIN_DEVIATION * np.mean(chance))
    if _leading(matrix, 1, random)[0][0] <= threshold:
        return False, []
    values = _leading(matrix, MAX_EIGENVALUES, random)[0]
    width = max(1, int((values > np.mean(chance)).sum()))
    if width == len(values):
        return True, []
    every = (_leading(copy.to_scipy(), width, random)[1] for copy in copies)
    points = (unit_rows(torch.from_numpy(each.astype(np.float32))) for each in every)
    return True, [compact(kmeans(each, width + 1, seed=int(random.integers(2**31)))[0].numpy()) for each in points]


def sides(matrix: scipy.sparse.csr_array) -> Array:
    """Return -1 or 1 for the two sides of each component that is bipartite, and 0 for all other nodes."""
    doubled = scipy.sparse.block_array([[None, matrix], [matrix, None]], format="csr")
    first, second = connected_components(doubled, connection="strong")[1].reshape(2, -1)
    return np.sign(first - second)


def rewired(matrix: scipy.sparse.csr_array, side: Array, random: np.random.Generator) -> scipy.sparse.csr_array:
    """Return a graph with the same weights, sides and, near enough, degrees, whose edges' ends meet at random."""
    edges = scipy.sparse.triu(matrix, format="coo")
    # Only the far ends are new_rows out again, so a heavy edge stays with one of the nodes that had it.
    flip = random.uniform(-1, 1, edges.nnz) < side[edges.row]
    source, target = np.where(flip, edges.row, edges.col), random.permutation(np.where(flip, edges.col, edges.row))
    half = scipy.sparse.csr_array((edges.data * (source != target), (source, target)), matrix.shape)
    return half.maximum(half.T)


def _leading(matrix: scipy.sparse.csr_array, count: int, random: np.random.Generator) -> tuple[Array, Array]:
    """The largest eigenvalues of the modularity matrix, scaled by degrees plus their mean, and their vectors."""
    degrees = matrix.sum(1, dtype=np.float64)
    scale, total = 1 / np.sqrt(degrees + degrees.mean() + 1e-9), degrees.sum() + 1e-9

    def apply(vector: Array) -> Array:
        vector = scale * vector.ravel()
        return scale * (matrix @ vector.astype(np.float32) - degrees * (degrees @ vector) / total)

    if len(degrees) <= DENSE_NODES:
        values, vectors = np.linalg.eigh(np.stack([apply(row) for row in np.eye(len(degrees))]))
    else:
        operator = LinearOperator(matrix.shape, apply, dtype=np.float64)
        values, vectors = eigsh(operator, count, which="LA", v0=random.normal(size=len(degrees)), tol=5e-3)
    return values[::-1][:count], vectors[:, ::-1][:, :count]
