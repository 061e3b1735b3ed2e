"""Finding keys and times, and asking where they are in doubt."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import nodelight as nl
from nodelight.cli import main
from nodelight.io.database.opening import open_database
from nodelight.io.database.options import DatabaseOptions
from nodelight.io.reader import Reader
from tests.database.shop import as_folder, features, make_shop, read
from tests.helpers import SHARED

DATABASES = SHARED / "databases"
TRUE_LINKS = {
    "chinook": "Album.ArtistId>Artist Customer.SupportRepId>Employee Employee.ReportsTo>Employee "
    "Invoice.CustomerId>Customer InvoiceLine.InvoiceId>Invoice InvoiceLine.TrackId>Track Track.AlbumId>Album "
    "PlaylistTrack.PlaylistId>Playlist PlaylistTrack.TrackId>Track Track.MediaTypeId>MediaType Track.GenreId>Genre",
    "northwind": "employee_territories.employeeID>employees employee_territories.territoryID>territories "
    "employees.reportsTo>employees order_details.orderID>orders order_details.productID>products "
    "orders.customerID>customers orders.employeeID>employees orders.shipVia>shippers products.supplierID>suppliers "
    "products.categoryID>categories territories.regionID>regions",
    "f1": "constructor_results.raceId>races constructor_results.constructorId>constructors races.circuitId>circuits "
    "constructor_standings.raceId>races constructor_standings.constructorId>constructors results.statusId>status "
    "driver_standings.raceId>races driver_standings.driverId>drivers qualifying.raceId>races results.raceId>races "
    "qualifying.driverId>drivers qualifying.constructorId>constructors results.driverId>drivers "
    "results.constructorId>constructors",
    "berka": "account.district_id>district card.disp_id>disp client.district_id>district disp.client_id>client "
    "disp.account_id>account loan.account_id>account order.account_id>account trans.account_id>account",
}
needs_databases = pytest.mark.skipif(not DATABASES.is_dir(), reason="the real databases are absent")


def layout_of(path, **settings):
    options = DatabaseOptions(str(path), **settings)
    with open_database(options, Reader.of(options, {})) as database:
        database.settle(options, None)
        return database.clock.layout


def links_of(layout):
    return {f"{link.table}.{link.name}>{link.parent}" for link in layout.links}


def folder_of(tmp_path, **tables):
    return as_folder({name: pd.DataFrame(columns) for name, columns in tables.items()}, tmp_path / "db")


@needs_databases
@pytest.mark.slow
@pytest.mark.parametrize("name", TRUE_LINKS)
def test_every_true_key_of_a_real_database_is_found_and_no_false_one(name):
    layout = layout_of(DATABASES / name)
    assert links_of(layout) == set(TRUE_LINKS[name].split())
    assert not layout.link_questions and not layout.time_questions


@needs_databases
@pytest.mark.slow
@pytest.mark.parametrize(
    "question",
    [
        {"target": "loan", "examples": str(DATABASES / "berka_questions" / "loan_default.csv.gz")},
        {"target": "account", "forecast": "any(loan)", "horizon": "1y"},
    ],
)
def test_a_loans_final_status_is_never_used(question):
    plan = nl.Database(str(DATABASES / "berka"), **question).read({}).plan
    assert "loan.status" in plan.left_out and not [name for name in plan.features if "status" in name]


def test_inspect_draws_the_schema_with_its_flags(tmp_path, capsys):
    assert not main(["inspect", "--data", "Database", "--data.path", as_folder(make_shop(), tmp_path / "shop")])
    text = capsys.readouterr().out
    assert "+- lines.order_id -> orders.order_id (name and values)" in text and "Time: that of orders." in text
    assert "Key: customer_id. Time: signup_date" in text and "--data.keys" in text and "--data.times" in text


def test_plain_ids_text_codes_and_other_unique_columns(tmp_path):
    rows, codes = np.arange(200), np.array([f"X{index}" for index in range(10)])
    path = folder_of(
        tmp_path,
        users={"id": range(1, 41), "age": range(20, 60)},
        ports={"code": codes, "size": range(10)},
        goods={"id": range(1, 21), "sku": [f"s-{index}" for index in range(20)]},
        trips={
            "id": rows + 1,
            "user_id": rows % 40 + 1,
            "origin": codes[rows % 10],
            "sku": [f"s-{index % 20}" for index in rows],
            "seats": rows % 20 + 1,
            "user_count": rows % 40 + 1,
            "van_id": rows % 7 + 1,
        },
    )
    layout = layout_of(path)
    assert links_of(layout) == {"trips.user_id>users", "trips.origin>ports", "trips.sku>goods"}
    assert not layout.link_questions


@pytest.mark.slow
def test_a_key_of_two_columns_joins_rows_and_gives_them_their_time(tmp_path):
    shop = make_shop()
    orders = shop["orders"].assign(till_no=lambda rows: rows.index % 3, receipt_no=lambda rows: rows.index // 3)
    lines = shop["lines"].merge(orders[["order_id", "till_no", "receipt_no"]]).drop(columns="order_id")
    path = as_folder(shop | {"orders": orders.drop(columns="order_id"), "lines": lines}, tmp_path / "parts")
    assert "lines.till_no+receipt_no>orders" in links_of(layout_of(path))
    name = "total quantity of lines in the last 60 days"
    assert features(read(path))[name].equals(features(read(as_folder(shop, tmp_path / "plain")))[name])


def test_a_doubtful_link_is_a_question_until_keys_answers_it(tmp_path):
    shop = make_shop()
    shop["orders"] = shop["orders"].rename(columns={"customer_id": "party_id"})
    path = as_folder(shop | {"firms": pd.DataFrame({"firm_id": range(1, 121), "size": 3})}, tmp_path / "shop")
    with pytest.raises(nl.InputError, match=r"Does orders.party_id point to customers or firms\? Say --data.keys"):
        read(path)
    assert "number of orders" in read(path, keys="orders.party_id=customers").plan.features


def test_a_doubtful_time_is_a_question_until_times_answers_it(tmp_path):
    shop = make_shop()
    orders = shop["orders"].rename(columns={"order_date": "alpha"})
    orders["beta"] = orders["alpha"] + pd.to_timedelta(orders.index % 9 - 4, "D")
    path = as_folder(shop | {"orders": orders}, tmp_path / "shop")
    with pytest.raises(nl.InputError, match=r"a row of orders was made: alpha or beta\? Say --data.times"):
        read(path)
    assert "orders.beta" in read(path, times="orders.alpha").plan.left_out


def test_two_links_to_the_target_are_a_question(tmp_path):
    shop = make_shop()
    orders = shop["orders"].assign(gift_customer_id=lambda rows: rows["customer_id"].to_numpy()[::-1])
    path = as_folder(shop | {"orders": orders}, tmp_path / "shop")
    with pytest.raises(nl.InputError, match=r"by orders\.customer_id or by orders\.gift_customer_id"):
        read(path)
    assert "number of orders (by gift_customer_id)" in read(path, forecast="any(orders.customer_id)").plan.features


def test_declared_keys_are_taken_whatever_their_names(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db.sqlite")) as connection:
        connection.executescript(
            "CREATE TABLE a (x, y, PRIMARY KEY (y, x)); INSERT INTO a VALUES (1, 1), (1, 2), (2, 1);"
            "CREATE TABLE b (p, q, FOREIGN KEY (p, q) REFERENCES A); INSERT INTO b VALUES (2, 1), (2, 1);"
        )
    assert list(map(str, layout_of(tmp_path / "db.sqlite").links)) == ["b.p+q -> a.y+x"]


@pytest.mark.slow
@pytest.mark.parametrize("form", ["%Y%m%d", "%y%m%d", "%d/%m/%Y", "%Y-%m-%dT%H:%M:%SZ", "%b %d, %Y", "seconds"])
def test_every_way_to_write_a_date_gives_the_same_features(tmp_path, form):
    orders = make_shop()["orders"].assign(order_date=lambda rows: rows["order_date"].dt.normalize())
    dates = orders["order_date"]
    written = dates.to_numpy("datetime64[s]").astype(int) if form == "seconds" else dates.dt.strftime(form)
    plain, other = (
        features(read(as_folder({"orders": rows}, tmp_path / "log"), target="customer_id"))
        for rows in (orders, orders.assign(order_date=written))
    )
    pd.testing.assert_frame_equal(plain, other)


def test_a_time_that_cannot_be_read_is_named(tmp_path):
    shop = make_shop()
    shop["orders"]["order_date"] = shop["orders"]["order_date"].astype(str).mask(shop["orders"].index == 5, "soon")
    with pytest.raises(nl.InputError, match=r'orders\.order_date holds "soon"'):
        read(as_folder(shop, tmp_path / "shop"))


def test_a_citation_takes_the_year_of_the_later_paper(tmp_path):
    random = np.random.default_rng(0)
    citing = random.integers(20, 200, 900)
    cited = (citing * random.random(900)).astype(int)
    papers = {"id": range(200), "year": 2000 + np.arange(200) // 20}
    path = folder_of(tmp_path, papers=papers, citations={"citing": citing, "cited": cited})
    source = read(path, target="papers", forecast="count(citations.cited)", horizon="1y", at=2008)
    expected = np.bincount(cited[citing < 160], minlength=160)
    assert features(source).xs("2008", level=1)["number of citations (by cited)"].tolist() == expected.tolist()
