"""Feature matrices. Nothing is ever unpickled."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from nodelight.errors import InputError
from nodelight.io import limits
from nodelight.io.graph_tables import Matrix
from nodelight.io.paths import existing, reading
from nodelight.store.memory import map_privately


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
