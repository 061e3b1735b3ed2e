"""Small operations on partitions, each a NumPy array with a cluster for every node. None is dense in the clusters."""

import numpy as np
import scipy.sparse

from nodelight.graph.host_network import Array, Network
from nodelight.graph.leiden import compact

STRAY_SHARE = 0.2


def count(clusters: Array) -> int:
    """Return one more than the highest cluster."""
    return int(clusters.max(initial=-1)) + 1


def by_size(clusters: Array) -> Array:
    """Return the same partition, numbered from 0 by falling size and then by first member. -1 stays."""
    _, first, inverse, sizes = np.unique(clusters, return_index=True, return_inverse=True, return_counts=True)
    ranks = np.argsort(np.lexsort((first, -sizes, clusters[first] < 0))).astype(np.int32)
    return np.where(clusters < 0, -1, ranks[inverse])


def heaviest(owner: Array, value: Array, size: int, weight: Array | None = None) -> Array:
    """Return, for each owner below ``size``, its commonest or heaviest value; -1 if it has none."""
    weight = np.ones(len(owner)) if weight is None else weight
    return row_argmax(scipy.sparse.csr_array((weight, (owner, value)), (size, max(1, count(value)))))


def row_argmax(table: scipy.sparse.csr_array) -> Array:
    """Return the column of each row's largest entry, or -1 for an empty row. SciPy's own loops over the rows."""
    filled = np.flatnonzero(np.diff(table.indptr))
    tops = np.repeat(np.maximum.reduceat(table.data, table.indptr[filled]), np.diff(table.indptr)[filled])
    places = np.flatnonzero(table.data == tops)
    best = np.full(table.shape[0], -1, np.int32)
    best[filled] = table.indices[places[np.searchsorted(places, table.indptr[filled])]]
    return best


def with_the_bulk(clusters: Array, other: Array) -> Array:
    """Return which nodes ``other`` puts where it puts most of their cluster."""
    return heaviest(clusters, other, count(clusters))[clusters] == other


def agreement(clusters: Array, other: Array) -> Array:
    """Return the nodes whose cluster ``other`` has too: it neither moves them out, nor merges it into a larger one."""
    return with_the_bulk(clusters, other) & with_the_bulk(other, clusters)


def indicator(clusters: Array) -> scipy.sparse.csr_array:
    """Return the sparse ``[N, K]`` matrix that has a one at each node's cluster."""
    ones = np.ones(len(clusters), np.float32)
    return scipy.sparse.csr_array((ones, clusters, np.arange(len(clusters) + 1)), (len(clusters), count(clusters)))


def intersect(first: Array, second: Array) -> Array:
    """Return the partition that keeps two nodes together only if both of these do."""
    return np.unique(first.astype(np.int64) * count(second) + second, return_inverse=True)[1].astype(np.int32)


def connect(network: Network, clusters: Array) -> Array:
    """Make every cluster connected. A small stray piece joins its closest neighbour, and any other stands alone."""
    pieces = network.inside(clusters).components()
    sizes, main = np.bincount(pieces), heaviest(clusters, pieces, count(clusters))[clusters]
    stray = sizes[pieces] <= STRAY_SHARE * sizes[main]
    while stray.any():
        nodes = np.flatnonzero(stray)
        links = network.to_scipy()[nodes].tocoo()
        firm = ~stray[links.col]
        target = heaviest(pieces[nodes[links.row[firm]]], pieces[links.col[firm]], len(sizes), links.data[firm])[pieces]
        if (target < 0).all():
            break
        pieces, stray = np.where(target < 0, pieces, target), stray & (target < 0)
    return compact(pieces)


def nest(levels: list[Array], clusters: Array) -> list[Array]:
    """Return a hierarchy, coarsest first, that holds ``clusters`` and as much of these other levels as fits it."""
    nested, levels = [clusters], [compact(level) for level in levels]
    for level in sorted(levels, key=count, reverse=True):
        if count(level) < len(np.unique(clusters)):
            groups = compact(heaviest(nested[0], level, count(nested[0]))[nested[0]])
            if 1 < count(groups) < len(np.unique(nested[0])):
                nested.insert(0, groups)
    for level in sorted(levels, key=count):
        if count(level) > len(np.unique(nested[-1])):
            parts = _divide(nested[-1], level)
            if count(parts) > len(np.unique(nested[-1])):
                nested.append(parts)
    return nested


def _divide(clusters: Array, finer: Array) -> Array:
    """A node whose part lies mostly in another cluster joins the largest part of its own."""
    at_home = with_the_bulk(finer, clusters)
    largest = heaviest(clusters[at_home], finer[at_home], count(clusters))[clusters]
    return intersect(clusters, np.where(at_home, finer, largest) + 1)
