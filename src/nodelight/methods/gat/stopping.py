"""GAT's rule for early stopping."""

import math
from typing import Any

from lightning.pytorch import LightningModule, Trainer
from torch import Tensor

from nodelight.training.stopping import StopEarly, copy_weights


class BestValidation(StopEarly):
    """GAT's rule. Matching the best accuracy *or* loss resets the patience; matching *both* keeps the weights."""

    saved = ("waited", "accuracy", "loss")

    def __init__(self, patience: int) -> None:
        super().__init__("val/acc", patience)
        self.accuracy, self.loss = -math.inf, math.inf

    def observe(self, row: dict[str, Any]) -> bool:
        accuracy, loss = row["val/acc"], row["val/loss"]
        matched = accuracy >= self.accuracy, loss <= self.loss
        self.waited = 0 if any(matched) else self.waited + 1
        self.accuracy, self.loss = max(accuracy, self.accuracy), min(loss, self.loss)
        return all(matched)

    def weights_to_keep(self, method: LightningModule) -> dict[str, Tensor]:
        return _validated(copy_weights(method))

    def on_train_start(self, trainer: Trainer, method: LightningModule) -> None:
        super().on_train_start(trainer, method)
        self.best = self.best and _validated(self.best)


def _validated(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """The refitted network keeps its last weights. It has more to learn, and validation says nothing about it."""
    return {name: weight for name, weight in weights.items() if not name.startswith("refitted.")}
