"""Running a study's cells in several processes, spread over the GPUs."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from typing import Any

import torch

from nodelight.experiments.study import Cell
from nodelight.linalg.threads import usable_cores
from nodelight.messages import say

Outcome = dict[str, Any]
"""A run's scores, or its ``error``."""
VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"


def run_all(job: Callable[[Cell], Outcome], cells: list[Cell], workers: int | None) -> Iterator[tuple[Cell, Outcome]]:
    """Yield each cell with its outcome, as it ends. With ``workers`` None, there is one for each GPU."""
    gpus = gpus_to_share(cells)
    workers = min(workers or len(gpus), len(cells))
    if workers <= 1:
        yield from ((cell, job(cell)) for cell in cells)
        return
    if gpus:
        say(f"{workers} workers share {min(workers, len(gpus))} GPU(s).")
    context, earlier = multiprocessing.get_context("spawn"), multiprocessing.active_children()
    threads = max(1, usable_cores() // workers)
    pool = ProcessPoolExecutor(workers, context, _start_worker, (threads, gpus, context.Value("i", 0)))
    try:
        futures = {pool.submit(job, cell): cell for cell in cells}
        for future in as_completed(futures):
            died = isinstance(future.exception(), BrokenExecutor)
            yield futures[future], {"error": "A worker died, perhaps for lack of memory."} if died else future.result()
    except BaseException:
        for process in multiprocessing.active_children():  # A signal to this process alone must stop the workers too.
            if process not in earlier:
                process.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def gpus_to_share(cells: list[Cell]) -> list[str]:
    """Return the GPUs as ``CUDA_VISIBLE_DEVICES`` names them. There are none if the study picks its own devices."""
    trainers = [cell.section("trainer") for cell in cells]
    picks_devices = any(trainer.get("devices", 1) not in (1, "1") for trainer in trainers)
    if picks_devices or all(trainer.get("accelerator") == "cpu" for trainer in trainers):
        return []
    count, visible = torch.cuda.device_count(), os.environ.get(VISIBLE_GPUS)
    return [name.strip() for name in visible.split(",")][:count] if visible else list(map(str, range(count)))


def _start_worker(threads: int, gpus: list[str], started: Any) -> None:
    """Each worker sees one GPU only. CUDA reads the variable when it is first used, which is later than this."""
    torch.set_num_threads(threads)
    if gpus:
        with started.get_lock():
            os.environ[VISIBLE_GPUS] = gpus[started.value % len(gpus)]
            started.value += 1
