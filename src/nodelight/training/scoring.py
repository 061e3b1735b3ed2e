"""Scoring a prediction against the datamodule's labels, which the method itself never sees."""

from typing import Any

import torch
from lightning.pytorch import Callback, Trainer

from nodelight.tasks.dataset import Dataset
from nodelight.training.protocol import Trainable

TRACKED_TIMES = 10


class Scoring(Callback):
    """Sends scores to the loggers, a few times in a fit and after ``validate`` and ``test``.

    An unsupervised method's label scores never enter ``callback_metrics``, so no stopping rule can watch them. Its
    ``graph/`` scores need no labels, and are computed every epoch if a callback monitors one.
    """

    def on_train_epoch_end(self, trainer: Trainer, method: Trainable) -> None:
        if method.task.supervised:
            return
        is_watched = any(str(getattr(c, "monitor", "")).startswith("graph/") for c in trainer.callbacks)  # type: ignore[attr-defined]
        is_due = (trainer.current_epoch + 1) % max(10, (trainer.max_epochs or 0) // TRACKED_TIMES) == 0
        is_due = is_due and trainer.strategy.reduce_boolean_decision(bool(trainer.loggers), all=False)
        if not (is_watched or is_due):
            return
        with method.sharing():
            prediction = method.predict_graph(quiet=True)
        scores = method.task.score(_dataset(trainer), prediction, final=False) if trainer.is_global_zero else {}
        for logger in trainer.loggers:
            logger.log_metrics(scores, step=trainer.current_epoch)
        if is_watched:
            unlabelled = trainer.strategy.broadcast({k: v for k, v in scores.items() if k.startswith("graph/")})
            trainer.callback_metrics.update({k: torch.tensor(v, device="cpu") for k, v in unlabelled.items()})

    def on_validation_batch_start(self, trainer: Trainer, method: Trainable, *_: Any) -> None:
        if trainer.state.fn != "fit":
            method.prediction = method.predict_graph()

    on_test_batch_start = on_validation_batch_start  # type: ignore[assignment]

    def on_validation_epoch_end(self, trainer: Trainer, method: Trainable) -> None:
        if trainer.state.fn == "validate":
            self._report(trainer, method, hidden="test/")

    def on_test_epoch_end(self, trainer: Trainer, method: Trainable) -> None:
        self._report(trainer, method, hidden="val/")

    def _report(self, trainer: Trainer, method: Trainable, hidden: str) -> None:
        assert method.prediction is not None
        scores = method.task.score(_dataset(trainer), method.prediction, final=False)
        watchable = ("graph/", "val/", "test/", "link/")
        method.log_dict({k: v for k, v in scores.items() if k.startswith(watchable) and not k.startswith(hidden)})
        for logger in trainer.loggers:
            logger.log_metrics({k: v for k, v in scores.items() if not k.startswith(watchable)})


def _dataset(trainer: Trainer) -> Dataset:
    return trainer.datamodule.dataset  # type: ignore[attr-defined]
