"""Whether columns that the edges do not bear out hold clusters of their own. No column counts for explaining itself."""

import torch
from torch import Tensor

from nodelight.estimators.communities.columns import Block, Columns
from nodelight.graph.features import side_by_side, tfidf
from nodelight.linalg.csr import Csr
from nodelight.linalg.kmeans import kmeans, nearest_center
from nodelight.linalg.randomness import generator, sample_rows
from nodelight.linalg.svd import principal_axes, truncated_axes

SAMPLE_SIZE, MARGIN, GAP = 20_000, 1.07, 0.6


def holds_clusters(columns: Columns, count: int, seed: int) -> bool:
    """Return whether columns predict each other, or words do, or measurements fall into ``count`` clumps."""
    rows = sample_rows(len(columns.points), SAMPLE_SIZE, seed, columns.points.device)
    if columns.follow_each_other or any(_varies_together(block, rows, seed) for block in columns.blocks):
        return True
    return any(_has_gaps(block.points[rows], count, seed) for block in columns.blocks if not block.counts)


def _varies_together(block: Block, rows: Tensor, seed: int) -> bool:
    """Whether the features of a text or a matrix have louder main directions than they do once each is shuffled."""
    if not block.is_many:
        return False
    draws = generator(seed)
    if block.x is not None:
        words = side_by_side([block.x[rows]]).binary()
        new_rows = words.row[torch.randperm(len(words.col), generator=draws, device="cpu").to(rows.device)]
        shuffled = Csr.from_entries(new_rows, words.col, words.values, words.shape, "amax")
        # The first direction of counts is only their mean.
        real, chance = (truncated_axes(tfidf(each), 4, seed)[0][1:] for each in (words, shuffled))
    else:
        points = block.points[rows]
        order = torch.rand(points.shape, generator=draws, device="cpu").argsort(0).to(rows.device)
        real, chance = (principal_axes(each, 3)[0] for each in (points, points.gather(0, order)))
    margin = MARGIN + len(rows) ** -0.5
    return bool((real > margin * chance).any())


def _has_gaps(numbers: Tensor, count: int, seed: int) -> bool:
    """Whether measurements clump far more than evenly spread ones do (the gap statistic). Flags always would."""
    numbers = numbers[:, [len(column.unique()) >= min(50, len(column) // 2) for column in numbers.T]]
    if not numbers.shape[1] or len(numbers) < 10 * count:
        return False
    even = torch.rand(numbers.shape, generator=generator(seed), device="cpu").to(numbers.device)
    real, chance = (
        nearest_center(each, kmeans(each, count, 3, seed)[1])[1].mean()
        for each in (numbers, even * numbers.std(0) * 12**0.5)
    )
    return bool(real < GAP * chance)
