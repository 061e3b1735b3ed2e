"""The members that read features, and their blend. This part of the ensemble is saved, and can predict any graph."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypedDict

import torch
from torch import Tensor

from nodelight.estimators.deadline import OutOfTime
from nodelight.estimators.ensemble.blending import Blend, blended, fit_blend, fit_checked_blend
from nodelight.estimators.ensemble.boosting import Forest, Pairs, fit_trees
from nodelight.estimators.ensemble.features import Edges, Scaling, Table, linear_features, tree_features
from nodelight.estimators.ensemble.folds import Folds
from nodelight.estimators.ensemble.linear import Design, Linear, design_of, fit_linear
from nodelight.estimators.ensemble.objectives import Objective
from nodelight.estimators.ensemble.related import with_related_columns
from nodelight.graph.attributed import Graph
from nodelight.graph.similar_rows import similar_rows
from nodelight.linalg.csr import Features
from nodelight.linalg.passes import THREADS

GUESS = {"smoothed": 1.0, "propagation": 1.0}
"""With too few answers to judge by, neighbours are taken to be alike."""
OWN_COLUMNS = "columns", "selected"
"""The linear members that read no edge."""
LINEAR_TIME_SHARE = 0.3
"""Of a time limit. The rest is kept for the trees and the members that read answers."""


@dataclass(eq=False)
class Views:
    """One graph as the members read it. Each view is made when it is first asked for."""

    x: Features
    edges: Edges
    scaling: Scaling

    @classmethod
    def of(cls, graph: Graph, scaling: Scaling, directed: bool) -> Views:
        """Read a graph as directed or not. If it has no direction to read, each edge goes both ways."""
        out_adj = (graph.adj if graph.out_adj is None else graph.out_adj) if directed else None
        return cls(graph.features, Edges.damped(graph.adj, out_adj), scaling)

    @classmethod
    def like(cls, graph: Graph, ensemble: Mapping[str, Any]) -> Views:
        """Read a graph as that ensemble read its own."""
        return cls.of(as_read(graph, ensemble), ensemble["scaling"], ensemble["directed"])

    @cached_property
    def linear(self) -> Features:
        return linear_features(self.x, self.scaling)

    @cached_property
    def table(self) -> Table:
        return tree_features(self.x, self.edges, self.scaling)

    def design(self, member: str) -> Design:
        return design_of(member, self.linear, self.edges)


def as_read(graph: Graph, ensemble: Mapping[str, Any]) -> Graph:
    """Return the graph with the edges and the columns that this ensemble added to its own."""
    if ensemble.get("links_rows"):
        graph = with_similar_rows(graph)
    return with_related_columns(graph, gains)[0] if (gains := ensemble.get("gains")) else graph


def with_similar_rows(graph: Graph) -> Graph:
    """Return the graph with an edge from each row to those that are most like it, in place of its own."""
    return replace(graph, adj=similar_rows(graph.features), out_adj=None)


class Model(TypedDict):
    """The fitted members that read features.

    Attributes:
        weights: Of each linear member that was kept, ``[B, F, C]``.
        biases: Of the same, ``[C]``.
        linear_blend: Their blend, which the trees read.
        forest: The trees. It is empty if they were dropped.
        blend: The blend of the linear members and the trees.
    """

    weights: dict[str, Tensor]
    biases: dict[str, Tensor]
    linear_blend: Blend
    forest: Forest
    blend: Blend


class Fit(NamedTuple):
    """A model, with its members' out-of-fold scores and their blend, ``[N, C]`` each."""

    model: Model
    members: dict[str, Tensor]
    scores: Tensor


def fit_linear_members(views: Views, folds: Folds, own_only: bool = False) -> dict[str, Linear]:
    """Fit each linear member that suits the graph, while there is time. The first is always fitted."""
    names = ["neighbours", "columns", "smoothed"]
    names += ["directed"] * (views.edges.out_adj is not None) + ["selected"] * (views.x.shape[1] > 1)
    names = [name for name in names if name in OWN_COLUMNS or not own_only]
    folds = replace(folds, deadline=folds.deadline.part(LINEAR_TIME_SHARE))

    def fit(name: str) -> Linear | None:
        with suppress(OutOfTime):
            if name == names[0] or not folds.deadline.has_passed:
                return fit_linear(views.design(name), folds, select=name == "selected", must_finish=name == names[0])
        return None

    return {name: member for name, member in zip(names, THREADS.map(fit, names)) if member}


def fit_model(linear: dict[str, Linear], views: Views, folds: Folds, seed: int, own_only: bool = False) -> Fit:
    """Blend these linear members, fit trees on top if there is time, and blend again.

    Args:
        own_only: Whether the trees read nothing but each node's own columns.
    """
    members = {name: member.scores for name, member in linear.items()}
    held_out = folds.held_out
    linear_blend = fit_blend(folds.objective, members, folds.nodes[held_out], folds.targets[held_out], GUESS)
    kept = list(linear_blend["weights"] or members)
    members = {name: members[name] for name in kept}
    forest: Forest = []
    with suppress(OutOfTime):
        folds.deadline.check()
        table = views.table.own if own_only else views.table.values
        pairs = Pairs(folds.objective, table, blended(linear_blend, members), list(members.values()))
        if trees := fit_trees(pairs, folds, seed):
            members["trees"], forest = trees
    blend, scores = fit_checked_blend(members, folds, GUESS)
    model: Model = {
        "weights": {name: linear[name].weight for name in kept},
        "biases": {name: linear[name].bias for name in kept},
        "linear_blend": linear_blend,
        "forest": forest if "trees" in blend["weights"] else [],
        "blend": blend,
    }
    return Fit(model, members, scores)


def predict(model: Model, objective: Objective, views: Views, own_only: bool = False) -> Tensor:
    """Return the model's scores for every node of a graph, ``[N, C]``."""
    members = {
        name: views.design(name).times(weight) + model["biases"][name] for name, weight in model["weights"].items()
    }
    table = None if not model["forest"] else views.table.own if own_only else views.table.values
    return combine(model, objective, members, table)


def combine(model: Model, objective: Objective, members: dict[str, Tensor], table: Tensor | None) -> Tensor:
    """Return the model's scores for some nodes, from its linear members' scores and the trees' table for them."""
    if model["forest"] and table is not None:
        pairs = Pairs(objective, table, blended(model["linear_blend"], members), list(members.values()))
        members = members | {"trees": pairs.scores(model["forest"], torch.arange(len(table), device=table.device))}
    return blended(model["blend"], members)
