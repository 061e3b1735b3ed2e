"""The one sparse matrix type, for graphs and features alike.

torch's CSR tensors cannot be indexed by row, and their product builds a dense N x N gradient for learnable values.
This wrapper does both in linear memory, and remembers its transpose between training steps.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import scipy.sparse
import torch
from torch import Tensor

from nodelight.linalg.passes import THREADS, by_rows
from nodelight.linalg.pattern import Pattern, Product, SampledProduct
from nodelight.linalg.tensors import blocks, concatenated, inverse, offsets, runs, sum_by
from nodelight.messages import progress


@dataclass(eq=False)
class Csr:
    """A sparse matrix in compressed rows, used for graphs and features alike.

    It multiplies dense matrices with ``@``, differentiably, and gives rows with ``[]``.

    Args:
        pattern: Where its entries are.
        values: A number for each entry.

    Example:
        >>> matrix = nl.Csr.from_dense(torch.tensor([[0.0, 2.0], [3.0, 0.0]]))
        >>> matrix @ torch.tensor([1.0, 10.0])
        tensor([20.,  3.])
    """

    pattern: Pattern
    values: Tensor

    @classmethod
    def from_entries(cls, row: Tensor, col: Tensor, values: Tensor, shape: tuple[int, int], reduce: str = "sum") -> Csr:
        """Build from entries in any order. Repeats are merged by ``reduce``."""
        keys, slot = (row * shape[1] + col).unique(return_inverse=True)
        merged = values.new_zeros(len(keys)).scatter_reduce_(0, slot, values, reduce, include_self=False)
        return cls.from_sorted(keys // max(1, shape[1]), keys % max(1, shape[1]), merged, shape)

    @classmethod
    def from_sorted(cls, row: Tensor, col: Tensor, values: Tensor, shape: tuple[int, int]) -> Csr:
        """Build from distinct entries that are already in row-major order."""
        return cls(Pattern(offsets(row.bincount(minlength=shape[0])), col.contiguous(), shape[1]), values)

    @classmethod
    def from_dense(cls, dense: Tensor) -> Csr:
        row, col = dense.nonzero(as_tuple=True)
        return cls.from_sorted(row, col, dense[row, col], (dense.shape[0], dense.shape[1]))

    @classmethod
    def from_scipy(cls, matrix: Any) -> Csr:
        matrix = scipy.sparse.csr_array(matrix, dtype="float32", copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        rowptr, col, values = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
        return cls(Pattern(rowptr.long(), col.long(), matrix.shape[1]), values)

    @classmethod
    def stack(cls, parts: list[Csr]) -> Csr:
        """The parts' rows, one part after another."""
        pieces = zip(*((part.counts, part.col, part.values) for part in parts))
        counts, col, values = (own[0] if len(own) == 1 else concatenated(own) for own in pieces)
        return cls(Pattern(offsets(counts), col, parts[0].shape[1]), values)

    @classmethod
    def by_rows(cls, compute: Callable[[slice], Csr], parts: Iterable[slice], what: str = "preparing") -> Csr:
        """``stack([compute(rows) for rows in parts])``, on threads. ``what`` names its progress bar."""
        parts = list(parts)
        return cls.stack([block for _, block in zip(progress(parts, what), THREADS.map(compute, parts), strict=True)])

    @property
    def shape(self) -> tuple[int, int]:
        return self.pattern.num_rows, self.pattern.num_cols

    @property
    def row(self) -> Tensor:
        return self.pattern.row

    @property
    def col(self) -> Tensor:
        return self.pattern.col

    @property
    def counts(self) -> Tensor:
        """The number of entries in each row."""
        return self.pattern.rowptr.diff()

    @property
    def device(self) -> torch.device:
        return self.values.device

    @property
    def T(self) -> Csr:
        pattern, order = self.pattern.transposed
        return Csr(pattern, self.values.index_select(0, order))

    @cached_property
    def running_total(self) -> Tensor:
        return offsets(self.values.double())

    def __len__(self) -> int:
        return self.pattern.num_rows

    def __matmul__(self, dense: Tensor) -> Tensor:
        """The product with a dense matrix or vector, differentiable in both, and never below float32."""
        if dense.dim() == 1:
            return (self @ dense[:, None])[:, 0]
        dtype = torch.promote_types(dense.dtype, torch.float32)
        return Product.apply(self.pattern, self.values.to(dtype), dense.to(dtype))

    def __getitem__(self, rows: Tensor | slice) -> Csr:
        if isinstance(rows, slice):
            start, stop, step = rows.indices(len(self))
            if step == 1 and start <= stop:
                return self._run(start, stop)
            rows = torch.arange(start, stop, step, device=self.device)
        first = self.pattern.rowptr[rows]
        counts = self.pattern.rowptr[rows + 1] - first
        rowptr = offsets(counts)
        owner = torch.repeat_interleave(counts)
        entries = (first - rowptr[:-1]).index_select(0, owner) + torch.arange(len(owner), device=self.device)
        col, values = self.col.index_select(0, entries), self.values.index_select(0, entries)
        return Csr(Pattern(rowptr, col, self.shape[1]), values)

    def _run(self, start: int, stop: int) -> Csr:
        """Rows that follow each other are views of this matrix's entries."""
        if stop - start == len(self):
            return self
        rowptr = self.pattern.rowptr[start : stop + 1]
        first, last = int(rowptr[0]), int(rowptr[-1])
        return Csr(Pattern(rowptr - first, self.col[first:last], self.shape[1]), self.values[first:last])

    def row_blocks(self, width: int = 0) -> list[slice]:
        """Slices of rows that hold about a block of entries, or of results of that width.

        On a GPU there is one, because finding where a block's entries start would make the host wait for the device.
        """
        if not self.values.is_cpu:
            return [slice(0, len(self))]
        return list(blocks(len(self), max(width, 4 * len(self.col) // max(1, len(self)))))

    def map_values(self, compute: Callable[[Csr, slice], Tensor]) -> Csr:
        """The same pattern, with the values that ``compute`` gives for each block and its rows."""
        values = by_rows(lambda rows: compute(self[rows], rows), self.row_blocks(), self.pattern.rowptr)
        return self.with_values(values)

    def to(self, device: torch.device | str, non_blocking: bool = False) -> Csr:
        values = self.values.to(device, non_blocking=non_blocking)
        if values is self.values:
            return self
        rowptr, col = (index.to(device, non_blocking=non_blocking) for index in (self.pattern.rowptr, self.col))
        return Csr(Pattern(rowptr, col, self.shape[1]), values)

    def pin_memory(self) -> Csr:
        """Return a copy in pinned memory. A DataLoader calls this."""
        pattern = Pattern(self.pattern.rowptr.pin_memory(), self.col.pin_memory(), self.shape[1])
        return Csr(pattern, self.values.pin_memory())

    def to_dense(self) -> Tensor:
        return self.values.new_zeros(self.shape).index_put_((self.row, self.col), self.values)

    def dense_rows(self, rows: Tensor) -> Tensor:
        """``self[rows].to_dense()``, in shapes known beforehand, so that a GPU is never waited for."""
        if not rows.is_cuda:
            return self[rows].to_dense()
        entries = self.pattern.rowptr[rows, None] + torch.arange(self.pattern.longest_row, device=self.device)
        inside = entries < self.pattern.rowptr[rows + 1, None]
        entries = entries * inside
        return self.values.new_zeros(len(rows), self.shape[1]).scatter_add_(
            1, self.col[entries], self.values[entries] * inside
        )

    def to_scipy(self) -> scipy.sparse.csr_array:
        parts = self.values, self.col, self.pattern.rowptr
        return scipy.sparse.csr_array(tuple(part.cpu().numpy() for part in parts), shape=self.shape)

    def with_values(self, values: Tensor) -> Csr:
        return Csr(self.pattern, values)

    def binary(self) -> Csr:
        return self.map_values(lambda block, rows: torch.ones_like(block.values))

    def where(self, keep: Tensor) -> Csr:
        """Only the entries that ``keep`` marks."""
        return Csr.from_sorted(self.row[keep], self.col[keep], self.values[keep], self.shape)

    def without_diagonal(self) -> Csr:
        return self.where(self.row != self.col)

    def with_diagonal(self, diagonal: Tensor | float = 1.0) -> Csr:
        """Add a diagonal to a square matrix that has none."""
        values = torch.as_tensor(diagonal, dtype=self.values.dtype, device=self.device).expand(len(self))
        return Csr.by_rows(lambda rows: self[rows]._with_diagonal(values[rows], rows.start), self.row_blocks())

    def _with_diagonal(self, diagonal: Tensor, first_row: int) -> Csr:
        nodes = torch.arange(first_row, first_row + len(self), device=self.device)
        below = sum_by(self.row, (self.col < self.row + first_row).long(), len(self))
        rowptr = offsets(self.counts + 1)
        on_diagonal = torch.zeros(len(self.col) + len(self), dtype=torch.bool, device=self.device)
        on_diagonal[rowptr[:-1] + below] = True
        col, values = self.col.new_empty(len(on_diagonal)), self.values.new_empty(len(on_diagonal))
        col[on_diagonal], values[on_diagonal] = nodes, diagonal
        col.masked_scatter_(~on_diagonal, self.col)
        values.masked_scatter_(~on_diagonal, self.values)
        return Csr(Pattern(rowptr, col, self.shape[1]), values)

    def merged(self, other: Csr, reduce: str = "sum") -> Csr:
        """The entries of both matrices; shared ones are merged by ``reduce``."""
        row, col = torch.cat([self.row, other.row]), torch.cat([self.col, other.col])
        return Csr.from_entries(row, col, torch.cat([self.values, other.values]), self.shape, reduce)

    def row_sums(self) -> Tensor:
        def add_up(block: Csr) -> Tensor:
            return sum_by(block.row, block.values, len(block))

        return by_rows(lambda rows: add_up(self[rows]), self.row_blocks())

    def column_sums(self) -> Tensor:
        return sum_by(self.col, self.values, self.shape[1])

    def scale_rows(self, factors: Tensor) -> Csr:
        return self.map_values(lambda block, rows: block.values * factors[rows].index_select(0, block.row))

    def scale_columns(self, factors: Tensor) -> Csr:
        return self.map_values(lambda block, rows: block.values * factors.index_select(0, block.col))

    def row_normalized(self) -> Csr:
        """Rows that sum to one; an empty row stays empty."""
        return self.scale_rows(inverse(self.row_sums()))

    @cached_property
    def averaging(self) -> Csr:
        """``row_normalized``, kept for a fixed graph that many steps use."""
        return self.row_normalized()

    def symmetric_normalized(self) -> Csr:
        """D^-1/2 A D^-1/2."""
        factors = inverse(self.row_sums().sqrt())
        return self.scale_rows(factors).scale_columns(factors)

    def softmax(self) -> Csr:
        """A softmax over each row's entries."""
        scores = self.values.to(torch.promote_types(self.values.dtype, torch.float32))
        top = scores.new_zeros(len(self)).scatter_reduce_(0, self.row, scores.detach(), "amax", include_self=False)
        weights = (scores - top.index_select(0, self.row)).exp()
        return self.with_values(weights / sum_by(self.row, weights, len(self)).index_select(0, self.row))

    def topk_per_row(self, keep: int) -> Csr:
        """The ``keep`` largest entries of each row. Ties go to the lower column."""
        if not len(self.col) or self.counts.max() <= keep:
            return self
        order = self.values.argsort(descending=True, stable=True)
        order = order[self.row[order].argsort(stable=True)]
        kept = torch.zeros_like(order, dtype=torch.bool)
        kept[order[runs(self.counts)[1] < keep]] = True
        return self.where(kept)

    def sampled_product(self, left: Tensor, right: Tensor) -> Csr:
        """``left @ right.T`` on this pattern alone, differentiable in both."""
        dtype = torch.promote_types(left.dtype, torch.float32)
        return self.with_values(SampledProduct.apply(self.pattern, left.to(dtype), right.to(dtype)))


Features = Tensor | Csr
"""A dense or a sparse matrix."""


def entries(x: Features) -> Tensor:
    """The stored numbers."""
    return x.values if isinstance(x, Csr) else x


def row_blocks(x: Features, width: int = 0) -> list[slice]:
    """Slices of rows that hold about a block of entries, or of results of that width."""
    return x.row_blocks(width) if isinstance(x, Csr) else list(blocks(len(x), max(width, x.shape[1])))
