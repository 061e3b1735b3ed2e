"""The ensemble for a number, with an interval for each node."""

from dataclasses import dataclass, replace
from typing import Any, TypedDict

import torch
from torch import Tensor

from nodelight.estimators.base import Context
from nodelight.estimators.ensemble.amounts import Mix, fit_mix, mixed
from nodelight.estimators.ensemble.base import Answers, EnsembleEstimator
from nodelight.estimators.ensemble.fitting import Ensemble, EnsembleFit, apply_ensemble, describe, fit_ensemble
from nodelight.estimators.ensemble.folds import Folds
from nodelight.estimators.ensemble.intervals import (
    ErrorModel,
    Margins,
    error_sizes,
    fit_error_model,
    fit_margins,
    interval,
)
from nodelight.estimators.ensemble.model import Views
from nodelight.estimators.ensemble.objectives import Number
from nodelight.estimators.ensemble.transform import Transform, is_amount, without_outliers
from nodelight.graph.attributed import Graph
from nodelight.tasks.regression import NumberPrediction
from nodelight.tasks.splits import is_labelled


class Scale(TypedDict):
    """An ensemble, and the fields of the ``Transform`` to the scale that it was fitted on."""

    transform: dict[str, Any]
    ensemble: Ensemble


class Calibration(TypedDict):
    """How the ensembles' scores become a value and an interval. ``mix`` is None unless the number is an amount."""

    mix: Mix | None
    margins: Margins


class RegressorState(TypedDict):
    """What ``EnsembleRegressor`` learns.

    Attributes:
        scales: One fit, or for an amount two: on a logarithmic scale and on its own. Intervals are made on the first.
        error_model: Predicts the size of each node's error.
        calibrations: For scores made without known numbers, and for scores made with them.
        scores: The values for the training graph, on the first scale, ``[N, 1]``.
        sizes: The expected sizes of their errors, ``[N, 1]``.
        columns_alone: The values from each node's own columns, on the same scale, if it has any.
        loss: The cross-validated squared error, as a share of the variance.
    """

    scales: list[Scale]
    error_model: ErrorModel | None
    calibrations: list[Calibration]
    scores: Tensor
    sizes: Tensor
    columns_alone: Tensor | None
    loss: float


