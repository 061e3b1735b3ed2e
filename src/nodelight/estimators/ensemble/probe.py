"""How the ensemble's scores for a node change with that node's own columns."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from nodelight.estimators.ensemble.features import linear_features, own_tree_features
from nodelight.estimators.ensemble.fitting import Ensemble
from nodelight.estimators.ensemble.linear import Design
from nodelight.estimators.ensemble.model import Model, Views, as_read, combine
from nodelight.estimators.ensemble.objectives import Objective
from nodelight.estimators.probe import Probe, swapped
from nodelight.graph.attributed import Graph
from nodelight.graph.features import dense, sparse


def change_probe(ensemble: Ensemble, objective: Objective, graph: Graph, among: Tensor) -> Probe:
    """Return a probe of the change in the scores, for trials on the ascending nodes ``among``.

    The members that read known answers do not read a node's own columns, so they are left out.
    """
    wide, model = as_read(graph, ensemble), ensemble["model"]
    views = Views.of(wide, ensemble["scaling"], ensemble["directed"])
    names = [*model["weights"], *["trees"] * bool(model["forest"])]
    share = sum(ensemble["shares"].get(name, 0) for name in names)
    # A run of format 2 kept the final blend's shares, and not its weights.
    weights = ensemble.get("weights", {name: share * weight for name, weight in model["blend"]["weights"].items()})
    blend = model["blend"] | {"weights": {name: weights[name] for name in names if name in weights}}
    parts = [(1.0, _scorer(model | {"blend": blend}, objective, views, among, own_only=False))]
    if "columns alone" in weights and (alone := ensemble["memory"]["alone"]):
        own_views = Views(graph.features, views.edges, ensemble["memory"]["scaling"])
        parts.append((weights["columns alone"], _scorer(alone, objective, own_views, among, own_only=True)))

    def scores(places: Tensor, rows: Tensor) -> Tensor:
        return torch.stack([weight * scorer(places, rows) for weight, scorer in parts]).sum(0)

    before = scores(torch.arange(len(among)), dense(views.x[among]))

    def change(nodes: Tensor, donors: Tensor, features: slice) -> Tensor:
        places = torch.searchsorted(among, nodes)
        return scores(places, swapped(views.x, nodes, donors, features)) - before[places]

    return Probe(wide.columns, change)


def _scorer(
    model: Model, objective: Objective, views: Views, among: Tensor, own_only: bool
) -> Callable[[Tensor, Tensor], Tensor]:
    """Return a function from places in ``among``, and other features for those nodes, to the model's scores."""
    weights, linear = model["weights"], dense(views.linear[among])
    members = {name: views.design(name).times(own)[among] + model["biases"][name] for name, own in weights.items()}
    shares = {name: _own_shares(views.design(name), among) for name in weights}
    around = views.table.values[among, views.table.num_own :] if model["forest"] and not own_only else linear[:, :0]

    def scores(places: Tensor, rows: Tensor) -> Tensor:
        rows = rows[:, : linear.shape[1]]
        moved = dense(linear_features(rows, views.scaling)) - linear[places]
        changed = {
            name: members[name][places] + (shares[name][:, places, None] * (moved @ own)).sum(0)
            for name, own in weights.items()
        }
        own_columns = [values for values, _ in own_tree_features(rows, views.scaling)]
        return combine(model, objective, changed, torch.cat([*own_columns, around[places]], dim=1))

    return scores


def _own_shares(design: Design, nodes: Tensor) -> Tensor:
    """Return how much of each node's own features is in its row of each block of the design, ``[B, n]``."""
    flags = (torch.arange(len(design.x))[:, None] == nodes).float()
    return replace(design, x=sparse(flags)).transposed_times(flags).diagonal(dim1=1, dim2=2)
