import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given

import nodelight as nl
from nodelight.estimators.links import features
from nodelight.estimators.links.features import PairFeatures
from nodelight.estimators.links.folds import folds, has_a_future
from nodelight.estimators.links.noise import NoisePairs, choose_mixture
from nodelight.estimators.links.ranker import PairRanker
from nodelight.graph.links.pairs import LinkGraph
from tests.helpers import random_graph, seeds


def log(seed, two_kinds=False):
    draws = np.random.default_rng(seed)
    source, target, time = draws.integers(6, size=120), draws.integers(6, 30, size=120), draws.integers(60, size=120)
    return LinkGraph(30, source, target, np.ones(120), time, kind=(np.arange(30) >= 6) * 1 if two_kinds else None)


def all_open(links):
    keys = links.key(*np.triu_indices(links.num_nodes, 1))
    return keys[links.is_open(keys)]


@pytest.mark.parametrize(
    "links", [LinkGraph.of(nl.Graph(random_graph(0))), log(0), log(0, two_kinds=True), replace(log(0), repeats=True)]
)
def test_noise_is_drawn_as_often_as_its_density_says(links):
    keys = all_open(links)
    columns = PairFeatures(links, None, 0)
    noise, count = NoisePairs(columns, keys[:3], choose_mixture(links)), 400_000
    drawn = np.bincount(noise.draw(count, np.random.default_rng(0)), minlength=links.num_nodes**2)[keys]
    expected = count * noise.density(keys, columns(keys) | columns.further(keys))
    assert (abs(drawn - expected) < 5 * np.sqrt(expected)).all()


@given(seeds)
def test_no_fold_shows_an_edge_that_it_hides(seed):
    for links in (log(seed), log(seed, two_kinds=True), replace(log(seed), time=None)):
        for rest, hidden in folds(links, np.random.default_rng(seed)):
            assert len(hidden) and np.isin(hidden, links.edges).all() and rest.is_open(hidden).all()
            if links.time is not None:
                late = np.isin(links.key(links.source, links.target), hidden)
                for time, user in zip(links.time[late], links.source[late]):
                    assert (rest.time[(rest.source == user) | (links.kind is None)] < time).all()


def test_times_that_are_all_alike_are_no_log():
    assert has_a_future(log(0)) and not has_a_future(replace(log(0), time=np.zeros(120)))


@pytest.mark.parametrize("cached_nodes", [0, 100])
def test_paths_equal_the_dense_equations(cached_nodes, monkeypatch):
    monkeypatch.setattr(features, "CACHED_NODES", cached_nodes)
    links = LinkGraph.of(nl.Graph(random_graph(1, 20)))
    keys, weights = all_open(links), links.strength.toarray()
    columns, (u, v) = PairFeatures(links, None, 0)(keys), links.ends(keys)
    two_steps = weights / np.maximum(weights.sum(0), 1e-9) @ weights
    three_steps = two_steps / np.maximum(links.degree, 1) @ weights
    np.testing.assert_allclose(columns["weighted_allocation"], two_steps[u, v], atol=1e-5)
    np.testing.assert_allclose(columns["paths_onward"], three_steps[u, v], atol=1e-5)
    np.testing.assert_allclose(columns["paths_back"], three_steps[v, u], atol=1e-5)


def test_a_hub_takes_no_quadratic_memory():
    leaves = torch.arange(1, 20_000)  # Their pairs would take 1.6 GB as float32.
    ranker = PairRanker(LinkGraph.of(nl.Graph(nl.undirected(0 * leaves, leaves, None, 20_000))), lambda: None, 0)
    tracemalloc.start()
    try:
        assert len(ranker.ranking(100).keys) >= 100
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()
