"""Checking that a device works, with care for a process that is still to fork its ranks.

Once a process has initialised CUDA, its forks cannot use CUDA. In a notebook, ranks are forks of the kernel.
"""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.strategies.launchers import _MultiProcessingLauncher

from nodelight.errors import InputError


def check_device(device: torch.device) -> None:
    """Refuse a device that has no sparse products."""
    if device.type == "mps":
        raise InputError(
            "Apple's MPS has no sparse products, which nodelight needs. "
            'Use the CPU: --trainer.accelerator cpu, or Trainer(accelerator="cpu").'
        )


def forks_ranks(trainer: Trainer) -> bool:
    """Whether the Trainer's ranks will be forks of this process."""
    launcher = trainer.strategy.launcher
    return isinstance(launcher, _MultiProcessingLauncher) and launcher.is_interactive_compatible


def spawn_if_forks_would_fail(trainer: Trainer) -> None:
    """Start the ranks as fresh processes if this one has used CUDA. They can then load only importable classes."""
    if forks_ranks(trainer) and torch.cuda.is_initialized():
        trainer.strategy._launcher = _MultiProcessingLauncher(trainer.strategy, "spawn")  # type: ignore[arg-type]


def gpu_fault(trainer: Trainer) -> str | None:
    """Return why the Trainer's GPU cannot be used, if it cannot.

    ``torch.cuda.is_available`` does not tell: Lightning has it only count the GPUs, so as not to initialise CUDA.
    """
    device = trainer.strategy.root_device
    if device.type != "cuda":
        return None
    if not forks_ranks(trainer):
        return _try_kernel(device)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as fork:
        return fork.submit(_try_kernel, device).result()


def _try_kernel(device: torch.device) -> str | None:
    try:
        torch.ones(1, device=device).sum().item()
    except RuntimeError as error:
        return str(error).strip().splitlines()[0][:300]
    return None


class IgnoreUnusableGpu(Callback):
    """Lets a fit on the CPU run beside a GPU whose driver is too old. Lightning would fail to read its random state."""

    def on_fit_start(self, trainer: Trainer, method: LightningModule) -> None:
        try:
            if torch.cuda.is_available():
                torch.cuda.init()
        except RuntimeError:
            os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "0"  # From now on, is_available asks the driver.


def prediction_device(trainer: Trainer) -> dict[str, Any]:
    """Return the Trainer options with which this process predicts after a fit. One that forks stays off the GPU."""
    device = trainer.strategy.root_device
    if device.type == "cuda" and not forks_ranks(trainer):
        return {"accelerator": "cuda", "devices": [device.index]}
    return {"accelerator": "cpu", "devices": 1}


def is_live_gpu(device: torch.device) -> bool:
    """Whether this is a GPU that this very process has used, and so may ask about."""
    return device.type == "cuda" and torch.cuda.is_initialized()
