"""The log-odds of each cluster for a node, by the model that places new nodes."""

import numpy as np
import scipy.sparse
import torch
import torch.nn.functional as F
from torch import Tensor

from nodelight.estimators.communities.backbone import as_network
from nodelight.estimators.communities.columns import project
from nodelight.estimators.communities.fitted import AutoClusterState
from nodelight.estimators.communities.planted import ClusterStats
from nodelight.estimators.probe import Probe, swapped
from nodelight.graph.attributed import Graph
from nodelight.graph.weights import log_damped


def community_probe(state: AutoClusterState, graph: Graph, clusters: Tensor) -> Probe:
    """The edges speak through the planted partition, and the columns through the clusters' profiles."""
    network, numbers = as_network(log_damped(graph.adj)), clusters.clamp(min=0).numpy().astype(np.int32)
    stats, size = ClusterStats.of(network, numbers), len(numbers)
    ties = network.to_scipy() @ scipy.sparse.csr_array((np.ones(size), numbers, np.arange(size + 1)))
    attraction = np.log(stats.density / stats.background)
    crowding = (stats.density - stats.background) * stats.volume / max(2 * stats.total, 1e-9)
    model = state.get("attributes") if state["uses_attributes"] else None

    def scores(nodes: Tensor, donors: Tensor, features: slice) -> Tensor:
        rows = nodes.numpy()
        by_edges = ties[rows].toarray() * attraction - network.degrees[rows, None] * crowding
        odds = torch.from_numpy(by_edges + np.log(stats.sizes + 1e-3))
        if model is None:
            return odds
        points = project(swapped(graph.features, nodes, donors, features), model["projections"]) @ model["axes"]
        by_columns = points @ model["centers"].T + model["bias"]
        return odds + F.pad(by_columns, (0, odds.shape[1] - by_columns.shape[1]))

    return Probe([] if model is None else graph.columns, scores)
