"""The Trainer, with defaults that suit epochs of one step."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.plugins import CheckpointIO
from lightning.pytorch.plugins.environments import ClusterEnvironment, LightningEnvironment
from lightning.pytorch.trainer.connectors.checkpoint_connector import _CheckpointConnector
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from lightning.pytorch.utilities.model_helpers import is_overridden

from nodelight.data.workers import cores_per_rank
from nodelight.errors import InputError
from nodelight.messages import say
from nodelight.training.checkpoints import AtomicCheckpointIO
from nodelight.training.devices import IgnoreUnusableGpu, check_device, gpu_fault, spawn_if_forks_would_fail
from nodelight.training.progress import PhaseBar

DEFAULTS: dict[str, Any] = {
    "accelerator": "auto",
    "devices": 1,
    "logger": False,
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
    "log_every_n_steps": 1,
    "inference_mode": False,
}
ONE_DEVICE: dict[str, Any] = {"devices": 1, "num_nodes": 1, "strategy": "auto"}
LAUNCHER_LOG = "lightning.fabric.strategies.launchers.subprocess_script"
NOISE = (
    r".*isinstance\(treespec, LeafSpec\)",
    r".*configure_optimizers` returned `None`",
    r".*`training_step` returned `None`",
    r".*resuming from a checkpoint that ended before the epoch ended",
    r".*does not have many workers",
    r".*GPU available but not used",
    r".*Couldn't infer the batch indices",
    r"(?s).*JsonargparseDeprecationWarning per type",
    r"(?s).*``instantiate_classes`` was deprecated",
    r"(?s).*Grad strides do not match bucket view strides",
    r".*Total length of `list` across ranks is zero",
)


class OwnCheckpointsOnly(_CheckpointConnector):
    """Under SLURM, Lightning would load any ``hpc_ckpt_*.ckpt`` in the working directory, whichever job wrote it."""

    _hpc_resume_path = None


def make_trainer(options: dict[str, Any], callbacks: list[Callback]) -> Trainer:
    """Return a Trainer with the user's options over our defaults, and with these callbacks after the user's."""
    options = DEFAULTS | options
    is_auto = options["accelerator"] == "auto"
    if is_auto:  # Lightning would pick Apple's MPS, which has no sparse products
        options["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
    trainer = _build_trainer(options, callbacks)
    check_device(trainer.strategy.root_device)
    spawn_if_forks_would_fail(trainer)
    if fault := gpu_fault(trainer):
        if not is_auto or trainer.world_size > 1:  # One rank cannot change its device without the others.
            raise InputError(f"The GPU cannot be used: {fault}\nTo use the CPU, pass --trainer.accelerator cpu.")
        say(f"The GPU cannot be used, so this runs on the CPU. {fault}")
        trainer = _build_trainer(options | {"accelerator": "cpu", "devices": 1}, callbacks)
    if "SLURM_JOB_ID" in os.environ and "OMP_NUM_THREADS" not in os.environ:
        # Unless this variable is set, Lightning divides a task's own cores among all the tasks of its machine.
        os.environ["OMP_NUM_THREADS"] = str(cores_per_rank(trainer))
        torch.set_num_threads(cores_per_rank(trainer))
    return trainer


def _build_trainer(options: dict[str, Any], callbacks: list[Callback]) -> Trainer:
    callbacks = [*as_list(options.get("callbacks")), *callbacks, IgnoreUnusableGpu()]
    if options.get("enable_progress_bar") is not False and not any(isinstance(c, ProgressBar) for c in callbacks):
        callbacks.append(PhaseBar())
    plugins = as_list(options.get("plugins"))
    if not any(isinstance(plugin, CheckpointIO) for plugin in plugins):
        plugins.append(AtomicCheckpointIO())
    alone = options["devices"] in (1, "1") or (isinstance(options["devices"], list) and len(options["devices"]) == 1)
    if alone and options.get("num_nodes", 1) == 1 and options.get("strategy", "auto") == "auto":
        # A single process is no rank of a cluster's job, even when srun starts several of them.
        plugins = [
            *(plugin for plugin in plugins if not isinstance(plugin, ClusterEnvironment)),
            LightningEnvironment(),
        ]
    options = options | {"callbacks": callbacks, "plugins": plugins, "enable_autolog_hparams": False}
    try:
        trainer = Trainer(**options)
    except (MisconfigurationException, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"Trainer settings: {error}") from None
    trainer._checkpoint_connector = OwnCheckpointsOnly(trainer)
    return trainer


def on_one_device(options: dict[str, Any]) -> dict[str, Any]:
    """The same options on the first of their devices."""
    devices = options.get("devices")
    if isinstance(devices, str) and "," in devices:
        devices = [int(devices.partition(",")[0])]
    return options | ONE_DEVICE | ({"devices": devices[:1]} if isinstance(devices, list) else {})


def as_list(value: Any) -> list[Any]:
    return [] if value in (None, False) else list(value) if isinstance(value, list | tuple) else [value]


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Silence Lightning's banners, and its warnings about things that we do on purpose."""
    loggers = [logging.getLogger(name) for name in ("lightning.pytorch", "lightning.fabric", LAUNCHER_LOG)]
    levels = [logger.level for logger in loggers]
    try:
        with warnings.catch_warnings():
            for pattern in NOISE:
                warnings.filterwarnings("ignore", pattern)
            for logger in loggers:
                logger.setLevel(logging.WARNING)
            loggers[-1].setLevel(logging.INFO)  # It says which rank died before it ends the others.
            yield
    finally:
        for logger, level in zip(loggers, levels):
            logger.setLevel(level)


def predict_callbacks(callbacks: Any) -> list[Callback]:
    """Return those of the user's callbacks that do something at prediction."""
    hooks = [name for name in vars(Callback) if name.startswith("on_predict")]
    return [
        callback
        for callback in as_list(callbacks)
        if any(is_overridden(hook, callback, Callback) for hook in hooks) and not isinstance(callback, ProgressBar)
    ]
