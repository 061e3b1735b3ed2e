"""Early stopping. Both rules remember that they stopped, so that a resumed run does not train on."""

import math
from typing import Any

from lightning.pytorch import Callback, Trainer
from torch import Tensor, nn


class Patience(Callback):
    """Stops once ``waited`` reaches ``patience``."""

    saved: tuple[str, ...] = ("waited",)

    def __init__(self, patience: int) -> None:
        self.patience = patience
        self.waited = 0

    def on_train_start(self, trainer: Trainer, method: Any) -> None:
        self.decide(trainer)

    def decide(self, trainer: Trainer) -> None:
        trainer.should_stop |= trainer.strategy.reduce_boolean_decision(self.waited >= self.patience, all=False)

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.saved}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update({name: state_dict[name] for name in self.saved})


class Settled(Patience):
    """Stops, with no labels, once several target updates in a row each move less than ``tolerance`` of the nodes."""

    def __init__(self, tolerance: float, patience: int = 3) -> None:
        super().__init__(patience)
        self.tolerance = tolerance

    def on_train_batch_start(self, trainer: Trainer, method: Any, batch: Any, batch_idx: int) -> None:
        if (moved := method.state.pop("moved", None)) is not None:
            self.waited = self.waited + 1 if moved < self.tolerance else 0

    def on_train_epoch_end(self, trainer: Trainer, method: Any) -> None:
        self.decide(trainer)


class BestWeights(Patience):
    """GAT's rule. Matching the best validation accuracy *or* loss resets the patience; matching *both* keeps the weights.

    The method ends with the kept weights, and a checkpoint holds them. The last ones ride along here, for a resume.
    """

    saved = ("waited", "accuracy", "loss")

    def __init__(self, patience: int) -> None:
        super().__init__(patience)
        self.accuracy, self.loss = -math.inf, math.inf
        self.best: dict[str, Tensor] | None = None
        self.last: dict[str, Tensor] | None = None

    def observe(self, accuracy: float, loss: float) -> bool:
        """Count one validation, and say whether to keep its weights."""
        matched = accuracy >= self.accuracy, loss <= self.loss
        self.waited = 0 if any(matched) else self.waited + 1
        self.accuracy, self.loss = max(accuracy, self.accuracy), min(loss, self.loss)
        return all(matched)

    def on_train_start(self, trainer: Trainer, method: Any) -> None:
        super().on_train_start(trainer, method)
        if self.last is not None:
            self.best = _copy(method)
            method.load_state_dict(self.last, strict=False)
            self.last = None

    def on_validation_end(self, trainer: Trainer, method: Any) -> None:
        if trainer.state.fn == "fit" and not trainer.sanity_checking and method.validation:
            if self.observe(method.validation["val/acc"], method.validation["val/loss"]):
                self.best = _copy(method)
            self.decide(trainer)

    def on_train_end(self, trainer: Trainer, method: Any) -> None:
        if self.best is not None:
            self.last = _copy(method)
            method.load_state_dict(self.best, strict=False)

    def on_save_checkpoint(self, trainer: Trainer, method: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint["last_weights"] = self.last or _copy(method)
        checkpoint["state_dict"].update(self.best or {})

    def on_load_checkpoint(self, trainer: Trainer, method: Any, checkpoint: dict[str, Any]) -> None:
        self.last = checkpoint.get("last_weights")


def _copy(module: nn.Module) -> dict[str, Tensor]:
    return {name: weight.detach().clone() for name, weight in module.named_parameters()}
