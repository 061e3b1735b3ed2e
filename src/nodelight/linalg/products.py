"""Products of two sparse matrices that never hold more than a block of the result."""

import torch
from torch import Tensor

from nodelight.linalg.csr import Csr, Features
from nodelight.linalg.passes import by_rows
from nodelight.linalg.pattern import Pattern
from nodelight.linalg.tensors import blocks, budgeted, runs, sum_by


def row_dots(left: Features, right: Features, i: Tensor, j: Tensor) -> Tensor:
    """``left[i] . right[j]`` for each pair. A sparse pair costs about its shorter row, so hubs are cheap."""
    if not isinstance(left, Csr) or not isinstance(right, Csr):
        assert isinstance(left, Tensor) and isinstance(right, Tensor)
        return by_rows(lambda part: (left[i[part]] * right[j[part]]).sum(1), blocks(len(i), left.shape[1]))
    return by_rows(lambda part: _sparse_dots(left, right, i[part], j[part]), blocks(len(i), 16))


def _sparse_dots(left: Csr, right: Csr, i: Tensor, j: Tensor) -> Tensor:
    # Pairs come ordered by i, so few rows of left are looked up in; swap only where that saves much.
    swap = _lengths(right, j) > 4 * _lengths(left, i)
    dots = left.values.new_empty(len(i))
    dots[~swap] = _walk_and_look_up(right, j[~swap], left, i[~swap])
    dots[swap] = _walk_and_look_up(left, i[swap], right, j[swap])
    return dots


def _lengths(matrix: Csr, rows: Tensor) -> Tensor:
    return matrix.pattern.rowptr[rows + 1] - matrix.pattern.rowptr[rows]


def _walk_and_look_up(walked: Csr, walked_rows: Tensor, table: Csr, table_rows: Tensor) -> Tensor:
    dots = walked.values.new_zeros(len(walked_rows))
    needed, table_rows = table_rows.unique(return_inverse=True)
    table = table[needed]
    if not len(table.col):
        return dots
    keys = table.row * table.shape[1] + table.col
    for part in budgeted(4 * _lengths(walked, walked_rows)):
        terms = walked[walked_rows[part]]
        wanted = (table_rows[part] * table.shape[1]).index_select(0, terms.row) + terms.col
        place = torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)
        found = torch.where(
            keys.index_select(0, place) == wanted, table.values.index_select(0, place) * terms.values, 0
        )
        dots[part] = sum_by(terms.row, found, len(terms))
    return dots


def pruned_product(left: Csr, right: Csr, keep: int) -> Csr:
    """``left @ right``, keeping the ``keep`` largest entries of each row.

    A row of ``right`` with more than ``keep`` entries is read through a window of that length and scaled up to match.
    The window moves with the reader, so that no node becomes a false hub. Shorter rows are exact.
    """
    lengths = right.counts
    taken = lengths.clamp(max=keep)

    def multiply(rows: slice) -> Csr:
        block = left[rows]
        step, place = runs(taken[block.col])
        row, middle = block.row[step], block.col[step]
        entry = right.pattern.rowptr[middle] + ((row + rows.start) * 2654435761 + place) % lengths[middle]
        values = block.values[step] * right.values[entry] * (lengths[middle] / taken[middle])
        return Csr.from_entries(row, right.col[entry], values, (len(block), right.shape[1])).topk_per_row(keep)

    return Csr.by_rows(multiply, budgeted(4 * sum_by(left.row, taken[left.col], len(left))))


def transposed(matrix: Csr) -> Csr:
    """``matrix.T``, without keeping the order of its entries for a later transpose."""
    return Csr(Pattern(matrix.pattern.rowptr, matrix.col, matrix.shape[1]), matrix.values).T
