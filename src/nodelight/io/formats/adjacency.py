"""Adjacency matrices, as edge rows."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csc_array, hstack

from nodelight.errors import InputError, listing
from nodelight.io.edge_rows import EdgeRows, End, listed_rows
from nodelight.io.inference import roles
from nodelight.io.inference.headers import NUMBER
from nodelight.io.reader import Reader
from nodelight.io.tables.cells import Cells
from nodelight.io.tables.ids import are_whole_numbers, loosely
from nodelight.io.tables.numbers import read_numbers
from nodelight.io.tables.table import Table, plain
from nodelight.io.tables.weights import with_weights

MAX_DOUBTFUL_ROWS = 10


def matrix_rows(reader: Reader, name: str, matrix: Any, ids: pd.Index, column_ids: pd.Index | None = None) -> EdgeRows:
    """Return a row for each entry that is not 0. With ``column_ids``, the columns are a second kind of node."""
    entries = coo_array(matrix, dtype=np.float64)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    rows = listed_rows(name, ids, entries.row, entries.col, entries.row + 1)
    if column_ids is not None:
        ends = End("row", rows.ends[0].codes, ids), End("column", rows.ends[1].codes, column_ids)
        rows = replace(rows, ends=ends, two_kinds=True)
    return with_weights(reader, rows, entries.data)


def table_matrix(reader: Reader, table: Table) -> EdgeRows | None:
    """Return the edges if the table is a matrix, with or without names along its sides; and otherwise None."""
    forced = reader.layout == "matrix"
    for rows, columns, left, names in _readings(table) if _may_fit(table) else ():
        matrix = _numbers(reader, rows, columns)
        square = names is None or left is None or set(left) == set(names)
        if matrix is None or not (forced or (_looks_square(matrix, left, names) if square else _is_sparse(matrix))):
            continue
        ids = next((side for side in (left, names) if side is not None), pd.RangeIndex(len(rows)).astype("str"))
        if square and left is not None and names is not None:
            matrix = matrix[:, names.get_indexer(left)]
        reader.notes.append(f"{table.name}: read as an adjacency matrix (--data.layout edges).")
        return matrix_rows(reader, table.name, matrix, ids, None if square else names)
    if forced:
        raise InputError(f"{table.name} is not a square matrix of numbers, nor one with names along both its sides.")
    height, width = table.frame.shape
    if not table.has_header and min(height, width) > 4 and table.frame.iloc[:200, :4].isin(["0", "1"]).all(axis=None):
        raise InputError(
            f"{table.name} looks like an adjacency matrix, but has {height:,} rows and {width:,} columns, "
            "or a cell that is not a number. Make it square, or say --data.layout edges."
        )
    return None


def _may_fit(table: Table) -> bool:
    """Whether the table is nearly square, or has the blank corner of a matrix with names along both sides."""
    height, width = table.frame.shape
    corner = table.frame.iat[0, 0] if table.has_header is None else table.columns[0].replace("Unnamed: 0", "")
    return min(height, width) > 1 and (abs(height - width) <= 1 or (not corner and width > 3))


def _readings(table: Table) -> Iterator[tuple[Table, list, pd.Index | None, pd.Index | None]]:
    """Each way in which the table may be a matrix: its rows, its columns of numbers, and the names of both."""
    columns, top, body = table.columns, table.columns, table
    if table.has_header is None:
        top, body = table.frame.iloc[0].tolist(), table.keep(np.arange(len(table)) > 0)
    left = pd.Index(body.text(columns[0]))
    names = pd.Index(top[:-1] if not top[-1] else top[1:], dtype="str")  # R leaves the corner out.
    has_corner = not top[-1] or not re.fullmatch(NUMBER, top[0])
    if has_corner and left.is_unique and names.is_unique:
        rows, kept = (np.array([plain(name) not in roles.TOTALS for name in side]) for side in (left, names))
        blank_corner = top[0] in ("", "Unnamed: 0") and not are_whole_numbers(left)
        if set(left[rows]) == set(names[kept]) or (blank_corner and _are_two_kinds(table, left[rows], names[kept])):
            yield body.keep(rows), list(compress(columns[1:], kept)), left[rows], names[kept]
    if len(body) == len(columns) and len(set(top)) == len(top):
        yield body, columns, None, pd.Index(top, dtype="str")
    if table.has_header is None and len(table) == len(columns):
        yield table, columns, None, None
    if table.has_header is None and len(table) == len(columns) - 1 and table.text(columns[0]).is_unique:
        yield table, columns[1:], pd.Index(table.text(columns[0])), None


def _are_two_kinds(table: Table, left: pd.Index, names: pd.Index) -> bool:
    """Whether the rows and the columns name different things. If most names are shared, the rest are mistakes."""
    if loosely(left).isin(loosely(names)).mean() <= 0.5:
        return True
    odd = listing((f'"{name}"' for name in left.symmetric_difference(names)), 4)
    raise InputError(f"{table.name} looks like an adjacency matrix, but only one of its sides names {odd}.")


def _numbers(reader: Reader, table: Table, columns: list) -> csc_array | None:
    """The columns as a sparse matrix, with 0 for a blank; or None if any cell is something else."""
    parts = []
    for column in columns:
        cells = Cells(table, column)
        values = read_numbers(cells, reader.decimal)
        if (np.isnan(values) & ~cells.missing[cells.codes]).any():
            return None
        parts.append(csc_array(np.where(np.isnan(values), 0, values)[:, None]))
    return hstack(parts, format="csc")


def _looks_square(matrix: csc_array, left: pd.Index | None, names: pd.Index | None) -> bool:
    """A short list of numbered edges may be square by chance, so a small matrix must look like one."""
    if (left is not None and names is not None) or matrix.shape[0] > MAX_DOUBTFUL_ROWS:
        return True
    dense = matrix.toarray()
    is_similarity = (dense == dense.T).all() and np.ptp(dense.diagonal()) == 0
    return len(dense) > 2 and any([not dense.diagonal().any(), is_similarity, np.isin(dense, (0, 1)).all()])


def _is_sparse(matrix: csc_array) -> bool:
    return matrix.nnz < 0.8 * matrix.shape[0] * matrix.shape[1]
