"""What the ensembles for classes and for numbers share: which known answers each node's prediction may use."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from nodelight.errors import InputError
from nodelight.estimators.base import Context
from nodelight.estimators.ensemble.folds import MANY_LABELS
from nodelight.graph.attributed import Graph
from nodelight.linalg.threads import thread_pool
from nodelight.tasks.splits import is_labelled, only_of
from nodelight.tasks.supervised import SupervisedPrediction

MIN_ANSWERS_TO_READ = 30
"""Another graph's known answers are read if it has this many, or half as many as the training graph had."""


class Answers(NamedTuple):
    """What the ensemble says of the nodes.

    Args:
        rows: Tensors with a row for each node, by name.
        shares: Each member's share of the blend that gave them.
        tested: If some rows used the test answers, all the rows as they are without those.
    """

    rows: dict[str, Tensor]
    shares: dict[str, float]
    tested: dict[str, Tensor] | None = None


@dataclass(frozen=True)
class EnsembleEstimator(ABC):
    """Fits the ensemble to ``graph.y``, which answers for every node that has a known answer, test nodes included.

    If the graph has ``y_all``, the other nodes are answered from that. Few answers are fitted a second time. From
    ``MANY_LABELS`` on, a few more hardly change the models of the features, so only the other members read them.

    Args:
        has_attributes: Whether ``graph.x`` holds the nodes' own columns, rather than features made from the edges.
        all_labels: If False, only the answers of ``graph.train`` are used.
    """

    has_attributes: bool = True
    all_labels: bool = True

    @abstractmethod
    def fit_once(self, graph: Graph, context: Context) -> Any:
        """Fit the ensemble to ``graph.y``, and return a dict of tensors and plain values."""

    @abstractmethod
    def own_answers(self, state: Any) -> Answers:
        """Return the answers of that fit for its own graph."""

    @abstractmethod
    def new_answers(self, state: Any, graph: Graph, context: Context) -> Answers:
        """Return its answers for another graph, reading ``graph.y`` unless that is None."""

    @abstractmethod
    def prediction(self, state: Any, answers: Answers, is_new: bool, context: Context) -> SupervisedPrediction:
        """Return the answers as a prediction, and tell the user how they were made."""

    def understood(self, y: Tensor) -> Tensor:
        """Return another graph's answers without those that the fit cannot express."""
        return y

    @thread_pool()
    def fit(self, graph: Graph, context: Context) -> FittedEnsemble:
        graph = self.usable(graph)
        if graph.y_all is None or is_labelled(graph.y_all).sum() >= MANY_LABELS:
            return self.restore(self.fit_once(graph, context) | {"y": graph.y}, context)
        state = self.fit_once(graph, replace(context, deadline=context.deadline.part(0.5))) | {"y": graph.y}
        # With no columns named, their importance is not measured again.
        again = replace(graph, y=graph.y_all, columns=[])
        final = self.fit_once(again, replace(context, stage=lambda name: context.stage(f"{name}, all answers")))
        return self.restore(state | {"final": final | {"y": graph.y_all}}, context)

    def restore(self, state: Any, context: Context) -> FittedEnsemble:
        return FittedEnsemble(self, state, context)

    def usable(self, graph: Graph) -> Graph:
        """Return the graph with only the answers that may be used."""
        if self.all_labels or graph.y is None or graph.train is None:
            return graph
        return replace(graph, y=only_of(graph.y, graph.train), y_all=None)


@dataclass(frozen=True)
class FittedEnsemble:
    """A fitted ensemble.

    Args:
        state: What ``fit_once`` returned, with the answers ``y`` that it learned, and under ``final`` the same of a
            second fit. A run of format 2 has neither, and reads no answers when it predicts.
    """

    estimator: EnsembleEstimator
    state: Any
    context: Context

    def state_dict(self) -> dict[str, Any]:
        return self.state

    def predict(self, graph: Graph, is_new: bool = False) -> SupervisedPrediction:
        return self.estimator.prediction(self.state, self.answers(graph, is_new), is_new, self.context)

    @thread_pool()
    def answers(self, graph: Graph, is_new: bool) -> Answers:
        """Answer for the nodes with a known answer from ``graph.y``, and for the others from ``graph.y_all``."""
        graph, final = self.estimator.usable(graph), self.state.get("final", self.state)
        y, y_all = graph.y, graph.y_all if "y" in final else None
        if is_new and (y is None or _same(y, y_all)):  # No answer is hidden, so none is being tested.
            return self._apply(final, graph, y)
        first = self._apply(self.state, graph, y) if is_new else self.estimator.own_answers(self.state)
        if y_all is not None and (is_new or not _same(y_all, final["y"])):
            second, is_known = self._apply(final, graph, y_all), is_labelled(y_all)
        elif final is not self.state and not is_new:
            second, is_known = self.estimator.own_answers(final), is_labelled(final["y"])
        else:
            return first
        known = is_known.nonzero()[:, 0]
        rows = {name: values.index_copy(0, known, first.rows[name][known]) for name, values in second.rows.items()}
        self.context.note("The nodes with no known answer were answered from every known one, the test nodes' too.")
        return Answers(rows, second.shares, first.rows)

    def _apply(self, state: dict[str, Any], graph: Graph, y: Tensor | None) -> Answers:
        y = None if y is None else self.estimator.understood(y)
        count = 0 if y is None else int(is_labelled(y).sum())
        has_enough = "y" in state and count >= min(MIN_ANSWERS_TO_READ, int(is_labelled(state["y"]).sum()) / 2)
        graph = replace(graph, y=y if has_enough else None, columns=[])
        if self.estimator.has_attributes:
            return self.estimator.new_answers(state, graph, self.context)
        if not has_enough:
            raise InputError(
                "The model was trained on features made from one graph's structure, so it cannot predict another "
                "graph, unless that has the same known answers. Fit it on the new one."
            )
        self.context.note("The graph has no columns, so the ensemble was fitted again to its known answers.")
        return self.estimator.own_answers(self.estimator.fit_once(graph, self.context))


def _same(y: Tensor, other: Tensor | None) -> bool:
    return other is not None and bool(torch.isclose(y, other, 0, 0, equal_nan=True).all())
