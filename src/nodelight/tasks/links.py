"""The links task: the pairs that are not linked, but should be or soon will be."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
import pandas as pd
from torch import Tensor

from nodelight.graph.link_graph import LinkGraph
from nodelight.io.directory import NodeDirectory
from nodelight.tasks.base import Scores, Task
from nodelight.tasks.dataset import Dataset
from nodelight.tasks.link_reasons import Reasons
from nodelight.tasks.link_scores import index_scores, list_precisions, ranking_scores, scored_pairs
from nodelight.tasks.prediction import Prediction

LISTED = 1000


class Ranking(NamedTuple):
    """Pairs by their keys in a ``LinkGraph``, best first, and the chance that each is a true link."""

    keys: np.ndarray
    scores: np.ndarray

    def first(self, count: int, known: np.ndarray) -> "Ranking":
        """The best ``count``, leaving out the keys that are ``known`` to be edges."""
        kept = np.flatnonzero(~np.isin(self.keys, known))[:count]
        return Ranking(self.keys[kept], self.scores[kept])


class PairScorer(Protocol):
    """What a links method offers: the edges that it saw, and the chance that other pairs are true links."""

    links: LinkGraph

    def score(self, keys: np.ndarray) -> np.ndarray:
        """The chance of each of these open pairs."""

    def ranking(self, count: int) -> Ranking:
        """Open pairs in which the best ``count`` come first, and enough others to replace the held-out ones."""

    def ranking_for(self, node: int) -> Ranking:
        """Every open pair of one node."""

    def forecast(self) -> object:
        """How many of the first suggestions to expect to be true."""


@dataclass(kw_only=True)
class ScoredLinks(Prediction):
    """A prediction that can also score pairs of nodes."""

    scorer: PairScorer


class LinkTask(Task):
    """The method sees the edges, less any that are held out. Those score its list, beside the classic indices."""

    name = "links"
    headline_scores: ClassVar = {
        "link/precision_100": "share of the first 100 suggestions that are hidden edges",
        "link/hits_100": "Hits@100",
        "link/mrr": "mean reciprocal rank",
    }

    def score_groups(self, dataset: Dataset, prediction: Prediction, final: bool) -> Scores:
        if dataset.held_out is None:
            return {}
        scorer, hidden = _scorer(prediction), dataset.held_out.edges.numpy()
        links = scorer.links
        own = ranking_scores(scorer.score(links.key(*scored_pairs(dataset.held_out).numpy())))
        own |= list_precisions(scorer.ranking(LISTED).keys, links.key(*hidden), links.num_open)
        return {"link": own} | (index_scores(dataset.graph, dataset.held_out, lists=True) if final else {})

    def columns(self, dataset: Dataset, prediction: Prediction) -> dict[str, Any]:
        links = _scorer(prediction).links
        ends = np.concatenate(links.ends(_suggestions(dataset, prediction).keys))
        return {"degree": links.degree, "suggestions": np.bincount(ends, minlength=links.num_nodes)}

    def files(self, dataset: Dataset, prediction: Prediction) -> dict[str, pd.DataFrame | dict[str, Any]]:
        directory, links = dataset.source.nodes.directory, _scorer(prediction).links
        keys, scores = _suggestions(dataset, prediction)
        source, target = links.likelier_way(keys)
        reasons = Reasons(links, directory.display, dataset.graph.x, dataset.feature_names)(source, target)
        return {"links.csv": link_table(directory, source, target, scores, reasons)}

    def headline(self, table: pd.DataFrame) -> str:
        return f"{table['suggestions'].sum() // 2:,} suggested links among {len(table):,} nodes"

    def output(self, prediction: Prediction) -> Tensor:
        assert prediction.embedding is not None
        return prediction.embedding


def link_table(
    directory: NodeDirectory, source: np.ndarray, target: np.ndarray, scores: np.ndarray, reasons: np.ndarray
) -> pd.DataFrame:
    """Return the rows of ``links.csv`` for these pairs of node positions, with any names and types of both ends."""
    nodes, ends = directory.table, {"source": source, "target": target}
    table = {end: nodes["id"].array[rows] for end, rows in ends.items()}
    table |= {"score": scores, "reason": pd.array(reasons, dtype="str")}
    for column in nodes.filter(["name", "type"]):
        table |= {f"{end}_{column}": nodes[column].array[rows] for end, rows in ends.items()}
    return pd.DataFrame(table)


def _scorer(prediction: Prediction) -> PairScorer:
    assert isinstance(prediction, ScoredLinks), "a links method must return a ScoredLinks"
    return prediction.scorer


def _suggestions(dataset: Dataset, prediction: Prediction) -> Ranking:
    """The rows of ``links.csv``. The user has the held-out edges already, so those are left out."""
    scorer, held_out = _scorer(prediction), dataset.held_out
    known = scorer.links.edges[:0] if held_out is None else scorer.links.key(*held_out.edges.numpy())
    return scorer.ranking(LISTED).first(LISTED, known)
