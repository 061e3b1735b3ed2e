"""Lowering two-dimensional structural entropy with no training: node moves and merges, many at a time.

The entropy is a constant less sum_c I_c log(V / V_c) / V, for modules of volume V_c of which I_c stays inside.
"""

import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from nodelight.graph.partition import contract, renumber, volumes
from nodelight.linalg.csr import Csr
from nodelight.linalg.kmeans import kmeans
from nodelight.linalg.randomness import generator
from nodelight.linalg.tensors import inverse, sum_by

MAX_SWEEPS, SMALLEST_GAIN = 30, 1e-4


def minimise_entropy(adj: Csr, seed: int = 0) -> Tensor:
    """Move nodes between modules; then move whole modules, which merges them, until that gains nothing; then nodes."""
    adj, draws = adj.with_values(adj.values.double()), generator(seed)
    modules, graph = torch.arange(len(adj), device=adj.device), adj
    while True:
        merged = _move_nodes(graph, torch.arange(len(graph), device=adj.device), draws)
        if int(merged.max()) + 1 == len(graph):
            return _move_nodes(adj, modules, draws)
        modules, graph = merged[modules], contract(graph, merged)


def merge_cost(volume: Tensor, inside: Tensor, first: Tensor, second: Tensor, weight: Tensor) -> Tensor:
    """The change in entropy, in bits, from merging each pair of modules, joined by that weight."""
    total, apart = volume.sum(), _saving(inside, volume, volume.sum())
    together = _saving(inside[first] + inside[second] + 2 * weight, volume[first] + volume[second], total)
    return (apart[first] + apart[second] - together) * inverse(total)


def merge_down(adj: Csr, modules: Tensor, count: int) -> Tensor:
    """Merge the cheapest pairs until ``count`` modules are left. The last sixteen merges are made one at a time."""
    modules = renumber(modules)
    graph = contract(adj.with_values(adj.values.double()), modules)
    while (excess := len(graph) - count) > 0:
        volume, inside = volumes(graph, torch.arange(len(graph), device=graph.device))
        # Modules of like size are candidates too, linked or not, so that fragments gather instead of staying apart.
        by_size = volume.argsort(stable=True)
        low, high = torch.minimum(by_size[:-1], by_size[1:]), torch.maximum(by_size[:-1], by_size[1:])
        pairs = graph.where(graph.row < graph.col).merged(Csr.from_entries(low, high, volume[1:] * 0, graph.shape))
        cost = merge_cost(volume, inside, pairs.row, pairs.col, pairs.values)
        cheapest = cost.new_zeros(len(graph)).scatter_reduce_(
            0, torch.cat([pairs.row, pairs.col]), cost.repeat(2), "amin", include_self=False
        )
        mutual = (cost == cheapest[pairs.row]) & (cost == cheapest[pairs.col])
        chosen = torch.zeros_like(mutual)
        chosen[torch.where(mutual, cost, torch.inf).argsort(stable=True)[: max(1, excess // 8)]] = True
        groups = connected_components(pairs.where(chosen & mutual).binary().to_scipy(), directed=False)[1]
        merged = torch.from_numpy(groups).long().to(graph.device)
        modules, graph = merged[modules], contract(graph, merged)
    return modules


def split_up(points: Tensor, modules: Tensor, count: int, seed: int) -> Tensor:
    """Halve the largest module by 2-means until there are ``count``, or until its points are all alike."""
    modules = renumber(modules)
    for new in range(int(modules.max()) + 1, count):
        members = (modules == modules.bincount().argmax()).nonzero()[:, 0]
        modules[members[kmeans(points[members], 2, seed=seed)[0] == 1]] = new
    return renumber(modules)


def _saving(inside: Tensor, volume: Tensor, total: Tensor) -> Tensor:
    return inside * (total / volume.clamp(min=1e-300)).log2().nan_to_num(posinf=0, neginf=0)


def _move_nodes(graph: Csr, modules: Tensor, draws: torch.Generator) -> Tensor:
    """Each sweep moves a random half of the nodes that would gain, or fewer if together they would not."""
    links, degrees = graph.without_diagonal(), graph.row_sums()
    loops, total = graph.where(graph.row == graph.col).row_sums(), degrees.sum()

    def tally(modules: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        volume, inside = volumes(graph, modules)
        return volume, inside, _saving(inside, volume, total)

    volume, inside, saving = tally(modules)
    for _ in range(MAX_SWEEPS):
        options = Csr.from_entries(links.row, modules[links.col], links.values, graph.shape)
        node, module = options.row, options.col
        home = module == modules[node]
        kept = sum_by(node[home], options.values[home], len(graph))
        leaving = _saving(inside[modules] - loops - 2 * kept, volume[modules] - degrees, total) - saving[modules]
        joining = _saving(inside[module] + loops[node] + 2 * options.values, volume[module] + degrees[node], total)
        gain = leaving[node] + joining - saving[module]
        best = _best_of_each_row(options.with_values(gain).where(~home & (gain > 1e-9 * degrees[node])))
        order = torch.randperm(len(best.col), generator=draws, device="cpu").to(graph.device)
        before, wanted = saving.sum(), len(order)
        if not wanted:
            break
        while True:
            order = order[: (len(order) + 1) // 2]
            moved = modules.index_put((best.row[order],), best.col[order])
            volume, inside, saving = tally(moved)
            if saving.sum() > before or len(order) == 1:
                break
        modules = moved
        if saving.sum() - before < SMALLEST_GAIN * before and wanted > 100:
            break
    return renumber(modules)


def _best_of_each_row(gains: Csr) -> Csr:
    top = gains.values.new_zeros(len(gains)).scatter_reduce_(0, gains.row, gains.values, "amax")
    return gains.where(gains.values == top[gains.row]).topk_per_row(1)
