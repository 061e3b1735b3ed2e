"""Running independent jobs on the threads that torch may use."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

Item = TypeVar("Item")
Value = TypeVar("Value")


def map_in_threads(compute: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
    """Yield ``compute(item)`` for each item, in order, using up to ``torch.get_num_threads()`` threads.

    Within a call torch has one thread, so the results do not depend on how many there are, and a nested map is serial.
    """
    count = min(len(items), torch.get_num_threads())
    if count < 2:
        yield from map(compute, items)
        return
    has_grad = torch.is_grad_enabled()

    def start_thread() -> None:
        torch.get_num_threads()  # A thread's first call copies the process's setting, so make it first.
        torch.set_num_threads(1)
        torch.set_grad_enabled(has_grad)

    with torch_threads(torch.get_num_threads()), ThreadPoolExecutor(count, initializer=start_thread) as pool:
        yield from pool.map(compute, items)


def run_jobs(jobs: Sequence[Callable[[], Value]]) -> list[Value]:
    """Return the result of every job. A job must not draw from a global random generator."""
    return list(map_in_threads(lambda job: job(), jobs))


def usable_cores() -> int:
    """Return how many cores this process may run on. A scheduler may have bound it to a few of the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Let torch use that many threads in this block."""
    earlier = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(earlier)
