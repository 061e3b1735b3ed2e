"""Forecasts: their features and answers against pandas, and their runs."""

import json

import numpy as np
import pandas as pd
import pytest

import nodelight as nl
from nodelight.cli import main
from nodelight.estimators.forecast.intervals import fit_intervals, interval_ends
from nodelight.io.database.question import Span
from nodelight.io.graph_tables import TEST, TRAIN
from tests.database.shop import ANY, AT, as_folder, as_sqlite, features, make_shop, read

SPEND = "sum(lines.quantity*products.price)"


@pytest.fixture(scope="module")
def shop():
    return make_shop()


@pytest.fixture(scope="module")
def folder(shop, tmp_path_factory):
    return as_folder(shop, tmp_path_factory.mktemp("data") / "shop")


@pytest.fixture(scope="module")
def spend(folder):
    return read(folder, forecast=SPEND)


@pytest.fixture(scope="module")
def sales(shop):
    rows = shop["lines"].merge(shop["orders"]).merge(shop["products"])
    return rows.assign(amount=rows["quantity"] * rows["price"], id=rows["customer_id"].astype(str))


def test_features_are_what_their_names_say(spend, sales):
    table = features(spend)
    for date in table.index.levels[1][[-1, -3]]:
        found, day = table.xs(date, level=1), pd.Timestamp(date)
        before = sales[sales["order_date"] < day]
        lately, orders = before[before["order_date"] >= day - pd.Timedelta("60D")], before.drop_duplicates("order_id")
        days = before["order_date"].dt.normalize()
        recent = before[days.groupby(before["id"]).rank(method="dense", ascending=False) <= 5]
        totals = {
            "number of orders in the last 60 days": lately.groupby("id")["order_id"].nunique(),
            "number of lines": before.groupby("id").size(),
            "total quantity × price of lines in the last 60 days": lately.groupby("id")["amount"].sum(),
            "number of different product_id in lines": before.groupby("id")["product_id"].nunique(),
        }
        others = {
            "days since the last order": (day - before.groupby("id")["order_date"].max()) / pd.Timedelta("1D"),
            "highest product's price of lines": before.groupby("id")["price"].max(),
            "mean quantity of lines on their last 5 dates": recent.groupby("id")["quantity"].mean(),
            "share of orders whose channel is web": (orders["channel"] == "web").groupby(orders["id"]).mean(),
        }
        for name, values in (totals | others).items():
            expected = values.reindex(found.index, fill_value=0 if name in totals else np.nan)
            np.testing.assert_allclose(found[name], expected, rtol=1e-3, atol=1e-3, err_msg=name)


def test_answers_cover_the_horizon_from_its_date(spend, sales):
    examples, numbers = spend.examples, spend.nodes.target.numbers()
    for date in np.unique(examples.dates[examples.num_asked :]):
        day, rows = pd.Timestamp(date, unit="s"), examples.dates == date
        inside = sales[sales["order_date"].between(day, day + pd.Timedelta("60D"), inclusive="left")]
        expected = inside.groupby("id")["amount"].sum().reindex(examples.ids[rows], fill_value=0)
        np.testing.assert_allclose(numbers[rows], expected, atol=1e-6)


def test_the_test_is_the_last_horizon_and_no_training_horizon_reaches_it(spend):
    dates, parts, at = spend.examples.dates, spend.examples.parts, pd.Timestamp(AT).timestamp()
    assert set(dates[parts == TEST]) == {at - 60 * 86_400}
    assert dates[parts == TRAIN].max() == at - 120 * 86_400


def test_a_row_at_the_date_itself_is_in_the_horizon_and_not_in_the_past(tmp_path):
    years = pd.DataFrame([(who, year) for who in range(6) for year in range(2000, 2012, who + 1)])
    path = as_folder({"papers": years.set_axis(["author", "year"], axis=1)}, tmp_path / "papers")
    source = read(path, target="author", forecast="count(papers)", horizon="1y", at=2010)
    table = features(source).assign(answer=source.nodes.target.numbers())
    assert table.loc[("0", "2010"), "number of papers"] == 10
    assert table.loc[("2", "2009"), ["number of papers", "answer"]].tolist() == [3, 1]  # 2000, 2003, 2006; and 2009


def test_months_follow_the_calendar():
    dates = pd.to_datetime(["2024-03-31", "2024-01-01"]).to_numpy("datetime64[s]").astype(float)
    earlier = Span.parse("1mo").after(dates, -1).astype("datetime64[s]").astype("datetime64[D]")
    assert earlier.astype(str).tolist() == ["2024-02-29", "2023-12-01"]


def test_a_mean_has_no_answer_where_there_are_no_rows(folder):
    source = read(folder, forecast="mean(lines.quantity)")
    assert source.nodes.target.numbers()[source.examples.num_asked :].min() >= 1


