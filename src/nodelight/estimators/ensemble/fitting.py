"""Fitting the whole ensemble: first the members that read features, then those that read the answers around."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypedDict

from torch import Tensor

from nodelight.estimators.base import Context
from nodelight.estimators.deadline import OutOfTime
from nodelight.estimators.ensemble import propagation
from nodelight.estimators.ensemble.blending import blended
from nodelight.estimators.ensemble.boosting import MOST_PAIRS
from nodelight.estimators.ensemble.features import Edges, Scaling, fit_scaling
from nodelight.estimators.ensemble.folds import Folds
from nodelight.estimators.ensemble.importance import column_importance
from nodelight.estimators.ensemble.model import (
    OWN_COLUMNS,
    Model,
    Views,
    fit_linear_members,
    fit_members_blend,
    fit_model,
)
from nodelight.estimators.ensemble.objectives import OneClass
from nodelight.graph.attributed import Graph
from nodelight.graph.sizes import Sizes

MOST_PAIRED_CLASSES = 100
"""With more classes, the members that learn a number for each pair of classes are left out."""
NAMED_COLUMNS = 5


class Ensemble(TypedDict):
    """A fitted ensemble, as tensors and plain values.

    Attributes:
        scaling: How features are read.
        directed: Whether the training graph's edges had a direction.
        model: The members that can predict another graph.
        scores: The answer for the training graph, ``[N, C]``. A known node's comes from fits that hid its answer.
        columns_alone: The same from each node's own columns, if it has any.
        shares: Each member's share of the blend that gave ``scores``.
        importance: Each column's share of the model's reliance on columns, largest first.
        complete: Whether the time limit left every member whole.
    """

    scaling: Scaling
    directed: bool
    model: Model
    scores: Tensor
    columns_alone: Tensor | None
    shares: dict[str, float]
    importance: dict[str, float]
    complete: bool


class EnsembleFit(NamedTuple):
    """An ensemble, the views that it read, and the out-of-fold scores of its ``model``, ``[N, C]``."""

    ensemble: Ensemble
    views: Views
    model_scores: Tensor


def fit_ensemble(graph: Graph, folds: Folds, has_attributes: bool, context: Context) -> EnsembleFit:
    """Cross-validate the members on the known answers, in order of their usual worth, and blend those that finish."""
    seed = context.seed
    context.stage("linear models")
    scaling = fit_scaling(graph.features, folds.nodes, folds.targets, seed)
    directed = graph.out_adj is not None
    views = Views.of(graph, scaling, directed)
    linear = fit_linear_members(views, folds)
    own = {name: member for name, member in linear.items() if name in OWN_COLUMNS and has_attributes}
    context.stage("trees")
    model, members, model_scores = fit_model(linear, views, folds, seed)
    del linear  # The scores of the members that were dropped take as much room as the rest.
    columns_alone, importance = None, {}
    with suppress(OutOfTime):
        residuals = folds.targets - folds.objective.expected(model_scores[folds.nodes])
        for name, member in _label_members(views.edges, folds, residuals, seed).items():
            folds.deadline.check()
            context.stage(name)
            members[name] = member()
        if own:
            context.stage("columns alone")
            alone = fit_model(own, views, folds, seed, own_only=True).scores
            folds.deadline.check()  # Without its trees, the baseline would flatter the graph.
            members["columns alone"] = columns_alone = alone
            context.stage("importance")
            importance = column_importance(model, folds.objective, views, graph.columns, seed)
    context.stage("blend")
    blend = fit_members_blend(members, folds)
    ensemble: Ensemble = {
        "scaling": scaling,
        "directed": directed,
        "model": model,
        "scores": blended(blend, members),
        "columns_alone": columns_alone,
        "shares": blend["shares"],
        "importance": importance,
        "complete": not folds.deadline.whole.was_reached,
    }
    return EnsembleFit(ensemble, views, model_scores)


def _label_members(edges: Edges, folds: Folds, residuals: Tensor, seed: int) -> dict[str, Callable[[], Tensor]]:
    members: dict[str, Callable[[], Tensor]] = {
        "propagation": partial(propagation.nearby_answers, edges.smoother, folds),
        "residuals": partial(propagation.spread_residuals, edges.adj, folds, residuals),
    }
    if not len(folds.held_out):
        return members
    if isinstance(folds.objective, OneClass) and folds.targets.shape[1] <= MOST_PAIRED_CLASSES:
        members["beliefs"] = partial(propagation.propagated_beliefs, edges, folds)
        members["class counts"] = partial(propagation.class_counts, edges, folds, seed)
    elif edges.out_adj is not None:
        for name, direction in zip(("out-neighbours", "in-neighbours"), edges.directions):
            members[name] = partial(propagation.nearby_answers, direction, folds, hops=1)
    return members | {"shared neighbours": partial(propagation.shared_neighbours, edges, folds)}


def ensemble_bytes(sizes: Sizes, edges: int) -> float:
    """Estimate the peak memory of a fit on a graph of those sizes, with that many directed edges."""
    table_width = min(sizes.num_features, 200) + 4 * min(sizes.num_features, 32)
    trees = 14 * table_width * min(sizes.num_nodes, MOST_PAIRS)
    return sizes.num_nodes * (12 * table_width + 110 * max(1, sizes.num_classes)) + 120 * edges + trees


def describe(shares: dict[str, float], ensemble: Ensemble | None, note: Callable[[str], None]) -> dict[str, Any]:
    """Tell the user of the blend and the columns that matter, and return the same as details for ``run.json``."""
    shares = dict(sorted(shares.items(), key=lambda item: -item[1]))
    note(f"The blend: {_percentages(shares)}." if shares else "Nothing predicted the held-out answers.")
    if ensemble is None:
        return {"blend": shares}
    if importance := ensemble["importance"]:
        note(f"The columns that matter most: {_percentages(dict(list(importance.items())[:NAMED_COLUMNS]))}.")
    if not ensemble["complete"]:
        note("time_limit cut the fit short, so this is the best answer so far.")
    return {"blend": shares, "important_columns": importance}


def _percentages(shares: dict[str, float]) -> str:
    return ", ".join(f"{name} {share:.0%}" for name, share in shares.items() if share > 0.005)
