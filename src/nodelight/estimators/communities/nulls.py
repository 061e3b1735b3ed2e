"""Whether columns that the edges do not bear out hold clusters of their own."""

import torch
from torch import Tensor

from nodelight.estimators.communities.attributes import signal_axes
from nodelight.estimators.communities.columns import NARROW, Block, Columns
from nodelight.graph.features import side_by_side, tfidf
from nodelight.linalg.csr import Csr
from nodelight.linalg.kmeans import kmeans, nearest_center
from nodelight.linalg.randomness import gaussian, generator, sample_rows
from nodelight.linalg.svd import truncated_axes

SAMPLE_SIZE = 5000
MARGIN = 1.07
"""How many times as strong as in shuffled words a main direction must be."""
CLUMP_COUNTS, MAX_INERTIA = (2, 4, 10, 32), 0.85
"""Measurements clump if, at one of these counts, k-means leaves less than this share of what it leaves of a cloud."""
MIN_DISTINCT = 20
"""A column with fewer different values, such as a flag, would always clump."""


def holds_clusters(columns: Columns, seed: int) -> bool:
    """Return whether categories predict other columns, or words occur together, or measurements clump."""
    rows = sample_rows(len(columns.points), SAMPLE_SIZE, seed, columns.points.device)
    numbers = torch.cat([columns.points[rows, :0], *(b.points[rows] for b in columns.blocks if not b.counts)], dim=1)
    is_measured = [len(column.unique()) >= min(MIN_DISTINCT, len(column) // 2) for column in numbers.T]
    if columns.follow_each_other and (columns.has_counts or not all(is_measured)):
        return True
    if any(_words_occur_together(block, rows, seed) for block in columns.blocks):
        return True
    return any(is_measured) and _measurements_clump(numbers[:, is_measured], seed)


def _words_occur_together(block: Block, rows: Tensor, seed: int) -> bool:
    if block.x is None or not block.is_many:
        return False
    words = side_by_side([block.x[rows]]).binary()
    new_rows = words.row[torch.randperm(len(words.col), generator=generator(seed), device="cpu").to(rows.device)]
    shuffled = Csr.from_entries(new_rows, words.col, words.values, words.shape, "amax")
    # The first direction of counts is only their mean.
    real, chance = (truncated_axes(tfidf(each), 4, seed)[0][1:] for each in (words, shuffled))
    return bool((real > (MARGIN + len(rows) ** -0.5) * chance).any())


def _measurements_clump(numbers: Tensor, seed: int) -> bool:
    """Compare them with one Gaussian and one even cloud of the same shape (the gap statistic).

    Among many noisy columns, groups overlap too much for that. They show as a few directions above the noise.
    """
    axes = signal_axes(numbers, numbers.shape[1])
    if numbers.shape[1] > NARROW and axes.shape[1] <= numbers.shape[1] / 4:
        return True
    for count in (count for count in CLUMP_COUNTS if 10 * count <= len(numbers)):
        points = numbers @ axes[:, : count - 1]  # K clusters differ along K - 1 directions.
        cloud = gaussian(4 * len(points), points.shape[1], seed + 1, points.device)
        even = (cloud / 2**0.5).erf() * 3**0.5
        real, *chance = (
            nearest_center(each, kmeans(each, count, 2, seed)[1])[1].mean()
            for each in (points, cloud * points.std(0), even * points.std(0))
        )
        if real < (MAX_INERTIA - len(points) ** -0.5) * min(chance):
            return True
    return False
