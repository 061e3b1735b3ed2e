"""AutoLink's algorithm, with a plain ``fit`` and ``predict``."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import torch

from nodelight.estimators.base import Context
from nodelight.estimators.links.ranker import NUM_TREES, PairRanker
from nodelight.graph.attributed import Graph
from nodelight.tasks.links import ScoredLinks


@dataclass(frozen=True)
class LinkEstimator:
    """Learns to rank the links that a graph lacks.

    Args:
        num_trees: The most trees.
        use_time: Whether to predict a log's next links, rather than links that are missing at random.
        unseen_share: The share of all links that the forecast supposes to be unseen, if that is known.
    """

    num_trees: int = NUM_TREES
    use_time: bool = True
    unseen_share: float | None = None

    def fit(self, graph: Graph, context: Context) -> "FittedLinks":
        """Learn from edges that are hidden in turn, and find the best links."""
        ranker = self.ranker(graph, context)
        ranker.fit(self.num_trees, context.stage)
        context.stage("listing links")
        return FittedLinks(self, ranker.state(), context, (graph, ranker))

    def restore(self, state: Any, context: Context) -> "FittedLinks":
        """Return the fitted model whose ``state_dict`` that is."""
        return FittedLinks(self, state, context)

    def ranker(self, graph: Graph, context: Context) -> PairRanker:
        """Return a ranker of that graph which has learned nothing yet."""
        graph = graph.to("cpu")
        ranker = PairRanker(graph if self.use_time else replace(graph, events=None), context.seed)
        if graph.events is not None and self.use_time and ranker.links.time is None:
            context.note("The times are not used, because they do not tell early edges from late ones.")
        return ranker


@dataclass
class FittedLinks:
    """What ``LinkEstimator`` learned. It keeps the ranker of the latest graph, which is costly to make."""

    estimator: LinkEstimator
    state: Any
    context: Context
    _latest: tuple[Graph, PairRanker] | None = None

    def scorer(self, graph: Graph, is_new: bool = False) -> PairRanker:
        """Return what scores and lists the links of that graph."""
        if self._latest is None or self._latest[0] is not graph:
            ranker = self.estimator.ranker(graph, self.context)
            ranker.restore(self.state)
            self._latest = graph, ranker
        return self._latest[1]

    def predict(self, graph: Graph, is_new: bool = False) -> ScoredLinks:
        """Return the scorer, with an embedding and the forecast."""
        ranker = self.scorer(graph, is_new)
        forecast = ranker.forecast(self.estimator.unseen_share)
        self.context.note(str(forecast))
        details = {"forecast": asdict(forecast), "uses_time": ranker.links.time is not None}
        return ScoredLinks(embedding=torch.from_numpy(ranker.features.embedding), details=details, scorer=ranker)

    def state_dict(self) -> Any:
        """Return all that was learned."""
        return self.state
