"""Meeting a number of clusters or a largest size, by dividing the large clusters and joining the small ones."""

import numpy as np
import scipy.sparse
from scipy.cluster.hierarchy import DisjointSet

from nodelight.estimators.communities.edges import EdgeSearch
from nodelight.estimators.communities.partitions import count, row_argmax
from nodelight.graph.host_network import Array, Network
from nodelight.graph.leiden import compact, leiden


def with_count(search: EdgeSearch, clusters: Array, wanted: int) -> Array:
    """Return that many clusters. Separate components stay apart, so there may be more."""
    network = search.network
    if count(clusters) < wanted:
        # One resolution for the whole graph divides the largest clusters first.
        inside, mass = network.inside(clusters), network.degrees / np.sqrt(network.degrees.sum())
        while count(clusters) < min(wanted, len(clusters)):
            clusters, mass = leiden(inside, mass, search.random, iterations=2), mass * 2**0.5
    merged = _merged(network, clusters, wanted, len(clusters))
    polished = search.polish(merged)
    return polished if count(polished) == count(merged) else merged


def with_max_size(network: Network, clusters: Array, max_size: int, random: np.random.Generator) -> Array:
    """Divide each cluster that is larger, and join its parts again as far as they fit. The others stay as they are."""
    parts, resolution = clusters, 1.0
    while (is_large := np.bincount(parts)[parts] > max_size).any():
        inside = network.inside(parts).among(is_large)
        totals = np.bincount(parts[is_large], inside.degrees)[parts[is_large]] + 1e-9
        parts = parts.copy()
        parts[is_large] = count(parts) + leiden(inside, inside.degrees * np.sqrt(resolution / totals), random)
        parts, resolution = compact(parts), 1.5 * resolution
    return _merged(network.inside(clusters), parts, 1, max_size)


def _merged(network: Network, clusters: Array, wanted: int, max_size: int) -> Array:
    """Join the linked clusters that have the most weight between them for their volumes, a few at a time."""
    between, total = network.contracted(clusters), network.degrees.sum()
    groups, volume, sizes = np.arange(len(between)), np.bincount(clusters, network.degrees), np.bincount(clusters)
    while True:
        is_small_component = (between.degrees == 0) & (volume < total / wanted / 4)  # These do not count.
        excess, links = len(between) - is_small_component.sum() - wanted, between.to_scipy().tocoo()
        fits = sizes[links.row] + sizes[links.col] <= max_size
        if excess <= 0 or not fits.any():
            return compact(groups[clusters])
        row, col = links.row[fits], links.col[fits]
        closeness = scipy.sparse.csr_array((links.data[fits] / volume[row] / volume[col], (row, col)), links.shape)
        closest, joined = row_argmax(closeness), DisjointSet(range(len(between)))
        order = np.argsort(-closeness.max(1).toarray().ravel(), kind="stable")[: (closest >= 0).sum()]
        for cluster in order[: max(1, min(excess, len(order)) // 4)]:
            first, second = joined[cluster], joined[closest[cluster]]
            if first != second and sizes[first] + sizes[second] <= max_size:
                joined.merge(first, second)
                sizes[[first, second]] = sizes[first] + sizes[second]
        merged = compact(np.array([joined[cluster] for cluster in range(len(between))]))
        between, volume, groups = between.contracted(merged), np.bincount(merged, volume), merged[groups]
        sizes = np.bincount(groups[clusters])
