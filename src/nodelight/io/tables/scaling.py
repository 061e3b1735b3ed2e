"""The scale of each column of a feature matrix."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from nodelight.errors import InputError
from nodelight.io.graph_tables import Matrix
from nodelight.io.rules import Rules
from nodelight.io.tables.outliers import compress, fit_compression

SPARSE_BELOW = 0.2
BLOCK_ENTRIES, SAMPLE_ROWS = 2**22, 100_000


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
    sample = matrix[:: max(1, matrix.shape[0] // min(SAMPLE_ROWS, 4 * BLOCK_ENTRIES // matrix.shape[1] + 1))]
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
