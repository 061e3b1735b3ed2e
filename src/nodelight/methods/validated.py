"""The base of the trained methods that have answers to validate on."""

from dataclasses import replace
from typing import ClassVar

from nodelight.methods.base import Inputs, State
from nodelight.methods.gradient import GradientMethod
from nodelight.training.stopping import BestWeights, StopEarly

PATIENCE = 50


class Validated(GradientMethod[Inputs, State]):
    """Logs ``validation_scores`` each epoch, stops when ``monitor`` no longer improves, and keeps the best weights.

    A subclass may have a ``patience`` setting, in epochs. With None it trains on, and with ``validates = False`` it
    also sets no labels aside and answers with its last weights.
    """

    monitor: ClassVar[str] = "val/loss"
    tags = replace(GradientMethod.tags, validates=True)
    default_epochs = 500

    def stopping(self) -> BestWeights | None:
        return StopEarly(self.monitor, getattr(self, "patience", PATIENCE)) if self.tags.validates else None
