"""A forecast's answer for an example that has some of another example's features."""

import torch
from torch import Tensor

from nodelight.estimators.forecast.model import Model, Rows, answers
from nodelight.estimators.probe import Probe, swapped
from nodelight.graph.attributed import Graph


def forecast_probe(model: Model, graph: Graph) -> Probe:
    """A past rate is lent together with the feature that it is made from."""
    assert graph.timeline is not None
    rates, sources = graph.timeline.rates, torch.tensor(graph.timeline.rate_features, dtype=torch.long)

    def scores(nodes: Tensor, donors: Tensor, features: slice) -> Tensor:
        own_rates, is_lent = rates[nodes], (sources >= features.start) & (sources < features.stop)
        own_rates = torch.where(is_lent, rates[donors], own_rates) if is_lent.any() else own_rates
        rows = Rows(swapped(graph.features, nodes, donors, features).numpy(), own_rates.numpy())
        found = torch.from_numpy(answers(model, rows))
        return found.clamp(min=1e-12).log() if model["num_classes"] else found[:, :1]

    read = {*model["features"].tolist(), *sources.tolist()}
    return Probe([column for column in graph.columns if column.features.start in read], scores)
