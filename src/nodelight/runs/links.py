"""Suggested links for a finished run, whichever method it fitted."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch

from nodelight.estimators.base import Context
from nodelight.estimators.links.estimator import LinkEstimator
from nodelight.graph.attributed import Graph
from nodelight.io.edge_table import pair_keys
from nodelight.methods.auto_link import AutoLink
from nodelight.runs.saved import Outputs
from nodelight.tasks.link_reasons import Reasons
from nodelight.tasks.links import PairScorer, ScoredLinks, link_table
from nodelight.tasks.tensors import as_graph


class LinkSuggester:
    """Answers from what a run folder holds. Held-out edges inform no score, and are not suggested either.

    Args:
        fitted: The run's method, if that is AutoLink. Otherwise AutoLink's trees are fitted when first needed.
    """

    def __init__(self, outputs: Outputs, fitted: AutoLink | None = None) -> None:
        self.outputs, self.fitted, self.directory = outputs, fitted, outputs.directory

    def best(self, count: int) -> pd.DataFrame:
        """The likeliest links of the whole graph. The table's ``attrs["forecast"]`` says how many to expect."""
        keys, scores = self.ranker.ranking(count).first(count, self._hidden)
        table = self._table(*self.ranker.links.likelier_way(keys), scores)
        if not len(self._hidden):  # Otherwise the forecast is about the hidden edges, which this list leaves out.
            table.attrs["forecast"] = str(self.ranker.forecast())
        return table

    def best_for(self, node: int, count: int) -> pd.DataFrame:
        """The likeliest links of the node at that position, which is the source of each."""
        keys, scores = self.ranker.ranking_for(node).first(count, self._hidden)
        u, v = self.ranker.links.ends(keys)
        return self._table(np.full(len(keys), node), np.where(u == node, v, u), scores)

    def score(self, source: np.ndarray, target: np.ndarray) -> pd.DataFrame:
        """A row for each of these pairs of positions. An edge scores 1, and a pair that no edge could join scores 0."""
        links = self.ranker.links
        keys = links.key(source, target)
        is_open, scores = links.is_open(keys), np.isin(keys, links.edges).astype(float)
        reasons = np.select(
            [scores > 0, source == target], ["already linked", "the same node"], "nodes of one kind"
        ).astype(object)
        scores[is_open], reasons[is_open] = (
            self.ranker.score(keys[is_open]),
            self._reasons(source[is_open], target[is_open]),
        )
        return link_table(self.directory, source, target, scores, reasons)

    @cached_property
    def ranker(self) -> PairScorer:
        """The scorer of the graph that the run's method saw."""
        features, context = self.outputs.features, Context(self.outputs.info["seed"])
        if self.fitted is not None and isinstance(self.fitted.prediction, ScoredLinks):
            return self.fitted.prediction.scorer
        graph = replace(self._visible_graph(), x=features.x, columns=features.columns)
        if self.fitted is None:
            return LinkEstimator().fit(graph, context).scorer(graph)
        return self.fitted.link_scorer(graph, False)

    def _visible_graph(self) -> Graph:
        edges, features = self.outputs.edges, self.outputs.features
        hidden = pair_keys(*features.hidden)
        if not len(hidden):
            return self.outputs.graph
        if edges is None:
            adj = self.outputs.adj
            is_hidden = np.isin(pair_keys(adj.row.numpy(), adj.col.numpy()), hidden)
            return replace(self.outputs.graph, adj=adj.where(torch.from_numpy(~is_hidden)))
        kept = ~np.isin(pair_keys(edges.source, edges.target), hidden)
        if features.hidden_by_time and edges.time is not None:
            kept = edges.time < edges.time[~kept].min()
        return as_graph(edges.keep(kept), self.directory.node_type)

    @cached_property
    def _hidden(self) -> np.ndarray:
        return self.ranker.links.key(*self.outputs.features.hidden)

    @cached_property
    def _reasons(self) -> Reasons:
        features = self.outputs.features
        return Reasons(self.ranker.links, self.directory.display, features.x, features.names)

    def _table(self, source: np.ndarray, target: np.ndarray, scores: np.ndarray) -> pd.DataFrame:
        return link_table(self.directory, source, target, scores, self._reasons(source, target))
