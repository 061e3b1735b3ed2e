"""Edges for a table that has none: each row is linked to those that are most like it."""

import torch
from scipy.spatial import KDTree
from torch import Tensor

from nodelight.graph.attributed import undirected
from nodelight.graph.features import dense, row_norms
from nodelight.graph.neighbours import nearest_neighbours
from nodelight.linalg.csr import Csr, Features
from nodelight.linalg.randomness import gaussian
from nodelight.linalg.svd import truncated_svd
from nodelight.linalg.threads import thread_count

WIDTH = 32
"""Rows are compared along this many main directions, which leaves out most of the noise."""
MAX_TREE_WIDTH = 8
"""Rows of up to this many numbers are compared by distance, and wider ones by angle."""


def similar_rows(x: Features, count: int = 10, seed: int = 0) -> Csr:
    """Link each row to the ``count`` others that are most like it. A row of zeros is blank, and gets no link.

    Args:
        x: Features on comparable scales, ``[N, F]``.

    Returns:
        Symmetric weights of one, ``[N, N]``, as ``Graph.adj`` holds them.
    """
    is_filled = (row_norms(x) > 0) | (x.shape[1] <= MAX_TREE_WIDTH)
    rows = is_filled.nonzero()[:, 0]
    if len(rows) < 2:
        return undirected(rows, rows, None, len(x))
    points = (dense(x) if x.shape[1] <= WIDTH else truncated_svd(x, WIDTH, seed)[0])[rows]
    points = points - points.mean(0)
    # Without a little noise, all equal rows would choose the same few, and a tree could not divide them.
    points += 1e-4 * points.std() * gaussian(len(points), points.shape[1], seed, points.device)
    source, target = _nearest_pairs(points, min(count, len(rows) - 1), seed)
    return undirected(rows[source], rows[target], None, len(x))


def _nearest_pairs(points: Tensor, count: int, seed: int) -> tuple[Tensor, Tensor]:
    if points.shape[1] > MAX_TREE_WIDTH:
        nearest = nearest_neighbours(points, count, seed=seed)
        return nearest.row, nearest.col
    host = points.cpu().numpy()
    target = KDTree(host).query(host, count + 1, workers=thread_count())[1]
    source = torch.arange(len(points), device=points.device).repeat_interleave(count + 1)
    return source, torch.from_numpy(target).flatten().to(source)
