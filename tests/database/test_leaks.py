"""Nothing dated at or after an example's date reaches it, and columns that were filled in later are left out."""

import numpy as np
import pandas as pd
import pytest

import nodelight as nl
from tests.database.shop import ANY, AT, as_folder, features, make_shop, read


def with_another_future(shop, date, seed):
    """Change, delete and add rows from the date on, in every table that has times."""
    random, (customers, orders, lines, products) = np.random.default_rng(seed), (t.copy() for t in shop.values())
    late = orders["order_date"] >= date
    orders.loc[late, "customer_id"] = random.integers(1, 200, late.sum())
    orders.loc[late, "channel"] = random.choice(["app", "web"], late.sum())
    orders.loc[late, "order_date"] = date + pd.to_timedelta(random.integers(0, 2, late.sum()) * 9, "D")
    theirs = lines["order_id"].isin(orders.loc[late, "order_id"])
    lines["quantity"] = lines["quantity"].astype(object).mask(theirs, random.choice(["many", "1e9", "-4"]))
    orders = orders[~late | (random.random(len(orders)) < 0.5)]  # Their lines stay behind.
    added = orders.sample(300, replace=True, random_state=seed).assign(order_date=date)
    added["order_id"] = np.r_[added["order_id"][:20], 10**6 + np.arange(280)]
    lines = pd.concat([lines, pd.DataFrame({"order_id": added["order_id"][20:], "product_id": 1, "quantity": 99})])
    joining = pd.DataFrame({"customer_id": 1000 + np.arange(400), "plan": "gold", "signup_date": date})
    tables = pd.concat([customers, joining]), pd.concat([orders, added]), lines, products
    return {name: table.sample(frac=1, random_state=seed) for name, table in zip(shop, tables)}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_no_row_from_the_date_on_changes_what_a_method_is_given(tmp_path, seed):
    shop, forecast = make_shop(seed=seed), ["any(orders)", "sum(lines.quantity*products.price)", "count(lines)"][seed]
    other = with_another_future(shop, pd.Timestamp(AT), seed)
    first, second = (read(as_folder(tables, tmp_path / "shop"), forecast=forecast) for tables in (shop, other))
    pd.testing.assert_frame_equal(features(first), features(second), check_exact=True)
    assert np.array_equal(first.nodes.matrix, second.nodes.matrix) and first.columns == second.columns
    assert first.nodes.target.values.equals(second.nodes.target.values)
    assert np.array_equal(first.past.rates, second.past.rates)


@pytest.mark.slow
def test_no_row_from_the_date_on_changes_a_prediction_but_an_earlier_one_does(tmp_path):
    shop = make_shop()
    futures = [shop, with_another_future(shop, pd.Timestamp(AT), 0)]
    futures.append(shop | {"orders": shop["orders"].drop(shop["orders"].query("order_date < @AT").index[-1])})
    same, other, earlier = (
        nl.fit(nl.AutoClassify(), nl.Database(as_folder(tables, tmp_path / "shop"), **ANY)).predictions
        for tables in futures
    )
    assert same.equals(other) and not same.equals(earlier)


def test_each_of_the_users_examples_sees_only_what_came_before_its_own_date(tmp_path):
    shop, date = make_shop(), pd.Timestamp("2023-09-01 13:30")
    examples = pd.DataFrame({"id": np.tile(np.arange(1, 101), 3), "label": np.arange(300) % 2})
    examples["date"] = np.repeat([pd.Timestamp("2023-08-01"), date, pd.Timestamp("2023-12-01")], 100)
    examples["split"] = np.repeat(["train", "test", "test"], 100)
    other = with_another_future(shop, date, 0) | {"customers": shop["customers"]}
    other["orders"] = other["orders"].sort_values("order_date").drop_duplicates("order_id")
    first, second = (
        nl.Database(as_folder(tables, tmp_path / "shop"), "customers", examples=examples).read({}).nodes.matrix
        for tables in (shop, other)
    )
    assert np.array_equal(first[:200], second[:200]) and not np.array_equal(first[200:], second[200:])


