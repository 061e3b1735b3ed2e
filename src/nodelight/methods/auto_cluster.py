"""AutoCluster: one rule for every graph, with no labels and no training."""

from dataclasses import KW_ONLY, replace

import torch
from lightning_utilities import apply_to_collection
from torch import Tensor

from nodelight.errors import InputError
from nodelight.estimators.communities.answering import fit
from nodelight.estimators.communities.backbone import damped
from nodelight.estimators.communities.fitted import Answer, AutoClusterState, extend
from nodelight.graph.attributed import Graph
from nodelight.graph.features import take_rows
from nodelight.linalg.csr import Csr
from nodelight.methods.base import Losses
from nodelight.methods.clustering import ClusteringMixin
from nodelight.methods.solver import SolverMethod
from nodelight.settings import Count, Positive
from nodelight.tasks.clustering import Communities


class AutoCluster(ClusteringMixin[Answer, AutoClusterState], SolverMethod[Answer, AutoClusterState]):
    """Finds communities at every scale that the graph supports, and says how far to trust each node's place.

    The Leiden algorithm (Traag, Waltman and van Eck, 2019) proposes clusters, and the description length of a planted
    partition (Zhang and Peixoto, 2020) decides which to keep. Where the edges leave room, attributes that follow them
    are smoothed and clustered instead. The search of the edges runs on the CPU.

    Args:
        num_clusters: Unset, it is chosen.
        resolution: Higher is finer: the chosen number of clusters is multiplied by about this.
        previous: An earlier run's folder. Its clusters and their numbers stay unless the graph has changed around
            them, and ``changes.csv`` lists what did change.

    Example:
        >>> nl.fit(nl.AutoCluster(), nl.Planted(200, 4, homophily=0.9)).metrics["cluster/count"]
        4
    """

    num_clusters: Count | None = None
    _: KW_ONLY
    resolution: Positive = 1.0
    previous: str | None = None

    inductive = True
    remembers_nodes = True
    needs_features = False
    numbers_clusters = True

    def check(self, graph: Graph) -> None:
        super().check(graph)
        if self.num_clusters is not None and self.resolution != 1:
            raise InputError("num_clusters and resolution both set how many clusters there are. Give only one.")

    def prepare(self, graph: Graph) -> Answer:
        if self.on_new_graph or "answer" not in self.state:
            keys = (
                graph.node_keys
                if graph.node_keys is not None
                else torch.arange(graph.num_nodes, device=graph.adj.device)
            )
            # Working in the order of the keys makes the answer the same for any order of the rows.
            order = keys.argsort(stable=True)
            if self.on_new_graph:
                ordered = _ordered(graph, keys, order)
                answer = _restored(extend(self.state, replace(ordered, adj=damped(ordered.adj)), self.seed), order)
            else:
                state = fit(_ordered(graph, keys, order), self.num_clusters, self.resolution, self.previous, self.seed)
                self.state = state | {"answer": _restored(state["answer"], order), "node_keys": keys}
        if not self.on_new_graph:
            answer = self.state["answer"]
        for line in answer["details"]["explanation"]:
            self.note(line)
        return answer

    def sweep(self) -> Losses:
        return {"stability": torch.tensor(self.inputs["details"]["stability"], device=self.device)}

    def embed(self) -> Tensor:
        return self.inputs["embedding"]

    def infer(self) -> Communities:
        return Communities(**self.inputs)

    def step_bytes(self, nodes: int, edges: int) -> float:
        return nodes * (250 + 12 * min(128, self.sizes.num_features)) + 40 * edges


def _ordered(graph: Graph, keys: Tensor, order: Tensor) -> Graph:
    """The same graph, in which node ``i`` is the one that was ``order[i]``."""
    places = _inverse(order).cpu().numpy()

    def renumbered(rows: slice) -> Csr:
        block = graph.adj[order[rows]].to_scipy()
        block.indices = places[block.indices]
        return Csr.from_scipy(block).to(order.device)

    adj = Csr.by_rows(renumbered, graph.adj.row_blocks())
    x = None if graph.x is None else take_rows(graph.x, order)
    kinds = None if graph.node_type is None else graph.node_type[order]
    return replace(graph, adj=adj, x=x, node_keys=keys[order], node_type=kinds)


def _restored(answer: Answer, order: Tensor) -> Answer:
    """Put every tensor of an answer back in the graph's own order."""
    return apply_to_collection(answer, Tensor, take_rows, _inverse(order))


def _inverse(order: Tensor) -> Tensor:
    return torch.empty_like(order).index_put_((order,), torch.arange(len(order), device=order.device))
