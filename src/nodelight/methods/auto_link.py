"""AutoLink, the default method for links."""

from dataclasses import asdict, replace

import torch

from nodelight.errors import InputError
from nodelight.estimators.links.attributes import reduced_width
from nodelight.estimators.links.ranker import NUM_TREES, LinkRanker, LinkState
from nodelight.graph.attributed import Graph
from nodelight.methods.solver import SolverMethod
from nodelight.settings import Count
from nodelight.tasks.links import LinkPrediction, LinkTask


class AutoLink(SolverMethod[LinkRanker, LinkState]):
    """Suggests the links that a graph lacks, or that a log will gain next, with a reason and a chance for each.

    This is nodelight's own method. It hides parts of the graph in turn, and boosted trees learn to tell the hidden
    edges from hard non-edges by their neighbourhoods, attributes and recent activity. The training is
    noise-contrastive estimation (Gutmann and Hyvärinen 2010). It runs on the CPU, in memory that follows the edges.

    Args:
        num_trees: The most trees. A small graph gets fewer.
        use_time: Whether to predict a log's next links. If not, or without times, it predicts links that are missing
            at random.

    Example:
        >>> result = nl.fit(nl.AutoLink(), nl.Planted(60, 3))
        >>> result.links(3).columns.tolist()
        ['source', 'target', 'score', 'reason']
    """

    num_trees: Count = NUM_TREES
    use_time: bool = True

    task = LinkTask()
    needs_features = False

    def check(self, graph: Graph) -> None:
        if graph.metapaths:
            raise InputError(
                "AutoLink cannot follow meta-paths. Give it the edges of one relation, with --data.bipartite true."
            )

    def step_bytes(self, nodes: int, edges: int) -> float:
        sizes = self.sizes
        width = min(sizes.num_features, reduced_width(nodes)) if sizes.has_attributes else 0
        return 2e8 + nodes * (1500 + 40 * width) + 100 * edges

    def prepare(self, graph: Graph) -> LinkRanker:
        assert self.schema is not None
        selection, graph = self.schema.selection, graph.to("cpu")
        hidden_at_random = selection["link_holdout"] and selection["holdout_by"] != "time"
        timed = self.use_time and not hidden_at_random
        ranker = LinkRanker(graph if timed else replace(graph, events=None), self.seed)
        if graph.events is not None and self.use_time and ranker.network.time is None:
            why = "edges are held out at random" if hidden_at_random else "they do not tell early edges from late ones"
            self.note(f"The times are not used, because {why}.")
        if self.state:
            ranker.restore(self.state)
        else:
            ranker.fit(self.num_trees)
            self.state = ranker.state()
        return ranker

    @property
    def is_done(self) -> bool:
        return bool(self.history)

    def infer(self) -> LinkPrediction:
        assert self.schema is not None
        ranker = self.inputs
        forecast = ranker.forecast(self.schema.selection["link_holdout"])
        self.note(str(forecast))
        return LinkPrediction(
            embedding=torch.from_numpy(ranker.features.embedding).to(self.device),
            details={"forecast": asdict(forecast), "uses_time": ranker.network.time is not None},
            scorer=ranker,
        )
