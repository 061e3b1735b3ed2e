"""Targets that say which cluster a node's features and edges point to, given the clusters of all other nodes."""

import torch.nn.functional as F
from torch import Tensor

from nodelight.graph.features import idf, row_norms, tfidf
from nodelight.graph.smoothing import hop_sum
from nodelight.linalg.csr import Csr, Features
from nodelight.linalg.randomness import sample_rows

FIRST_CLUSTER_LOG_ODDS = 1.0
"""The evidence that a node needs to leave its first cluster. Without it, small errors add up over the renewals."""
NEARBY_HOPS = 4
LABEL_NOISE = 0.02
"""The share of the clusters that is taken to be random, so that a source that predicts them all has a finite weight."""
SAMPLE_SIZE, BISECTIONS = 4096, 8


def posterior_targets(x: Features, adj: Csr, clusters: Tensor, first: Tensor, count: int, seed: int = 0) -> Tensor:
    """Return each node's probability of each cluster, ``[N, K]``, in time linear in the features and the edges.

    Three sources score the clusters: a node's features, the features around it, and its edges. Each is weighted by how
    well it alone predicts the present clusters, so one that is noise has no effect.

    Args:
        x: Features, in rows of unit length.
        clusters: The present clusters, ``[N]``.
        first: The clusters at the start of self-training, ``[N]``.
        count: K.
    """
    members, log_prior = _memberships(clusters, count)
    sample = sample_rows(len(clusters), SAMPLE_SIZE, seed, clusters.device)

    def weighted(scores: Tensor) -> Tensor:
        scores = scores - scores.mean(1, keepdim=True)
        return scores.mul_(source_weight(scores[sample], members[sample], log_prior))

    linked = adj @ members
    between = members.T @ linked + 1 / count
    total = feature_scores(x, members)
    nearby_share = assortativity(between).clamp(min=0).square()  # Across cut edges, nearby features mislead.
    total = weighted(total).addcmul_(weighted(hop_sum(total, adj, NEARBY_HOPS)), nearby_share)
    total += weighted(linked @ log_affinity(between)).add_(log_prior)
    total.scatter_add_(1, first[:, None], total.new_full((len(total), 1), FIRST_CLUSTER_LOG_ODDS))
    return _softmax(total)


def log_support(x: Features, adj: Csr, clusters: Tensor, count: int, seed: int = 0) -> float:
    """Return how well the features and the edges bear out the clusters. It compares partitions of one graph and count.

    It is the mean log-probability that a node's features alone give to its cluster, plus the log of the mutual
    information between the clusters of an edge's two ends.
    """
    members, log_prior = _memberships(clusters, count)
    between = members.T @ (adj @ members) + 1 / count
    information = (between * log_affinity(between)).sum() / between.sum()
    sample = sample_rows(len(clusters), SAMPLE_SIZE, seed, clusters.device)
    scores = feature_scores(x, members)
    scores = scores - scores.mean(1, keepdim=True)
    weight = source_weight(scores[sample], members[sample], log_prior)
    return float(information.clamp(min=1e-12).log() - F.cross_entropy(log_prior + weight * scores, clusters))


def feature_scales(x: Features) -> Tensor:
    """Return a weight for each column: its idf, lowered if the column still makes up much of the rows' length.

    Otherwise a flag or a number that most nodes have would decide the cosines alone.
    """
    weights = idf(x)
    rows = tfidf(x, weights)
    energy = rows.with_values(rows.values.square()).column_sums() if isinstance(rows, Csr) else rows.square().sum(0)
    return weights * (energy + energy.mean() / 3 + 1e-12) ** (-1 / 3)


def feature_scores(x: Features, members: Tensor) -> Tensor:
    """Return the cosine of each node's features with each cluster's mean, ``[N, K]``.

    A node is left out of its own cluster's mean. Otherwise its rare features would always confirm that cluster.
    """
    sums, own = x.T @ members, members * row_norms(x).square()[:, None]
    products = x @ sums
    squared_lengths = sums.square().sum(0) - 2 * members * products + own
    return (products - own) * squared_lengths.clamp(min=1e-3).rsqrt()


def log_affinity(between: Tensor) -> Tensor:
    """Return the log of the weight between each pair of clusters, ``[K, K]``, over what their degrees would give."""
    return (between * between.sum() / between.sum(0) / between.sum(1, keepdim=True)).log()


def assortativity(between: Tensor) -> Tensor:
    """Return 1 if all the weight lies inside clusters, and 0 if only as much does as by chance."""
    shares = between / between.sum()
    chance = shares.sum(0).square().sum()
    return (shares.diagonal().sum() - chance) / (1 - chance).clamp(min=1e-6)


def source_weight(scores: Tensor, members: Tensor, log_prior: Tensor) -> Tensor:
    """Return the w at which softmax(log_prior + w * scores) is most likely to give ``members``.

    The likelihood is concave in w, so its slope is bisected, for w from 2^-8 to 2^8 over the scores' spread.
    """
    spread = scores.std(correction=0) + 1e-12
    scores = scores / spread
    observed = (members.lerp(log_prior.exp(), LABEL_NOISE) * scores).sum()
    exponent = scores.new_zeros(())
    for step in range(BISECTIONS):
        expected = (_softmax(log_prior + exponent.exp2() * scores) * scores).sum()
        exponent = exponent + (observed - expected).sign() * 4 / 2**step
    return exponent.exp2() / spread


def _memberships(clusters: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return one-hot rows, and the log of each cluster's share of the nodes."""
    members = F.one_hot(clusters, count).float()
    return members, members.mean(0).clamp(min=1e-6).log()


def _softmax(scores: Tensor) -> Tensor:
    """Far below the best score, exp would give denormal numbers, which are very slow."""
    return (scores - scores.amax(1, keepdim=True)).clamp_(min=-30).softmax(1)
