"""The links task: the pairs that are not linked, but should be or soon will be."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from torch import Tensor

from nodelight.graph.attributed import Graph
from nodelight.graph.sizes import Sizes
from nodelight.io.edge_table import EdgeTable
from nodelight.io.graph_tables import GraphTables
from nodelight.tasks.base import Scores, Task
from nodelight.tasks.dataset import Dataset
from nodelight.tasks.holdout import HeldOut
from nodelight.tasks.links.scorers import LISTED, LinkScorer, TripleScorer, hidden_keys
from nodelight.tasks.links.scores import pair_scores, repeat_scores, triple_scores
from nodelight.tasks.links.suggestions import Suggestions
from nodelight.tasks.links.tables import as_one_table, hide_links, link_sizes
from nodelight.tasks.prediction import Prediction
from nodelight.tasks.tensors import as_matrix


@dataclass(kw_only=True)
class ScoredLinks(Prediction):
    """A prediction that can also score links.

    Args:
        ranker: What restores the scorer without torch, if anything can.
    """

    scorer: LinkScorer
    ranker: dict[str, Any] | None = None


class LinkTask(Task):
    """The method sees the edges, less any that are held out. Those score its list, beside simple rules."""

    name = "links"
    headline_scores: ClassVar = {
        "link/precision_100": "share of the first 100 suggestions that are hidden edges",
        "link/hits_100": "Hits@100",
        "link/mrr": "mean reciprocal rank",
        "link/hits_10": "Hits@10",
    }

    def tables(self, source: GraphTables) -> GraphTables:
        return as_one_table(source)

    def structure(
        self, source: GraphTables, selection: dict[str, Any], seed: int
    ) -> tuple[Graph, HeldOut | None] | None:
        return hide_links(source, selection["link_holdout"], selection["holdout_by"] == "time", seed)

    def sizes(self, graph: Graph, source: GraphTables) -> Sizes:
        return link_sizes(Sizes.of(graph, supervised=False), graph, source.nodes)

    def visible(self, dataset: Dataset, validates: bool) -> Graph:
        graph = super().visible(dataset, validates)
        return replace(graph, node_keys=dataset.node_keys) if graph.is_typed else graph

    def score_groups(self, dataset: Dataset, prediction: Prediction, final: bool) -> Scores:
        if dataset.held_out is None:
            return {}
        scorer = _scorer(prediction)
        if isinstance(scorer, TripleScorer):
            return triple_scores(scorer, dataset.held_out, dataset.seed)
        return (repeat_scores if getattr(scorer.links, "repeats", False) else pair_scores)(scorer, dataset, final)

    def columns(self, dataset: Dataset, prediction: Prediction) -> dict[str, Any]:
        links = _scorer(prediction).links
        ends = np.concatenate(links.ends(_suggestions(dataset, prediction).ranking(LISTED).keys))
        return {"degree": links.degree, "suggestions": np.bincount(ends, minlength=links.num_nodes)}

    def files(self, dataset: Dataset, prediction: Prediction) -> dict[str, pd.DataFrame | dict[str, Any]]:
        return {"links.csv": _suggestions(dataset, prediction).best(LISTED)}

    def headline(self, table: pd.DataFrame) -> str:
        return f"{table['suggestions'].sum() // 2:,} suggested links among {len(table):,} nodes"

    def output(self, prediction: Prediction) -> Tensor:
        assert prediction.embedding is not None
        return prediction.embedding


def zero_pairs(dataset: Dataset) -> np.ndarray:
    """The pairs whose rows were dropped for a weight of 0, ``[2, Z]``."""
    edges = dataset.source.edges
    pairs = edges.zero_pairs if isinstance(edges, EdgeTable) else None
    return np.zeros((2, 0), np.int64) if pairs is None else pairs.astype(np.int64)


def _scorer(prediction: Prediction) -> LinkScorer:
    assert isinstance(prediction, ScoredLinks), "a links method must return ScoredLinks"
    return prediction.scorer


def _suggestions(dataset: Dataset, prediction: Prediction) -> Suggestions:
    scorer, held_out = _scorer(prediction), dataset.held_out
    hidden = scorer.links.edges[:0]
    if held_out is not None:
        hidden = hidden_keys(
            scorer, held_out.edges.numpy(), None if held_out.relation is None else held_out.relation.numpy()
        )
    directory = dataset.source.nodes.directory
    return Suggestions(
        scorer, directory, as_matrix(dataset.graph.x), dataset.feature_names, hidden, zero_pairs(dataset)
    )
