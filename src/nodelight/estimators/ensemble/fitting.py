"""Fitting the whole ensemble: first the members that read features, then those that read the answers around."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypedDict, TypeVar

import torch
from torch import Tensor

from nodelight.estimators.base import Context
from nodelight.estimators.deadline import OutOfTime
from nodelight.estimators.ensemble import propagation
from nodelight.estimators.ensemble.blending import fit_checked_blend, spread
from nodelight.estimators.ensemble.boosting import MAX_PAIRS
from nodelight.estimators.ensemble.features import Edges, Scaling, fit_scaling
from nodelight.estimators.ensemble.folds import Folds
from nodelight.estimators.ensemble.importance import column_importance
from nodelight.estimators.ensemble.model import (
    GUESS,
    OWN_COLUMNS,
    Fit,
    Model,
    Views,
    fit_linear_members,
    fit_model,
    predict,
    with_similar_rows,
)
from nodelight.estimators.ensemble.objectives import Objective, OneClass
from nodelight.estimators.ensemble.related import with_related_columns
from nodelight.graph.attributed import Graph
from nodelight.graph.sizes import Sizes
from nodelight.linalg.passes import THREADS, run_tensor_jobs

MAX_PAIRED_CLASSES = 100
"""With more classes, the members that learn a number for each pair of classes are left out."""
NAMED_COLUMNS = 5
Members = dict[str, Callable[[], Tensor]]
Value = TypeVar("Value")


class Memory(TypedDict):
    """What the ensemble keeps, to read the known answers of another graph.

    Attributes:
        alone: The model of each node's own columns, if the blend used it.
        scaling: How it reads them.
        keys: The hashed ids of the nodes that it learned from, ascending.
        targets: Those nodes' answers, ``[n, C]``.
        scores: Their out-of-fold scores from the models of ``features`` and of ``columns alone``, ``[n, C]``.
    """

    alone: Model | None
    scaling: Scaling
    keys: Tensor
    targets: Tensor
    scores: dict[str, Tensor]


class Ensemble(TypedDict):
    """A fitted ensemble, as tensors and plain values.

    Attributes:
        links_rows: Whether the graph had no edges, so that each row was linked to those most like it.
        gains: On a typed graph, the factors of the features that come from other kinds of node.
        scaling: How features are read.
        directed: Whether the training graph's edges had a direction.
        model: The members that can predict another graph.
        scores: The answer for the training graph, ``[N, C]``. A known node's comes from fits that hid its answer.
        columns_alone: The same from each node's own columns, if it has any.
        shares: Each member's share of the blend that gave ``scores``.
        weights: Each member's weight in that blend. A run of format 2 has none.
        importance: Each column's share of the model's reliance on columns, largest first.
        complete: Whether the time limit left every member whole.
        memory: For another graph's known answers. A run of format 2 has none.
    """

    links_rows: bool
    gains: list[float]
    scaling: Scaling
    directed: bool
    model: Model
    scores: Tensor
    columns_alone: Tensor | None
    shares: dict[str, float]
    weights: dict[str, float]
    importance: dict[str, float]
    complete: bool
    memory: Memory


class EnsembleFit(NamedTuple):
    """An ensemble, the views that it read, and the out-of-fold scores of its ``model``, ``[N, C]``."""

    ensemble: Ensemble
    views: Views
    model_scores: Tensor


class Applied(NamedTuple):
    """An ensemble's scores for another graph, those of its ``model`` alone, and each member's share of the first."""

    scores: Tensor
    model_scores: Tensor
    shares: dict[str, float]


def fit_ensemble(graph: Graph, folds: Folds, has_attributes: bool, context: Context) -> EnsembleFit:
    """Cross-validate the members on the known answers, in order of their usual worth, and blend those that finish."""
    seed, links_rows = context.seed, has_attributes and not graph.num_edges and not graph.other_kinds
    if links_rows:
        context.stage("similar rows")
        graph = with_similar_rows(graph)
    context.stage("linear models")
    wide, gains = with_related_columns(graph) if graph.other_kinds else (graph, [])
    scaling = fit_scaling(wide.features, folds.nodes, folds.targets, seed)
    directed = graph.out_adj is not None
    views = Views.of(wide, scaling, directed)
    linear = fit_linear_members(views, folds)
    own = {name: member for name, member in linear.items() if name in OWN_COLUMNS and has_attributes}
    own_views = views
    if gains and own:
        own_views = Views(graph.features, views.edges, fit_scaling(graph.features, folds.nodes, folds.targets, seed))

    def fit_features() -> Fit:
        context.stage("trees")
        fitted = fit_model(linear, views, folds, seed)
        linear.clear()  # The scores of the members that were dropped take as much room as the rest.
        fitted.members.update(_fit_members(_residual_member(views.edges, folds, fitted.scores), folds, context))
        return fitted

    def fit_columns_alone() -> Fit:
        folds.deadline.check()
        context.stage("columns alone")
        members = fit_linear_members(own_views, folds, own_only=True) if gains else own
        fitted = fit_model(members, own_views, folds, seed, own_only=True)
        folds.deadline.check()  # Without its trees, the baseline would flatter the graph.
        return fitted

    def rate_columns() -> dict[str, float]:
        folds.deadline.check()
        return column_importance(model, folds.objective, views, wide.columns, seed)

    (model, members, model_scores), of_labels, alone = run_tensor_jobs(
        fit_features,
        lambda: _fit_members(_label_members(views.edges, folds, seed), folds, context),
        lambda: _if_in_time(fit_columns_alone) if own else None,
    )
    members |= of_labels | ({"columns alone": alone.scores} if alone else {})
    context.stage("blend")
    (blend, scores), importance = run_tensor_jobs(
        lambda: fit_checked_blend(members, folds, GUESS), lambda: (own or gains) and _if_in_time(rate_columns)
    )
    keys, order = _keys(graph.node_keys, folds).sort()
    remembered = {"features": model_scores} | {k: members[k] for k in blend["weights"] if k == "columns alone"}
    ensemble: Ensemble = {
        "links_rows": links_rows,
        "gains": gains,
        "scaling": scaling,
        "directed": directed,
        "model": model,
        "scores": scores,
        "columns_alone": members.get("columns alone"),
        "shares": blend["shares"],
        "weights": blend["weights"],
        "importance": importance or {},
        "complete": not folds.deadline.whole.was_reached,
        "memory": {
            "alone": alone.model if "columns alone" in remembered else None,
            "scaling": own_views.scaling,
            "keys": keys,
            "targets": folds.targets[order],
            "scores": {name: values[folds.nodes[order]] for name, values in remembered.items()},
        },
    }
    return EnsembleFit(ensemble, views, model_scores)


def apply_ensemble(
    ensemble: Ensemble,
    objective: Objective,
    views: Views,
    folds: Folds | None,
    graph: Graph,
    context: Context,
) -> Applied:
    """Score another graph. If it has known answers, in ``folds``, the members that read those are blended in afresh.

    The saved models are not fitted again. They would look too good on the nodes that they learned from, so such a node
    keeps its out-of-fold score, unless its answer has changed.
    """
    members = {"features": predict(ensemble["model"], objective, views)}
    if folds is None:
        return Applied(members["features"], members["features"], ensemble["model"]["blend"]["shares"])
    memory, keys = ensemble["memory"], _keys(graph.node_keys, folds)
    if memory["alone"] is not None:
        own_views = Views(graph.features, views.edges, memory["scaling"]) if ensemble["gains"] else views
        members["columns alone"] = predict(memory["alone"], objective, own_views, own_only=True)
    places = torch.searchsorted(memory["keys"], keys).clamp(max=len(memory["keys"]) - 1)
    is_same = (memory["keys"][places] == keys) & (memory["targets"][places] - folds.targets).abs().lt(1e-6).all(1)
    for name, scores in members.items():
        scores[folds.nodes[is_same]] = memory["scores"][name][places[is_same]]
    guess = GUESS | {"features": spread(objective, members["features"])}
    readers = _residual_member(views.edges, folds, members["features"]) | _label_members(
        views.edges, folds, context.seed
    )
    members |= _fit_members(readers, folds, context)
    blend, scores = fit_checked_blend(members, folds, guess)
    return Applied(scores, members["features"], blend["shares"])


def _keys(node_keys: Tensor | None, folds: Folds) -> Tensor:
    return folds.nodes if node_keys is None else node_keys[folds.nodes]


def _if_in_time(job: Callable[[], Value]) -> Value | None:
    with suppress(OutOfTime):
        return job()
    return None


def _fit_members(members: Members, folds: Folds, context: Context) -> dict[str, Tensor]:
    """Return the scores of these members, or of as many as there is time for."""

    def fit(name: str) -> Tensor:
        folds.deadline.check()
        context.stage(name)
        return members[name]()

    if folds.deadline.has_passed:
        return {}
    scores = THREADS.map(lambda name: _if_in_time(partial(fit, name)), list(members))
    return {name: own for name, own in zip(members, scores) if own is not None}


def _residual_member(edges: Edges, folds: Folds, model_scores: Tensor) -> Members:
    residuals = folds.targets - folds.objective.expected(model_scores[folds.nodes])
    return {"residuals": partial(propagation.spread_residuals, edges.adj, folds, residuals)}


def _label_members(edges: Edges, folds: Folds, seed: int) -> Members:
    """The members that read other nodes' answers, and no features."""
    members: Members = {"propagation": partial(propagation.nearby_answers, edges.smoother, folds)}
    if not len(folds.held_out):
        return members
    if isinstance(folds.objective, OneClass) and folds.targets.shape[1] <= MAX_PAIRED_CLASSES:
        members["beliefs"] = partial(propagation.propagated_beliefs, edges, folds)
        members["class counts"] = partial(propagation.class_counts, edges, folds, seed)
    elif edges.out_adj is not None:
        for name, direction in zip(("out-neighbours", "in-neighbours"), edges.directions):
            members[name] = partial(propagation.nearby_answers, direction, folds, hops=1)
    return members | {"shared neighbours": partial(propagation.shared_neighbours, edges, folds)}


def ensemble_bytes(sizes: Sizes, edges: int) -> float:
    """Estimate the peak memory of a fit on a graph of those sizes, with that many directed edges."""
    table_width = min(sizes.num_features, 200) + 4 * min(sizes.num_features, 32)
    trees = 14 * table_width * min(sizes.num_nodes, MAX_PAIRS)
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
