"""Row-wise operations on SciPy's CSR arrays whose cost stays bounded around hubs."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array, vstack

from nodelight.linalg.threads import map_in_threads, thread_count

Matrix: TypeAlias = csr_array | np.ndarray
BLOCK_ENTRIES = 2**21


def density(x: Matrix) -> float:
    """The share of entries that are not zero."""
    return (np.count_nonzero(x) if isinstance(x, np.ndarray) else x.nnz) / (x.shape[0] * x.shape[1])


def budgeted(costs: np.ndarray) -> list[slice]:
    """Slices of rows whose costs add up to about one block."""
    starts = np.flatnonzero(np.diff((costs.cumsum() - costs) // BLOCK_ENTRIES)) + 1
    return [slice(start, stop) for start, stop in zip([0, *starts], [*starts, len(costs)])]


def row_lengths(matrix: csr_array) -> np.ndarray:
    """The number of entries in each row."""
    return np.diff(matrix.indptr).astype(np.int64)


def entry_rows(matrix: csr_array) -> np.ndarray:
    """The row of each entry."""
    return np.repeat(np.arange(matrix.shape[0]), row_lengths(matrix))


def with_values(matrix: csr_array, values: np.ndarray) -> csr_array:
    """The same pattern with other values."""
    return csr_array((values.astype(np.float32, copy=False), matrix.indices, matrix.indptr), shape=matrix.shape)


def topk_per_row(matrix: csr_array, keep: int, priority: np.ndarray | None = None) -> csr_array:
    """At most ``keep`` entries of each row: those of highest value, or ``priority``, which must be positive.

    Entries that tie with the first one left out are left out too, so the order of the nodes plays no part.
    """
    long = row_lengths(matrix) > keep
    if not long.any():
        return matrix
    # Positive floats sort as their bits do, so one sort of integers orders every row.
    keys = entry_rows(matrix) << 32 | (matrix.data if priority is None else priority).astype(np.float32).view(np.int32)
    cutoff = np.full(matrix.shape[0], -1)
    cutoff[long] = np.sort(keys)[matrix.indptr[1:][long] - keep - 1]
    kept = np.flatnonzero(keys > np.repeat(cutoff, row_lengths(matrix)))
    indptr = kept.searchsorted(matrix.indptr).astype(matrix.indices.dtype)
    return csr_array((matrix.data[kept], matrix.indices[kept], indptr), shape=matrix.shape)


def product_costs(left: csr_array, right: csr_array) -> np.ndarray:
    """How many terms each row of ``left @ right`` adds up."""
    return np.bincount(entry_rows(left), row_lengths(right)[left.indices], left.shape[0]).astype(np.int64)


def pruned_product(left: csr_array, right: csr_array, keep: int) -> csr_array:
    """``left @ right`` with at most ``keep`` entries a row, made a block at a time."""
    blocks = budgeted(product_costs(left, right))
    parts = map_in_threads(lambda rows: topk_per_row(left[rows] @ right, keep).sorted_indices(), blocks)
    return vstack(list(parts), format="csr")


def times(matrix: csr_array, dense: np.ndarray) -> np.ndarray:
    """``matrix @ dense``, with blocks of rows on threads."""
    blocks = budgeted(row_lengths(matrix) * dense.shape[1] // 8)
    if len(blocks) == 1 or thread_count() == 1:
        return matrix @ dense
    dense = np.ascontiguousarray(dense)
    product = np.empty((matrix.shape[0], dense.shape[1]), np.result_type(matrix.dtype, dense.dtype))
    list(map_in_threads(lambda rows: np.copyto(product[rows], matrix[rows] @ dense), blocks))
    return product


def shared_entries(
    matrix: csr_array, keys: np.ndarray, short: np.ndarray, long: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Find the columns that rows ``short[i]`` and ``long[i]`` share, at the cost of the first row's length.

    ``keys`` is ``row * width + column`` for each entry. Each block gives, for each shared column, the pair's index
    and the places of its two entries.
    """
    order = np.argsort(long, kind="stable")  # Searching one row after another stays in the cache.
    lengths = row_lengths(matrix)[short[order]]
    for part in budgeted(lengths):
        counts = lengths[part]
        pair = np.repeat(order[part], counts)
        walked = np.arange(len(pair)) + np.repeat(matrix.indptr[short[order[part]]] - counts.cumsum() + counts, counts)
        wanted = long[pair] * matrix.shape[1] + matrix.indices[walked]
        found = keys.searchsorted(wanted).clip(max=len(keys) - 1)
        hit = np.flatnonzero(keys[found] == wanted)
        yield pair[hit], walked[hit], found[hit]
