"""Approximate search for the most similar rows of a dense matrix, through an inverted file of k-means cells."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from nodelight.linalg.csr import Csr
from nodelight.linalg.kmeans import cluster_means
from nodelight.linalg.passes import row_wise
from nodelight.linalg.pattern import Pattern
from nodelight.linalg.randomness import sample_rows
from nodelight.linalg.tensors import blocks, offsets, topk
from nodelight.messages import progress

PROBED_CELLS = 12
SAMPLE_PER_CELL, KMEANS_STEPS = 40, 8
MAX_CROWDING = 16
"""A cell is searched in full up to this many times the mean size. Only near copies of one row make a larger one."""


def approximate_search(points: Tensor, count: int, seed: int = 0) -> Csr:
    """Find each row's largest dot products with the rows in its nearest cells, in time that grows as N^1.5.

    Args:
        points: Rows of length one or zero, ``[N, D]``.
        count: How many rows to find for each. A row usually finds itself.
        seed: Chooses the rows that place the cells.

    Returns:
        A sparse ``[N, N]`` matrix of the products that were found, where they are positive.
    """
    with torch.autocast(points.device.type, enabled=False):
        plan = _plan_search(points, seed)
        return _search_rows(points, plan, count)


def _search_rows(points: Tensor, plan: list[tuple[Tensor, Tensor]], count: int) -> Csr:
    products = points.new_zeros(len(points), count)
    found = torch.zeros_like(products, dtype=torch.long)
    for queries, members in progress(plan, "neighbours"):
        _search_cell(points, queries, points.index_select(0, members), members, products, found)
    found, order = found.sort()
    products = products.gather(1, order)
    kept = products > 0
    return Csr(Pattern(offsets(kept.sum(1)), found[kept], len(points)), products[kept])


def _plan_search(points: Tensor, seed: int) -> list[tuple[Tensor, Tensor]]:
    """Split the rows that are not zero into about 2 sqrt(N) cells, and pair each with the rows that search it."""
    rows = points.any(1).nonzero()[:, 0]
    if not len(rows):
        return []
    num_cells = max(1, min(int(2 * math.sqrt(len(rows))), len(rows) // SAMPLE_PER_CELL))
    sample = rows[sample_rows(len(rows), SAMPLE_PER_CELL * num_cells, seed, points.device)]
    centers = _spherical_kmeans(points[sample], num_cells, seed)
    probed = _nearest_cells(points, centers, PROBED_CELLS)[rows]
    members, visitors = (_rows_by_cell(rows, cells, len(centers)) for cells in (probed[:, :1], probed[:, 1:]))
    most = MAX_CROWDING * len(rows) // num_cells
    searched = [cell[:: 1 + len(cell) // most] for cell in members]
    # Each row searches its own cell first. What it finds there lets it skip most of the work in the other cells.
    pairs = [*zip(members, searched), *zip(visitors, searched)]
    return [(queries, cell) for queries, cell in pairs if len(queries) and len(cell)]


def _spherical_kmeans(points: Tensor, count: int, seed: int) -> Tensor:
    """Up to ``count`` centres of length one. Cells need not be good clusters, so a few steps from random rows do."""
    centers = points[sample_rows(len(points), count, seed, points.device)].unique(dim=0)
    for _ in range(KMEANS_STEPS):
        centers = F.normalize(cluster_means(points, _nearest_cells(points, centers, 1)[:, 0], centers))
    return centers


def _nearest_cells(points: Tensor, centers: Tensor, count: int) -> Tensor:
    """Each point's nearest cells, the nearest first."""
    return row_wise(lambda block: topk(block @ centers.T, count)[1], points, 4 * len(centers))


def _rows_by_cell(rows: Tensor, cells: Tensor, num_cells: int) -> tuple[Tensor, ...]:
    """For each cell, the rows that list it in ``cells``, ``[N, P]``."""
    listed = cells.flatten()
    owners = rows[listed.argsort(stable=True) // max(1, cells.shape[1])]
    return owners.split(listed.bincount(minlength=num_cells).tolist())


def _search_cell(
    points: Tensor, queries: Tensor, cell: Tensor, members: Tensor, products: Tensor, found: Tensor
) -> None:
    """Update the queries' rows of ``products`` and ``found`` with any of the cell's points that beat what they hold."""
    candidates, count = cell.T, products.shape[1]
    for part in blocks(len(queries), 4 * max(len(members), count)):
        scores = points.index_select(0, queries[part]) @ candidates
        improved = (scores.amax(1) > products[queries[part], -1]).nonzero()[:, 0]
        rows = queries[part][improved]
        new_products, places = topk(scores.index_select(0, improved), count)
        best, chosen = torch.cat([products.index_select(0, rows), new_products], dim=1).topk(count)
        products.index_copy_(0, rows, best)
        found.index_copy_(0, rows, torch.cat([found.index_select(0, rows), members[places]], dim=1).gather(1, chosen))
