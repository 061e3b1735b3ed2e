"""What a links method offers: the edges that it saw, and a score for any other link."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nodelight.graph.links.pairs import LinkGraph
from nodelight.graph.links.triples import TripleGraph

LISTED, FORECAST_LENGTH = 1000, 100
DOT_PRODUCT = "dot product"
"""The name of the decoder that needs nothing but the embeddings."""
MIN_QUERIES, ANSWERS_PER_QUERY = 2_000, 30


class Ranking(NamedTuple):
    """Links by their keys in the scorer's graph, and the chance that each is true."""

    keys: np.ndarray
    scores: np.ndarray

    def take(self, chosen: np.ndarray | slice) -> "Ranking":
        """Those that ``chosen`` marks or lists."""
        return Ranking(self.keys[chosen], self.scores[chosen])

    def best_first(self) -> "Ranking":
        """The distinct links, in order of falling score. Ties keep their order."""
        order = np.argsort(-self.scores, kind="stable")
        return self.take(order[np.sort(np.unique(self.keys[order], return_index=True)[1])])


class Answers(NamedTuple):
    """Links that were found for several nodes, each beside the index of the node that it was found for."""

    asker: np.ndarray
    keys: np.ndarray
    scores: np.ndarray

    def take(self, chosen: np.ndarray) -> "Answers":
        """Those that ``chosen`` marks or lists."""
        return Answers(*(part[chosen] for part in self))

    @classmethod
    def joined(cls, parts: list["Answers"]) -> "Answers":
        """Lay them end to end."""
        nothing = cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
        return cls(*map(np.concatenate, zip(nothing, *parts)))


def best_of_each(owner: np.ndarray, scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The indices of each owner's ``counts[owner]`` best scores, by owner and then best first."""
    order = np.lexsort((-scores, owner))
    owner = owner[order]
    return order[np.arange(len(owner)) - owner.searchsorted(owner) < counts[owner]]


@dataclass
class Forecast:
    """How many of the first ``count`` suggestions are ``expected`` to be true, under an ``assumption`` in words.

    That of a log also has a range, from ``low`` to ``high``, and the true counts in ``earlier`` periods, latest first.
    """

    count: int
    expected: float
    assumption: str
    low: int | None = None
    high: int | None = None
    earlier: list[int] | None = None

    def __str__(self) -> str:
        number = f"about {self.expected:.0f}" if self.low is None else f"{self.low} to {self.high}"
        return f"Expect {number} of the first {self.count} suggestions to be true, {self.assumption}."


class LinkScorer(ABC):
    """Scores and lists the open links of one graph. ``relation`` is None unless the graph has relations."""

    links: LinkGraph | TripleGraph

    @abstractmethod
    def score(self, keys: np.ndarray) -> np.ndarray:
        """The chance that each of these open links is true."""

    @abstractmethod
    def ranking(self, count: int, relation: int | None = None) -> Ranking:
        """Many more than ``count`` open links, if there are so many, best first. The best ``count`` should be there."""

    @abstractmethod
    def answers_for(
        self, nodes: np.ndarray, counts: np.ndarray, relation: int | None = None, incoming: bool = False
    ) -> Answers:
        """Open links of each node, in any order, among which its best ``counts`` should be."""

    def forecast(self, share: float | None = None) -> Forecast | None:
        """How many suggestions to expect to be true if that share of all links is unseen, if the scores can tell."""
        return None


class TripleScorer(LinkScorer):
    """Lists links by answering queries: a node, and a relation to follow forwards or backwards."""

    links: TripleGraph

    @abstractmethod
    def answer(self, nodes: np.ndarray, steps: np.ndarray, counts: np.ndarray) -> Answers:
        """Open links that answer each query, in any order, among which its best ``counts`` should be."""

    def ranking(self, count: int, relation: int | None = None) -> Ranking:
        return Ranking(*self.answer(*self.promising_queries(count, relation))[1:]).best_first()

    def likely_links(self, count: int, relation: int | None) -> np.ndarray:
        """The keys of some links whose queries are worth answering for the whole graph's list."""
        return self.links.edges[:0]

    def answers_for(
        self, nodes: np.ndarray, counts: np.ndarray, relation: int | None = None, incoming: bool = False
    ) -> Answers:
        """A node that can only be a target, such as a film that is watched, gets the links that lead to it."""
        links = self.links
        relations = np.arange(len(links.names)) if relation is None else np.array([relation])
        may_send = links.may_start[relations][:, links.kind[nodes]].any(axis=0) & (not incoming)
        steps = np.where(np.reshape(may_send, (-1, 1)), relations, links.inverse[relations])
        asker, column = np.nonzero(links.may_start[steps, links.kind[nodes][:, None]])
        found = self.answer(nodes[asker], steps[asker, column], counts[asker])
        return found._replace(asker=asker[found.asker])

    def promising_queries(self, count: int, relation: int | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The nodes and steps to ask about for a list of that length, and how many answers to take from each."""
        steps, nodes = np.divmod(self._queries(max(MIN_QUERIES, count), relation), self.links.num_nodes)
        return nodes, steps, np.full(len(nodes), max(ANSWERS_PER_QUERY, 3 * count // max(1, len(nodes))))

    def _queries(self, count: int, relation: int | None) -> np.ndarray:
        """About ``count`` queries, or all on a small graph: those of ``likely_links``, and those with most answers."""
        links, relations = self.links, range(len(self.links.names)) if relation is None else [relation]
        size, starters = links.num_nodes, {step: links.starters(step) for step in relations}
        if sum(map(len, starters.values())) <= count:
            return np.concatenate([step * size + nodes for step, nodes in starters.items()])
        likely = self.likely_links(count // 2, relation)
        asked = [links.relation(likely) * size + links.ends(likely)[0]]
        steps = np.unique(np.r_[relations, links.inverse[list(relations)]])
        totals = np.sqrt(links.counts.sum(axis=1)[steps])
        for step, share in zip(steps, totals / max(1, totals.sum())):
            nodes, busy = links.starters(step), links.counts[[step]].toarray()[0] + 1e-3 * np.log1p(links.degree)
            room = 1 + int(share * max(count // 2, count - len(likely)))
            asked.append(step * size + nodes[np.argsort(-busy[nodes], kind="stable")[:room]])
        return np.unique(np.concatenate(asked))


def hidden_keys(scorer: LinkScorer, ends: np.ndarray, relation: np.ndarray | None) -> np.ndarray:
    """The keys of the held-out links that are not to be suggested, since the user has them already."""
    links = scorer.links
    if isinstance(links, TripleGraph):
        numbers = np.arange(len(links.names))[:, None] if relation is None else relation
        return links.key(ends[0], ends[1], numbers).ravel()
    return links.key(*(ends[:, :0] if links.repeats else ends))