@dataclass(frozen=True)
class EnsembleRegressor(EnsembleEstimator):
    """Cross-validates linear models, boosted trees and propagation on the known numbers, and blends them.

    A number with a long tail is fitted both on its own scale and on a logarithmic one. For an amount the two are
    mixed. Otherwise the one with the lower product of out-of-fold MAE and RMSE is kept.
    """

    def fit_once(self, graph: Graph, context: Context) -> RegressorState:
        assert graph.y is not None
        y = graph.y[is_labelled(graph.y)]
        transforms = [Transform.fit(y)]
        if transforms[0].knee:
            transforms.append(Transform.fit(y, may_bend=False))
        fits: list[EnsembleFit] = []
        for transform in transforms:
            deadline = context.deadline.part(1 / (len(transforms) - len(fits)))
            folds = _folds(graph, transform, replace(context, deadline=deadline))
            fits.append(fit_ensemble(graph, folds, self.has_attributes, context))
        if not is_amount(transforms[0], y):
            errors = [_error(own, fit.ensemble["scores"][folds.nodes], y) for own, fit in zip(transforms, fits)]
            best = errors.index(min(errors))
            transforms, fits = [transforms[best]], [fits[best]]

        context.stage("intervals")
        folds, ensembles = _folds(graph, transforms[0], context), [fit.ensemble for fit in fits]

        def combine(scores: list[Tensor]) -> tuple[Mix | None, Tensor]:
            if len(scores) == 1:
                return None, transforms[0].bounded(scores[0])
            mix, means = fit_mix(*_mix_inputs(transforms, scores, graph), y, folds)
            return mix, transforms[0].forward(means)[:, None]

        without, given = combine([fit.model_scores for fit in fits]), combine([own["scores"] for own in ensembles])
        error_model, sizes = fit_error_model(without[1].float(), fits[0].views, folds, context.seed)
        exact, known = transforms[0].forward(y)[:, None], folds.nodes
        alone = [own["columns_alone"] for own in ensembles if own["columns_alone"] is not None]
        return {
            "scales": [{"transform": own._asdict(), "ensemble": fit} for own, fit in zip(transforms, ensembles)],
            "error_model": error_model,
            "calibrations": [
                {"mix": mix, "margins": fit_margins(exact, scores[known], sizes[known])}
                for mix, scores in (without, given)
            ],
            "scores": given[1],
            "sizes": sizes,
            "columns_alone": combine(alone)[1] if len(alone) == len(fits) else None,
            "loss": 2 * folds.loss(ensembles[0]["scores"]),
        }

    def own_answers(self, state: RegressorState) -> Answers:
        rows = _rows(state, state["scores"], state["sizes"], state["calibrations"][1])
        return Answers(rows, state["scales"][0]["ensemble"]["shares"])

    def new_answers(self, state: RegressorState, graph: Graph, context: Context) -> Answers:
        transforms, applied, views = [Transform(**scale["transform"]) for scale in state["scales"]], [], []
        for transform, scale in zip(transforms, state["scales"]):
            folds = None if graph.y is None else _folds(graph, transform, context)
            views.append(Views.like(graph, scale["ensemble"]))
            applied.append(apply_ensemble(scale["ensemble"], Number(), views[-1], folds, graph, context))

        def combine(scores: list[Tensor], mix: Mix | None) -> Tensor:
            if mix is None:
                return transforms[0].bounded(scores[0])
            return transforms[0].forward(mixed(mix, *_mix_inputs(transforms, scores, graph)))[:, None]

        # The narrower intervals were measured with all the training graph's numbers at hand.
        learned = graph.y is not None and len(state["scales"][0]["ensemble"]["memory"]["keys"])
        has_as_many = graph.y is not None and is_labelled(graph.y).sum() >= 0.8 * learned
        calibration = state["calibrations"][int(has_as_many)]
        without = combine([own.model_scores for own in applied], state["calibrations"][0]["mix"])
        sizes = error_sizes(state["error_model"], without.float(), views[0])
        scores = combine([own.scores for own in applied], calibration["mix"])
        return Answers(_rows(state, scores, sizes, calibration), applied[0].shares)

    def prediction(self, state: RegressorState, answers: Answers, is_new: bool, context: Context) -> NumberPrediction:
        transform, alone = Transform(**state["scales"][0]["transform"]), None if is_new else state["columns_alone"]
        details = describe(answers.shares, state["scales"][0]["ensemble"], context.note)
        is_median = bool(transform.knee) and len(state["scales"]) == 1
        if is_median:
            context.note("The number has long tails, so it is modelled on a log scale, and each value is a median.")
        elif transform.knee:
            context.note("The number has a long tail. Each value is a mean, so that the values add up to the total.")
        return NumberPrediction(
            details=details | {"log_scale": is_median},
            values=answers.rows["values"],
            low=answers.rows["low"],
            high=answers.rows["high"],
            to_scale=transform.forward,
            out_of_fold=not is_new,
            columns_alone=None if alone is None else transform.backward(alone[:, 0]),
        )


def _folds(graph: Graph, transform: Transform, context: Context) -> Folds:
    assert graph.y is not None
    known = is_labelled(graph.y).nonzero()[:, 0]
    targets = without_outliers(transform.forward(graph.y[known]).float())[:, None]
    return Folds.divide(Number(), known, targets, graph.num_nodes, context.seed, context.deadline)


def _error(transform: Transform, scores: Tensor, y: Tensor) -> float:
    """Return the MAE times the RMSE of these scores, in the user's unit."""
    usual = without_outliers(y)
    errors = transform.backward(scores[:, 0]).clamp(usual.min(), usual.max()) - usual
    return float(errors.abs().mean() * errors.square().mean().sqrt())


def _mix_inputs(transforms: list[Transform], scores: list[Tensor], graph: Graph) -> tuple[Tensor, Tensor, Tensor]:
    models = torch.cat([own.backward(own.bounded(values)) for own, values in zip(transforms, scores)], dim=1)
    amounts = [graph.adj.row_sums()[:, None], *([] if graph.amounts is None else [graph.amounts])]
    return models, scores[0][:, 0], torch.cat(amounts, dim=1)  # A node's total weight of edges is an amount too.


def _rows(state: RegressorState, scores: Tensor, sizes: Tensor, calibration: Calibration) -> dict[str, Tensor]:
    transform, (low, high) = (
        Transform(**state["scales"][0]["transform"]),
        interval(calibration["margins"], scores, sizes),
    )
    return {name: transform.backward(own[:, 0]) for name, own in {"values": scores, "low": low, "high": high}.items()}
