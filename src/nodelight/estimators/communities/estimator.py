"""AutoCluster's search as an estimator: ``fit`` finds the communities, and ``predict`` extends them to new nodes."""

from dataclasses import dataclass, replace

import torch
from lightning_utilities import apply_to_collection
from torch import Tensor

from nodelight.estimators.base import Context
from nodelight.estimators.communities.answering import Settings, fit_state
from nodelight.estimators.communities.fitted import Answer, AutoClusterState, extend
from nodelight.graph.attributed import Graph
from nodelight.graph.features import take_rows
from nodelight.graph.weights import log_damped
from nodelight.linalg.csr import Csr
from nodelight.linalg.threads import thread_pool
from nodelight.tasks.clustering import Communities


@dataclass
class FittedCommunities:
    """The communities of one graph."""

    state: AutoClusterState
    context: Context

    @thread_pool()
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


class CommunityEstimator(Settings):
    """Finds communities with no labels. The settings are AutoCluster's.

    It works on the nodes in the order of their keys, so the order of the rows cannot change the answer.
    """

    @thread_pool()
    def fit(self, graph: Graph, context: Context) -> FittedCommunities:
        """Cluster a graph."""
        keys = _node_keys(graph)
        order = keys.argsort(stable=True)
        state = fit_state(_search_graph(_above_the_floor(graph), order), self, context)
        state["answer"], state["node_keys"] = _in_input_order(state["answer"], order), keys
        if "own_log_odds" in state:
            state["own_log_odds"] = state["own_log_odds"][_inverse(order)]
        return self.restore(state, context)

    def restore(self, state: AutoClusterState, context: Context) -> FittedCommunities:
        """Return the fitted model whose ``state_dict`` that is."""
        return FittedCommunities(state, context)


def _node_keys(graph: Graph) -> Tensor:
    return torch.arange(graph.num_nodes, device=graph.adj.device) if graph.node_keys is None else graph.node_keys


def _above_the_floor(graph: Graph) -> Graph:
    """Where most pairs are linked, as in a table of similarities, the weight that they all have says nothing."""
    values, density = graph.adj.values, len(graph.adj.col) / max(1, graph.num_nodes * (graph.num_nodes - 1))
    if density <= 0.5 or values.min() == values.max():
        return graph
    above = values - (2 * density - 1) * values.min()
    return replace(graph, adj=graph.adj.with_values(above.clamp(min=1e-3 * float(above.max()))))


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
    memberships, answer["memberships"] = answer["memberships"], None
    answer = apply_to_collection(answer, Tensor, take_rows, _inverse(order))
    return answer | {"memberships": memberships and memberships | {"nodes": order[memberships["nodes"]]}}


def _inverse(order: Tensor) -> Tensor:
    return torch.empty_like(order).index_put_((order,), torch.arange(len(order), device=order.device))
