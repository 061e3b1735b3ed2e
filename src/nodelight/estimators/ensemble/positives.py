"""Ranking nodes by their likeness to a few known members of one class, when no node is known to lie outside it."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from nodelight.estimators.base import Context
from nodelight.estimators.ensemble.base import Answers
from nodelight.estimators.ensemble.classifier import EnsembleClassifier
from nodelight.estimators.ensemble.fitting import describe
from nodelight.estimators.ensemble.folds import Folds
from nodelight.graph.attributed import Graph
from nodelight.linalg.randomness import sample_rows
from nodelight.tasks.supervised import SupervisedPrediction

MAX_OTHERS = 10_000


@dataclass(frozen=True, kw_only=True)
class PositiveRanker(EnsembleClassifier):
    """The ensemble, fitted to tell the known members from a sample of the other nodes (Elkan and Noto, 2008).

    Some of those are members too, and how many is unknown. So the answer is a likeness and not a probability: it is
    0.5 for a node that scores as the median known member does, when that member is itself hidden.
    """

    num_classes: int = 1

    def folds(self, graph: Graph, context: Context) -> Folds:
        assert graph.y is not None
        is_member = graph.y == 0
        is_other = ~is_member
        if graph.node_type is not None:
            is_other &= torch.isin(graph.node_type, graph.node_type[is_member])
        others = is_other.nonzero()[:, 0]
        others = others[sample_rows(len(others), MAX_OTHERS, context.seed, others.device)]
        nodes = is_member.index_fill(0, others, True).nonzero()[:, 0]
        targets = F.one_hot(is_member[nodes].long(), 2).float()
        return Folds.divide(self.objective, nodes, targets, graph.num_nodes, context.seed, context.deadline)

    def fit_once(self, graph: Graph, context: Context) -> Any:
        ensemble = super().fit_once(graph, context)
        return {**ensemble, "middle": _middle(ensemble["scores"], graph)}

    def own_answers(self, state: Any) -> Answers:
        return Answers({"logits": state["scores"].diff(dim=1) - state["middle"]}, state["shares"])

    def new_answers(self, state: Any, graph: Graph, context: Context) -> Answers:
        answers = super().new_answers(state, graph, context)
        scores = answers.rows["logits"]
        middle = state["middle"] if graph.y is None else _middle(scores, graph)
        return Answers({"logits": scores.diff(dim=1) - middle}, answers.shares)

    def prediction(self, state: Any, answers: Answers, is_new: bool, context: Context) -> SupervisedPrediction:
        context.note("All known labels are of one class, so the other nodes are ranked by their likeness to those.")
        return SupervisedPrediction(
            probabilities=answers.rows["logits"].sigmoid(),
            details=describe(answers.shares, state, context.note),
            test_ranking=(answers.tested or answers.rows)["logits"][:, 0],
        )


def _middle(scores: Tensor, graph: Graph) -> float:
    return float(scores.diff(dim=1)[graph.y == 0].cpu().median())
