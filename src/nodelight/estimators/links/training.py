"""Fitting the trees that tell hidden edges from noise."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nodelight.estimators.links.attributes import Attributes
from nodelight.estimators.links.features import PairFeatures
from nodelight.estimators.links.folds import fold_count, folds, hidden_share, new_nodes
from nodelight.estimators.links.noise import Mixture, NoisePairs
from nodelight.estimators.trees import BoostedTrees
from nodelight.graph.links.pairs import LinkGraph, contains

MAX_EDGES, NOISE_DRAWS, MIN_NOISE_RATIO, MAX_NOISE_RATIO = 30_000, 60_000, 4, 30
TREE_SETTINGS = {"max_leaf_nodes": 16, "min_samples_leaf": 50, "l2_regularization": 10.0, "max_features": 0.3}
NUM_TREES, EDGES_PER_TREE = 150, 5


def fit_trees(
    links: LinkGraph,
    attributes: Attributes | None,
    similar: np.ndarray,
    mixture: Mixture,
    num_trees: int,
    seed: int,
    stage: Callable[[str], None],
) -> BoostedTrees | None:
    """Learn from edges that are hidden in turn. A graph with nothing to learn from gets no trees."""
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
        features = PairFeatures(rest, attributes, seed)
        edges, noise = draws.permutation(hidden)[: MAX_EDGES // num_folds], NoisePairs(features, similar, mixture)
        others, repeats = np.unique(noise.draw(ratio * len(edges), draws), return_counts=True)
        kept = rest.is_open(others) & ~contains(hidden, others)
        for nodes in unlinked:
            kept &= ~np.isin(links.ends(others), nodes).any(axis=0)
        keys = np.concatenate([edges, others[kept]])
        rows.append(describe(features, noise, keys)[0])
        is_edge.append(np.arange(len(keys)) < len(edges))
        weights.append(np.concatenate([np.ones(len(edges)), repeats[kept]]))
        surplus.append(len(hidden) / _unseen_count(rest) if unlinked or links.repeats else 1)
    if not rows or (y := np.concatenate(is_edge)).all():
        return None
    stage("fitting trees")
    settings = TREE_SETTINGS | {"max_iter": int(np.clip(int(y.sum()) // EDGES_PER_TREE, 1, num_trees))}
    trees = BoostedTrees.fit(
        np.concatenate(rows), y.astype(int), "classification", np.concatenate(weights), seed, **settings
    )
    return replace(trees, baseline=trees.baseline + np.log(ratio * np.mean(surplus)))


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
