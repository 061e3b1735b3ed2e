"""The base of the trained methods that predict a number for each node."""

import math
from typing import Any

from torch import Tensor

from nodelight.errors import InputError
from nodelight.graph.attributed import Graph
from nodelight.methods.base import Inputs, Losses
from nodelight.methods.validated import Validated
from nodelight.tasks.prediction import Prediction
from nodelight.tasks.regression import COVERAGE, NumberPrediction, RegressionTask

MIN_NUMBERS = 3


def check_numbers(method: str, graph: Graph) -> None:
    """Refuse a graph that has no numbers to learn from."""
    if graph.y is None:
        raise InputError(f"{method} needs known numbers, but the graph has none. Name their column with --data.label.")
    known = graph.y[~graph.y.isnan()]
    if len(known) < MIN_NUMBERS:
        raise InputError(f"{method} needs at least {MIN_NUMBERS} numbers to learn from, but has {len(known)}.")
    if known.min() == known.max():
        raise InputError(f"{method} needs numbers that differ, but all that it may learn from are {known[0]:g}.")


class Regression(Validated[Inputs]):
    """The class to subclass for a regressor. Fill in ``build``, ``losses``, and ``infer``, which returns ``values``.

    Each epoch it logs ``val/loss``, the mean squared error, with ``val/mae`` and ``val/r2``. It stops early, and keeps
    its best weights. Unless ``infer`` gives ``low`` and ``high``, the 90% interval comes from the validation errors.

    Example:
        >>> class Linear(nl.Regression):
        ...     lr: float = 0.05
        ...
        ...     def build(self, sizes):
        ...         self.layer = torch.nn.Linear(sizes.num_features, 1)
        ...
        ...     def losses(self, nodes):
        ...         data = self.inputs.to_pyg()
        ...         return {"mse": (self.layer(data.x)[:, 0] - data.y)[data.train_mask].square().mean()}
        ...
        ...     def infer(self):
        ...         return nl.Prediction(values=self.layer(self.inputs.to_pyg().x)[:, 0])
        >>> nl.fit(Linear(), nl.Planted(200, 3, num_features=4, signal=5)).metrics["test/r2"] > 0.8
        True
    """

    task = RegressionTask()

    def check(self, graph: Graph) -> None:
        check_numbers(type(self).__name__, graph)

    def validation_values(self, nodes: Tensor) -> Tensor:
        """Return the numbers of the validation nodes. Override it if that takes less than predicting every node."""
        return self.task.output(self.infer()).flatten()[nodes]

    def validation_scores(self) -> Losses:
        graph = self.attached.graph
        if graph.y is None or graph.val is None or not len(graph.val):
            return {}
        y = graph.y[graph.val]
        errors = self.validation_values(graph.val.to(self.data_device)).to(y.device) - y
        self.state["margin"] = _margin(errors.abs())  # It is kept with the weights of whichever epoch answers.
        scores = {"loss": errors.square().mean(), "mae": errors.abs().mean()}
        return scores | ({"r2": 1 - scores["loss"] / variance} if (variance := y.var(correction=0)) > 0 else {})

    def finish(self, prediction: Prediction, quiet: bool) -> Prediction:
        values = self.task.output(super().finish(prediction, quiet)).flatten().double()
        own: dict[str, Any] = {"values": values}
        if prediction.low is None and (margin := self.state.get("margin")) is not None:
            own |= {"low": values - margin, "high": values + margin}
        return NumberPrediction(**vars(prediction) | own)


def _margin(errors: Tensor) -> float | None:
    """The conformal half-width, or None if there are too few errors for an interval to have that coverage."""
    rank = math.ceil((len(errors) + 1) * COVERAGE)
    return float(errors.sort().values[rank - 1]) if rank <= len(errors) else None
