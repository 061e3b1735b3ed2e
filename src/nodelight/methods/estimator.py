"""The LightningModule around an estimator."""

from abc import abstractmethod
from functools import partial
from typing import Any

import torch

from nodelight.estimators.base import Context, Estimator, Fitted
from nodelight.estimators.deadline import Deadline
from nodelight.graph.attributed import Graph
from nodelight.methods.base import Losses
from nodelight.methods.solver import SolverMethod
from nodelight.tasks.prediction import Prediction
from nodelight.training.progress import show_stage


class EstimatorMethod(SolverMethod[Graph, Any]):
    """Fits an estimator in its one training step, and keeps the estimator's ``state_dict`` as its ``state``."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._fitted: tuple[torch.device, Fitted] | None = None

    @abstractmethod
    def estimator(self) -> Estimator:
        """Return the algorithm, with this method's settings."""

    def figures(self) -> Losses:
        """Return what to log of the finished fit."""
        return {}

    @property
    def fitted(self) -> Fitted:
        """What the estimator has learned."""
        if self._fitted is None or self._fitted[0] != self.device:
            self._fitted = self.device, self.estimator().restore(self.state, self._context())
        return self._fitted[1]

    @property
    def is_done(self) -> bool:
        return bool(self.history)

    def sweep(self) -> Losses:
        if not self.state:
            with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
                self._fitted = self.device, self.estimator().fit(self.inputs, self._context())
            self.state = self.fitted.state_dict()
        return self.figures()

    def infer(self) -> Prediction:
        return self.fitted.predict(self.inputs, self.on_new_graph)

    def set_extra_state(self, state: dict[str, Any]) -> None:
        super().set_extra_state(state)
        self._fitted = None

    def _context(self) -> Context:
        return Context(
            self.seed, Deadline(getattr(self, "time_limit", None)), partial(show_stage, self._trainer), self.note
        )