@pytest.mark.slow
@pytest.mark.parametrize("at", [None, AT])
@pytest.mark.parametrize("is_dated", [True, False])
def test_columns_that_were_filled_in_later_are_left_out_and_named(tmp_path, at, is_dated):
    shop = make_shop(300)
    orders, customers = shop["orders"], shop["customers"].drop(columns=[] if is_dated else "signup_date")
    own, ids = orders.groupby("customer_id"), customers["customer_id"]
    end = pd.Timestamp(at or "2024-02-05")
    lately = orders[orders["order_date"].between(end - pd.Timedelta("60D"), end)]
    late = {
        "last_order_date": ids.map(own["order_date"].max()),
        "seen": ids.map(own["order_date"].max()).fillna(pd.Timestamp("2023-01-01")),
        "purchases": ids.map(own.size()).fillna(0),
        "segment": np.where(ids.isin(lately["customer_id"]), "warm", "cold"),
        "is_active": ids % 2,
    }
    shipped = orders["order_date"] + pd.Timedelta("3D")
    orders = orders.assign(shipped_date=shipped, status=np.where(orders.index % 3, "done", "returned"))
    tables = shop | {"customers": customers.assign(**late, age=20 + ids % 50), "orders": orders}
    source = read(as_folder(tables, tmp_path / "shop"), at=at)
    expected = {f"customers.{name}" for name in late} | {"orders.shipped_date", "orders.status"}
    assert set(source.plan.left_out) == expected
    assert all(any(f"Left out {name}:" in note for note in source.notes) for name in expected)
    assert not [name for name in source.plan.features for column in (*late, "shipped", "status") if column in name]
    assert "age" in source.plan.features


def test_use_keeps_a_column_and_an_ignored_one_reaches_nothing(tmp_path):
    shop = make_shop()
    shop["orders"]["status"] = np.where(shop["orders"].index % 3, "done", "returned")
    source = read(as_folder(shop, tmp_path / "shop"), use="orders.status", ignore=["channel", "customers.name"])
    assert "share of orders whose status is done" in source.plan.features
    assert "web" not in f"{source.columns} {source.notes}" and source.nodes.names is None


def test_an_undated_table_that_gives_the_answer_away_is_left_out(tmp_path):
    shop = make_shop(300)
    buyers = shop["orders"].query("'2023-09-02' <= order_date < @AT")["customer_id"].unique()
    source = read(as_folder(shop | {"vouchers": pd.DataFrame({"customer_id": np.repeat(buyers, 2)})}, tmp_path / "s"))
    assert list(source.plan.left_out) == ["vouchers"] and "number of vouchers" not in source.plan.features


def test_totals_in_a_table_of_their_own_are_left_out(tmp_path):
    shop = make_shop(300)
    summary = shop["orders"].groupby("customer_id", as_index=False).agg(visits=("order_id", "size"))
    summary["lifetime_value"] = np.arange(len(summary)) % 17
    left_out = read(as_folder(shop | {"summary": summary}, tmp_path / "shop")).plan.left_out
    assert {"summary.visits", "summary.lifetime_value"} <= set(left_out)


def test_a_link_to_a_list_of_states_is_not_followed(tmp_path):
    shop, states = make_shop(), pd.DataFrame({"status_id": [1, 2, 3], "title": ["open", "open", "closed"]})
    linked = {name: shop[name].assign(status_id=shop[name].index % 3 + 1) for name in ("customers", "orders")}
    plan = read(as_folder(shop | linked | {"statuses": states}, tmp_path / "shop")).plan
    assert set(plan.left_out) == {"customers.status_id", "orders.status_id"}
    assert not [name for name in plan.features if "status" in name]


def test_rare_late_dates_late_numbers_and_states_under_other_names_are_left_out(tmp_path):
    shop = make_shop(300)
    orders = shop["orders"]
    orders["voided"] = (orders["order_date"] + pd.Timedelta("9D")).where(orders.index % 300 == 0)
    orders["stars"] = (orders["order_id"] % 5).where(orders["order_date"] < "2024-01-20")
    orders["state"] = np.where(orders.index % 3, "delivered", "lost")
    shop["customers"]["state"] = np.where(shop["customers"].index % 3, "Ohio", "Utah")
    left_out = read(as_folder(shop, tmp_path / "shop"), at=None).plan.left_out
    assert set(left_out) == {"orders.voided", "orders.stars", "orders.state"}
