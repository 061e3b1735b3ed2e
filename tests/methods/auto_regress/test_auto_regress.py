"""AutoRegress and the regression task."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import metrics as sk

import nodelight as nl
from nodelight.estimators.ensemble.intervals import conformal_quantile
from nodelight.estimators.ensemble.transform import Transform
from tests.helpers import close, fit, metrics, predictions
from tests.methods.ensemble_tables import random_tables


def noise(count, seed=1):
    return np.random.default_rng(seed).normal(size=count)


def priced(edges, nodes, **options):
    return nl.Files(edges, nodes, label="price", **options)


def test_the_command_line_fills_in_numbers_and_scores_them(cli):
    edges, nodes = random_tables(70)
    nodes["price"] = (1e9 + 10 * nodes["a"] + noise(70)).round(2).mask(nodes["id"] < 5)
    nodes.loc[30, "price"] += 40
    for name, table in (("edges", edges), ("nodes", nodes)):
        table.to_csv(f"{name}.csv", index=False)
    printed = cli("fit --model AutoRegress --data.edges edges.csv --data.nodes nodes.csv --data.label price --out run")
    table, scores = predictions("run"), metrics("run")
    assert list(table) == ["id", "value", "low", "high", "given", "split"]
    np.testing.assert_array_equal(pd.read_csv("run/predictions.csv")["given"], nodes["price"])
    close(table["value"][:5].to_numpy() - 1e9, 10 * nodes["a"][:5].to_numpy(), 5)
    tested = table.query("split == 'test'")
    for key, score in (("r2", sk.r2_score), ("mae", sk.mean_absolute_error), ("rmse", sk.root_mean_squared_error)):
        close(scores[f"test/{key}"], score(tested["given"], tested["value"]))
    close(scores["test/coverage"], tested["given"].between(tested["low"], tested["high"]).mean())
    assert f"test mean absolute error {scores['test/mae']:.3f}" in printed and "AutoRegress scores" in printed
    assert scores["test/baseline_mean_r2"] <= 0 and pd.read_csv("run/suspects.csv")["id"][0] == 30


def test_residuals_spread_along_the_edges():
    """The price drifts slowly round a ring, and no column knows of it."""
    nodes = random_tables(200)[1]
    nodes["price"] = nodes["a"] + 2 * np.sin(nodes["id"] / 5)
    ring = pd.DataFrame({"source": nodes["id"], "target": np.roll(nodes["id"], 1)})
    scores = fit(nl.AutoRegress(), priced(ring, nodes, known_share=0.5)).metrics
    assert scores["test/r2"] > 0.8 and scores["test/baseline_columns_r2"] < 0.45


def test_intervals_cover_nine_in_ten_and_widen_with_the_noise_on_any_graph():
    def tables(seed):
        edges, nodes = random_tables(1500, seed)
        return edges, nodes.assign(price=nodes["a"] + np.where(nodes["b"] > 0, 1, 0.2) * noise(1500, seed + 9))

    result = fit(nl.AutoRegress(), priced(*tables(0), known_share=0.4), out="run")
    for seed, found in enumerate([result, nl.load("run").test(priced(*tables(1)))]):
        assert 0.86 < found.metrics["test/coverage"] < 0.94
        widths = (found.predictions["high"] - found.predictions["low"]).groupby(tables(seed)[1]["b"] > 0).mean()
        assert widths[True] > 2 * widths[False]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["long tail", "two slips"])
def test_extreme_numbers_do_not_spoil_the_rest(kind):
    edges, nodes = random_tables(200)
    level = 2 * nodes["a"] + 0.2 * noise(200)
    nodes["price"] = np.exp(5 + level) if kind == "long tail" else (100 + level).mask(nodes["id"] < 2, 1e9)
    table = fit(nl.AutoRegress(), priced(edges, nodes, known_share=0.9), out="run").predictions[2:]
    found = np.log(table["value"]) - 5 if kind == "long tail" else table["value"] - 100
    assert np.median(np.abs(found - level[2:])) < 0.35 and (table["low"] >= 0).all()
    assert set(pd.read_csv("run/suspects.csv")["id"]) == (set() if kind == "long tail" else {0, 1})


@pytest.mark.slow
def test_the_largest_amounts_are_predicted_and_totals_add_up():
    """Half the customers leave, mostly small ones. The largest, who is unknown, spent thirty times any other."""
    edges, nodes = random_tables(1500)
    past = np.exp(5 + 1.3 * nodes["a"])
    past[0] = 30 * past.max()
    stays = nodes["a"] + noise(1500, 2) > 0
    spend = (stays * past * np.exp(0.3 * noise(1500))).round(2)
    nodes = nodes.assign(a=past.round(2), price=spend.mask(nodes["id"] % 3 == 0))
    table = fit(nl.AutoRegress(), priced(edges, nodes)).predictions.assign(truth=spend)[::3]
    assert 0.5 < table["value"][0] / spend[0] < 2 and table["low"][0] < spend[0] < table["high"][0]
    assert 0.9 < table["value"][1:].sum() / table["truth"][1:].sum() < 1.1
    inside = table["truth"].between(table["low"], table["high"])
    assert inside.groupby(pd.qcut(table["value"], 5)).mean().min() > 0.8


def test_an_amount_that_no_column_of_numbers_tells():
    nodes = random_tables(200)[1]
    is_chain, ring = nodes["a"] > 1, pd.DataFrame({"source": nodes["id"], "target": np.roll(nodes["id"], 1)})
    sales = np.where(is_chain, 1e7 + 1e5 * noise(200), np.exp(3 + 2.5 * noise(200)))
    nodes = nodes[["id"]].assign(kind=np.where(is_chain, "chain", "shop"), price=sales)
    assert fit(nl.AutoRegress(), priced(ring, nodes)).metrics["test/r2"] > 0.95


def test_no_answer_is_zero_where_no_known_number_is():
    edges, nodes = random_tables(150)
    nodes["price"] = np.exp(8 + 2 * nodes["a"] + 2 * noise(150))
    table = fit(nl.AutoRegress(), priced(edges, nodes)).predictions
    assert (table["low"] > 0).all() and (table["high"] > 2 * table["low"]).all()


@pytest.mark.parametrize(
    ("values", "bent"),
    [
        (noise(500), False),
        (np.sign(noise(500)), False),
        (np.exp(2 * noise(500)), True),
        (np.sinh(3 * noise(500)), True),
    ],
)
def test_only_long_tails_are_bent_and_the_bend_is_undone(values, bent):
    y = torch.from_numpy(values)
    transform = Transform.fit(y)
    assert bool(transform.knee) == bent
    close(transform.backward(transform.forward(y)), y, 1e-6)


def test_the_conformal_quantile_worked_by_hand():
    """Of 19 errors, a twentieth is no larger than the 18th nine times in ten."""
    assert conformal_quantile(torch.arange(19.0, 0, -1), 0.9) == 18


@pytest.mark.parametrize(
    ("prices", "message"),
    [([1.5, 2.5], "at least 3 numbers"), ([1.5] * 9, "numbers that differ"), (["cheap"] * 9, "not a number")],
)
def test_what_cannot_be_learned_is_refused(prices, message):
    edges, nodes = random_tables(10)
    with pytest.raises(nl.InputError, match=message):
        fit(nl.AutoRegress(), priced(edges, nodes.assign(price=pd.Series(prices))))


def test_a_long_tail_that_is_a_plain_sum_stays_on_its_own_scale():
    edges, nodes = random_tables(200)
    nodes["a"] = nodes["a"].abs().gt(1.6) * 1.0
    nodes["price"] = 100 * nodes["a"] + 3 * nodes["b"] + np.exp(noise(200))
    result = fit(nl.AutoRegress(), priced(edges, nodes))
    assert Transform.fit(torch.tensor(nodes["price"].to_numpy())).knee and not result.info["details"]["log_scale"]
    assert result.metrics["test/r2"] > 0.95
