"""Keeping ``model.ckpt`` current while a fit runs, and when it is told to stop."""

import math
import signal
import threading
import time
import zipfile
import zlib
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins import TorchCheckpointIO
from lightning.pytorch.utilities import move_data_to_device

from nodelight.errors import InputError, Interrupted
from nodelight.interrupts import STOP_SIGNALS
from nodelight.writing import atomic_write

MIN_SECONDS_BETWEEN_SAVES = 2.0
MAX_TIME_SHARE = 0.03
BATCHES_BETWEEN_CHECKS = 10


def check_intact(path: Path) -> None:
    """Refuse a checkpoint that fails its zip checksums, which ``torch.load`` does not look at."""
    try:
        with zipfile.ZipFile(path) as archive:
            # torch does not compress, so contents that are larger than the file are not its work.
            intact = (
                sum(entry.file_size for entry in archive.infolist()) <= path.stat().st_size and not archive.testzip()
            )
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError, ValueError):
        intact = False
    if not intact:
        raise InputError(f"{path} is damaged, or is not a checkpoint. Use another copy, or fit again.")


class AtomicCheckpointIO(TorchCheckpointIO):
    """Writes beside the old checkpoint and then swaps, so that a full disk cannot damage it."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        if "://" in str(path):
            return super().save_checkpoint(checkpoint, path, storage_options)
        if torch.cuda.is_initialized():  # so that it loads on a machine with no GPU
            checkpoint = move_data_to_device(checkpoint, "cpu")
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(Path(path)) as part, part.open("wb") as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:  # torch wraps a failed write in an error of its own
                raise error.__context__ if isinstance(error.__context__, OSError) else error from None


class RunCheckpoint(Checkpoint):
    """Saves after the first epoch, then as often as 3% of the time allows, at the end, and on SIGTERM or Ctrl-C.

    While there is training to save, a signal is held until the step ends. At other times it stops the run at once.

    Args:
        path: Known to rank 0 alone, which tells the rest. None saves nothing.
        settings: What a resume must know besides the method's own settings, by its key in the checkpoint.
        periodic: Whether to save while the fit runs.
        requeue_signal: SLURM's warning that time is nearly up, on which it also saves and stops.
    """

    def __init__(self, path: Path | None, settings: dict[str, Any], periodic: bool, requeue_signal: int | None) -> None:
        self.path, self.settings, self.periodic, self.requeue_signal = path, settings, periodic, requeue_signal
        self.due = 0.0
        self.signum = 0
        self.handlers: dict[int, Any] = {}

    def on_fit_start(self, trainer: Trainer, method: LightningModule) -> None:
        self.path = trainer.strategy.broadcast(self.path)

    def on_train_start(self, trainer: Trainer, method: LightningModule) -> None:
        # A solver has nothing to save before its first step ends, and that step may be its whole fit.
        if next(method.parameters(), None) is not None:
            self._hold_signals()

    def on_train_batch_end(
        self, trainer: Trainer, method: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self._hold_signals()
        # Only just after an optimiser step, as a checkpoint holds no gradients.
        every = math.lcm(BATCHES_BETWEEN_CHECKS, trainer.accumulate_grad_batches)
        if (batch_idx + 1) % every == 0 and not trainer.is_last_batch:
            self._stop_if_asked(trainer)

    def on_train_epoch_end(self, trainer: Trainer, method: LightningModule) -> None:
        self._stop_if_asked(trainer)
        if self.periodic and trainer.strategy.reduce_boolean_decision(time.monotonic() >= self.due, all=False):
            self._save(trainer)

    def on_train_end(self, trainer: Trainer, method: LightningModule) -> None:
        self._release_signals()

    def on_exception(self, trainer: Trainer, method: LightningModule, exception: BaseException) -> None:
        self._release_signals()

    def on_fit_end(self, trainer: Trainer, method: LightningModule) -> None:
        self._save(trainer)
        self._stop_if_asked(trainer)  # The signal may have come just after the last epoch's check.

    def on_save_checkpoint(self, trainer: Trainer, method: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(self.settings)

    def _save(self, trainer: Trainer) -> None:
        began = time.monotonic()
        if self.path:
            trainer.save_checkpoint(self.path, weights_only=False)
        self.due = began + max(MIN_SECONDS_BETWEEN_SAVES, (time.monotonic() - began) / MAX_TIME_SHARE)

    def _hold_signals(self) -> None:
        if self.path and not self.handlers and threading.current_thread() is threading.main_thread():
            signums = [signum for signum in (*STOP_SIGNALS, self.requeue_signal) if signum]
            self.handlers = {signum: signal.signal(signum, self._remember) for signum in signums}

    def _remember(self, signum: int, frame: Any) -> None:
        if self.signum == signum == signal.SIGINT:  # a second Ctrl-C does not wait
            raise Interrupted(signum, self.path if self.path and self.path.exists() else None)
        self.signum = signum

    def _stop_if_asked(self, trainer: Trainer) -> None:
        if trainer.strategy.reduce_boolean_decision(bool(self.signum), all=False):
            self._save(trainer)
            # The signal may not have reached every rank. This also makes them wait until rank 0 has saved.
            signum = torch.tensor(self.signum, device=trainer.strategy.root_device)
            raise Interrupted(int(trainer.strategy.reduce(signum, reduce_op="max")), self.path)

    def _release_signals(self) -> None:
        while self.handlers:
            signal.signal(*self.handlers.popitem())
