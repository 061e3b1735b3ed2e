"""Starting a Trainer's ranks, meeting them, and noticing when one is lost."""

import os
import threading
import time
from contextlib import suppress
from functools import lru_cache
from typing import Any

import psutil
import torch.distributed as dist
from lightning.pytorch import Trainer
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.strategies.launchers import _SubprocessScriptLauncher

from nodelight.parallel.ranks import ALONE, Ranks

LAUNCHER = "NODELIGHT_LAUNCHER"
"""The variable that tells a rank which process started it."""


def ranks_of(trainer: Trainer) -> Ranks:
    """Return the ranks of a Trainer whose processes have met. All of them must call this."""
    return _joined(dist.group.WORLD, trainer.node_rank) if trainer.world_size > 1 else ALONE


@lru_cache(maxsize=1)
def _joined(world: dist.ProcessGroup, node: int) -> Ranks:
    """The fits of one script use the same groups, as long as the default ``world`` lasts."""
    return Ranks.join(node)


def keep_place_in_epoch(checkpoint: dict[str, Any], ranks_then: int, ranks_now: int) -> None:
    """Count the steps of an unfinished epoch anew. More ranks cover the same nodes in fewer steps."""
    progress = checkpoint.get("loops", {}).get("fit_loop", {}).get("epoch_loop.batch_progress")
    if progress and not progress["is_last_batch"]:
        progress["current"] = {stage: steps * ranks_then // ranks_now for stage, steps in progress["current"].items()}


def reruns_the_script(trainer: Trainer) -> bool:
    """Whether every rank runs the whole program, as under torchrun. Spawned and forked ranks run only the fit."""
    return isinstance(trainer.strategy.launcher, _SubprocessScriptLauncher)


def leave_unwrapped(trainer: Trainer) -> None:
    """Skip DDP's wrapper for the coming fit, as it refuses a method that has no weights."""
    if isinstance(strategy := trainer.strategy, DDPStrategy):
        strategy.configure_ddp = lambda: delattr(strategy, "configure_ddp")  # type: ignore[method-assign]


def launch_early(trainer: Trainer) -> None:
    """Start the other ranks now, so that they load their libraries while this one reads the graph.

    They end when this process does, even if it is killed before they have met.
    """
    if trainer.world_size > 1 and reruns_the_script(trainer) and trainer.strategy.launcher is not None:
        if LAUNCHER in os.environ:
            threading.Thread(target=_end_with, args=(int(os.environ[LAUNCHER]),), daemon=True).start()
        else:
            os.environ[LAUNCHER] = str(os.getpid())
            trainer.strategy.launcher.launch(lambda: os.environ.pop(LAUNCHER), trainer=trainer)


def _end_with(launcher: int) -> None:
    """The launcher need not be the parent: in a virtual environment on Windows, a redirector stands between them."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(launcher)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(1)
    os._exit(1)


def is_lost_rank(error: BaseException) -> bool:
    """Whether a collective failed because a peer is gone or out of reach. gloo says so only in words."""
    words = ("Connection closed by peer", "Connection reset by peer", "gloo/transport")
    return isinstance(error, dist.DistNetworkError) or any(word in str(error) for word in words)
