"""Every kind of source gives the same examples, is only read, and keeps its password.

The tests on PostgreSQL use the server at NODELIGHT_TEST_POSTGRES, a URL with a password, and skip without one.
"""

import os
import socket
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nodelight as nl
from nodelight.cli import main
from nodelight.io.database import sources
from nodelight.urls import without_password
from tests.database.shop import ANY, as_folder, as_sqlite, make_shop, read

SPEND = "sum(lines.quantity*products.price)"


@pytest.fixture(scope="module")
def shop():
    shop = make_shop()
    shop["customers"]["wants_mail"] = shop["customers"].index % 3 == 0
    return shop


@pytest.fixture(scope="module")
def expected(shop, tmp_path_factory):
    return read(as_folder(shop, tmp_path_factory.mktemp("data") / "shop"), forecast=SPEND)


def assert_same(found, expected):
    assert list(found.plan.features) == list(expected.plan.features) and found.nodes.ids.equals(expected.nodes.ids)
    assert np.array_equal(found.nodes.matrix, expected.nodes.matrix)
    assert found.nodes.target.values.equals(expected.nodes.target.values)


@pytest.mark.slow
def test_sqlite_is_read_alike_and_left_as_it_was(shop, expected, tmp_path):
    path = Path(as_sqlite(shop, tmp_path / "a shop #1.db"))
    before = path.read_bytes()
    assert_same(read(str(path), forecast=SPEND), expected)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


@pytest.mark.slow
def test_a_workbook_is_read_alike(shop, expected, tmp_path):
    with pd.ExcelWriter(tmp_path / "shop.xlsx") as book:
        for name, table in shop.items():
            table.to_excel(book, sheet_name=name, index=False)
    assert_same(read(str(tmp_path / "shop.xlsx"), forecast=SPEND), expected)


@pytest.mark.parametrize("min_streamed_bytes", [0, 2**30])
def test_small_and_large_files_are_read_alike(shop, expected, tmp_path, monkeypatch, min_streamed_bytes):
    monkeypatch.setattr(sources, "MIN_STREAMED_BYTES", min_streamed_bytes)
    folder = tmp_path / "shop [1]"
    folder.mkdir()
    shop["customers"].to_csv(folder / "customers.tsv", sep="\t", index=False)
    shop["orders"].to_parquet(folder / "orders.parquet")
    shop["lines"].astype(float).to_csv(folder / "lines.csv.gz")
    shop["products"].to_csv(folder / "products.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    assert_same(read(str(folder), forecast=SPEND), expected)


def test_names_and_values_stay_text(shop, expected, tmp_path):
    table, column, value = 'orders"; DROP TABLE t0; --', "chan'nel\" {0} $1 ?", "w'eb\") --"
    orders = shop["orders"].replace({"channel": {"web": value}}).rename(columns={"channel": column})
    tables = {name: shop[name] for name in ("customers", "lines", "products")} | {table: orders}
    found = read(as_sqlite(tables, tmp_path / "shop.db"), forecast=SPEND)
    assert f"share of {table} whose {column} is {value}" in found.plan.features
    assert found.nodes.matrix.shape == expected.nodes.matrix.shape


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://ann:p%40ss@host:5432/shop", "postgresql://ann@host:5432/shop"),
        ("postgresql://ann:a@b/c:d@host/shop", "postgresql://ann@host/shop"),
        (
            "postgresql://host:5432/shop?user=ann&password=secret&x=1",
            "postgresql://host:5432/shop?user=ann&password=&x=1",
        ),
        ("postgresql://host:5432/shop?password=se@cret", "postgresql://host:5432/shop?password="),
        ("postgresql://ann@host:5432/shop", "postgresql://ann@host:5432/shop"),
    ],
)
def test_the_settings_hold_no_password(url, shown):
    data = nl.Database(url)
    assert without_password(url) == data.spec()["init_args"]["path"] == shown and shown in repr(data)


def test_a_refused_connection_is_named_without_the_password():
    pytest.importorskip("sqlalchemy")
    pytest.importorskip("psycopg")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # It never listens, so the port refuses.
        with pytest.raises(nl.InputError, match=r"postgresql://ann@127.* cannot be read: .*refused") as error:
            read(f"postgresql://ann:hush-hush@127.0.0.1:{closed.getsockname()[1]}/shop")
    assert "hush" not in str(error.value)


@pytest.fixture
def server(shop):
    """The URL of a new database on the test server, which holds the shop with its keys declared."""
    if not (url := os.environ.get("NODELIGHT_TEST_POSTGRES")):
        pytest.skip("NODELIGHT_TEST_POSTGRES names no server")
    sqlalchemy = pytest.importorskip("sqlalchemy")
    address, name = sqlalchemy.make_url(url), f"shop_{uuid.uuid4().hex}"

    def connect(database):
        own = address.set(drivername="postgresql+psycopg", database=database)
        return sqlalchemy.create_engine(own, poolclass=sqlalchemy.NullPool, isolation_level="AUTOCOMMIT").connect()

    with connect(address.database) as admin:
        admin.exec_driver_sql(f"CREATE DATABASE {name}")
        try:
            with connect(name) as connection:
                for table, rows in shop.items():
                    rows.sample(frac=1, random_state=0).to_sql(table, connection, index=False)
                connection.exec_driver_sql(
                    "ALTER TABLE customers ADD PRIMARY KEY (customer_id);"
                    "ALTER TABLE orders ADD FOREIGN KEY (customer_id) REFERENCES customers;"
                    "ALTER TABLE products ALTER price TYPE numeric(8, 2)"
                )
            yield address.set(database=name)
        finally:
            admin.exec_driver_sql(f"DROP DATABASE {name}")


@pytest.mark.slow
def test_postgresql_gives_the_same_answers_and_its_password_is_in_no_output(server, shop, tmp_path, capfd, monkeypatch):
    question = [part for name, value in ANY.items() for part in (f"--data.{name}", value)]
    paths = [server.render_as_string(False), as_folder(shop, tmp_path / "shop"), as_sqlite(shop, tmp_path / "s.db")]
    for index, path in enumerate(paths):
        source = ["--data", "Database", "--data.path", path, *question]
        command = ["fit", "--model", "AutoClassify", *source, "--out", str(tmp_path / "runs" / str(index))]
        monkeypatch.setattr("sys.argv", ["nodelight", *command, *(["--wandb", "shop"] if not index else [])])
        assert not main()
    assert main(["inspect", "--data", "Database", "--data.paht", paths[0]])
    assert len({(run / "predictions.csv").read_text() for run in (tmp_path / "runs").iterdir()}) == 1
    again = ["predict", "--ckpt_path", str(tmp_path / "runs" / "0"), "--out", str(tmp_path / "runs" / "again")]
    assert main(again) and not main([*again, "--data.path", paths[0], "--data.at", ANY["at"]])
    printed = "".join(capfd.readouterr())
    assert "customers.customer_id (declared)" in printed and "give the whole URL" in printed
    files = [file.read_bytes() for file in (tmp_path / "runs").rglob("*") if file.is_file()]
    assert not any(server.password.encode() in content for content in [printed.encode(), *files])
