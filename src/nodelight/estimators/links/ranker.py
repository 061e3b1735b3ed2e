"""Scoring and listing the pairs of a graph without relations."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Self, TypedDict

import numpy as np

from nodelight.errors import InputError
from nodelight.estimators.links.attributes import MAX_NODES_WITHOUT_TORCH, Attributes
from nodelight.estimators.links.features import PairFeatures
from nodelight.estimators.links.folds import (
    FUTURE_SHARE,
    fold_count,
    has_a_future,
    hidden_share,
    log_progress,
    new_nodes,
    user_pace,
)
from nodelight.estimators.links.forecast import calibration, chance, forecast_from, with_range
from nodelight.estimators.links.noise import Mixture, NoisePairs, choose_mixture
from nodelight.estimators.links.retrieval import NodeCandidates, graph_candidates
from nodelight.estimators.links.training import NUM_TREES, describe, hidden_examples, in_blocks
from nodelight.estimators.trees import BoostedTrees
from nodelight.graph.columns import FeatureColumn
from nodelight.graph.links.pairs import LinkGraph
from nodelight.linalg.scipy_rows import Matrix
from nodelight.linalg.threads import map_in_threads, run_jobs, thread_pool
from nodelight.messages import progress
from nodelight.tasks.links.scorers import FORECAST_LENGTH, LISTED, Answers, Forecast, LinkScorer, Ranking

KEPT_PAIRS, MAX_BACKTESTS = 20_000, 2
MAX_EXACT_PAIRS = 2**17
"""Up to this many pairs of the asking nodes are all scored, and so are those of a single node."""
Described = tuple[np.ndarray, np.ndarray]
"""The trees' input for some pairs, and their odds before the trees have a say."""


class PairState(TypedDict):
    """What a ranker has learned, and the head of its list, which then need not be found again."""

    trees: dict[str, np.ndarray] | None
    mixture: Mixture
    knows_new_nodes: bool
    layout: dict[str, bool] | None
    """What the trees' columns depend on besides the attributes."""
    loadings: np.ndarray | None
    earlier: list[int]
    """For a log, how many of the first suggestions came true in earlier periods, latest first."""
    calibration: float
    """The factor on the odds that follows from those."""
    keys: np.ndarray
    odds: np.ndarray


