"""Fitting a forecast twice: without the test, to be scored, and then on everything, to answer for the future."""

from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np
import torch
from lightning.pytorch.utilities import move_data_to_device
from torch import Tensor

from nodelight.estimators.base import Context
from nodelight.estimators.forecast.importance import feature_shares
from nodelight.estimators.forecast.model import Model, Rows, answers, fit_model
from nodelight.graph.attributed import Graph
from nodelight.tasks.regression import NumberPrediction
from nodelight.tasks.supervised import SupervisedPrediction

IMPORTANCE_ROWS, NAMED_COLUMNS = 256, 3


class ForecastState(TypedDict):
    """What ``Forecaster`` learns.

    Attributes:
        model: The last one that was fitted.
        past: The examples of the training graph that this model has learned from.
        past_answers: Their answers, from fits that did not see them.
        importance: Each column's share of the model's reliance on columns, largest first.
        complete: Whether the time limit left every fit whole.
    """

    model: Model
    past: Tensor
    past_answers: Tensor
    importance: dict[str, float]
    complete: bool


@dataclass(frozen=True)
class Forecaster:
    """Blends boosted trees and linear models on examples at several dates. It works on the CPU.

    Args:
        num_classes: 0 if ``graph.y`` holds numbers.
        refits: Whether the future is answered by a second fit, which learns from ``graph.y_all``.
    """

    num_classes: int = 0
    refits: bool = True

    def fit(self, graph: Graph, context: Context) -> "FittedForecaster":
        assert graph.y is not None
        shown = self._known(graph.y)
        past = shown if graph.y_all is None or not self.refits else self._known(graph.y_all)
        later = past & ~shown
        context.stage("trees")
        model, held_out = self._fit(
            graph, graph.y, replace(context, deadline=context.deadline.part(0.45 if later.any() else 0.9))
        )
        found = np.zeros((len(past), held_out.shape[1]))
        found[shown], found[later] = held_out, answers(model, _rows(graph, later))
        if graph.y_all is not None and later.any():
            context.stage("refit")
            model, _ = self._fit(graph, graph.y_all, replace(context, deadline=context.deadline.part(0.8)))
        context.stage("importance")
        state: ForecastState = {
            "model": model,
            "past": torch.from_numpy(np.flatnonzero(past)),
            "past_answers": torch.from_numpy(found[past]),
            "importance": _importance(model, graph, past, context.seed),
            "complete": not context.deadline.whole.was_reached,
        }
        return self.restore(state, context)

    def restore(self, state: ForecastState, context: Context) -> "FittedForecaster":
        return FittedForecaster(move_data_to_device(state, "cpu"), context)

    def _known(self, y: Tensor) -> np.ndarray:
        return (y >= 0 if self.num_classes else ~y.isnan()).cpu().numpy()

    def _fit(self, graph: Graph, y: Tensor, context: Context) -> tuple[Model, np.ndarray]:
        assert graph.timeline is not None
        known = self._known(y)
        y_known, time, group = (part.cpu().numpy()[known] for part in (y, graph.timeline.time, graph.timeline.group))
        return fit_model(_rows(graph, known), y_known, self.num_classes, time, group, context.seed, context.deadline)


@dataclass(frozen=True)
class FittedForecaster:
    """A fitted ``Forecaster``."""

    state: ForecastState
    context: Context

    def state_dict(self) -> ForecastState:
        return self.state

    def predict(self, graph: Graph, is_new: bool = False) -> SupervisedPrediction:
        state, model = self.state, self.state["model"]
        is_open, found = np.ones(graph.num_nodes, bool), np.zeros((graph.num_nodes, model["num_classes"] or 3))
        if not is_new:
            is_open[state["past"].numpy()], found[state["past"].numpy()] = False, state["past_answers"].numpy()
        for rows in np.array_split(np.flatnonzero(is_open), 1 + is_open.sum() // 2**16):
            found[rows] = answers(model, _rows(graph, rows))
        details, outputs = self._describe(), torch.from_numpy(found).to(graph.adj.device)
        if model["num_classes"]:
            logits = outputs.clamp(min=1e-12).log().float()
            embedding = logits - logits.mean(1, keepdim=True)
            return SupervisedPrediction(probabilities=outputs.float(), embedding=embedding, details=details)
        return NumberPrediction(values=outputs[:, 0], low=outputs[:, 1], high=outputs[:, 2], details=details)

    def _describe(self) -> dict:
        weights, importance, note = self.state["model"]["blend"], self.state["importance"], self.context.note
        shares = {name: weight / (sum(weights.values()) or 1) for name, weight in weights.items()}
        note(f"The blend: {', '.join(f'{name} {share:.0%}' for name, share in shares.items())}.")
        if named := list(importance.items())[:NAMED_COLUMNS]:
            note(f"What matters most: {'; '.join(f'{name} ({share:.0%})' for name, share in named)}.")
        if not self.state["complete"]:
            note("time_limit cut the fit short, so this is the best answer so far.")
        return {"blend": shares, "important_columns": importance}


def _rows(graph: Graph, chosen: np.ndarray) -> Rows:
    assert isinstance(graph.x, Tensor) and graph.timeline is not None
    places = torch.from_numpy(chosen).to(graph.x.device)
    return Rows(graph.x[places].cpu().numpy(), graph.timeline.rates[places].cpu().numpy())


def _importance(model: Model, graph: Graph, known: np.ndarray, seed: int) -> dict[str, float]:
    """Return each feature's share of the model's reliance on features, among some of the latest examples."""
    assert graph.timeline is not None
    time, places = graph.timeline.time.cpu().numpy(), np.flatnonzero(known)
    latest = places[time[places] >= np.sort(time[places])[-min(len(places), 4 * IMPORTANCE_ROWS)]]
    rows = _rows(graph, np.random.default_rng(seed).permutation(latest)[:IMPORTANCE_ROWS])
    shares = feature_shares(model, rows, graph.timeline.rate_features)
    return {graph.columns[feature].name: share for feature, share in shares.items()}
