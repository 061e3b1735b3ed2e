"""Requeueing under SLURM, with the run's own checkpoint."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from lightning.pytorch.plugins.environments import SLURMEnvironment

from nodelight.errors import Interrupted
from nodelight.interrupts import interruptible
from nodelight.messages import is_rank_zero, say


def requeue_signal(plugins: list[Any]) -> int | None:
    """Return the signal by which SLURM warns that time is nearly up, or None if this is no job to requeue."""
    for plugin in plugins:
        if isinstance(plugin, SLURMEnvironment):
            return plugin.requeue_signal if plugin.auto_requeue else None
    return signal.SIGUSR1 if SLURMEnvironment.detect() else None


@contextmanager
def requeueing(signum: int | None, is_needed: Callable[[], bool]) -> Iterator[None]:
    """If that signal stops the block, at any stage, ask SLURM to start the job again.

    The request comes after the block has tidied up, because SLURM answers it by ending the job.

    Args:
        is_needed: Whether the job has work left. It is asked once the block has stopped.
    """
    try:
        with interruptible([signum] if signum else []):
            yield
    except Interrupted as stop:
        if stop.signum != signum:
            raise
        if not is_rank_zero():
            sys.exit(0)  # If this rank failed, srun could end rank 0 before it has asked.
        if is_needed():
            _requeue()
        raise


def _requeue() -> None:
    array = os.environ.get("SLURM_ARRAY_JOB_ID")
    job = f"{array}_{os.environ['SLURM_ARRAY_TASK_ID']}" if array else os.environ["SLURM_JOB_ID"]
    try:
        subprocess.run(["scontrol", "requeue", job], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        say(f"Job {job} could not be requeued: {error}")
