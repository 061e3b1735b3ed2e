"""The ensemble for a number, with an interval for each node."""

from dataclasses import dataclass, replace
from typing import NamedTuple, TypedDict

from torch import Tensor

from nodelight.estimators.base import Context
from nodelight.estimators.ensemble.fitting import Ensemble, EnsembleFit, describe, fit_ensemble
from nodelight.estimators.ensemble.folds import Folds
from nodelight.estimators.ensemble.intervals import ErrorModel, conformal_factor, error_sizes, fit_error_model
from nodelight.estimators.ensemble.model import Views, predict
from nodelight.estimators.ensemble.objectives import Number
from nodelight.estimators.ensemble.transform import Transform, without_outliers
from nodelight.graph.attributed import Graph
from nodelight.tasks.regression import NumberPrediction


class RegressorState(TypedDict):
    """What ``EnsembleRegressor`` learns.

    Attributes:
        transform: The fields of the ``Transform`` to the modelling scale.
        margins: The half-width of each interval on the training graph, ``[N, 1]``.
        error_model: Predicts the size of each error on another graph.
        factor: The multiple of that size which is the half-width there. No number is known there, so it is larger.
        loss: The cross-validated squared error, as a share of the variance.
    """

    transform: dict[str, float]
    ensemble: Ensemble
    margins: Tensor
    error_model: ErrorModel | None
    factor: float
    loss: float


class Attempt(NamedTuple):
    """A fit on one scale. ``error`` is its out-of-fold MAE times its RMSE, in the user's own unit."""

    error: float
    transform: Transform
    folds: Folds
    fit: EnsembleFit


@dataclass(frozen=True)
class EnsembleRegressor:
    """Cross-validates linear models, boosted trees and propagation on the known numbers, and blends them.

    Args:
        has_attributes: Whether ``graph.x`` holds the nodes' own columns, rather than features made from the edges.
    """

    has_attributes: bool = True

    def fit(self, graph: Graph, context: Context) -> "FittedRegressor":
        assert graph.y is not None
        known = (~graph.y.isnan()).nonzero()[:, 0]
        transforms = [Transform.fit(graph.y[known])]
        # A logarithmic scale serves the small numbers, perhaps at too great a cost to the large.
        if transforms[0].knee:
            transforms.append(Transform.fit(graph.y[known], may_bend=False))
        attempts = (
            self._attempt(
                graph, known, transform, replace(context, deadline=context.deadline.part(1 / (len(transforms) - index)))
            )
            for index, transform in enumerate(transforms)
        )
        _, transform, folds, (ensemble, views, model_scores) = min(attempts, key=lambda attempt: attempt.error)
        context.stage("intervals")
        exact, folds = transform.forward(graph.y[known]).float(), replace(folds, deadline=context.deadline)
        error_model, sizes = fit_error_model(model_scores, views, folds, context.seed)
        own, other = (
            conformal_factor(exact[:, None] - scores[known], sizes[known])
            for scores in (ensemble["scores"], model_scores)
        )
        state: RegressorState = {
            "transform": transform._asdict(),
            "ensemble": ensemble,
            "margins": own * sizes,
            "error_model": error_model,
            "factor": other,
            "loss": 2 * folds.loss(ensemble["scores"]),
        }
        return self.restore(state, context)

    def restore(self, state: RegressorState, context: Context) -> "FittedRegressor":
        return FittedRegressor(state, context)

    def _attempt(self, graph: Graph, known: Tensor, transform: Transform, context: Context) -> Attempt:
        assert graph.y is not None
        targets = without_outliers(transform.forward(graph.y[known]).float())[:, None]
        folds = Folds.deal(Number(), known, targets, graph.num_nodes, context.seed, context.deadline)
        fit = fit_ensemble(graph, folds, self.has_attributes, context)
        usual = without_outliers(graph.y[known])
        errors = transform.backward(fit.ensemble["scores"][known, 0]).clamp(usual.min(), usual.max()) - usual
        return Attempt(float(errors.abs().mean() * errors.square().mean().sqrt()), transform, folds, fit)


@dataclass(frozen=True)
class FittedRegressor:
    """A fitted ``EnsembleRegressor``."""

    state: RegressorState
    context: Context

    def state_dict(self) -> RegressorState:
        return self.state

    def predict(self, graph: Graph, is_new: bool = False) -> NumberPrediction:
        state, ensemble, transform = self.state, self.state["ensemble"], Transform(**self.state["transform"])
        scores, margins, shares, alone = (
            ensemble["scores"],
            state["margins"],
            ensemble["shares"],
            ensemble["columns_alone"],
        )
        if is_new:
            views = Views.of(graph, ensemble["scaling"], ensemble["directed"])
            scores, shares, alone = (
                predict(ensemble["model"], Number(), views),
                ensemble["model"]["blend"]["shares"],
                None,
            )
            margins = state["factor"] * error_sizes(state["error_model"], scores, views)
        details = describe(shares, ensemble, self.context.note)
        if transform.knee:
            self.context.note(
                "The number has a long tail, so it is modelled on a log scale, and each value is a median."
            )
        return NumberPrediction(
            details=details | {"log_scale": bool(transform.knee)},
            values=transform.backward(scores[:, 0]),
            low=transform.backward((scores - margins)[:, 0]),
            high=transform.backward((scores + margins)[:, 0]),
            to_scale=transform.forward,
            out_of_fold=not is_new,
            columns_alone=None if alone is None else transform.backward(alone[:, 0]),
        )
