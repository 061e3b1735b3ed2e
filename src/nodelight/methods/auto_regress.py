"""AutoRegress: AutoClassify's ensemble for a number, with an interval for each node."""

from dataclasses import replace
from typing import NamedTuple, TypedDict

import torch
from torch import Tensor

from nodelight.errors import InputError
from nodelight.estimators.deadline import Deadline
from nodelight.estimators.ensemble.fitting import Ensemble, EnsembleFit, describe, ensemble_bytes, fit_ensemble
from nodelight.estimators.ensemble.folds import Folds
from nodelight.estimators.ensemble.intervals import ErrorModel, conformal_factor, error_sizes, fit_error_model
from nodelight.estimators.ensemble.model import Views, predict
from nodelight.estimators.ensemble.objectives import Number
from nodelight.estimators.ensemble.transform import Transform, without_outliers
from nodelight.graph.attributed import Graph
from nodelight.methods.hooks import Losses
from nodelight.methods.solver import SolverMethod
from nodelight.settings import Positive
from nodelight.tasks.regression import NumberPrediction, RegressionTask

FEWEST_NUMBERS = 3


class Inputs(NamedTuple):
    """Each node's score and the half-width of its interval, ``[N, 1]``, on the modelling scale."""

    scores: Tensor
    margins: Tensor


class Attempt(NamedTuple):
    """A fit on one scale. ``error`` is its out-of-fold MAE times its RMSE, in the user's own unit."""

    error: float
    transform: Transform
    folds: Folds
    fit: EnsembleFit


class State(TypedDict, total=False):
    """What AutoRegress learns.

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


class AutoRegress(SolverMethod[Inputs, State]):
    """Fills in a missing number with a blend of linear models and boosted trees, and gives a 90% interval for it.

    It is our own method. The errors that the blend makes on known nodes are spread along the edges to correct the
    others, as in Jia and Benson (2020), "Residual correlation in graph neural network regression". A number with a
    long tail is also fitted on a logarithmic scale. If that does better, each prediction is a median, not a mean.

    Args:
        time_limit: Seconds after which the fit ends with the best answer so far.

    Example:
        >>> nodes = pd.DataFrame({"id": range(40), "rooms": [1, 2, 3, 4] * 10, "price": [10.5, 20.5, 30.5, 40.5] * 10})
        >>> edges = pd.DataFrame({"source": range(39), "target": range(1, 40)})
        >>> result = nl.fit(nl.AutoRegress(), nl.Files(edges, nodes, label="price"))
        >>> result.metrics["test/r2"] > 0.99
        True
    """

    time_limit: Positive | None = None

    task = RegressionTask()
    inductive = True
    adjustable = ("time_limit",)

    def check(self, graph: Graph) -> None:
        name = type(self).__name__
        if graph.y is None:
            raise InputError(
                f"{name} needs known numbers, but the graph has none. Name their column with --data.label."
            )
        known = graph.y[~graph.y.isnan()]
        if len(known) < FEWEST_NUMBERS:
            raise InputError(f"{name} needs at least {FEWEST_NUMBERS} numbers to learn from, but has {len(known)}.")
        if known.min() == known.max():
            raise InputError(f"{name} needs numbers that differ, but all that it may learn from are {known[0]:g}.")

    def step_bytes(self, nodes: int, edges: int) -> float:
        return ensemble_bytes(self.sizes, edges)

    @property
    def is_done(self) -> bool:
        return bool(self.history)

    def prepare(self, graph: Graph) -> Inputs:
        if "ensemble" not in self.state:
            self._fit(graph)
        state, ensemble = self.state, self.state["ensemble"]
        if not self.on_new_graph:
            return Inputs(ensemble["scores"], state["margins"])
        views = Views.of(graph, ensemble["scaling"], ensemble["directed"])
        scores = predict(ensemble["model"], Number(), views)
        return Inputs(scores, state["factor"] * error_sizes(state["error_model"], scores, views))

    def _fit(self, graph: Graph) -> None:
        assert graph.y is not None
        deadline, known = Deadline(self.time_limit), (~graph.y.isnan()).nonzero()[:, 0]
        transforms = [Transform.fit(graph.y[known])]
        # A logarithmic scale serves the small numbers, perhaps at too great a cost to the large.
        if transforms[0].knee:
            transforms.append(Transform.fit(graph.y[known], may_bend=False))
        attempts = (
            self._attempt(graph, known, transform, deadline.part(1 / (len(transforms) - index)))
            for index, transform in enumerate(transforms)
        )
        _, transform, folds, (ensemble, views, model_scores) = min(attempts, key=lambda attempt: attempt.error)
        exact, folds = transform.forward(graph.y[known]).float(), replace(folds, deadline=deadline)
        error_model, sizes = fit_error_model(model_scores, views, folds, self.seed)
        own, other = (
            conformal_factor(exact[:, None] - scores[known], sizes[known])
            for scores in (ensemble["scores"], model_scores)
        )
        self.state = {
            "transform": transform._asdict(),
            "ensemble": ensemble,
            "margins": own * sizes,
            "error_model": error_model,
            "factor": other,
            "loss": 2 * folds.loss(ensemble["scores"]),
        }

    def _attempt(self, graph: Graph, known: Tensor, transform: Transform, deadline: Deadline) -> Attempt:
        assert graph.y is not None
        targets = without_outliers(transform.forward(graph.y[known]).float())[:, None]
        folds = Folds.deal(Number(), known, targets, graph.num_nodes, self.seed, deadline)
        fit = fit_ensemble(graph, folds, self.sizes.has_attributes, self.seed)
        usual = without_outliers(graph.y[known])
        errors = transform.backward(fit.ensemble["scores"][known, 0]).clamp(usual.min(), usual.max()) - usual
        return Attempt(float(errors.abs().mean() * errors.square().mean().sqrt()), transform, folds, fit)

    def sweep(self) -> Losses:
        return {"loss": torch.tensor(self.state["loss"], device=self.device)}

    def infer(self) -> NumberPrediction:
        ensemble, transform = self.state["ensemble"], Transform(**self.state["transform"])
        scores, margins = (values[:, 0] for values in self.inputs)
        shares = (ensemble["model"]["blend"] if self.on_new_graph else ensemble)["shares"]
        notes, details = describe(type(self).__name__, shares, ensemble)
        if transform.knee:
            notes.append("The number has a long tail, so it is modelled on a log scale, and each value is a median.")
        for note in notes:
            self.note(note)
        alone = None if self.on_new_graph else ensemble["columns_alone"]
        return NumberPrediction(
            details=details | {"log_scale": bool(transform.knee)},
            values=transform.backward(scores),
            low=transform.backward(scores - margins),
            high=transform.backward(scores + margins),
            to_scale=transform.forward,
            out_of_fold=not self.on_new_graph,
            columns_alone=None if alone is None else transform.backward(alone[:, 0]),
        )
