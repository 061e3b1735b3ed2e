"""Measures of a partition that need no labels: volumes, modularity, conductance, confidence and roles."""

import torch
from torch import Tensor

from nodelight.linalg.csr import Csr
from nodelight.linalg.kmeans import cluster_means, squared_distances
from nodelight.linalg.passes import by_rows, summed
from nodelight.linalg.svd import principal_axes
from nodelight.linalg.tensors import blocks, inverse, sum_by

ROLES = ("core", "boundary", "isolated")
CORE_CONFIDENCE = 0.7


def renumber(clusters: Tensor) -> Tensor:
    """Return the same partition, numbered from zero with no gaps."""
    return clusters.unique(return_inverse=True)[1]


def weight_inside(adj: Csr, clusters: Tensor) -> Tensor:
    """For each node, the weight of its edges into its own cluster."""
    narrow = clusters.int()  # Half the bytes make the random reads twice as fast.

    def weigh(rows: slice) -> Tensor:
        block = adj[rows]
        same = narrow[rows].index_select(0, block.row) == narrow.index_select(0, block.col)
        return sum_by(block.row, block.values * same, len(block))

    return by_rows(weigh, adj.row_blocks())


def volumes(adj: Csr, clusters: Tensor) -> tuple[Tensor, Tensor]:
    """For each cluster, in float64: its members' total degree, and how much of that stays inside it."""
    count = int(clusters.max()) + 1
    degrees, inside = adj.row_sums().double(), weight_inside(adj, clusters).double()
    return sum_by(clusters, degrees, count), sum_by(clusters, inside, count)


def contract(adj: Csr, clusters: Tensor) -> Csr:
    """The graph of the clusters. Its diagonal holds each one's inner volume."""
    count = int(clusters.max()) + 1
    return Csr.from_entries(clusters[adj.row], clusters[adj.col], adj.values, (count, count))


def modularity(adj: Csr, clusters: Tensor) -> Tensor:
    volume, inside = volumes(adj, clusters)
    scale = inverse(volume.sum())
    return (inside * scale - (volume * scale).square()).sum()


def conductance(adj: Csr, clusters: Tensor) -> Tensor:
    """The mean, over clusters that have edges, of cut / min(volume, the rest's volume)."""
    volume, inside = volumes(adj, clusters)
    ratios = (volume - inside) * inverse(torch.minimum(volume, volume.sum() - volume))
    return ratios.sum() / (volume > 0).sum().clamp(min=1)


def posterior(embedding: Tensor, clusters: Tensor) -> Tensor:
    """The probability of each node's own cluster, under isotropic Gaussians of equal width around the clusters' means.

    The width is measured along the directions in which the means differ: the others say nothing of membership.
    """
    clusters = renumber(clusters)
    means = cluster_means(embedding, clusters)
    spread, axes = principal_axes(means - means.mean(0), len(means) - 1 or 1)
    axes = axes[:, spread > 0]
    means, parts = means @ axes, list(blocks(len(embedding), max(len(means), embedding.shape[1])))
    squares = summed(lambda rows: (embedding[rows] @ axes - means[clusters[rows]]).square().sum(), parts)
    width = 2 * (squares / max(1, len(embedding) * axes.shape[1])).clamp(min=1e-9)

    def own_share(rows: slice) -> Tensor:
        shares = (-squared_distances(embedding[rows] @ axes, means) / width).softmax(1)
        return shares.gather(1, clusters[rows, None])[:, 0]

    return by_rows(own_share, parts)


def roles(adj: Csr, clusters: Tensor, confidence: Tensor, boundary_needs_ties: bool = False) -> Tensor:
    """Indices into ``ROLES``. A core node is confident, and keeps as much of its weight inside as its cluster does.

    Args:
        boundary_needs_ties: If so, a node with no edge to another cluster is in the core, whatever its confidence.
    """
    degrees = adj.row_sums()
    volume, inside = volumes(adj, clusters)
    usual = (inside * inverse(volume))[clusters].clamp(min=1e-3)
    share = weight_inside(adj, clusters) * inverse(degrees) * (1 + 1e-5)
    core = (confidence >= CORE_CONFIDENCE) & (share >= usual)
    if boundary_needs_ties:
        core |= share >= 1
    return torch.where(degrees == 0, 2, (~core).long())
