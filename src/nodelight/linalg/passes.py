"""Passes over a graph's rows, a block at a time.

The blocks do not depend on how many threads or ranks work on them, so neither does the answer.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, TypeVar

import torch
from torch import Tensor

from nodelight.linalg.tensors import blocks, empty_table
from nodelight.linalg.threads import map_in_threads

Item = TypeVar("Item")
Value = TypeVar("Value")


class Workers:
    """The threads of this process. ``parallel.ranks.Ranks`` is the subclass that spans several processes."""

    def map(self, compute: Callable[[Item], Value], parts: Sequence[Item]) -> Iterator[Value]:
        """Yield each part's result in order. With a GPU, parts are taken one at a time, to spare its memory."""
        return map(compute, parts) if torch.cuda.is_initialized() else map_in_threads(compute, parts)

    def by_rows(
        self, compute: Callable[[slice], Tensor], parts: Iterable[slice], offsets: Tensor | None = None
    ) -> Tensor:
        """Return ``torch.cat([compute(rows) for rows in parts])``, without holding all the blocks beside it.

        Args:
            compute: It must not draw from a global random generator.
            parts: Slices that follow each other from 0.
            offsets: Where each row's results start, and where the last one's end, if a row does not give just one.
        """
        parts = list(parts)
        if len(parts) == 1:
            return compute(parts[0])
        results, bounds = self.map(compute, parts), result_bounds(parts, offsets)
        first = next(results)
        whole = empty_table((bounds[-1], *first.shape[1:]), first.dtype, first.device)
        for block, start, stop in zip(chain([first], results), bounds, bounds[1:]):
            whole[start:stop] = block
        return whole

    def row_wise(self, compute: Callable[[Tensor], Tensor], x: Tensor, width: int = 0) -> Tensor:
        """Return ``compute(x)``, for a function that treats each row alone and makes it at most ``width`` wide."""
        return self.by_rows(lambda rows: compute(x[rows]), blocks(len(x), max(width, x[:1].numel())))

    def summed(self, compute: Callable[[slice], Tensor], parts: Iterable[slice]) -> Tensor:
        """Return the sum of ``compute(rows)`` over the parts."""
        results = self.map(compute, list(parts))
        return sum(results, next(results))


def result_bounds(parts: Sequence[slice], offsets: Tensor | None) -> list[int]:
    """Return where each part's results start, and where the last one's end."""
    rows = [0, *(part.stop for part in parts)]
    return rows if offsets is None else offsets[rows].tolist()


THREADS = Workers()
by_rows, row_wise, summed = THREADS.by_rows, THREADS.row_wise, THREADS.summed


def run_tensor_jobs(*jobs: Callable[[], Any]) -> list[Any]:
    """As ``threads.run_jobs``, for jobs whose tensors may be on a GPU."""
    return list(THREADS.map(lambda job: job(), jobs))
