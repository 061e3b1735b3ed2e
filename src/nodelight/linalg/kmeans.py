"""k-means in torch: all restarts at once on a sample, then the best one refined on every point."""

import math

import torch
from torch import Tensor

from nodelight.linalg.passes import THREADS, Workers
from nodelight.linalg.randomness import generator, sample_rows
from nodelight.linalg.tensors import BLOCK_ENTRIES, blocks, cumsum, sum_by

SAMPLE_SIZE = 20_000


def kmeans(
    points: Tensor, count: int, restarts: int = 10, seed: int = 0, workers: Workers = THREADS
) -> tuple[Tensor, Tensor]:
    """Return each point's cluster, ``[N]``, and the centres, ``[K, D]``, of the restart with the least inertia."""
    with torch.autocast(points.device.type, enabled=False):
        points = points.detach().float()
        sample = points[sample_rows(len(points), max(SAMPLE_SIZE, 4 * count), seed, points.device)]
        draws = generator(seed)
        groups = blocks(restarts, len(sample) * count // 4)
        starts = [_spread_starts(sample, count, group.stop - group.start, draws) for group in groups]
        centers = torch.cat([lloyd(sample, start) for start in starts])
        inertia = torch.stack([nearest_center(sample, option)[1].sum() for option in centers])
        best = centers[inertia.argmin()]
        if len(sample) < len(points):
            for _ in range(5):
                best = cluster_means(points, nearest_center(points, best, workers)[0], best, workers)
        return nearest_center(points, best, workers)[0], best


def kmeans_bytes(num_points: int, count: int) -> int:
    """Estimate the memory of ``kmeans``: three tables of the sample by the centres, for each restart in a group."""
    table = min(num_points, max(SAMPLE_SIZE, 4 * count)) * count
    return 12 * max(table, min(10 * table, 4 * BLOCK_ENTRIES))


def squared_distances(points: Tensor, centers: Tensor) -> Tensor:
    """``[N, K]``, or ``[R, N, K]`` for R sets of centres."""
    lengths = points.square().sum(-1, keepdim=True) + centers.square().sum(-1)[..., None, :]
    return (lengths - 2 * points @ centers.mT).clamp(min=0)


def nearest_center(points: Tensor, centers: Tensor, workers: Workers = THREADS) -> tuple[Tensor, Tensor]:
    """Each point's nearest centre, and its squared distance from it."""

    def search(block: Tensor) -> Tensor:
        return torch.stack([part.double() for part in squared_distances(block, centers).min(1)], dim=1)

    distances, nearest = workers.row_wise(search, points, len(centers)).T
    return nearest.long(), distances.to(points.dtype).contiguous()


def cluster_means(
    points: Tensor, clusters: Tensor, fallback: Tensor | None = None, workers: Workers = THREADS
) -> Tensor:
    """The mean of each cluster. An empty one keeps its row of ``fallback``, or is zero."""
    count = int(clusters.max()) + 1 if fallback is None else len(fallback)
    parts = list(blocks(len(points), points.shape[1]))
    sizes = workers.summed(
        lambda rows: sum_by(clusters[rows], points.new_ones(rows.stop - rows.start, 1), count), parts
    )
    means = workers.summed(lambda rows: sum_by(clusters[rows], points[rows], count), parts) / sizes.clamp(min=1)
    return means if fallback is None else torch.where(sizes > 0, means, fallback)


def _spread_starts(points: Tensor, count: int, restarts: int, draws: torch.Generator) -> Tensor:
    """Greedy k-means++: of a few far-off candidates, take the one that lowers the inertia most."""
    chances = torch.rand(count, restarts, 2 + int(math.log(count)), generator=draws, device="cpu").to(points.device)
    each = torch.arange(restarts, device=points.device)
    lengths = points.square().sum(1)
    gaps = points.new_ones(restarts, len(points))
    centers = []
    for index, chance in enumerate(chances):
        total = cumsum(gaps, 1)
        candidates = torch.searchsorted(total, chance * total[:, -1:]).clamp(max=len(points) - 1)
        options = (lengths[candidates, None] + lengths - 2 * points[candidates] @ points.T).clamp_(min=0)
        if index:
            options = torch.minimum(options, gaps[:, None])
        pick = options.sum(2).argmin(1) if index else torch.zeros_like(each)
        gaps = options[each, pick]
        centers.append(points[candidates[each, pick]])
    return torch.stack(centers, dim=1)


def lloyd(points: Tensor, centers: Tensor, max_steps: int = 100) -> Tensor:
    """Move R sets of centres, ``[R, K, D]``, to the means of their nearest points until they settle."""
    centers = centers.clone()
    count, width = centers.shape[1:]
    tolerance = 1e-4 * points.var(0, correction=0).mean()
    moving = torch.arange(len(centers), device=points.device)
    for _ in range(max_steps):
        old = centers[moving].reshape(-1, width)
        closeness = torch.addmm(-0.5 * old.square().sum(1), points, old.T).view(len(points), -1, count)
        members = torch.zeros_like(closeness).scatter_(2, closeness.max(2, keepdim=True).indices, 1).flatten(1)
        sizes = members.sum(0)[:, None]
        new = torch.where(sizes > 0, members.T @ points / sizes.clamp(min=1), old)
        centers[moving] = new.view(-1, count, width)
        moving = moving[(new - old).view(len(moving), -1).square().sum(1) > tolerance]
        if not len(moving):
            break
    return centers
