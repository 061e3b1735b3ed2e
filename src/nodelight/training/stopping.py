"""Early stopping, and the choice of the epoch that answers. A resumed run that had stopped does not train on."""

import copy
import math
from pathlib import Path
from typing import Any, Literal

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from torch import Tensor, nn

from nodelight.errors import InputError, listing
from nodelight.training.protocol import Trainable

LOWER_IS_BETTER = ("loss", "mae", "mse", "conductance", "entropy")
GRACE_EPOCHS = 5
"""A monitored score that has not been logged by then is taken for a misspelling."""


class StopWhenDone(Callback):
    """Ends the fit once the method says that it ``is_done``."""

    def on_train_epoch_end(self, trainer: Trainer, method: Trainable) -> None:
        trainer.should_stop |= trainer.strategy.reduce_boolean_decision(method.is_done, all=False)

    def on_train_start(self, trainer: Trainer, method: Trainable) -> None:
        self.on_train_epoch_end(trainer, method)


class BestWeights(Callback):
    """Stops once ``waited`` reaches ``patience``, and ends the fit with the weights that a subclass put in ``best``.

    A checkpoint holds those as its weights, and the last epoch's beside them, so that training can resume. If the user
    has a ``ModelCheckpoint`` with a monitor, that chooses the weights instead.
    """

    saved: tuple[str, ...] = ("waited",)

    def __init__(self, patience: float) -> None:
        self.patience = patience
        self.waited = 0
        self.best: dict[str, Tensor] | None = None
        self.last: dict[str, Tensor] | None = None

    def decide(self, trainer: Trainer) -> None:
        trainer.should_stop |= trainer.strategy.reduce_boolean_decision(self.waited >= self.patience, all=False)

    def chooses_weights(self, trainer: Trainer) -> bool:
        return monitored_checkpoint(trainer) is None

    def on_train_start(self, trainer: Trainer, method: LightningModule) -> None:
        self.decide(trainer)
        if self.last is not None:
            self.best = copy_weights(method)
            method.load_state_dict(self.last, strict=False)
            self.last = None

    def on_train_end(self, trainer: Trainer, method: LightningModule) -> None:
        if self.best is not None and self.chooses_weights(trainer):
            self.last = copy_weights(method)
            method.load_state_dict(self.best, strict=False)

    def on_save_checkpoint(self, trainer: Trainer, method: LightningModule, checkpoint: dict[str, Any]) -> None:
        if (self.best is not None or self.last is not None) and self.chooses_weights(trainer):
            checkpoint["last_weights"] = self.last or copy_weights(method)
            checkpoint["state_dict"].update(self.best or {})

    def on_load_checkpoint(self, trainer: Trainer, method: LightningModule, checkpoint: dict[str, Any]) -> None:
        self.last = checkpoint.get("last_weights")

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.saved}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update({name: state_dict[name] for name in self.saved})


