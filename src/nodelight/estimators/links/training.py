"""Fitting the trees that tell hidden edges from noise."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nodelight.estimators.links.attributes import Attributes
from nodelight.estimators.links.features import PairFeatures
from nodelight.estimators.links.folds import fold_count, folds, hidden_share, new_nodes
from nodelight.estimators.links.noise import Mixture, NoisePairs
from nodelight.estimators.trees import BoostedTrees
from nodelight.graph.links.pairs import LinkGraph, contains
from nodelight.linalg.threads import map_in_threads, run_jobs

MAX_EDGES, NOISE_DRAWS, MIN_NOISE_RATIO, MAX_NOISE_RATIO = 30_000, 60_000, 4, 30
TREE_SETTINGS = {"max_leaf_nodes": 16, "min_samples_leaf": 50, "l2_regularization": 10.0, "max_features": 0.3}
NUM_TREES, EDGES_PER_TREE = 150, 5
BLOCK_PAIRS = 2**14


class Examples(NamedTuple):
    """Hidden edges and noise, as the trees read them. ``odds`` is how much likelier an edge is than they suggest."""

    rows: np.ndarray
    is_edge: np.ndarray
    weights: np.ndarray
    odds: float

    def fit_trees(self, num_trees: int, seed: int) -> BoostedTrees:
        """Learn to tell the edges from the noise."""
        settings: dict[str, Any] = TREE_SETTINGS | {
            "max_iter": int(np.clip(self.is_edge.sum() // EDGES_PER_TREE, 1, num_trees))
        }
        trees = BoostedTrees.fit(self.rows, self.is_edge.astype(int), "classification", self.weights, seed, **settings)
        return replace(trees, baseline=trees.baseline + np.log(self.odds))


def hidden_examples(
    links: LinkGraph,
    attributes: Attributes | None,
    similar: Callable[[], np.ndarray],
    mixture: Mixture,
    seed: int,
    stage: Callable[[str], None],
) -> Examples | None:
    """Describe edges that are hidden in turn, or return None if the graph has nothing to learn from."""
    draws, num_folds = np.random.default_rng(seed), fold_count(links)
    expected = min(MAX_EDGES, num_folds * hidden_share(links) * len(links.edges))
    ratio = int(np.clip(NOISE_DRAWS // max(1, expected), MIN_NOISE_RATIO, MAX_NOISE_RATIO))
    described = None if attributes is None else attributes.present
    # No fold can hide an edge of a new node, so its pairs are no evidence that such nodes stay unlinked.
    unlinked = [new.unlinked for new in new_nodes(links, described)]
    rows, is_edge, weights, surplus = [], [], [], []
    for fold, (rest, hidden) in enumerate(folds(links, draws, described), 1):
        stage(f"describing hidden edges, fold {fold} of {num_folds}")
        if not len(hidden) or not len(rest.edges):
            continue
        features, like_pairs = run_jobs(partial(PairFeatures, rest, attributes, seed), similar)
        edges, noise = draws.permutation(hidden)[: MAX_EDGES // num_folds], NoisePairs(features, like_pairs, mixture)
        others, repeats = np.unique(noise.draw(ratio * len(edges), draws), return_counts=True)
        kept = rest.is_open(others) & ~contains(hidden, others)
        for nodes in unlinked:
            kept &= ~np.isin(links.ends(others), nodes).any(axis=0)
        keys = np.concatenate([edges, others[kept]])
        rows += [block for block, _ in map_in_threads(partial(describe, features, noise), in_blocks(keys))]
        is_edge.append(np.arange(len(keys)) < len(edges))
        weights.append(np.concatenate([np.ones(len(edges)), repeats[kept]]))
        surplus.append(len(hidden) / _unseen_count(rest) if unlinked or links.repeats else 1)
    if not rows or (y := np.concatenate(is_edge)).all():
        return None
    return Examples(np.concatenate(rows), y, np.concatenate(weights), ratio * float(np.mean(surplus)))


def in_blocks(keys: np.ndarray) -> list[np.ndarray]:
    """These pairs, as many at a time as one thread describes."""
    return [keys[start : start + BLOCK_PAIRS] for start in range(0, len(keys), BLOCK_PAIRS)]


def describe(features: PairFeatures, noise: NoisePairs, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The trees' input for these pairs, and the odds of each if the unseen edges were drawn as the noise is.

    Saved trees read the columns by position, so a new column goes at the end.
    """
    columns, further = features(keys), features.further(keys)
    prior = _unseen_count(noise.links) * noise.density(keys, columns | further)
    return np.stack([*columns.values(), prior, *further.values()], axis=1, dtype=np.float32), prior


def _unseen_count(links: LinkGraph) -> float:
    share = hidden_share(links)
    return max(1, len(links.edges)) * share / (1 - share)
