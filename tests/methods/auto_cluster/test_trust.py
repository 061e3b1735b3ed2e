"""Confidence, stability and noise."""

import numpy as np
import pandas as pd
import pytest

import nodelight as nl
from benchmarks.planted import blocks, cliques, lfr
from tests.helpers import SHARED, fit, planted
from tests.methods.auto_cluster.graphs import ami, cluster, tables


@pytest.mark.parametrize(
    "extra", ["nothing", "category", "categories", "numbers", "words", "weights", "hubs", "two kinds"]
)
def test_noise_is_called_noise(extra, capsys):
    edges, random = lfr(800, 1)[0] if extra == "hubs" else blocks([800], 8, 1)[0], np.random.default_rng(1)
    options = {
        "category": {"town": random.choice(list("abcde"), 800)},
        "categories": {name: random.choice(list("abcde"), 800) for name in ("town", "team", "kind")},
        "numbers": {"age": random.uniform(size=800), "pay": random.lognormal(size=800), "kids": random.poisson(1, 800)},
        "words": {"text": [" ".join(f"w{word}" for word in random.zipf(1.3, 8) % 300) for _ in range(800)]},
        "weights": {"weight": random.lognormal(0, 2, len(edges))},
    }
    data = tables(edges, 800, **options.get(extra, {}))
    if extra == "two kinds":
        data = nl.Files(
            pd.DataFrame({"user": random.integers(700, size=4000), "item": random.integers(100, size=4000)})
        )
    result = fit(nl.AutoCluster(), data)
    assert not result.info["details"]["has_structure"] and "no structure" in capsys.readouterr().out
    assert result.predictions["confidence"].mean() < 0.25


@pytest.mark.slow
@pytest.mark.parametrize("signal", [None, 0.15])
@pytest.mark.parametrize("homophily", [0.85, 0.65, 0.55, 0.25])
def test_mean_confidence_is_near_accuracy(homophily, signal):
    data = planted(num_nodes=1500, homophily=homophily, num_features=32 if signal else 0, signal=signal or 0)
    result = fit(nl.AutoCluster(), data)
    assert result.predictions["confidence"].mean() == pytest.approx(result.metrics["cluster/acc"], abs=0.1)


def test_the_confident_nodes_are_the_right_ones():
    edges, block = blocks([300] * 4, 10, 0.55)
    found = cluster(edges, 1200).predictions
    right = pd.crosstab(found["cluster"], block).idxmax(axis=1)[found["cluster"]].to_numpy() == block
    sure = found["confidence"] > 0.9
    assert right[sure].mean() > 0.95 and right[found["confidence"] < 0.5].mean() < 0.6


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared graphs")
def test_confidence_agrees_with_stability_on_a_novel():
    found = fit(nl.AutoCluster(), nl.Files(path=SHARED / "tables/asoiaf")).predictions
    assert (found["confidence"] <= found["stability"] + 0.15).all() and (found["stability"] < 0.7).any()


@pytest.mark.parametrize("with_columns", [False, True])
def test_the_order_of_rows_changes_nothing(with_columns):
    (edges, block), random = blocks([60] * 5, 5, 0.5), np.random.default_rng(0)
    edges = pd.DataFrame(edges, columns=["source", "target"]).assign(weight=random.lognormal(size=len(edges)))
    text = [" ".join(f"w{word}" for word in random.integers(20 * each, 20 * each + 50, 5)) for each in block]
    nodes = pd.DataFrame({"id": range(300)} | ({"text": text, "age": random.normal(block)} if with_columns else {}))
    first, second = (
        fit(nl.AutoCluster(), nl.Files(*(table.sample(frac=1, random_state=seed) for table in (edges, nodes))))
        .predictions.set_index("id").sort_index()
        for seed in (0, 1)
    )  # fmt: skip
    pd.testing.assert_frame_equal(first, second)
    assert first["cluster"].value_counts().drop(-1, errors="ignore").sort_index().is_monotonic_decreasing


def test_equal_triangles_are_equally_sure():
    found = cluster(cliques(2, 3)[0]).predictions
    assert found["cluster"].tolist() in ([0] * 3 + [1] * 3, [1] * 3 + [0] * 3) and np.ptp(found["confidence"]) < 0.05


def test_a_small_difference_between_the_weights_of_a_complete_graph_is_structure():
    edges, block = cliques(1, 40)[0], np.arange(40) % 2
    result = cluster(edges, weight=np.where(block[edges[:, 0]] == block[edges[:, 1]], 0.9, 0.8))
    assert result.info["details"]["has_structure"] and ami(result, block) == 1
    assert result.predictions["confidence"].min() > 0.9


def test_a_boundary_node_has_a_tie_to_another_cluster():
    edges = blocks([60] * 5, 4, 0.2)[0]
    found = cluster(edges, 300).predictions
    crossing = edges[np.not_equal(*found["cluster"].to_numpy()[edges.T])]
    boundary = found.index[found["role"] == "boundary"]
    assert len(boundary) > 20 and boundary.isin(crossing.ravel()).all()
