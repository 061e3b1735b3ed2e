"""The base of the methods that train by gradients."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, TypeVar

import torch
from lightning.pytorch import Callback
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities import move_data_to_device
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from nodelight.data.batches import Batch, LoaderPlan
from nodelight.graph.attributed import Graph
from nodelight.linalg.randomness import seeded
from nodelight.methods.base import Inputs, Losses, Method, State
from nodelight.methods.tags import Tags
from nodelight.nn.feeding import cut_ahead
from nodelight.training.stopping import BestWeights, stopping_callbacks

Movable = TypeVar("Movable")
Part = TypeVar("Part")


class GradientMethod(Method[Inputs, State]):
    """Minimises the sum of the terms that ``losses`` returns. If ``build`` makes no layers, they are only logged.

    The optimiser is Adam, with the method's ``lr`` and ``weight_decay``. An optimiser or a schedule of the user's,
    from ``configure_optimizers`` or from the two attributes below, is left exactly as it is.

    Attributes:
        make_optimizer: Makes the optimiser from the parameters. ``--optimizer`` sets it.
        make_lr_scheduler: Makes a schedule from the optimiser. ``--lr_scheduler`` sets it.

    Example:
        >>> method = nl.GAT()
        >>> method.make_optimizer = lambda parameters: torch.optim.SGD(parameters, lr=0.1)
        >>> len(nl.fit(method, nl.Planted(60, 3), max_epochs=2).history)
        2
    """

    tags = Tags(keeps_inputs=True)
    adjustable: ClassVar[tuple[str, ...]] = ("lr", "weight_decay", "dropout", "patience")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.make_optimizer: Callable[[Iterator[nn.Parameter]], Optimizer] | None = None
        self.make_lr_scheduler: Callable[[Optimizer], LRScheduler] | None = None
        self._cut: Any = None

    def cut(self, nodes: Tensor | None) -> Any:
        """Sample and slice what a step on those nodes (all, if None) needs. ``losses`` gets it from ``batch``.

        It may run ahead, in a loader's worker. So it reads ``inputs`` and settings, and nothing that a fit changes.
        """

    def stopping(self) -> BestWeights | None:
        """Return the method's own rule for stopping early, if it has one. A ``StopEarly`` of the user's replaces it."""
        return None

    def configure_callbacks(self) -> list[Callback]:
        return [*super().configure_callbacks(), *stopping_callbacks(self.trainer, self.stopping())]

    @property
    def nodes_per_step(self) -> int | None:
        """The size of a batch, or None for the whole graph."""
        return self.batch_size

    def loader_plan(self, graph: Graph, validates: bool) -> LoaderPlan:
        return LoaderPlan(graph, self.nodes_per_step, validates, self.cut, self._is_on_host)

    def _is_on_host(self) -> bool:
        return self.data_device.type == "cpu"

    def losses(self, nodes: Tensor | None) -> Losses:
        """Return the named, weighted terms of one step, on those nodes or, given None, on all."""
        return {}

    @property
    def adam_settings(self) -> dict[str, Any]:
        """Adam's settings in the present phase."""
        return {"lr": getattr(self, "lr", 1e-3), "weight_decay": getattr(self, "weight_decay", 0.0)}

    def weight_groups(self) -> list[dict[str, Any]]:
        """Return Adam's groups of weights, each with its settings in the present phase."""
        return [{"params": list(self.parameters())} | self.adam_settings]

    @property
    def inference_batch(self) -> int | None:
        """A layer with no gradients lets a GPU take more for the same memory. A CPU is quicker within its cache."""
        return self.batch_size and self.batch_size * (1 if self.device.type == "cpu" else 8)

    def batch(self, nodes: Tensor | None) -> Any:
        """Return ``cut(nodes)`` on the device of the weights. In a training step, the loader has it ready."""
        return self.on_device(self.cut(nodes)) if self._cut is None else self._cut

    def on_device(self, batch: Movable) -> Movable:
        """Move a batch that was cut in host memory to the device of the weights."""
        return move_data_to_device(batch, self.device) if self.batch_size else batch

    def cut_ahead(self, cut: Callable[[Part], Movable], parts: Sequence[Part]) -> Iterator[Movable]:
        """Yield ``cut(part)`` for each part, on the device of the weights. ``cut`` must draw nothing at random."""
        return cut_ahead(cut, parts, self.data_device, self.device)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor | None:
        self._cut = batch.cut
        try:
            with seeded(self.step_seed(batch, batch_idx), self.device):
                if batch.draws is not None:
                    torch.set_rng_state(batch.draws)
                terms = self.losses(batch.nodes)
        finally:
            self._cut = None
        loss = torch.stack([term.float() for term in terms.values()]).sum() if terms and self._has_weights else None
        self.terms = {name: term.detach() for name, term in (terms if loss is None else terms | {"loss": loss}).items()}
        if loss is not None and isinstance(self.trainer.strategy, DDPStrategy):  # It needs every weight's gradient.
            loss = loss + 0 * sum(weight.flatten()[:1].sum() for weight in self.parameters() if weight.requires_grad)
        return self.no_loss() if loss is None else loss

    @property
    def _has_weights(self) -> bool:
        """A subclass that builds its layers late may claim ``has_gradients`` before it has any."""
        return next(self.parameters(), None) is not None

    def default_optimizer(self) -> Optimizer:
        """Return the optimiser to use unless the user gives one."""
        # Lightning cannot clip the gradients of a fused optimiser under mixed precision.
        return torch.optim.Adam(self.weight_groups(), fused=not self.trainer.gradient_clip_val)

    def configure_optimizers(self) -> Any:
        if not self._has_weights:
            return None
        optimizer = self.default_optimizer() if self.make_optimizer is None else self.make_optimizer(self.parameters())
        if self.make_lr_scheduler is None:
            return optimizer
        scheduler = self.make_lr_scheduler(optimizer)
        watched = getattr(scheduler, "monitor", "train/loss") if isinstance(scheduler, ReduceLROnPlateau) else None
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "monitor": watched}}

    @property
    def owns_optimizer(self) -> bool:
        """Whether the optimiser is our own Adam, with no schedule. Only then may its settings be changed mid-fit."""
        overridden = getattr(self.configure_optimizers, "__func__", None) is not GradientMethod.configure_optimizers
        return self._has_weights and not (overridden or self.make_optimizer or self.trainer.lr_scheduler_configs)

    def apply_adam_settings(self) -> None:
        """Give our own Adam the present ``adam_settings``."""
        if self.owns_optimizer:
            for group, wanted in zip(self.trainer.optimizers[0].param_groups, self.weight_groups()):
                group.update(wanted)

    def on_train_start(self) -> None:
        super().on_train_start()
        self.apply_adam_settings()  # A resumed optimiser has the checkpoint's, which the user may have changed.
