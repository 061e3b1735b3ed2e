"""How many clusters an embedded graph has, with no labels."""

import math
from collections.abc import Callable

from torch import Tensor

from nodelight.graph.partition import modularity
from nodelight.linalg.csr import Csr
from nodelight.linalg.kmeans import kmeans, nearest_center
from nodelight.linalg.randomness import gaussian, sample_rows

COUNTS = (*range(2, 9), 10, 12, 14, 17, 20, 24, 29, 35, 42, 52, 64)
SAMPLE_SIZE = 5_000
PRICE = 0.75
"""While real clusters are still merged, one more raises the score about in proportion; after that, hardly at all."""
REBATE, MAX_FIRST_AXIS_RATIO = 0.3, 2.5
"""A loud direction, such as a flag, cuts across the other groups. The price falls by this times its log."""
MODULARITY_FLOOR, SMALLEST_GAIN = 0.05, 0.15


def choose_count(z: Tensor, adj: Csr | None, first_axis_ratio: float, most: int, seed: int) -> int:
    """Return the count, up to ``most``, that maximises -log(share of variance left) x modularity / count^price.

    Args:
        adj: The edges, if the attributes follow them.
        first_axis_ratio: How many times the spread of the second direction the first one had.
    """
    sample = z[sample_rows(len(z), SAMPLE_SIZE, seed, z.device)]
    price = PRICE - REBATE * math.log(min(first_axis_ratio, MAX_FIRST_AXIS_RATIO))

    def score(count: int) -> float:
        centers, explained = _fit(sample, count, seed)
        fit = 1.0 if adj is None else max(0, float(modularity(adj, nearest_center(z, centers)[0]))) + MODULARITY_FLOOR
        return explained * fit / count**price

    return _best_count(score, min(most, len(z) // 3), len(z))


def count_clumps(z: Tensor, seed: int) -> int:
    """Return the count at which k-means gains most over one Gaussian cloud of the same shape: the gap statistic."""
    sample = z[sample_rows(len(z), SAMPLE_SIZE, seed, z.device)]
    cloud = gaussian(len(sample), z.shape[1], seed + 1, z.device) * sample.std(0, correction=0)

    def score(count: int) -> float:
        return (_fit(sample, count, seed)[1] - _fit(cloud, count, seed)[1]) - SMALLEST_GAIN * math.log(count)

    return _best_count(score, len(z) // 3, len(z))


def _fit(sample: Tensor, count: int, seed: int) -> tuple[Tensor, float]:
    """The centres of k-means, and -log of the share of variance that they leave."""
    centers, spread = kmeans(sample, count, restarts=3, seed=seed)[1], sample.var(0, correction=0).sum()
    return centers, -math.log((nearest_center(sample, centers)[1].mean() / spread.clamp(min=1e-12)).clamp(1e-4, 1))


def _best_count(score: Callable[[int], float], most: int, num_nodes: int) -> int:
    """Try ever larger counts until they are well past the best, and then those next to the best."""
    scores: dict[int, float] = {}
    for count in (count for count in COUNTS if count <= max(2, most)):
        scores[count] = score(count)
        if count > 2 * max(scores, key=scores.__getitem__) + 4:
            break
    best = max(scores, key=scores.__getitem__)
    if best >= 8:
        scores |= {count: score(count) for count in (best - 1, best + 1) if count not in scores and count <= most}
    return min(num_nodes, max(scores, key=scores.__getitem__))
