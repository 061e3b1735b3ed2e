"""AutoCluster's search as an estimator: ``fit`` finds the communities, and ``predict`` extends them to new nodes."""

from dataclasses import dataclass, replace

import torch
from lightning_utilities import apply_to_collection
from torch import Tensor

from nodelight.estimators.base import Context
from nodelight.estimators.communities.answering import fit_state
from nodelight.estimators.communities.fitted import Answer, AutoClusterState, extend
from nodelight.estimators.communities.previous import EarlierRun
from nodelight.graph.attributed import Graph
from nodelight.graph.features import take_rows
from nodelight.graph.weights import log_damped
from nodelight.linalg.csr import Csr
from nodelight.tasks.clustering import Communities


@dataclass
class FittedCommunities:
    """The communities of one graph."""

    state: AutoClusterState
    context: Context

    def predict(self, graph: Graph, is_new: bool = False) -> Communities:
        """Return the training graph's answer, or extend it to a new graph."""
        answer = self.state["answer"]
        if is_new:
            order = _node_keys(graph).argsort(stable=True)
            answer = _in_input_order(extend(self.state, _search_graph(graph, order), self.context.seed), order)
        for line in answer["details"]["explanation"]:
            self.context.note(line)
        return Communities(**answer)

    def state_dict(self) -> AutoClusterState:
        return self.state


@dataclass(frozen=True)
class CommunityEstimator:
    """Finds communities with no labels. The settings are AutoCluster's.

    It works on the nodes in the order of their keys, so the order of the rows cannot change the answer.
    """

    num_clusters: int | None = None
    resolution: float = 1.0
    previous: EarlierRun | None = None

    def fit(self, graph: Graph, context: Context) -> FittedCommunities:
        """Cluster a graph."""
        keys = _node_keys(graph)
        order = keys.argsort(stable=True)
        state = fit_state(_search_graph(graph, order), self.num_clusters, self.resolution, self.previous, context)
        return self.restore(state | {"answer": _in_input_order(state["answer"], order), "node_keys": keys}, context)

    def restore(self, state: AutoClusterState, context: Context) -> FittedCommunities:
        """Return the fitted model whose ``state_dict`` that is."""
        return FittedCommunities(state, context)


def _node_keys(graph: Graph) -> Tensor:
    return torch.arange(graph.num_nodes, device=graph.adj.device) if graph.node_keys is None else graph.node_keys


def _search_graph(graph: Graph, order: Tensor) -> Graph:
    """The same graph with damped weights, in which node ``i`` is the one that was ``order[i]``."""
    places = _inverse(order).cpu().numpy()

    def renumbered(rows: slice) -> Csr:
        block = graph.adj[order[rows]].to_scipy()
        block.indices = places[block.indices]
        return Csr.from_scipy(block).to(order.device)

    adj = log_damped(Csr.by_rows(renumbered, graph.adj.row_blocks()))
    x = None if graph.x is None else take_rows(graph.x, order)
    kinds = None if graph.node_type is None else graph.node_type[order]
    return replace(graph, adj=adj, x=x, node_keys=_node_keys(graph)[order], node_type=kinds)


def _in_input_order(answer: Answer, order: Tensor) -> Answer:
    return apply_to_collection(answer, Tensor, take_rows, _inverse(order))


def _inverse(order: Tensor) -> Tensor:
    return torch.empty_like(order).index_put_((order,), torch.arange(len(order), device=order.device))