def test_one_log_alone_answers_for_those_seen_by_the_date(shop, tmp_path):
    orders = shop["orders"].assign(customer_id=shop["orders"]["customer_id"].where(shop["orders"].index % 9 > 0))
    orders.to_csv(tmp_path / "orders.csv", index=False)
    source = read(str(tmp_path / "orders.csv"), target="customer_id", at="2023-06-01", horizon="30d")
    seen = orders.loc[orders["order_date"] < "2023-06-01", "customer_id"].dropna().astype(int)
    assert source.nodes.ids[: source.examples.num_asked].tolist() == [str(id) for id in sorted(set(seen))]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"horizon": "200d"}, "too long for the history of orders"),
        ({"horizon": "soon"}, "takes a span such as"),
        ({"horizon": None}, "how far ahead"),
        ({"at": "tomorrow"}, "not a date"),
        ({"at": "2001-01-01"}, "no dated rows before 2001-01-01 in customers, orders"),
        ({"forecast": "max(orders)"}, r"takes any\(TABLE\)"),
        ({"forecast": "sum(lines.quantity+1)"}, "no table|no column"),
        ({"forecast": "sum(orders.channel)"}, "is not a number"),
        ({"forecast": "any(products)"}, "No key leads from products to customers"),
        ({"keys": "orders.customer_id=none"}, "No key leads from orders to customers"),
        ({"times": "orders=none"}, "orders have no times"),
        ({"target": "people"}, "no table or key column"),
        ({"label": "plan"}, "not both"),
        ({"use": "orders.chanel"}, r"no column .* Choose from: orders\.channel"),
        ({"ignore": "nothing"}, "no column in shop"),
    ],
)
def test_mistakes_are_named(folder, settings, message):
    with pytest.raises(nl.InputError, match=message):
        read(folder, **settings)


def test_an_empty_table_and_a_repeated_key_are_named(shop, tmp_path):
    with pytest.raises(nl.InputError, match="orders has no rows"):
        read(as_folder(shop | {"orders": shop["orders"][:0]}, tmp_path / "empty"))
    twice = pd.concat([shop["customers"], shop["customers"][6:7]])
    with pytest.raises(nl.InputError, match='customer_id is "7" on several rows'):
        read(as_folder(shop | {"customers": twice}, tmp_path / "twice"))


def test_the_wrong_method_is_told_the_right_one(folder):
    with pytest.raises(nl.InputError, match="say --model AutoClassify"):
        nl.fit(nl.AutoRegress(), nl.Database(folder, **ANY))


@pytest.mark.slow
def test_a_run_is_tested_reported_and_applied_to_next_months_database(tmp_path):
    shop, out = make_shop(500), tmp_path / "run"
    early = shop | {"orders": shop["orders"].query("order_date < @AT")}
    question = ["--data.target", "customers", "--data.forecast", "any(orders)", "--data.horizon", "60d"]
    path = as_sqlite(early, tmp_path / "shop.sqlite")
    assert not main(
        ["fit", "--model", "AutoClassify", "--data", "Database", "--data.path", path, *question, "--out", str(out)]
    )
    table, metrics = pd.read_csv(out / "predictions.csv"), json.loads((out / "metrics.json").read_text())
    assert table["id"].tolist() == list(range(1, 501)) and set(table["date"]) == {AT}
    assert list(table) == ["id", "name", "date", "label", "confidence", "p_false", "p_true"]
    assert metrics["test/auc"] > max(
        0.7, metrics["test/baseline_last_auc"], metrics["test/baseline_recency_auc"] - 0.02
    )
    assert metrics["test/ece"] < 0.1
    assert (
        "order" in pd.read_csv(out / "importance.csv")["column"][0]
        or "line" in pd.read_csv(out / "importance.csv")["column"][0]
    )
    page = (out / "report.html").read_text()
    assert all(f'id="{part}"' in page for part in ("top", "over-time", "schema", "comparison"))
    first = nl.load(out).explain(table["id"][table["p_true"].idxmax()]).iloc[0]
    assert (
        first["weight"] > 0 and ("order" in first["reason"] or "line" in first["reason"]) and " = " in first["reason"]
    )

    assert not main(["predict", "--ckpt_path", str(out), "--out", str(tmp_path / "again")])
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "again" / "predictions.csv"), table)
    later = as_folder(shop, tmp_path / "later")
    assert not main(["test", "--ckpt_path", str(out), "--data.path", later, "--out", str(tmp_path / "next")])
    assert set(pd.read_csv(tmp_path / "next" / "predictions.csv")["date"]) == {"2024-02-05"}
    assert json.loads((tmp_path / "next" / "metrics.json").read_text())["test/auc"] > 0.7


