"""Training the trees, and scoring and listing pairs with them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypedDict

import numpy as np
import torch
from scipy.sparse import diags_array

from nodelight.estimators.links.attributes import Attributes
from nodelight.estimators.links.features import PairFeatures
from nodelight.estimators.links.folds import MISSING_SHARE, fold_count, folds, has_a_future, hidden_share, user_pace
from nodelight.estimators.links.noise import NoisePairs
from nodelight.estimators.trees import BoostedTrees
from nodelight.graph.attributed import Graph
from nodelight.graph.link_graph import LinkGraph, contains
from nodelight.graph.link_indices import best_of_product, open_pairs, popular_pairs, two_step_pairs
from nodelight.linalg.scipy_rows import topk_per_row
from nodelight.messages import progress
from nodelight.tasks.links import LISTED, Ranking

MAX_EDGES, NOISE_DRAWS, MIN_NOISE_RATIO, MAX_NOISE_RATIO = 30_000, 60_000, 4, 30
TREE_SETTINGS = {"max_leaf_nodes": 16, "min_samples_leaf": 50, "l2_regularization": 10.0, "max_features": 0.3}
NUM_TREES, EDGES_PER_TREE = 150, 5
MIN_CANDIDATES, MAX_CANDIDATES, CANDIDATES_PER_LINK = 20_000, 100_000, 10
PATH_STARTS, PATH_MIDDLES = 2_000, 32
BLOCK_PAIRS, FORECAST_LENGTH, KEPT_PAIRS = 2**16, 100, 20_000


class LinkState(TypedDict, total=False):
    trees: dict[str, torch.Tensor] | None
    """None if the graph had too few edges to learn from."""
    keys: torch.Tensor
    """Those of the best pairs, best first."""
    odds: torch.Tensor


@dataclass
class Forecast:
    """How many of the first ``count`` suggestions are ``expected`` to be true, under an ``assumption`` in words."""

    count: int
    expected: float
    assumption: str

    def __str__(self) -> str:
        return f"Expect about {self.expected:.0f} of the first {self.count} suggestions to be true, {self.assumption}."


class PairRanker:
    """Scores the pairs of one graph, which must be on the CPU.

    Attributes:
        links: The graph's edges. Its times are dropped if they do not tell early edges from late ones.
        trees: From ``fit`` or ``restore``.
    """

    def __init__(self, graph: Graph, seed: int) -> None:
        links = LinkGraph.of(graph)
        self.links = links if links.time is None or has_a_future(links) else replace(links, time=None)
        self.graph, self.seed = graph, seed
        self.trees: BoostedTrees | None = None
        self._ranked: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def state(self) -> LinkState:
        """What ``fit`` learned, and the head of the list, which then need not be found again."""
        keys, odds = (torch.from_numpy(part[:KEPT_PAIRS].copy()) for part in self._rank(LISTED))
        return {"trees": None if self.trees is None else self.trees.state(), "keys": keys, "odds": odds}

    def restore(self, state: LinkState) -> None:
        """Take the state of a fit to the same graph under the same seed."""
        trees = state["trees"]
        self.trees = None if trees is None else BoostedTrees(**{name: part.cpu() for name, part in trees.items()})
        self._ranked = {LISTED: (state["keys"].cpu().numpy(), state["odds"].cpu().numpy())}

    def fit(self, num_trees: int, stage: Callable[[str], None]) -> None:
        """Learn from edges that are hidden in turn. A graph with nothing to learn from is left without trees."""
        draws, per_fold = np.random.default_rng(self.seed), MAX_EDGES // fold_count(self.links)
        expected = min(MAX_EDGES, fold_count(self.links) * hidden_share(self.links) * len(self.links.edges))
        ratio = int(np.clip(NOISE_DRAWS // max(1, expected), MIN_NOISE_RATIO, MAX_NOISE_RATIO))
        rows, is_edge, weights = [], [], []
        for fold, (rest, hidden) in enumerate(folds(self.links, draws), 1):
            stage(f"describing hidden edges, fold {fold} of {fold_count(self.links)}")
            if len(hidden) and len(rest.edges):
                edges, noise = draws.permutation(hidden)[:per_fold], NoisePairs(rest, self._similar)
                others, repeats = np.unique(noise.draw(ratio * len(edges), draws), return_counts=True)
                unlinked = rest.is_open(others) & ~contains(hidden, others)
                keys = np.concatenate([edges, others[unlinked]])
                rows.append(_describe(PairFeatures(rest, self.attributes, self.seed), noise, keys)[0])
                is_edge.append(torch.arange(len(keys), device="cpu") < len(edges))
                weights.append(torch.from_numpy(np.concatenate([np.ones(len(edges)), repeats[unlinked]])))
        if rows and not (y := torch.cat(is_edge)).all():
            stage("fitting trees")
            count = int(np.clip(int(y.sum()) // EDGES_PER_TREE, 1, num_trees))
            trees = BoostedTrees.fit(
                torch.cat(rows),
                y.long(),
                "classification",
                torch.cat(weights),
                self.seed,
                max_iter=count,
                **TREE_SETTINGS,
            )
            self.trees = replace(trees, baseline=trees.baseline + np.log(ratio))

    def score(self, keys: np.ndarray) -> np.ndarray:
        """The chance that each of these open pairs is a missing link, or in a log one of the next."""
        return self._chance(self._odds(keys))

    def ranking(self, count: int) -> Ranking:
        """Many more than ``count`` open pairs, if there are so many, among which the best ``count`` should be."""
        keys, odds = self._rank(count)
        return Ranking(keys, self._chance(odds))

    def ranking_for(self, node: int) -> Ranking:
        """Every open pair of one node."""
        keys = self.links.key(np.array(node), np.arange(self.links.num_nodes))
        keys = keys[self.links.is_open(keys)]
        scores = self.score(keys)
        order = np.argsort(-scores, kind="stable")
        return Ranking(keys[order], scores[order])

    def forecast(self, share: float | None = None) -> Forecast:
        """Add up the chances of the first suggestions, supposing that this share of all links is unseen."""
        usual = hidden_share(self.links)
        share = share or usual
        odds = self._rank(FORECAST_LENGTH)[1][:FORECAST_LENGTH] * (share / (1 - share)) / (usual / (1 - usual))
        if self.links.time is None:
            assumption = f"if {share:.0%} of the true links are missing at random"
        else:
            assumption = f"by the time the links have grown by {share / (1 - share):.0%}, if they grow as they have"
        return Forecast(len(odds), float(self._chance(odds).sum()), assumption)

    def _odds(self, keys: np.ndarray) -> np.ndarray:
        """The odds that each of these open pairs would be among the edges that a fold hides."""
        parts = [np.zeros(0)]
        for start in progress(range(0, len(keys), BLOCK_PAIRS), "scoring pairs"):
            rows, prior = _describe(self.features, self._noise, keys[start : start + BLOCK_PAIRS])
            parts.append(prior if self.trees is None else prior * self.trees(rows)[:, 0].double().exp().numpy())
        return np.concatenate(parts) * self._pace[self.links.ends(keys)[0]]

    def _chance(self, odds: np.ndarray) -> np.ndarray:
        """Turn a fold's odds into the chance of a true link.

        A log's next links are all known, so its odds are those of the truth. Links that are missing at random are not:
        a fold counts them among the non-edges. Its odds then compare the edges that it hid with all unlinked pairs, and
        those edges are ``1 - MISSING_SHARE`` times as many as the missing links. That estimate is capped softly at 1,
        which also offsets the luck that lifts a pair to the top of a list.
        """
        if self.links.time is not None:
            return odds / (1 + odds)
        chance = odds / (1 - MISSING_SHARE)
        return chance / np.hypot(1, chance)

    def _rank(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The candidates for a list of this length and their odds, best first. Short lists share their candidates."""
        if (count := max(count, LISTED)) not in self._ranked:
            keys = self._candidates(count)
            odds = self._odds(keys)
            order = np.argsort(-odds, kind="stable")
            self._ranked[count] = keys[order], odds[order]
        return self._ranked[count]

    def _candidates(self, count: int) -> np.ndarray:
        """The keys of the best pairs by two steps, by three steps from active nodes, by activity and by attributes."""
        links, features, active = self.links, self.features, self._noise.activity * self._pace
        usual = int(np.clip(len(links.edges) // 4, MIN_CANDIDATES, MAX_CANDIDATES))
        each = max(CANDIDATES_PER_LINK * count, usual)
        starts = links.sides[0][np.argsort(-active[links.sides[0]], kind="stable")[: max(PATH_STARTS, count)]]
        middles = diags_array(self._pace[starts]) @ topk_per_row(features.two_steps(starts), PATH_MIDDLES)
        found = [
            two_step_pairs(links, "resource_allocation", each),
            best_of_product(links, starts, middles, features.ties, each),
            popular_pairs(links, active, each),
            self._similar,
        ]
        return open_pairs(links, found)

    @cached_property
    def _pace(self) -> np.ndarray:
        links = self.links
        if links.time is None or links.kind is None:
            return np.ones(links.num_nodes)
        return np.where(links.kind == 0, user_pace(links), 1)

    @cached_property
    def attributes(self) -> Attributes | None:
        """Those of the graph, if it has any."""
        graph = self.graph
        return None if graph.x is None else Attributes(graph.x, [part.features for part in graph.columns], self.seed)

    @cached_property
    def features(self) -> PairFeatures:
        """Those of the whole graph."""
        return PairFeatures(self.links, self.attributes, self.seed)

    @cached_property
    def _noise(self) -> NoisePairs:
        return NoisePairs(self.links, self._similar)

    @cached_property
    def _similar(self) -> np.ndarray:
        """The keys of pairs with like attributes. On a large graph, only a random part of the nodes is searched."""
        if self.attributes is None or self.links.kind is not None:
            return self.links.edges[:0]
        nodes = np.random.default_rng(self.seed).permutation(self.links.num_nodes)
        return np.unique(self.links.key(*self.attributes.similar_pairs(nodes)))


def _describe(features: PairFeatures, noise: NoisePairs, keys: np.ndarray) -> tuple[torch.Tensor, np.ndarray]:
    """The trees' input for these pairs, and the odds of each if the unseen edges were drawn as the noise is."""
    columns, share = features(keys), hidden_share(noise.links)
    unseen = max(1, len(noise.links.edges)) * share / (1 - share)
    prior = unseen * noise.density(keys, columns["resource_allocation"])
    return torch.from_numpy(np.stack([*columns.values(), prior], axis=1, dtype=np.float32)), prior
