import io

import numpy as np
import pandas as pd
import pytest

import nodelight as nl
from nodelight.estimators.links import ranker
from nodelight.estimators.links.forecast import calibration, forecast_from, with_range
from nodelight.tasks.links import suggestions
from tests.helpers import fit
from tests.methods.auto_link.graphs import letters, shop


def on_their_shelf(table):
    return table["source"].astype(int) % 10 == table["target"].astype(int) % 10


@pytest.fixture(scope="module")
def with_new_items(tmp_path_factory):
    edges, items = shop()
    return fit(nl.AutoLink(30), nl.Files(edges.query("item < 180"), items), out=tmp_path_factory.mktemp("shop") / "run")


@pytest.mark.slow
@pytest.mark.parametrize("exact_pairs", [0, 10**6])
def test_every_user_gets_the_list_that_they_would_alone(with_new_items, exact_pairs, cli, monkeypatch):
    monkeypatch.setattr(ranker, "MAX_EXACT_PAIRS", exact_pairs)
    monkeypatch.setattr(suggestions, "BLOCK_ROWS", 200)
    table = pd.read_csv(
        io.StringIO(cli(f"links {with_new_items.folder} --each 5")), dtype={"source": str, "target": str}
    )
    assert table["source"].value_counts().to_dict() == dict.fromkeys(map(str, range(150)), 5)
    assert set(table["source_type"]) == {"user"} and on_their_shelf(table).all()
    pd.testing.assert_frame_equal(table, with_new_items.links(each=5), check_dtype=False)
    for user in ("0", "77"):
        alone = with_new_items.links(5, node=f"user:{user}")
        np.testing.assert_allclose(table.query("source == @user")["score"], alone["score"], rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"num_features": 0}])
def test_on_one_kind_of_node_the_candidates_hold_the_best(options, monkeypatch):
    result = fit(nl.AutoLink(30), nl.Planted(300, 10, **options))
    exact = result.links(each=3)
    monkeypatch.setattr(ranker, "MAX_EXACT_PAIRS", 0)
    assert np.isclose(result.links(each=3)["score"], exact["score"]).mean() > 0.9


@pytest.mark.slow
def test_new_items_compete_by_their_columns(with_new_items):
    table = with_new_items.links(each=5)
    new = table[table["target"].astype(int) >= 180]
    assert len(new) > 0.1 * len(table) and on_their_shelf(new).all()
    assert new["reason"].str.fullmatch(r"item:\d+ has no links yet, so its columns decide: .*shelf = shelf \d\)").all()


@pytest.mark.slow
def test_a_saved_run_ranks_a_grown_graph(with_new_items, cli, refused):
    edges, items = shop(users=170, items=220)
    edges.query("item < 210").to_csv("edges.csv", index=False)
    items.to_csv("items.csv", index=False)
    files = "--data Files --data.edges edges.csv --data.nodes items.csv"
    cli(f"predict --ckpt_path {with_new_items.folder} {files} --out grown")
    loaded = nl.load("grown")
    pd.testing.assert_frame_equal(
        loaded.links(1000), pd.read_csv("grown/links.csv", dtype={"source": str, "target": str}), check_dtype=False
    )
    table = loaded.links(each=5)
    assert table["source"].nunique() == 170 and on_their_shelf(table).mean() > 0.98
    assert (table["target"].astype(int) >= 210).any() and loaded.method.state["trees"] is not None


@pytest.mark.slow
def test_a_model_of_a_log_refuses_a_graph_with_no_times():
    log = letters(400)[0]
    with pytest.raises(nl.InputError, match="times"):
        fit(nl.AutoLink(5), nl.Files(log)).predict(nl.Files(log[:300].drop(columns="time")))


@pytest.mark.slow
def test_a_pair_that_was_rated_0_is_never_suggested():
    edges = shop(60, 60)[0].assign(weight=1)
    edges.loc[::7, "weight"] = 0
    fit(nl.AutoLink(10), nl.Files(edges), out="run")
    loaded, disliked = nl.load("run"), edges[::7].astype(str).set_axis(["source", "target", "weight"], axis=1)
    for table in (
        pd.read_csv("run/links.csv", dtype=str),
        loaded.links(2000),
        loaded.links(each=9),
        loaded.links(99, "user:0"),
    ):
        assert len(table) and table.merge(disliked).empty
    assert (loaded.links(pairs=disliked)["score"] == 0).all() and len(loaded.links(each=9)) == 9 * 60


@pytest.mark.slow
def test_repeats_ranks_the_pairs_that_are_still_writing():
    log, active = letters()
    fit(nl.AutoLink(30, repeats=True), nl.Files(log, link_holdout=0.1, holdout_by="time"), out="run", report=True)
    loaded = nl.load("run")
    table = loaded.links(30)
    assert {frozenset(pair) for pair in table[["source", "target"]].astype(int).to_numpy().tolist()} == set(
        map(frozenset, active)
    )
    assert table["reason"].str.match(r"linked \d+ times, most recently").all() and table["score"].min() > 0.5
    assert loaded.metrics["link/precision_100"] >= 0.3 and "recent_pairs/ap" in loaded.metrics
    with pytest.raises(nl.InputError, match="times"):
        fit(nl.AutoLink(repeats=True), nl.Files(log.drop(columns="time")))


def test_a_forecast_is_scaled_to_what_came_true_before():
    odds = np.linspace(1, 3, 100)
    forecast = with_range(forecast_from(odds * calibration(odds, [10, 40]), True, 0.2, None), [10, 40])
    assert forecast.expected == pytest.approx(20.5 / 1.01) and str(forecast).startswith(
        "Expect 8 to 32 of the first 100"
    )


@pytest.mark.slow
def test_a_log_of_noise_is_forecast_as_noise():
    pairs = np.random.default_rng(0).integers(300, size=(1500, 2))
    log = pd.DataFrame(pairs, columns=["source", "target"]).assign(time=range(1500))
    forecast = fit(nl.AutoLink(40), nl.Files(log)).info["details"]["forecast"]
    assert len(forecast["earlier"]) == 2 and forecast["low"] == 0 and forecast["expected"] < 4


@pytest.mark.slow
def test_on_two_kinds_the_rival_rules_can_score():
    metrics = fit(nl.AutoLink(10), nl.Files(shop()[0], link_holdout=0.2)).metrics
    assert metrics["item_to_item/auc"] > 0.9 and metrics["item_to_item/precision_100"] > 0
    assert "popularity/auc" in metrics and "adamic_adar/auc" not in metrics


def test_a_table_alone_links_its_most_similar_rows():
    nodes = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4)) + 9 * np.eye(4)[np.arange(60) % 4]).add_prefix(
        "x"
    )
    table = fit(nl.AutoLink(), nl.Files(nodes=nodes.assign(id=range(60)))).links(40)
    assert (table["source"].astype(int) % 4 == table["target"].astype(int) % 4).all() and table["score"].nunique() > 20


@pytest.mark.slow
def test_a_log_of_single_baskets_keeps_its_times():
    edges = shop()[0]
    details = fit(nl.AutoLink(10), nl.Files(edges.assign(time=edges["user"]))).info["details"]
    assert details["uses_time"] and details["forecast"]["earlier"] == [0, 0] and details["forecast"]["expected"] < 1
