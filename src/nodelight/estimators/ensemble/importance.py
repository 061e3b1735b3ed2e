"""Which of the user's columns a model relies on."""

import torch
from torch import Tensor

from nodelight.estimators.ensemble.linear import Design
from nodelight.estimators.ensemble.model import Model, Views, combine
from nodelight.estimators.ensemble.objectives import Objective
from nodelight.graph.columns import FeatureColumn
from nodelight.linalg.passes import THREADS
from nodelight.linalg.randomness import generator, sample_rows
from nodelight.linalg.tensors import BLOCK_ENTRIES

SAMPLE_NODES = 256
MAX_MATRIX_COLUMNS = 64
"""The features of a matrix that is no wider are judged one by one."""


def column_importance(
    model: Model, objective: Objective, views: Views, columns: list[FeatureColumn], seed: int
) -> dict[str, float]:
    """Return each column's share of the model's reliance on columns, largest first.

    A column is shuffled among a sample of nodes, together with all that their neighbours pass on of it. Its
    importance is the mean squared change in their predictions. With fewer than two columns, there is nothing to say.
    """
    groups = column_groups(columns)
    if len(groups) < 2:
        return {}
    nodes = sample_rows(len(views.x), SAMPLE_NODES, seed, views.x.device)
    shuffle = torch.randperm(len(nodes), generator=generator(seed), device="cpu").to(nodes.device)
    rows = {name: _rows(views.design(name), nodes) for name in model["weights"]}

    def linear_scores(name: str, features: slice) -> Tensor:
        return torch.einsum("bfn,bfc->nc", rows[name][:, features], model["weights"][name][:, features])

    members = {name: linear_scores(name, slice(None)) + model["biases"][name] for name in rows}
    table = views.table.values[nodes] if model["forest"] else None
    before, changes = objective.expected(combine(model, objective, members, table)), {}
    for column, features in groups.items():
        parts = {name: linear_scores(name, features) for name in rows}
        moved = {name: members[name] - part + part[shuffle] for name, part in parts.items()}
        mixed = None
        if table is not None:
            sources = views.table.sources
            mixed = torch.where((sources >= features.start) & (sources < features.stop), table[shuffle], table)
        changes[column] = float((objective.expected(combine(model, objective, moved, mixed)) - before).square().sum())
    total = sum(changes.values())
    return {name: changes[name] / total for name in sorted(changes, key=lambda name: -changes[name]) if total > 1e-9}


def column_groups(columns: list[FeatureColumn]) -> dict[str, slice]:
    """Return the features that are judged together, by name: each column's, or each one of a narrow matrix."""
    groups: dict[str, slice] = {}
    for name, kind, features in columns:
        if kind == "matrix" and features.stop - features.start <= MAX_MATRIX_COLUMNS:
            places = range(features.start, features.stop)
            groups |= {f"feature {index}": slice(place, place + 1) for index, place in enumerate(places)}
        else:
            groups[name] = features
    return groups


def _rows(design: Design, nodes: Tensor) -> Tensor:
    """Return these nodes' rows of the design matrix, as ``[B, F, n]``."""
    everyone = torch.arange(len(design.x), device=nodes.device)[:, None]
    parts = nodes.split(max(16, BLOCK_ENTRIES // len(everyone)))
    return torch.cat([*THREADS.map(lambda part: design.transposed_times((everyone == part).float()), parts)], dim=2)
