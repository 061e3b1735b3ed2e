"""AutoRegress: AutoClassify's ensemble for a number, with an interval for each node."""

from typing import ClassVar

import torch

from nodelight.estimators.ensemble.fitting import ensemble_bytes
from nodelight.estimators.ensemble.regressor import EnsembleRegressor
from nodelight.estimators.forecast.forecaster import Forecaster
from nodelight.graph.attributed import Graph
from nodelight.methods.base import Losses
from nodelight.methods.estimator import EstimatorMethod
from nodelight.methods.regression import check_numbers
from nodelight.methods.tags import Tags
from nodelight.settings import Positive
from nodelight.tasks.regression import RegressionTask


class AutoRegress(EstimatorMethod):
    """Fills in a missing number with a blend of linear models and boosted trees, and gives a 90% interval for it.

    It is our own method. The errors that the blend makes on known nodes are spread along the edges to correct the
    others, as in Jia and Benson (2020), "Residual correlation in graph neural network regression". An amount with
    a long tail is predicted as a mean, so that the values add up to the total.

    Args:
        time_limit: Seconds after which the fit ends with the best answer so far.
        all_labels: Learn from the validation numbers too, and answer for the unknown nodes from every known number.

    Example:
        >>> nodes = pd.DataFrame({"id": range(40), "rooms": [1, 2, 3, 4] * 10, "price": [10.5, 20.5, 30.5, 40.5] * 10})
        >>> edges = pd.DataFrame({"source": range(39), "target": range(1, 40)})
        >>> result = nl.fit(nl.AutoRegress(), nl.Files(edges, nodes, label="price"))
        >>> result.metrics["test/r2"] > 0.99
        True
    """

    time_limit: Positive | None = None
    all_labels: bool = True

    task = RegressionTask()
    tags = Tags(inductive=True, remembers_nodes=True, uses_all_columns="typed")
    train_only_settings: ClassVar = {"all_labels": False}
    adjustable = ("time_limit",)

    def check(self, graph: Graph) -> None:
        check_numbers(type(self).__name__, graph)

    def step_bytes(self, nodes: int, edges: int) -> float:
        return ensemble_bytes(self.sizes, edges)

    def estimator(self) -> EnsembleRegressor | Forecaster:
        if self.attached.graph.timeline is not None:
            return Forecaster(refits=self.all_labels)
        return EnsembleRegressor(self.sizes.has_attributes, self.all_labels)

    def figures(self) -> Losses:
        return {"loss": torch.tensor(self.state["loss"], device=self.device)} if "loss" in self.state else {}
