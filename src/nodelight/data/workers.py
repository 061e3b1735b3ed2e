"""How many processes may cut a rank's batches: what its cores allow, and what shared memory has room for."""

import gc
import io
import os
import pickle
import shutil
import signal
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.plugins.environments import SLURMEnvironment

from nodelight.errors import TrainingError
from nodelight.linalg.threads import usable_cores

SHARED_MEMORY = "/dev/shm"
MAX_DEFAULT_WORKERS = 4
BATCHES_PER_WORKER = 3
"""A worker keeps two batches ready, and a step may still hold the one before."""
SHARED_MEMORY_SHARE = 0.5
"""The rest is left for batches that are larger than the first, and for NCCL."""
MORE_SHARED_MEMORY = f"Enlarge {SHARED_MEMORY}, as with Docker's --shm-size"


def cores_per_rank(trainer: Trainer) -> int:
    """Return the cores that one rank may use. SLURM gives each task its own. Otherwise the ranks share them."""
    cores = usable_cores()
    # A cluster may not bind a task to its cores, and then the task sees all of the machine's.
    cores = min(cores, int(os.environ.get("SLURM_CPUS_PER_TASK", cores)))
    if not isinstance(getattr(trainer.strategy, "cluster_environment", None), SLURMEnvironment):
        return max(1, cores // trainer.num_devices)
    if "SLURM_CPUS_PER_TASK" not in os.environ and "SLURM_CPUS_ON_NODE" in os.environ:
        return max(1, min(cores, int(os.environ["SLURM_CPUS_ON_NODE"]) // trainer.num_devices))
    return cores


def default_workers(trainer: Trainer) -> int:
    """Return the workers for a rank that drives a GPU, which needs one of the cores itself."""
    return max(1, min(MAX_DEFAULT_WORKERS, cores_per_rank(trainer) - 1))


def workers_with_room(batch: Any, local_ranks: int) -> int:
    """Return how many workers each rank of this machine can have, if their batches are as large as this one."""
    free = shutil.disk_usage(SHARED_MEMORY).free if os.access(SHARED_MEMORY, os.W_OK) else 0
    size = sum(storage.nbytes() for storage in _storages(batch))
    return int(SHARED_MEMORY_SHARE * free / (local_ranks * BATCHES_PER_WORKER * size))


def hand_over(batch: Any) -> Any:
    """Move a worker's batch to shared memory. torch would do that in a thread, where a failure hangs the fit."""
    try:
        for storage in _storages(batch):
            storage.share_memory_()
    except RuntimeError:
        raise TrainingError(
            f"Shared memory ran out as a worker passed on its batch. {MORE_SHARED_MEMORY}, or use --data.num_workers 0."
        ) from None
    return batch


def start_worker(worker: int) -> None:
    """Prepare a forked worker."""
    # Collecting the parent's garbage could free a CUDA tensor, which aborts a forked process.
    gc.freeze()
    # A terminal or a scheduler signals every process. The fit needs its workers until it has saved a checkpoint.
    for signum in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
        signal.signal(signum, signal.SIG_IGN)


def _storages(batch: Any) -> list[torch.UntypedStorage]:
    """Return the memory that a batch's tensors lie in. A slice of a tensor is sent with the whole of that tensor."""
    found: dict[int, torch.UntypedStorage] = {}

    class Finder(pickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
                return None
            found[value.untyped_storage().data_ptr()] = value.untyped_storage()
            return 0

    Finder(io.BytesIO()).dump(batch)
    return list(found.values())
