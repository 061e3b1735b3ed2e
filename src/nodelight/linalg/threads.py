"""Running independent jobs side by side, on Python's threads. Nothing here imports torch.

Inside a job, torch and the other numerical libraries have one thread. So no result depends on the number of threads.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import copy_context
from functools import lru_cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Value = TypeVar("Value")
JOBS_AHEAD = 4
"""A map starts at most this many jobs for each thread before their results are asked for, which bounds its memory."""


class _Thread(threading.local):
    """The pool that this thread's jobs go to, its size, and whether this thread is one of its workers."""

    pool: ThreadPoolExecutor | None = None
    count = 0
    is_worker = False


_this = _Thread()


def usable_cores() -> int:
    """Return how many cores this process may use, given those that it is bound to and any container's quota."""
    import joblib

    return joblib.cpu_count()


def thread_count() -> int:
    """Return torch's number of threads, which is capped at the usable cores unless ``OMP_NUM_THREADS`` is set."""
    if _this.count:
        return _this.count
    asked, torch = os.environ.get("OMP_NUM_THREADS", ""), sys.modules.get("torch")
    if asked.isdigit() and int(asked):
        return torch.get_num_threads() if torch else int(asked)
    return min(usable_cores(), torch.get_num_threads()) if torch else usable_cores()


def within_quota() -> AbstractContextManager[None]:
    """Keep the libraries to ``thread_count`` in a block. They count the machine's cores, not a container's quota."""
    count = thread_count()
    return library_threads(count) if count < sys.modules["torch"].get_num_threads() else nullcontext()


@contextmanager
def thread_pool(at_least: int = 1) -> Iterator[None]:
    """In this block the numerical libraries have one thread, and only ``map_in_threads`` uses more."""
    if _this.count:
        yield
        return
    count, torch = max(at_least, thread_count()), sys.modules.get("torch")

    def start_worker() -> None:
        _this.pool, _this.count, _this.is_worker = pool, count, True
        if torch:
            torch.get_num_threads()  # A thread's first call copies the process's setting, so make it first.
            torch.set_num_threads(1)
        _libraries().limit(limits=1, user_api="openmp")  # Each thread has its own limit.

    pool = ThreadPoolExecutor(count, initializer=start_worker)
    with library_threads(1):
        _this.pool, _this.count = pool, count
        try:
            yield
        finally:
            _this.pool, _this.count = None, 0
            pool.shutdown(cancel_futures=True)


def map_in_threads(compute: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
    """Yield ``compute(item)`` for each item, in order. A job may map too, and any idle thread then helps it."""
    if len(items) < 2 or thread_count() < 2:
        yield from map(compute, items)
        return
    with thread_pool():
        assert _this.pool is not None
        # A cancelled job stays in the pool's queue while the threads are busy, and must not keep its arrays alive.
        held: list[Callable[[int], Value]] = [_with_grad_mode(lambda index: compute(items[index]))]
        futures: dict[int, Future[Value]] = {}
        own: dict[int, Value] = {}
        submitted = claimed = 0
        try:
            for index in range(len(items)):
                while submitted < min(len(items), index + JOBS_AHEAD * _this.count):
                    futures[submitted] = _this.pool.submit(copy_context().run, _call_held, held, submitted)
                    submitted += 1
                # A worker that only waited would be lost to the pool, so it takes the jobs that have not started.
                claimed = max(claimed, index)
                while _this.is_worker and claimed < submitted and not futures[index].done():
                    if futures[claimed].cancel():
                        own[claimed] = compute(items[claimed])
                    claimed += 1
                future = futures.pop(index)
                yield own.pop(index) if index in own else future.result()
        finally:
            for future in futures.values():
                future.cancel()
            held.clear()


def run_jobs(*jobs: Callable[[], Any]) -> list[Any]:
    """Return the result of every job. A job must not draw from a global random generator."""
    return list(map_in_threads(lambda job: job(), jobs))


@contextmanager
def library_threads(count: int) -> Iterator[None]:
    """Let torch, BLAS and scikit-learn use that many threads in this block."""
    with ExitStack() as undo:
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_num_threads, torch.get_num_threads())
        undo.enter_context(_libraries().limit(limits=count))
        if torch:
            torch.set_num_threads(count)
        yield


def _call_held(held: list[Callable[[int], Value]], index: int) -> Value:
    return held[0](index)


def _with_grad_mode(compute: Callable[[Item], Value]) -> Callable[[Item], Value]:
    """Each thread has its own switch for torch's gradients, so a job is given its caller's."""
    if not (torch := sys.modules.get("torch")):
        return compute
    has_grad = torch.is_grad_enabled()

    def job(item: Item) -> Value:
        with torch.set_grad_enabled(has_grad):
            return compute(item)

    return job


def _libraries() -> ThreadpoolController:
    """Finding the loaded libraries takes milliseconds, so it is done again only after an import."""
    return _found_libraries(len(sys.modules))


@lru_cache(maxsize=1)
def _found_libraries(num_modules: int) -> ThreadpoolController:
    return ThreadpoolController()
