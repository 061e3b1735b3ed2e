"""A map of the rows of a matrix, on which similar rows lie near each other."""

import torch
from torch import Tensor

from nodelight.graph.features import dense, unit_rows
from nodelight.graph.forces import force_layout
from nodelight.graph.neighbours import nearest_neighbours
from nodelight.linalg.csr import Features
from nodelight.linalg.svd import truncated_svd

NEIGHBOURS, WIDTH = 12, 48


def layout(x: Features, seed: int = 0) -> Tensor:
    """Return a place for each row of ``x``, ``[N, 2]``, near the rows that it is most like by cosine."""
    points = truncated_svd(unit_rows(x), WIDTH, seed, iterations=2)[0] if x.shape[1] > WIDTH else unit_rows(dense(x))
    points = points.detach().float().cpu()
    near = nearest_neighbours(points - points.mean(0), NEIGHBOURS, seed=seed).row_normalized().to_scipy()
    return torch.from_numpy(force_layout(near, points.numpy(), seed=seed)).to(x.device)
