"""AutoLink's algorithm, with a plain ``fit`` and ``predict``."""

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from nodelight.errors import InputError
from nodelight.estimators.base import Context
from nodelight.estimators.links.ranker import PairRanker
from nodelight.estimators.links.training import NUM_TREES
from nodelight.graph.attributed import Graph
from nodelight.graph.links.flags import rare_flags
from nodelight.graph.links.pairs import LinkGraph
from nodelight.graph.links.triples import TripleGraph
from nodelight.linalg.tensors import as_arrays, as_tensors
from nodelight.tasks.links.task import ScoredLinks
from nodelight.tasks.tensors import as_matrix

if TYPE_CHECKING:  # It is imported when it is needed, since it loads numba.
    from nodelight.estimators.links.triple_ranker import TripleRanker


@dataclass(frozen=True)
class LinkEstimator:
    """Learns to rank the links that a graph lacks.

    Args:
        num_trees: The most trees, on a graph without relations.
        use_time: Whether to predict a log's next links, rather than links that are missing at random.
        repeats: Whether to predict a log's next rows, also those of pairs that are linked already.
        unseen_share: The share of all links that the forecast supposes to be unseen, if that is known.
    """

    num_trees: int = NUM_TREES
    use_time: bool = True
    repeats: bool = False
    unseen_share: float | None = None

    def fit(self, graph: Graph, context: Context) -> "FittedLinks":
        """Learn from edges that are hidden in turn, and find the best links."""
        own = graph.to("cpu")
        ranker: PairRanker | TripleRanker
        if graph.is_typed:
            from nodelight.estimators.links import triple_ranker

            ranker = triple_ranker.TripleRanker.fit(
                self.triples(own), rare_flags(as_matrix(own.x), own.num_nodes), context
            )
            context.stage("listing links")
            return FittedLinks(self, ranker.state(own.node_keys), context, (graph, ranker))
        ranker = self.pair_ranker(own, context)
        ranker.fit(self.num_trees, context.stage)
        return FittedLinks(self, as_tensors(ranker.state()), context, (graph, ranker))

    def restore(self, state: Any, context: Context) -> "FittedLinks":
        """Return the fitted model whose ``state_dict`` that is."""
        return FittedLinks(self, state, context)

    def pair_ranker(self, graph: Graph, context: Context, state: Any = None) -> PairRanker:
        """Return a ranker, which has learned nothing yet, of a graph on the CPU."""
        links = replace(LinkGraph.of(graph if self.use_time else replace(graph, events=None)), repeats=self.repeats)
        ranker = PairRanker.of(links, as_matrix(graph.x), graph.columns, context.seed, state)
        if links.time is not None and ranker.links.time is None:
            context.note("The times are not used, because they do not tell early edges from late ones.")
        return ranker

    def triples(self, graph: Graph, like: dict[str, bool] | None = None) -> TripleGraph:
        """Return the triples of a graph on the CPU. Times are kept if they tell the latest tenth from most others."""
        if self.repeats:
            raise InputError("repeats cannot tell relations apart. Add --data.relation_column none.")
        links = TripleGraph.of(graph, like)
        time = links.time if self.use_time and len(links.edges) else None
        has_future = time is not None and (time > np.quantile(time, 0.9, method="lower")).mean() >= 0.05
        return links if has_future else replace(links, time=None)


@dataclass
class FittedLinks:
    """What ``LinkEstimator`` learned. It keeps the ranker of the latest graph, which is costly to make."""

    estimator: LinkEstimator
    state: Any
    context: Context
    _latest: "tuple[Graph, PairRanker | TripleRanker] | None" = None

    def scorer(self, graph: Graph, is_new: bool = False) -> "PairRanker | TripleRanker":
        """Return what scores and lists the links of that graph."""
        if self._latest is not None and self._latest[0] is graph:
            return self._latest[1]
        own, state = graph.to("cpu"), _on_cpu(self.state)
        if graph.is_typed != ("relations" in state):
            had, has = ("without", "has") if graph.is_typed else ("with", "lacks")
            raise InputError(f"The model was fitted to a graph {had} relations, which this one {has}. Fit it again.")
        ranker: PairRanker | TripleRanker
        if graph.is_typed:
            from nodelight.estimators.links import triple_ranker

            links, flags = self.estimator.triples(own, state["relations"]), rare_flags(as_matrix(own.x), own.num_nodes)
            ranker = triple_ranker.TripleRanker.restore(state, links, flags, own.node_keys, is_new)
        else:
            ranker = self.estimator.pair_ranker(own, self.context, state)
            ranker.restore(as_arrays(state), is_new)
        self._latest = graph, ranker
        return ranker

    def predict(self, graph: Graph, is_new: bool = False) -> ScoredLinks:
        """Return the scorer, with an embedding and the forecast."""
        ranker = self.scorer(graph, is_new)
        forecast = ranker.forecast(self.estimator.unseen_share)
        self.context.note(str(forecast))
        said = {name: value for name, value in asdict(forecast).items() if value is not None}
        details = {"forecast": said, "uses_time": ranker.links.time is not None, "new_graph": is_new}
        plain = None if graph.is_typed else as_arrays(self.state) | {"repeats": self.estimator.repeats}
        return ScoredLinks(embedding=torch.from_numpy(ranker.embedding), details=details, scorer=ranker, ranker=plain)

    def state_dict(self) -> Any:
        """Return all that was learned."""
        return self.state


def _on_cpu(state: Any) -> Any:
    if isinstance(state, dict):
        return {name: _on_cpu(part) for name, part in state.items()}
    return state.cpu() if isinstance(state, torch.Tensor) else state
