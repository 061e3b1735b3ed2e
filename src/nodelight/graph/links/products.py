"""Chosen entries of a product of two matrices, which is never made whole. Numba is imported when it is first needed."""

import numpy as np
from scipy.sparse import csr_array

from nodelight.linalg.scipy_rows import Matrix


def row_dots(left: Matrix, right: Matrix, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """``left[i] . right[j]`` for each pair, of two dense matrices or of two sparse ones."""
    if isinstance(left, np.ndarray) or isinstance(right, np.ndarray):
        step = max(1, 2**16 // left.shape[1])
        parts = [slice(start, start + step) for start in range(0, max(1, len(i)), step)]
        return np.concatenate([np.einsum("pd,pd->p", left[i[part]], right[j[part]]) for part in parts])
    from nodelight.graph.links.kernels import sparse_dots

    # One side's rows are read once each, and the other's once for every pair, so the shorter rows go second.
    if (left.indptr[i + 1] - left.indptr[i]).sum() < (right.indptr[j + 1] - right.indptr[j]).sum():
        left, right, i, j = right, left, j, i
    out, i, j = np.empty(len(i), np.float32), i.astype(np.int64), j.astype(np.int64)
    sparse_dots(_arrays(left), _arrays(right), left.shape[1], i, j, np.argsort(i), out)
    return out


def best_columns(left: csr_array, right: csr_array, barred: csr_array, count: int) -> np.ndarray:
    """The columns of the largest entries in each row of ``left @ right``, best first, ``[rows, count]``.

    The factors are not negative. Entries of ``barred`` are left out, and a row with too few is filled with -1.
    """
    from nodelight.graph.links.kernels import best_of_rows

    best = np.full((left.shape[0], count), -1)
    best_of_rows(_arrays(left), _arrays(right), _arrays(barred), right.shape[1], best)
    return best


def _arrays(matrix: csr_array) -> tuple[np.ndarray, ...]:
    """Always of the same types, so that a loop is compiled once."""
    parts = zip((matrix.indptr, matrix.indices, matrix.data), (np.int64, np.int32, np.float32))
    return tuple(np.require(part, dtype, ["C", "W"]) for part, dtype in parts)
