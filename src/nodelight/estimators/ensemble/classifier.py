"""The ensemble for classes, and for several labels a node."""

from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor

from nodelight.estimators.base import Context
from nodelight.estimators.ensemble.base import Answers, EnsembleEstimator
from nodelight.estimators.ensemble.fitting import Ensemble, apply_ensemble, describe, fit_ensemble
from nodelight.estimators.ensemble.folds import Folds
from nodelight.estimators.ensemble.model import Views
from nodelight.estimators.ensemble.objectives import Objective, OneClass, SeveralLabels
from nodelight.graph.attributed import Graph
from nodelight.tasks.splits import is_labelled
from nodelight.tasks.supervised import SupervisedPrediction


@dataclass(frozen=True, kw_only=True)
class EnsembleClassifier(EnsembleEstimator):
    """Cross-validates linear models, boosted trees and label propagation on the known labels, and blends them.

    Args:
        num_classes: The number of classes, or of labels.
        multilabel: Whether ``graph.y`` holds a row of flags for each node, rather than one class.

    Example:
        >>> graph = nl.Planted(60, 3, signal=3).dataset.graph
        >>> fitted = EnsembleClassifier(num_classes=3).fit(graph, Context(seed=0))
        >>> fitted.predict(graph).probabilities.argmax(1).equal(graph.y)
        True
    """

    num_classes: int
    multilabel: bool = False

    @property
    def objective(self) -> Objective:
        return SeveralLabels() if self.multilabel else OneClass()

    def folds(self, graph: Graph, context: Context) -> Folds:
        """Return the known labels, divided into folds."""
        assert graph.y is not None
        known = is_labelled(graph.y).nonzero()[:, 0]
        targets = (graph.y[known] if self.multilabel else F.one_hot(graph.y[known], self.num_classes)).float()
        return Folds.divide(self.objective, known, targets, graph.num_nodes, context.seed, context.deadline)

    def understood(self, y: Tensor) -> Tensor:
        return y.masked_fill(y >= self.num_classes, -1) if y.dim() == 1 else y

    def fit_once(self, graph: Graph, context: Context) -> Ensemble:
        return fit_ensemble(graph, self.folds(graph, context), self.has_attributes, context).ensemble

    def own_answers(self, state: Ensemble) -> Answers:
        return Answers({"logits": state["scores"]}, state["shares"])

    def new_answers(self, state: Ensemble, graph: Graph, context: Context) -> Answers:
        views, folds = Views.like(graph, state), None if graph.y is None else self.folds(graph, context)
        scores, _, shares = apply_ensemble(state, self.objective, views, folds, graph, context)
        return Answers({"logits": scores}, shares)

    def prediction(
        self, state: Ensemble | None, answers: Answers, is_new: bool, context: Context
    ) -> SupervisedPrediction:
        logits, out_of_fold = answers.rows["logits"], state is not None and not is_new
        alone = state["columns_alone"] if state is not None and out_of_fold else None
        return SupervisedPrediction(
            probabilities=self.objective.expected(logits),
            embedding=self.objective.centred(logits),
            details=describe(answers.shares, state, context.note),
            out_of_fold=out_of_fold,
            columns_alone=None if alone is None else self.objective.expected(alone),
        )
