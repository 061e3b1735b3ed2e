"""Passes that the ranks of a fit share. Every rank must make the same calls, and each gets the whole result."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import TypeVar

import torch
from torch import Tensor

from nodelight.errors import InputError, TrainingError
from nodelight.linalg.passes import Workers, result_bounds
from nodelight.linalg.threads import library_threads, usable_cores
from nodelight.parallel.group import Group
from nodelight.parallel.mapped import MappedRows, broadcast

Value = TypeVar("Value")


class Ranks(Group, Workers):
    """Each rank computes a run of a pass's blocks. If there are fewer blocks than ranks, each computes them all."""

    def by_rows(
        self, compute: Callable[[slice], Tensor], parts: Iterable[slice], offsets: Tensor | None = None
    ) -> Tensor:
        parts = list(parts)
        if not 1 < self.size <= len(parts):
            return super().by_rows(compute, parts, offsets)
        own, bounds = self.span(len(parts)), result_bounds(parts, offsets)
        results = self.map(compute, parts[own])
        first = next(results)
        mapped = MappedRows(self, (bounds[-1], *first.shape[1:]), first.dtype)
        for block, start in zip(chain([first], results), bounds[own]):
            mapped.write(start, block)
        starts = [bounds[self.span(len(parts), rank).start] for rank in range(self.size)]
        return mapped.finish([*starts, bounds[-1]]).to(first.device)

    def summed(self, compute: Callable[[slice], Tensor], parts: Iterable[slice]) -> Tensor:
        parts = list(parts)
        if not 1 < self.size <= len(parts):
            return super().summed(compute, parts)
        return self.total(super().summed(compute, parts[self.span(len(parts))]))

    def run_on_rank_zero(self, job: Callable[[], Value]) -> Value:
        """Return the result of a job that rank 0 does for all, with the threads of its machine's waiting ranks."""
        if self.size == 1:
            return job()
        result: Value | Exception | None = None
        if self.rank == 0:
            try:
                with library_threads(min(torch.get_num_threads() * self.leaders.count(0), usable_cores())):
                    result = job()
            except (InputError, TrainingError) as error:  # Every rank then stops for the true reason.
                result = error
        received = broadcast(result, 0, self)
        if isinstance(received, Exception):
            raise received
        return received


ALONE = Ranks()
