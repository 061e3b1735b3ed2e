"""One progress bar for the whole fit, as an epoch is often a single step."""

import sys
from typing import Any

from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import ProgressBar
from tqdm import tqdm

from nodelight.messages import bar
from nodelight.training.protocol import Trainable


class PhaseBar(ProgressBar):
    """Counts epochs, and shows the phase and the loss. Away from a terminal it prints a line now and then."""

    def __init__(self) -> None:
        super().__init__()
        self.bar: tqdm | None = None
        self.enabled = True

    def enable(self) -> None:
        self.enabled = True

    def disable(self) -> None:
        self.enabled = False

    def on_train_batch_end(self, trainer: Trainer, method: Trainable, *_: Any) -> None:
        self._open(trainer, method.phase).set_description_str(method.phase, refresh=False)

    def show(self, trainer: Trainer, stage: str) -> None:
        """Show the name of a stage within a step. Only a terminal is redrawn for it."""
        with tqdm.get_lock():  # Stages may start on several threads at once.
            self._open(trainer, stage).set_description_str(stage, refresh=sys.stdout.isatty())

    def _open(self, trainer: Trainer, description: str) -> tqdm:
        if self.bar is None:
            self.bar = bar(
                desc=description,
                total=trainer.max_epochs if (trainer.max_epochs or 0) > 0 else None,
                initial=trainer.current_epoch,
                unit="epoch",
                disable=not self.enabled,
                maxinterval=60,
            )
        return self.bar

    def on_train_epoch_end(self, trainer: Trainer, method: Trainable) -> None:
        if self.bar is not None:
            latest = method.history[-1] if method.history else {}
            shown = {name: f"{latest[name]:.4g}" for name in ("train/loss", "val/acc") if name in latest}
            self.bar.set_postfix(shown, refresh=False)
            self.bar.update()

    def on_train_end(self, trainer: Trainer, method: Trainable) -> None:
        if self.bar is not None:
            self.bar.close()
            self.bar = None

    def on_exception(self, trainer: Trainer, method: Trainable, exception: BaseException) -> None:
        self.on_train_end(trainer, method)


def show_stage(trainer: Trainer | None, name: str) -> None:
    """Name the part of a long step that is starting, on the Trainer's bar."""
    if trainer is not None and isinstance(own := trainer.progress_bar_callback, PhaseBar):
        own.show(trainer, name)
