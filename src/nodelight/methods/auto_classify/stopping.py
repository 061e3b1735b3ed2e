"""Early stopping for each of AutoClassify's networks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lightning.pytorch import Trainer

from nodelight.training.stopping import BestWeights, copy_weights

if TYPE_CHECKING:
    from nodelight.methods.auto_classify.method import AutoClassify


class BestOfEach(BestWeights):
    """For a method of several ``experts``: each keeps its own best weights and stops in its own time."""

    saved = ("waited", "records")

    def __init__(self, patience: int) -> None:
        super().__init__(patience)
        self.records: dict[str, tuple[float, int]] = {}

    def on_validation_end(self, trainer: Trainer, method: AutoClassify) -> None:
        if trainer.state.fn != "fit" or trainer.sanity_checking or not method.network_losses:
            return
        epoch, weights = trainer.current_epoch, copy_weights(method)
        for name, loss in method.network_losses.items():
            if name not in self.records or loss < self.records[name][0]:
                self.records = self.records | {name: (loss, epoch)}
                self.best = (self.best or {}) | {k: v for k, v in weights.items() if k.startswith(f"experts.{name}.")}
        waits = {name: epoch - best_epoch for name, (_, best_epoch) in self.records.items()}
        finished = [name for name, waited in waits.items() if waited >= self.patience]
        method.review_networks({name: loss for name, (loss, _) in self.records.items()}, finished)
        self.waited = min(waits.values())
        self.decide(trainer)
