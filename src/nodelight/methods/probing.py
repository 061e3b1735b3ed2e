"""A probe of each kind of fitted method, which ``explain`` puts its trials to."""

import copy
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from nodelight.errors import InputError
from nodelight.estimators.communities.probe import community_probe
from nodelight.estimators.ensemble.objectives import Number, OneClass, SeveralLabels
from nodelight.estimators.ensemble.probe import change_probe
from nodelight.estimators.ensemble.transform import Transform
from nodelight.estimators.forecast.probe import forecast_probe
from nodelight.estimators.probe import Probe, Trial, swapped
from nodelight.graph.features import sparse
from nodelight.linalg.csr import Csr, Features
from nodelight.methods.attachment import Attachment
from nodelight.methods.auto_classify.method import AutoClassify
from nodelight.methods.auto_cluster import AutoCluster
from nodelight.methods.auto_regress import AutoRegress
from nodelight.methods.base import AnyMethod
from nodelight.methods.relational.collective import Collective
from nodelight.tasks.prediction import Prediction

MIN_NETWORK_SHARE = 0.1
"""AutoClassify's networks are left out of the trials if they have less of the blend than this."""


def is_quick(method: AnyMethod) -> bool:
    """Return whether its trials need no pass over the graph."""
    if isinstance(method, AutoClassify) and method.state["networks"]:
        weights = method.state.get("blend")  # A checkpoint from the middle of a fit has none.
        return (
            "ensemble" in method.state
            and weights is not None
            and bool(weights[:-1].sum() < MIN_NETWORK_SHARE * weights.sum())
        )
    return isinstance(method, AutoCluster | AutoRegress | AutoClassify)


def probe_of(method: AnyMethod, prediction: Prediction, among: Tensor) -> Probe:
    """Return a probe of a method on the CPU that made this prediction, for trials on the ascending nodes ``among``."""
    graph, state = method.attached.graph, method.state
    if isinstance(method, AutoCluster):
        assert prediction.clusters is not None
        return community_probe(state, graph, prediction.clusters)
    if isinstance(method, AutoClassify | AutoRegress) and graph.timeline is not None:
        return forecast_probe(state.get("forecast", state)["model"], graph)
    before = _scores(prediction, prediction, method.sizes.multilabel)
    if isinstance(method, AutoRegress):
        return _regressor_probe(method, before, among)
    if isinstance(method, AutoClassify):
        change = _classifier_change(method, prediction, among)
    elif graph.x is None or isinstance(method, Collective):
        change = Probe([], lambda nodes, donors, features: torch.zeros_like(before[nodes]))
    elif method.tags.inductive:
        change = Probe(graph.columns, _by_predicting(method, prediction, is_new=True))
    else:
        raise InputError(
            f"{type(method).__name__} cannot answer for a node with other columns, so its answers cannot be explained. "
            "Those of AutoCluster and DAEGC can."
        )
    return change._replace(scores=lambda nodes, *trial: before[nodes] + change.scores(nodes, *trial))


def _regressor_probe(method: AutoRegress, before: Tensor, among: Tensor) -> Probe:
    scale = method.state.get("final", method.state)["scales"][0]
    transform, change = Transform(**scale["transform"]), change_probe(scale["ensemble"], Number(), method.inputs, among)
    return change._replace(
        scores=lambda nodes, *trial: transform.backward(transform.forward(before[nodes]) + change.scores(nodes, *trial))
    )


def _classifier_change(method: AutoClassify, prediction: Prediction, among: Tensor) -> Probe:
    state: Any = method.state
    graph, trials = method.inputs.graph, []
    columns = graph.columns
    if ensemble := state.get("ensemble"):
        objective = SeveralLabels() if method.sizes.multilabel else OneClass()
        columns, change = change_probe(ensemble.get("final", ensemble), objective, graph, among)
        if method.sizes.num_classes == 1 and not method.sizes.multilabel:
            return Probe(columns, lambda *trial: change(*trial).diff(dim=1))
        trials.append((float(state["blend"][-1]) if state["networks"] and "blend" in state else 1.0, change))
    if not is_quick(method) and method.sizes.has_attributes:
        # On its own graph the ensemble keeps its answers, so only the networks' change is counted.
        trials.append((1.0, _by_predicting(method, prediction, is_new=False)))
    nothing = torch.zeros(method.sizes.num_classes)
    return Probe(columns, lambda *trial: sum((w * each(*trial) for w, each in trials), nothing))


def _by_predicting(method: AnyMethod, prediction: Prediction, is_new: bool) -> Trial:
    """Return a trial that predicts the whole graph for each pair, and gives the change in the node's scores."""
    graph = method.attached.graph

    def scores_with(x: Features) -> Tensor:
        twin = copy.copy(method)
        twin._attached = Attachment(replace(graph, x=x), is_new, method.batch_size)
        return _scores(twin.predict_graph(quiet=True), prediction, method.sizes.multilabel)

    def change(nodes: Tensor, donors: Tensor, features: slice) -> Tensor:
        rows = swapped(graph.features, nodes, donors, features)
        after = [scores_with(_with_row(graph.features, node, row))[node] for node, row in zip(nodes.tolist(), rows)]
        return torch.stack(after) - before[nodes]

    before = scores_with(graph.features)
    return change


def _with_row(x: Features, node: int, row: Tensor) -> Features:
    if isinstance(x, Tensor):
        return x.index_copy(0, torch.tensor([node]), row[None])
    new = sparse(row[None])
    return x.where(x.row != node).merged(Csr.from_entries(new.row + node, new.col, new.values, x.shape))


def _scores(prediction: Prediction, first: Prediction, multilabel: bool) -> Tensor:
    """Return logits or numbers, ``[N, C]``. A cluster's logit is by the distance to its centre in ``first``."""
    if prediction.values is not None:
        return prediction.values.double()[:, None]
    if (chances := prediction.probabilities) is not None and first.clusters is None:
        return chances.logit(1e-7) if multilabel or chances.shape[1] == 1 else chances.clamp(min=1e-30).log()
    assert first.clusters is not None
    members = (first.clusters[:, None] == torch.arange(int(first.clusters.max()) + 1)).float()
    if prediction.embedding is None or first.embedding is None:
        return members
    centres = members.T @ first.embedding / members.sum(0).clamp(min=1)[:, None]
    return -torch.cdist(prediction.embedding, centres).square().log1p()
