"""PageRank, degree, betweenness, core numbers and bridging. Each returns a score for every node, ``[N]``."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from nodelight.linalg.threads import map_in_threads

DAMPING = 0.85
TOLERANCE = 1e-7
"""PageRank ends once an iteration moves less than this share of the total score."""
MAX_VISITS, MIN_SOURCES = 10**9, 64
"""Betweenness searches from as many nodes as it can while visiting that many edges, and from no fewer than that."""
SOURCES_PER_JOB = 16


def pagerank(out_adj: csr_array) -> np.ndarray:
    """Return the share of its time that a random walk spends at each node, following the edges by weight.

    At each step it jumps to any node with a chance of 0.15, and always from a node that has no edges out.
    """
    size, totals = out_adj.shape[0], out_adj.sum(axis=1, dtype=np.float64)
    leaving = np.divide(DAMPING, totals, out=np.zeros(size), where=totals > 0)
    incoming, scores, change = out_adj.astype(np.float64).T, np.full(size, 1 / size), 1.0
    while change > TOLERANCE:
        walked = incoming @ (scores * leaving)
        walked += (1 - walked.sum()) / size
        scores, change = walked, np.abs(walked - scores).sum()
    return scores


def betweenness(out_adj: csr_array, directed: bool) -> np.ndarray:
    """Return the share of all shortest paths that pass through each node. An edge's length is 1 over its weight.

    On a large graph it is estimated from a sample of sources, with the linear scaling of Geisberger, Sanders and
    Schultes (2008), which keeps a source's own neighbours from being overrated.
    """
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    from nodelight.graph.centrality.kernels import path_dependencies

    size, ways = out_adj.shape[0], [out_adj, csr_array(out_adj.T)] if directed else [out_adj]
    count = max(MIN_SOURCES, MAX_VISITS // (len(ways) * (out_adj.nnz + size)))
    # In this order a node's neighbours follow each other, so even steps along it sample every neighbourhood alike.
    order, count = reverse_cuthill_mckee(out_adj, symmetric_mode=not directed), min(count, size)
    sources = order[(2 * np.arange(count) + 1) * size // (2 * count)].astype(np.int64)
    jobs, total = np.array_split(sources, -(-len(sources) // SOURCES_PER_JOB)), np.zeros(size)
    for way in ways:
        is_weighted = bool(way.nnz) and way.data.min() < way.data.max()
        lengths = 1 / way.data.astype(np.float64) if is_weighted else np.zeros(0)
        arrays = way.indptr.astype(np.int64), way.indices.astype(np.int32), lengths
        total += sum(map_in_threads(partial(path_dependencies, *arrays), jobs))
    return total * (2 / len(ways)) * (size / len(sources)) / max(1, (size - 1) * (size - 2))


def core_numbers(out_adj: csr_array, directed: bool) -> np.ndarray:
    """Return the largest k for which each node is in a group whose members all have k links within it.

    Weights play no part. In a directed graph, two nodes that link to each other have two links.
    """
    from nodelight.graph.centrality.kernels import peel

    links = (out_adj != 0).astype(np.int64)
    links = csr_array(links + links.T) if directed else links
    return peel(links.indptr.astype(np.int64), links.indices.astype(np.int32), links.data)


def bridging(adj: csr_array, clusters: np.ndarray) -> np.ndarray:
    """Return each node's total weight times the chance that two of its edges, drawn by weight, end in two clusters.

    That chance is the participation coefficient of Guimerà and Amaral (2005). ``adj`` is symmetric.
    """
    size, codes = adj.shape[0], np.unique(clusters, return_inverse=True)[1]
    by_cluster = adj.astype(np.float64) @ csr_array((np.ones(size), codes, np.arange(size + 1)))
    totals, squares = by_cluster.sum(axis=1), by_cluster.power(2).sum(axis=1)
    return np.where(np.diff(by_cluster.indptr) > 1, totals - squares / np.where(totals > 0, totals, 1), 0)
