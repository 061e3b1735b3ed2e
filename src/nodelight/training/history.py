"""One row an epoch, for the run folder and the loggers."""

import math
import time
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from torch import Tensor

from nodelight.errors import TrainingError
from nodelight.training.protocol import Trainable


class History(Callback):
    """Records each epoch's mean loss terms, its validation scores, and whatever the method has passed to ``self.log``.

    It stops the run if a term or a score is not finite. Terms stay on the device until the epoch ends, so that a step
    never waits for it. They bypass ``self.log``, which costs more than a small graph's whole step, but reach
    ``callback_metrics`` all the same.
    """

    def __init__(self) -> None:
        self.steps: list[dict[str, Tensor]] = []
        self.validation: dict[str, float] = {}
        self.seen: dict[str, Tensor] = {}
        """The latest entries of ``callback_metrics``. One that has been logged again since is another object."""
        self.began = 0.0

    def on_train_start(self, trainer: Trainer, method: Trainable) -> None:
        self.began = time.perf_counter() - (method.history[-1]["seconds"] if method.history else 0)
        self.seen = dict(trainer.callback_metrics)

    def on_train_batch_end(self, trainer: Trainer, method: Trainable, *_: Any) -> None:
        self.steps.append(method.terms)

    def on_validation_batch_start(self, trainer: Trainer, method: Trainable, *_: Any) -> None:
        if trainer.state.fn == "fit":
            before = dict(trainer.callback_metrics)
            with method.sharing():
                scores = {f"val/{name}": float(score) for name, score in method.validation_scores().items()}
            if not trainer.sanity_checking:
                self.validation = scores
                self._publish(trainer, scores)
                self.seen |= {k: v for k, v in trainer.callback_metrics.items() if v is not before.get(k)}

    def on_train_epoch_end(self, trainer: Trainer, method: Trainable) -> None:
        if not self.steps:
            return
        means = {f"train/{name}": value for name, value in self._means(trainer).items()}
        logged, values = self._newly_logged(trainer), means | self.validation
        self.steps, self.validation = [], {}
        for name, value in values.items():
            if not math.isfinite(value):
                raise TrainingError(
                    f"{name} is {value} in epoch {trainer.current_epoch}. "
                    "Lower the learning rate, or look for extreme features or weights."
                )
        row = {"epoch": trainer.current_epoch, "seconds": time.perf_counter() - self.began, "phase": method.phase}
        method.history.append(row | values | logged)
        self._publish(trainer, {name: value for name, value in means.items() if name not in logged})
        for logger in trainer.loggers:
            logger.log_metrics(values | {"epoch": trainer.current_epoch}, step=trainer.current_epoch)

    def on_train_epoch_start(self, trainer: Trainer, method: Trainable) -> None:
        """The method's own ``on_train_epoch_end`` runs after ours, so what it logs is added to that row now."""
        if (logged := self._newly_logged(trainer)) and method.history:
            method.history[-1] = method.history[-1] | logged

    on_train_end = on_train_epoch_start  # type: ignore[assignment]

    def _publish(self, trainer: Trainer, values: dict[str, float]) -> None:
        tensors = {name: torch.tensor(value, device="cpu") for name, value in values.items()}
        trainer.callback_metrics.update(tensors)
        self.seen |= tensors

    def _newly_logged(self, trainer: Trainer) -> dict[str, float]:
        new = {name: value for name, value in trainer.callback_metrics.items() if value is not self.seen.get(name)}
        self.seen |= new
        return {name: float(value) for name, value in new.items()}

    def _means(self, trainer: Trainer) -> dict[str, float]:
        names = list(self.steps[0])
        if not names:
            return {}
        table = torch.stack([step[name].float() for step in self.steps for name in names]).view(-1, len(names))
        return dict(zip(names, trainer.strategy.reduce(table.mean(0), reduce_op="mean").tolist()))
