"""The ensemble for classes, and for several labels a node."""

from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor

from nodelight.estimators.base import Context
from nodelight.estimators.ensemble.fitting import Ensemble, describe, fit_ensemble
from nodelight.estimators.ensemble.folds import Folds
from nodelight.estimators.ensemble.model import Views, predict
from nodelight.estimators.ensemble.objectives import Objective, OneClass, SeveralLabels
from nodelight.graph.attributed import Graph
from nodelight.tasks.splits import is_labelled
from nodelight.tasks.supervised import SupervisedPrediction


@dataclass(frozen=True)
class EnsembleClassifier:
    """Cross-validates linear models, boosted trees and label propagation on the known labels, and blends them.

    Args:
        multilabel: Whether ``graph.y`` holds a row of flags for each node, rather than one class.
        has_attributes: Whether ``graph.x`` holds the nodes' own columns, rather than features made from the edges.

    Example:
        >>> graph = nl.Planted(60, 3, signal=3).dataset.graph
        >>> fitted = EnsembleClassifier().fit(graph, Context(seed=0))
        >>> fitted.predict(graph).probabilities.argmax(1).equal(graph.y)
        True
    """

    multilabel: bool = False
    has_attributes: bool = True

    @property
    def objective(self) -> Objective:
        return SeveralLabels() if self.multilabel else OneClass()

    def folds(self, graph: Graph, context: Context) -> Folds:
        """Return the known labels, divided into folds."""
        assert graph.y is not None
        known = is_labelled(graph.y).nonzero()[:, 0]
        targets = (graph.y[known] if self.multilabel else F.one_hot(graph.y[known], graph.num_classes)).float()
        return Folds.deal(self.objective, known, targets, graph.num_nodes, context.seed, context.deadline)

    def fit(self, graph: Graph, context: Context) -> "FittedClassifier":
        ensemble = fit_ensemble(graph, self.folds(graph, context), self.has_attributes, context).ensemble
        return self.restore(ensemble, context)

    def restore(self, state: Ensemble, context: Context) -> "FittedClassifier":
        return FittedClassifier(self.objective, state, context)


@dataclass(frozen=True)
class FittedClassifier:
    """A fitted ``EnsembleClassifier``."""

    objective: Objective
    ensemble: Ensemble
    context: Context

    def state_dict(self) -> Ensemble:
        return self.ensemble

    def logits(self, graph: Graph, is_new: bool) -> tuple[Tensor, dict[str, float]]:
        """Return each node's logits, ``[N, C]``, and each member's share of them."""
        ensemble = self.ensemble
        if not is_new:
            return ensemble["scores"], ensemble["shares"]
        views = Views.of(graph, ensemble["scaling"], ensemble["directed"])
        return predict(ensemble["model"], self.objective, views), ensemble["model"]["blend"]["shares"]

    def predict(self, graph: Graph, is_new: bool = False) -> SupervisedPrediction:
        return as_prediction(*self.logits(graph, is_new), self.objective, self.ensemble, is_new, self.context)


def as_prediction(
    logits: Tensor,
    shares: dict[str, float],
    objective: Objective,
    ensemble: Ensemble | None,
    is_new: bool,
    context: Context,
) -> SupervisedPrediction:
    """Return the prediction that these logits make, and tell the user of the blend that gave them."""
    out_of_fold = ensemble is not None and not is_new
    alone = ensemble["columns_alone"] if ensemble is not None and out_of_fold else None
    return SupervisedPrediction(
        probabilities=objective.expected(logits),
        embedding=objective.centred(logits),
        details=describe(shares, ensemble, context.note),
        out_of_fold=out_of_fold,
        columns_alone=None if alone is None else objective.expected(alone),
    )
