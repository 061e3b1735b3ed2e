"""The schedule of self-training."""

from typing import Any

from lightning.pytorch import Callback, Trainer

from nodelight.errors import InputError


class TargetUpdate(Callback):
    """A callback that ends pretraining, and from then on renews a self-training method's KL targets every few epochs.

    Given to the Trainer, it takes the place of the method's own.

    Args:
        first_epoch: The epoch at which pretraining ends. The default is the method's ``pretrain_epochs``.
        every: Epochs between renewals. The default is the method's ``update_every``.

    Example:
        >>> schedule = nl.TargetUpdate(first_epoch=1, every=2)
        >>> nl.fit(nl.DAEGC(3), nl.Planted(60, 3), max_epochs=3, callbacks=[schedule]).history["phase"].tolist()
        ['pretraining', 'clustering', 'clustering']
    """

    def __init__(self, first_epoch: int | None = None, every: int | None = None) -> None:
        if every is not None and every < 1:
            raise InputError(f"TargetUpdate: every is {every}, but it should be at least 1.")
        self.first_epoch, self.every = first_epoch, every

    def on_fit_start(self, trainer: Trainer, method: Any) -> None:
        if not getattr(method, "has_targets", False):
            raise InputError(f"TargetUpdate needs a self-training method, and this {type(method).__name__} is none.")

    def on_train_batch_start(self, trainer: Trainer, method: Any, batch: Any, batch_idx: int) -> None:
        elapsed = trainer.current_epoch - (method.first_target_epoch if self.first_epoch is None else self.first_epoch)
        is_due = elapsed % (self.every or method.update_every) == 0 or not method.refining
        if batch_idx == 0 and elapsed >= 0 and is_due:
            method.update_targets()
