"""Nearest neighbours by cosine: exact in blocks, or through an inverted-file index on large graphs."""

from typing import Literal

import torch

from nodelight.graph.features import dense, unit_rows
from nodelight.linalg.cache import shared
from nodelight.linalg.csr import Csr, Features
from nodelight.linalg.products import pruned_product, row_dots
from nodelight.linalg.search import approximate_search
from nodelight.linalg.svd import truncated_svd
from nodelight.linalg.tensors import blocks, topk

Form = Literal["auto", "exact", "approximate"]

EXACT_NODES, EXACT_NODES_ON_GPU = 20_000, 500_000
SEARCH_WIDTH, HEAVIEST_COLUMNS = 128, 6
MIN_COSINE = 1e-6


def is_exact(form: Form, size: int, limit: int) -> bool:
    """Return whether to use the exact form. ``auto`` uses it up to a size of ``limit``."""
    return size <= limit if form == "auto" else form == "exact"


def exact_search(form: Form, x: Features) -> bool:
    """Whether ``nearest_neighbours`` searches these rows exactly."""
    return is_exact(form, len(x), EXACT_NODES_ON_GPU if x.device.type == "cuda" else EXACT_NODES)


def nearest_neighbours(x: Features, count: int, form: Form = "auto", seed: int = 0) -> Csr:
    """Find the rows most similar to each row, on the device of ``x``.

    Args:
        x: Dense or sparse rows, ``[N, F]``.
        count: How many other rows to find for each. In an exact search, ties go to the lower index.
        form: ``auto`` searches exactly where that is quick, and approximately beyond.
        seed: Seeds the approximate search.

    Returns:
        A sparse ``[N, N]`` matrix of each row's cosines with those rows, where they are positive.
    """
    x, count = unit_rows(x), min(count, len(x) - 1)
    if count < 1:
        return Csr.from_dense(torch.zeros(len(x), len(x), device=x.device))
    return _exact(x, count) if exact_search(form, x) else _approximate(x, count, seed)


def similarity_graph(x: Features, count: int, form: Form = "auto", seed: int = 0) -> Csr:
    """``nearest_neighbours``, made symmetric: two rows are linked if either chose the other."""
    chosen = nearest_neighbours(x, count, form, seed)
    return chosen.merged(chosen.T, "amax")


@shared
def _exact(x: Features, count: int) -> Csr:
    def search(rows: slice) -> Csr:
        queries = dense(x[rows])
        cosines = (x @ queries.T).T.contiguous() if isinstance(x, Csr) else queries @ x.T
        cosines.diagonal(rows.start).zero_()
        cutoff = topk(cosines, count)[0][:, -1:].clamp(min=MIN_COSINE)
        row, col = (cosines >= cutoff).nonzero(as_tuple=True)
        return Csr.from_sorted(row, col, cosines[row, col], (len(queries), len(x))).topk_per_row(count)

    return Csr.by_rows(search, blocks(len(x), max(x.shape) // (16 if x.device.type == "cuda" else 1)), "neighbours")


@shared
def _approximate(x: Features, count: int, seed: int) -> Csr:
    if x.shape[1] <= SEARCH_WIDTH:
        return _best_others(approximate_search(dense(x), count + 1, seed), count)
    # Wide rows are searched by their main directions, for more candidates than needed, which are then ranked exactly.
    wanted = 3 * count + 1
    candidates = found = approximate_search(
        unit_rows(truncated_svd(x, SEARCH_WIDTH, seed, iterations=2)[0]), wanted, seed
    )
    if isinstance(x, Csr):
        # The main directions miss rare words, so rows that share a row's largest entries are candidates too.
        sharers = pruned_product(x.topk_per_row(HEAVIEST_COLUMNS), x.T.topk_per_row(wanted), wanted)
        candidates = Csr.by_rows(lambda rows: found[rows].merged(sharers[rows]), blocks(len(x), 8 * wanted))
    return _best_others(candidates.with_values(row_dots(x, x, candidates.row, candidates.col)), count)


def _best_others(cosines: Csr, count: int) -> Csr:
    """Each row's ``count`` highest positive cosines, apart from the one with itself."""

    def best(rows: slice) -> Csr:
        block = cosines[rows]
        return block.where((block.values >= MIN_COSINE) & (block.col != block.row + rows.start)).topk_per_row(count)

    return Csr.by_rows(best, blocks(len(cosines), 16 * count))