@pytest.mark.slow
def test_a_sum_has_intervals_that_hold_on_the_later_period(tmp_path):
    path = as_folder(make_shop(500), tmp_path / "shop")
    result = nl.fit(nl.AutoRegress(), nl.Database(path, **ANY | {"forecast": SPEND}), out=tmp_path / "run")
    assert 0.85 < result.metrics["test/coverage"] < 0.97 and 0.8 < result.metrics["test/total_ratio"] < 1.25
    assert result.metrics["test/r2"] > max(0.1, result.metrics["test/baseline_last_r2"])
    assert (result.predictions["low"] >= 0).all()


def own_examples(shop):
    orders, rows = shop["orders"], []
    for day in pd.date_range("2023-04-01", "2023-12-01", freq="30D"):
        ids = shop["customers"].query("signup_date < @day")["customer_id"]
        soon = orders[orders["order_date"].between(day, day + pd.Timedelta("30D"))]
        rows.append(pd.DataFrame({"customer_id": ids, "date": day, "label": ids.isin(soon["customer_id"]).astype(int)}))
    return pd.concat(rows, ignore_index=True)


@pytest.mark.slow
def test_the_users_test_labels_change_no_prediction(shop, folder):
    examples = own_examples(shop).assign(split=lambda rows: np.where(rows["date"] < "2023-10-01", "train", "test"))
    flipped = examples.assign(label=(examples["label"] + (examples["split"] == "test")) % 2)
    first, second = (nl.fit(nl.AutoClassify(), nl.Database(folder, examples=rows)) for rows in (examples, flipped))
    assert (
        first.predictions[["id", "date"]].to_numpy().tolist()
        == examples[["customer_id", "date"]].astype(str).to_numpy().tolist()
    )
    assert first.predictions["p_1"].equals(second.predictions["p_1"])
    assert (
        first.metrics["test/auc"] == pytest.approx(1 - second.metrics["test/auc"]) and first.metrics["test/auc"] > 0.6
    )


def test_examples_that_lie_in_the_folder_are_no_table_and_their_latest_are_the_test(shop, tmp_path):
    path = as_folder(shop | {"asked": own_examples(shop)}, tmp_path / "shop")
    source = nl.Database(path, "customers", examples=f"{path}/asked.csv").read({})
    assert not any("asked" in name for name in source.plan.features) and source.plan.horizon == "30 days"
    dates, parts = source.examples.dates, source.examples.parts
    assert dates[parts == TRAIN].max() < dates[parts == TEST].min() and 0.1 < (parts == TEST).mean() < 0.35


@pytest.mark.slow
def test_a_few_targets_and_several_classes_are_forecast(shop, tmp_path):
    orders = shop["orders"].assign(till=lambda rows: rows["customer_id"] % 3)
    path = as_folder({"orders": orders}, tmp_path / "log")
    counts = nl.fit(nl.AutoRegress(), nl.Database(path, "till", forecast="count(orders)", horizon="2w"))
    assert len(counts.predictions) == 3 and 0.5 < counts.metrics["test/total_ratio"] < 2
    examples = own_examples(shop)
    plans = examples["customer_id"].map(shop["customers"].set_index("customer_id")["plan"])
    examples["label"] = (plans + examples["label"].astype(str)).where(examples["date"] < "2023-11-15")
    data = nl.Database(as_folder(shop, tmp_path / "shop"), examples=examples, use="plan")
    answers = nl.fit(nl.AutoClassify(), data).predictions
    assert (answers["label"].str[:-1] == plans).mean() > 0.95


def test_a_stray_cell_in_a_summed_column_is_named_even_outside_the_sample(shop, tmp_path, monkeypatch):
    monkeypatch.setattr("nodelight.io.database.features.prepared.SAMPLE_ROWS", 20)
    lines = shop["lines"].assign(quantity=lambda rows: rows["quantity"].astype(str).mask(rows.index == 3, "#N/A?"))
    with pytest.raises(nl.InputError, match=r'lines\.quantity holds "#N/A\?"'):
        read(as_folder(shop | {"lines": lines}, tmp_path / "shop"), forecast=SPEND)


@pytest.mark.parametrize("share_of_zeros", [0, 0.4])
def test_intervals_hold_nine_in_ten_also_where_many_numbers_are_zero(share_of_zeros):
    random = np.random.default_rng(0)
    values = random.uniform(1, 50, 40_000)
    y = values * random.gamma(3, 1 / 3, len(values)) * (random.random(len(values)) >= share_of_zeros)
    intervals = fit_intervals(values[::2], y[::2], values[::2] + 10, np.ones(20_000), floor=0)
    low, high = interval_ends(intervals, values[1::2], values[1::2] + 10).T
    assert ((low <= y[1::2]) & (y[1::2] <= high)).mean() == pytest.approx(0.9, abs=0.015)