class PairRanker(LinkScorer):
    """Scores the pairs of one graph, once it has been given ``fit`` or ``restore``."""

    links: LinkGraph

    def __init__(self, links: LinkGraph, attributes: Callable[[], Attributes | None], seed: int) -> None:
        self.links, self._attributes, self.seed = links, attributes, seed
        self.trees: BoostedTrees | None = None
        self.mixture, self.knows_new_nodes = choose_mixture(links), True
        self.earlier: list[int] = []
        self.calibration = 1.0
        self._ranked: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._candidates: dict[int, NodeCandidates] = {}

    @classmethod
    def of(
        cls, links: LinkGraph, x: Matrix | None, columns: Sequence[FeatureColumn], seed: int, state: Any = None
    ) -> Self:
        """Return a ranker that has learned nothing yet. It drops times that do not tell early edges from late ones.

        Args:
            state: That which it will be given to ``restore``, if any.
        """
        state, parts = state or {}, [column.features for column in columns]
        if links.time is not None and not any(has_a_future(links, own) for own in state.get("clocks", (True, False))):
            links = replace(links, time=None)
        if links.repeats and links.time is None:
            raise InputError("repeats ranks the next rows of a log, so it needs times that tell early rows from late.")
        in_torch = state.get("in_torch", links.num_nodes > MAX_NODES_WITHOUT_TORCH)
        return cls(links, lambda: None if x is None else Attributes(x, parts, seed, in_torch), seed)

    @thread_pool()
    def fit(self, num_trees: int = NUM_TREES, stage: Callable[[str], None] = lambda _: None) -> None:
        """Learn from edges that are hidden in turn. A log is then forecast from earlier moments, as a check."""
        self._learn(num_trees, stage)
        self._check_forecast(num_trees, stage)

    def _learn(self, num_trees: int, stage: Callable[[str], None]) -> None:
        links, attributes = self.links, self.attributes
        examples = hidden_examples(links, attributes, lambda: self._similar, self.mixture, self.seed, stage)
        stage("fitting trees")
        # The trees grow on one thread, while the others describe the pairs that they will then score.
        self.trees, (keys, described) = run_jobs(
            lambda: examples and examples.fit_trees(num_trees, self.seed), self._described_candidates
        )
        self._remember(LISTED, keys, self._joined(keys, map_in_threads(self._block_odds, described)))

    def _check_forecast(self, num_trees: int, stage: Callable[[str], None]) -> None:
        periods = [links := self.links]
        while links.time is not None and len(periods) <= min(MAX_BACKTESTS, fold_count(links)):
            if not (is_past := log_progress(periods[-1]) <= 1 - FUTURE_SHARE).any():
                break
            stage("checking the forecast on earlier periods")
            periods.append(periods[-1].only(is_past))
        self.earlier = list(map_in_threads(lambda pair: self._backtest(*pair, num_trees), list(pairwise(periods))))
        if self.earlier:
            self.calibration = calibration(self._rank(LISTED)[1][:FORECAST_LENGTH], self.earlier)

    def _backtest(self, later: LinkGraph, earlier: LinkGraph, num_trees: int) -> int:
        """How many of the first suggestions of a fit to the earlier rows came true in the later ones."""
        past = PairRanker(earlier, lambda: self.attributes, self.seed)
        past._similar = self._similar
        past._learn(num_trees, lambda _: None)
        # A node with no edge by then is in the graph because it will have one, which no forecast could know.
        keys = past.ranking(LISTED).keys
        listed = keys[(earlier.degree[np.stack(later.ends(keys))] > 0).all(axis=0)][:FORECAST_LENGTH]
        return int(np.isin(listed, later.only(log_progress(later) > 1 - FUTURE_SHARE).edges).sum())

    @thread_pool()
    def state(self) -> PairState:
        """What ``fit`` learned."""
        keys, odds = (part[:KEPT_PAIRS].copy() for part in self._rank(LISTED))
        return {
            "trees": None if self.trees is None else self.trees.state(),
            "mixture": self.mixture,
            "knows_new_nodes": self.knows_new_nodes,
            "layout": self._layout,
            "loadings": None if self.attributes is None else self.attributes.loadings(),
            "earlier": self.earlier,
            "calibration": self.calibration,
            "keys": keys,
            "odds": odds,
        }

    @thread_pool()
    def restore(self, state: Any, is_new: bool) -> None:
        """Take the state of a fit under the same seed. ``is_new`` says that it was a fit to another graph."""
        trees, self.mixture, self.calibration = state["trees"], state["mixture"], state["calibration"]
        self.trees = None if trees is None else BoostedTrees(**trees)
        self.knows_new_nodes, self.earlier = state["knows_new_nodes"], state["earlier"]
        if not is_new:
            self._ranked = {LISTED: (state["keys"], state["odds"])}
            return
        if (layout := state["layout"]) is None:
            raise InputError(
                "An earlier release saved this model, and kept too little for another graph. Fit it again."
            )
        self.links = replace(
            self.links, directed=layout["direction"], time=self.links.time if layout["times"] else None
        )
        for what, was_there in layout.items():
            if self._layout[what] != was_there:
                had, has = ("with", "lacks") if was_there else ("without", "has")
                raise InputError(f"The model was fitted to a graph {had} {what}, which this one {has}. Fit it again.")
        if self.attributes is not None:
            self.attributes.align(state["loadings"])

    def score(self, keys: np.ndarray) -> np.ndarray:
        return self._chance(self._odds(keys))

    def ranking(self, count: int, relation: int | None = None) -> Ranking:
        keys, odds = self._rank(count)
        return Ranking(keys, self._chance(odds))

    @thread_pool()
    def answers_for(
        self, nodes: np.ndarray, counts: np.ndarray, relation: int | None = None, incoming: bool = False
    ) -> Answers:
        links = self.links
        side = 0 if links.kind is None else int(links.kind[nodes[0]])
        if len(nodes) == 1 or len(nodes) * len(links.sides[1 - side]) <= MAX_EXACT_PAIRS:
            keys = links.key(nodes[:, None], links.sides[1 - side])
            asker, keys = np.nonzero(is_open := links.is_open(keys))[0], keys[is_open]
        else:
            if side not in self._candidates:
                self._candidates[side] = NodeCandidates(self.features, self._noise.activity, side)
            asker, keys = self._candidates[side](nodes, counts)
        return Answers(asker, keys, self.score(keys))

    def forecast(self, share: float | None = None) -> Forecast:
        links, odds = self.links, self._rank(FORECAST_LENGTH)[1][:FORECAST_LENGTH] * self.calibration
        what = "rows" if links.repeats else "links"
        forecast = forecast_from(odds, links.time is not None, hidden_share(links), share, what)
        return with_range(forecast, self.earlier) if self.earlier else forecast

    @thread_pool()
    def _odds(self, keys: np.ndarray) -> np.ndarray:
        """The odds that each of these open pairs would be among the edges that a fold hides."""
        blocks, noise = in_blocks(keys), self._noise
        parts = map_in_threads(lambda own: self._block_odds(self._describe(noise, own)), blocks)
        return self._joined(keys, (part for part, _ in zip(parts, progress(blocks, "scoring pairs"), strict=True)))

    def _describe(self, noise: NoisePairs, keys: np.ndarray) -> Described:
        rows, prior = describe(self.features, noise, keys)
        if self.attributes is not None and not len(self.links.edges):  # In a table alone, like rows are linked.
            prior = prior * np.exp(self.features(keys)["attributes"] - 1)
        return rows, prior

    def _described_candidates(self) -> tuple[np.ndarray, list[Described]]:
        keys = self._candidate_keys(LISTED)
        return keys, list(map_in_threads(partial(self._describe, self._noise), in_blocks(keys)))

    def _candidate_keys(self, count: int) -> np.ndarray:
        return graph_candidates(self.features, self._noise.activity, self._pace, self._similar, count)

    def _block_odds(self, described: Described) -> np.ndarray:
        rows, prior = described
        return prior if self.trees is None else prior * np.exp(self.trees(rows)[:, 0], dtype=float)

    def _joined(self, keys: np.ndarray, odds: Iterable[np.ndarray]) -> np.ndarray:
        u, v = self.links.ends(keys)
        return np.concatenate([np.zeros(0), *odds]) * self._pace[u] * self._pace[v]

    def _remember(self, count: int, keys: np.ndarray, odds: np.ndarray) -> None:
        order = np.argsort(-odds, kind="stable")
        self._ranked[count] = keys[order], odds[order]

    def _chance(self, odds: np.ndarray) -> np.ndarray:
        return chance(odds * self.calibration, self.links.time is not None, hidden_share(self.links))

    @thread_pool()
    def _rank(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The candidates for a list of this length and their odds, best first. Short lists share their candidates."""
        if (count := max(count, LISTED)) not in self._ranked:
            keys = self._candidate_keys(count)
            self._remember(count, keys, self._odds(keys))
        return self._ranked[count]

    @property
    def _layout(self) -> dict[str, bool]:
        links = self.links
        has_words = self.attributes is not None and self.attributes.terms is not None
        kinds, times = links.kind is not None, links.time is not None
        return {"direction": bool(links.directed), "times": times, "two kinds of node": kinds, "words": has_words}

    @cached_property
    def _pace(self) -> np.ndarray:
        """How fast each node is expected to link, against what the folds taught, ``[N]``."""
        links, pace = self.links, np.ones(self.links.num_nodes)
        if links.time is not None and links.kind is not None:
            pace = np.where(links.kind == 0, user_pace(links), 1)
        if self.knows_new_nodes and self.attributes is not None:
            for new in new_nodes(links, self.attributes.present):
                pace[new.unlinked] *= new.pace
        return pace

    @cached_property
    @thread_pool()
    def attributes(self) -> Attributes | None:
        """Those of the graph, if it has any."""
        return self._attributes()

    @cached_property
    @thread_pool()
    def features(self) -> PairFeatures:
        """Those of the whole graph."""
        return PairFeatures(self.links, self.attributes, self.seed)

    @property
    def embedding(self) -> np.ndarray:
        """A vector for each node."""
        return self.features.embedding

    @cached_property
    def _noise(self) -> NoisePairs:
        return NoisePairs(self.features, self._similar, self.mixture)

    @cached_property
    def _similar(self) -> np.ndarray:
        """The keys of pairs with like attributes. On a large graph, only a random part of the nodes is searched."""
        if self.attributes is None or self.links.kind is not None:
            return self.links.edges[:0]
        nodes = np.random.default_rng(self.seed).permutation(self.links.num_nodes)
        return np.unique(self.links.key(*self.attributes.similar_pairs(nodes)))