class StopEarly(BestWeights):
    """A callback that stops the fit when a score no longer improves, and keeps the weights of the best epoch.

    Given to the Trainer, it takes the place of the method's own rule.

    Args:
        monitor: A column of the history, such as ``val/acc`` or ``train/loss``. A clustering method can also be
            watched by ``graph/modularity``, ``graph/conductance`` or ``graph/entropy``, which need no labels.
            Ties go to the lower ``val/loss``.
        patience: How many such scores in a row may fail to improve. None never stops, but still keeps the best.
        mode: Whether the ``min`` or the ``max`` is best. By default a loss, an error, a conductance or an entropy is
            minimised, and any other score is maximised.

    Example:
        >>> stop = nl.StopEarly("graph/modularity", patience=3)
        >>> result = nl.fit(nl.DAEGC(num_clusters=3), nl.Planted(60, 3, signal=3), callbacks=[stop])
        >>> bool(len(result.history) == result.history["graph/modularity"].argmax() + 4)
        True
    """

    saved: tuple[str, ...] = ("waited", "record")

    def __init__(
        self, monitor: str = "val/loss", patience: int | None = 50, mode: Literal["min", "max"] | None = None
    ) -> None:
        super().__init__(math.inf if patience is None else patience)
        is_cost = monitor.startswith("train/") or monitor.endswith(LOWER_IS_BETTER)
        self.monitor, self.mode = monitor, mode or ("min" if is_cost else "max")
        self.record = -math.inf, -math.inf
        self.is_default = False
        """Whether a method made it. Its score may then be absent, as when no label can be spared to validate."""
        self.best_state: Any = None
        self.last_state: Any = None

    def observe(self, row: dict[str, Any]) -> bool:
        """Count one row of the history, and say whether to keep its weights."""
        # An accuracy on few nodes soon stops moving, so ties go to the lower validation loss.
        score = row[self.monitor] if self.mode == "max" else -row[self.monitor], -row.get("val/loss", 0.0)
        improved = score > self.record
        self.waited, self.record = (0, score) if improved else (self.waited + 1, self.record)
        return improved

    def weights_to_keep(self, method: LightningModule) -> dict[str, Tensor]:
        return copy_weights(method)

    def on_train_epoch_end(self, trainer: Trainer, method: Any) -> None:
        row = method.history[-1]
        if self.monitor in row:
            if trainer.strategy.reduce_boolean_decision(self.observe(row), all=False):
                self.best, self.best_state = self.weights_to_keep(method), copy.deepcopy(method.state)
            self.decide(trainer)
            return
        is_overdue = len(method.history) == max(GRACE_EPOCHS, trainer.check_val_every_n_epoch or 1)
        if is_overdue and not self.is_default and not any(self.monitor in earlier for earlier in method.history):
            raise InputError(f"StopEarly watches {self.monitor}, but this fit logs only {listing(list(row)[3:])}.")

    def on_train_start(self, trainer: Trainer, method: Any) -> None:
        super().on_train_start(trainer, method)
        if self.last_state is not None:
            self.best_state, method.state, self.last_state = method.state, self.last_state, None

    def on_train_end(self, trainer: Trainer, method: Any) -> None:
        super().on_train_end(trainer, method)
        if self.best_state is not None and self.chooses_weights(trainer):
            self.last_state, method.state = method.state, self.best_state

    def on_save_checkpoint(self, trainer: Trainer, method: Any, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(trainer, method, checkpoint)
        if self.best_state is not None and self.chooses_weights(trainer):
            checkpoint["last_state"] = method.state if self.last_state is None else self.last_state
            checkpoint["state_dict"]["_extra_state"]["state"] = self.best_state

    def on_load_checkpoint(self, trainer: Trainer, method: LightningModule, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(trainer, method, checkpoint)
        self.last_state = checkpoint.get("last_state")


class MonitoredEpoch(StopEarly):
    """Ends the fit with the epoch that the user's ``ModelCheckpoint`` found best."""

    def __init__(self) -> None:
        super().__init__("", patience=None)

    def chooses_weights(self, trainer: Trainer) -> bool:
        return self.best is not None and self.last is not None

    def on_train_epoch_end(self, trainer: Trainer, method: Any) -> None:
        pass

    def on_train_end(self, trainer: Trainer, method: Any) -> None:
        checkpoint, saved = monitored_checkpoint(trainer), None
        if trainer.is_global_zero and checkpoint and Path(checkpoint.best_model_path).is_file():
            saved = torch.load(checkpoint.best_model_path, map_location="cpu", weights_only=True)["state_dict"]
        if saved := trainer.strategy.broadcast(saved):
            self.best_state, self.best, self.last = saved.pop("_extra_state")["state"], saved, copy_weights(method)
            super().on_train_end(trainer, method)


def monitored_checkpoint(trainer: Trainer) -> ModelCheckpoint | None:
    """Return the user's first ``ModelCheckpoint`` that has a monitor, if there is one."""
    return next((c for c in trainer.checkpoint_callbacks if isinstance(c, ModelCheckpoint) and c.monitor), None)


def stopping_callbacks(trainer: Trainer, default: BestWeights | None) -> list[Callback]:
    """Return the user's ``StopEarly`` or else the method's own rule, and what a monitored checkpoint needs.

    The user's is returned too, so that Lightning moves it after the callback that writes the history.
    """
    if isinstance(default, StopEarly):
        default.is_default = True
    callbacks: list[Callback] = trainer.callbacks  # type: ignore[attr-defined]
    given = (c for c in callbacks if isinstance(c, StopEarly) and not (c.is_default or isinstance(c, MonitoredEpoch)))
    rules = [next(given, default), MonitoredEpoch() if monitored_checkpoint(trainer) else None]
    return [rule for rule in rules if rule is not None]


def copy_weights(module: nn.Module) -> dict[str, Tensor]:
    """Return a copy of the module's parameters and buffers."""
    return {name: value.clone() for name, value in module.state_dict().items() if isinstance(value, Tensor)}
