"""Feature matrices. Nothing is ever unpickled."""

import zipfile
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from nodelight.errors import InputError
from nodelight.io import limits
from nodelight.io.graph_tables import Matrix
from nodelight.io.paths import existing, reading
from nodelight.io.rules import Rules
from nodelight.io.tables.outliers import compress, fit_compression
from nodelight.store.memory import map_privately

SPARSE_BELOW = 0.2
BLOCK_ENTRIES = 2**22


def read_matrix(source: Any, num_nodes: int | None) -> Matrix:
    """Read a ``.npy`` file (memory-mapped), an ``.npz`` file, or an array."""
    if not isinstance(source, str):
        return as_features(source, "features", num_nodes)
    path = existing(source)
    with reading(path, "a matrix"):
        return as_features(_load(path), path.name, num_nodes)


def _load(path: Path) -> Any:
    try:
        matrix = np.load(path, mmap_mode="r", allow_pickle=False)
        if not isinstance(matrix, np.lib.npyio.NpzFile):
            with path.open("rb") as file:  # NumPy's own writable mapping is refused if it is larger than memory.
                cells = np.frombuffer(map_privately(file), matrix.dtype, matrix.size, matrix.offset)
            return cells.reshape(matrix.shape, order="F" if np.isfortran(matrix) else "C")
        with matrix as archive:
            limits.check_archive(path, limits.MAX_BYTES)
            return archive[archive.files[0]] if len(archive.files) == 1 else scipy.sparse.load_npz(path)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        raise InputError(
            f"{path.name} is not a matrix of numbers from numpy.save or scipy.sparse.save_npz. "
            "Pickled objects are never loaded; columns of a table belong in --data.nodes."
        ) from None


def check_indices(matrix: Any) -> None:
    """Raise ValueError if a sparse matrix points outside its shape, which SciPy's loaders let through."""
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)


def as_features(matrix: Any, name: str, num_nodes: int | None) -> Matrix:
    """Check that an array is a matrix of numbers with a row for each node, and return it in floats."""
    if matrix.ndim == 1:
        matrix = matrix.reshape(-1, 1)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or not matrix.shape[1]:
        raise InputError(f"{name} must be a matrix of real numbers, but it is {matrix.dtype} of shape {matrix.shape}.")
    if num_nodes not in (None, matrix.shape[0]):
        raise InputError(
            f"{name} has {matrix.shape[0]:,} rows, but there are {num_nodes:,} nodes. "
            "It needs one row for each node, in the order of the node table."
        )
    if matrix.shape[1] > limits.MAX_FEATURES:
        raise InputError(f"{name} has {matrix.shape[1]:,} columns, past the limit of {limits.MAX_FEATURES:,}.")
    if scipy.sparse.issparse(matrix):
        limits.check_nodes(name, matrix.shape[0])
        check_indices(matrix)
        return as_sparse(matrix)
    usable = matrix.dtype in (np.float16, np.float32, np.float64)
    return np.require(matrix, None if usable else np.float32, ["C", "W"])


def as_sparse(matrix: Any) -> scipy.sparse.csr_array:
    """Return a copy in float32, with sorted, distinct entries that are not zero."""
    matrix = scipy.sparse.csr_array(matrix, dtype="float32", copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def fit_matrix(matrix: Matrix, rules: Rules) -> dict[str, Any]:
    """Return the shift and scale of each column. They are None unless a few columns would drown the rest.

    A dense matrix that is rescaled also gets ``compressions``, by column.
    """
    fitted: dict[str, Any] = {"width": matrix.shape[1], "shift": None, "scale": None}
    refuse_non_finite(matrix)
    is_dense = isinstance(matrix, np.ndarray)
    stored = sum(np.count_nonzero(block) for _, block in _blocks(matrix)) if is_dense else matrix.size
    if stored / (matrix.shape[0] * matrix.shape[1]) < SPARSE_BELOW:
        tops = _tops(matrix)
        positive = np.sort(tops[tops > 0])
        usual = positive[(len(positive) - 1) // 2] if len(positive) else 0
        if tops.max() > 1000 * usual or usual > 100:
            fitted["scale"] = np.where(tops > 0, tops, 1).tolist()
        return fitted
    sample = matrix[:: max(1, matrix.shape[0] // 100_000)]
    sample = (sample if isinstance(sample, np.ndarray) else sample.toarray()).astype(np.float64)
    mean, deviation = sample.mean(0), np.where(sample.min(0) < sample.max(0), sample.std(0), 0)
    varying = deviation[deviation > 0]
    if len(varying) and not (sample.min() >= 0 and 0.1 < sample.max() <= 1):
        top = varying.max()
        if top > 20 * varying.min() or not 0.01 < top < 10 or np.abs(mean).max() > 10 * top:
            found = (
                (at, fit_compression(np.sort(column)))
                for at, column in enumerate(sample.T if rules.compresses_outliers else ())
            )
            if compressions := {at: compression for at, compression in found if compression}:
                sample, fitted["compressions"] = compress_columns(sample, compressions), compressions
                mean, deviation = sample.mean(0), np.where(deviation > 0, sample.std(0), 0)
            fitted |= {"shift": mean.tolist(), "scale": np.where(deviation > 0, deviation, 1).tolist()}
    return fitted


def compress_columns(rows: np.ndarray, compressions: dict[int, dict[str, float]]) -> np.ndarray:
    """Return a float64 copy of these rows, with ``compress`` applied to some columns."""
    rows = rows.astype(np.float64)
    for column, compression in compressions.items():
        rows[:, column] = compress(rows[:, column], compression)
    return rows


def refuse_non_finite(matrix: Matrix) -> None:
    """Refuse the first entry that is NaN or infinite."""
    if isinstance(matrix, np.ndarray):
        found = ((start, block) for start, block in _blocks(matrix) if not np.isfinite(block).all())
        bad = (np.argwhere(~np.isfinite(block))[0] + (start, 0) for start, block in found)
    else:
        entries = np.flatnonzero(~np.isfinite(matrix.data))
        bad = ((np.searchsorted(matrix.indptr, entry, "right") - 1, matrix.indices[entry]) for entry in entries)
    for row, column in bad:
        raise InputError(f"The feature matrix is NaN or infinite at row {row}, column {column} (from 0). Fill it in.")


def _tops(matrix: Matrix) -> np.ndarray:
    if isinstance(matrix, np.ndarray):
        return reduce(np.maximum, (np.abs(block.astype(np.float64)).max(0) for _, block in _blocks(matrix)))
    tops = np.zeros(matrix.shape[1], np.float32)
    np.maximum.at(tops, matrix.indices, np.abs(matrix.data))
    return tops


def _blocks(matrix: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """A few rows at a time, since a memory-mapped matrix may be larger than memory."""
    rows = max(1, BLOCK_ENTRIES // matrix.shape[1])
    return ((start, matrix[start : start + rows]) for start in range(0, len(matrix), rows))
