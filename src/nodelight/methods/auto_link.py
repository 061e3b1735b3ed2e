"""AutoLink, the default method for links."""

from nodelight.estimators.links.attributes import reduced_width
from nodelight.estimators.links.estimator import FittedLinks, LinkEstimator
from nodelight.estimators.links.training import NUM_TREES
from nodelight.graph.attributed import Graph
from nodelight.methods.estimator import EstimatorMethod
from nodelight.methods.tags import Tags
from nodelight.settings import Count
from nodelight.tasks.links.scorers import LinkScorer
from nodelight.tasks.links.task import LinkTask


class AutoLink(EstimatorMethod):
    """Suggests the links that a graph lacks, or that a log will gain next, with a reason and a chance for each.

    This is nodelight's own method. It hides parts of the graph in turn, and learns to find them again. Boosted trees
    tell the hidden edges from hard non-edges by their neighbourhoods, attributes and recent activity. On a graph with
    relations, it instead blends the graph's own rules with ComplEx. It runs on the CPU.

    Args:
        num_trees: The most trees. A small graph gets fewer.
        use_time: Whether to predict a log's next links. If not, or without times, it predicts links that are missing
            at random.
        repeats: On a log, rank the next rows, also those of pairs that are linked already.

    Example:
        >>> result = nl.fit(nl.AutoLink(), nl.Planted(60, 3))
        >>> result.links(3).columns.tolist()
        ['source', 'target', 'score', 'reason']
    """

    num_trees: Count = NUM_TREES
    use_time: bool = True
    repeats: bool = False

    task = LinkTask()
    tags = Tags(needs_features=False, inductive=True, remembers_nodes=True)

    def step_bytes(self, nodes: int, edges: int) -> float:
        sizes = self.sizes
        width = min(sizes.num_features, reduced_width(nodes)) if sizes.has_attributes else 0
        return 2e8 + nodes * (1500 + 40 * width) + 100 * edges

    def estimator(self) -> LinkEstimator:
        assert self.schema is not None
        share = self.schema.selection["link_holdout"]
        return LinkEstimator(self.num_trees, self.use_time and not self._hides_at_random, self.repeats, share)

    def prepare(self, graph: Graph) -> Graph:
        if graph.events is not None and self.use_time and self._hides_at_random:
            self.note("The times are not used, because edges are held out at random.")
        return graph

    def link_scorer(self, graph: Graph, is_new: bool) -> LinkScorer:
        """Return what scores and lists the links of a saved run's graph."""
        assert isinstance(self.fitted, FittedLinks)
        return self.fitted.scorer(graph, is_new)

    @property
    def _hides_at_random(self) -> bool:
        assert self.schema is not None
        return bool(self.schema.selection["link_holdout"]) and self.schema.selection["holdout_by"] != "time"
