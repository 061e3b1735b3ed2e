"""A small shop whose customers order at their own rates until they leave."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd

import nodelight as nl

START, DAYS, AT = pd.Timestamp("2023-01-01"), 400, "2023-11-01"
ANY = {"target": "customers", "forecast": "any(orders)", "horizon": "60d", "at": AT}


def make_shop(customers=120, seed=0):
    random = np.random.default_rng(seed)
    joined = random.integers(0, DAYS // 2, customers)
    plan = random.choice(["basic", "plus"], customers)
    active = np.minimum(DAYS - joined, random.exponential(400, customers))
    owner = np.repeat(np.arange(customers), random.poisson(active * random.gamma(2, 0.015, customers)))
    seconds = ((joined[owner] + random.random(len(owner)) * active[owner]) * 86_400).astype(int)
    orders = pd.DataFrame({"customer_id": owner + 1, "order_date": START + pd.to_timedelta(seconds, "s")})
    orders = orders.sort_values("order_date", ignore_index=True)
    orders.insert(0, "order_id", orders.index + 1)
    orders["channel"] = random.choice(["web", "store", "phone"], len(orders))
    products = pd.DataFrame({"product_id": np.arange(1, 31), "price": random.uniform(1, 50, 30).round(2)})
    products["category"] = random.choice(["food", "toys", "tools"], 30)
    lines = pd.DataFrame({"order_id": np.repeat(orders["order_id"], random.integers(1, 4, len(orders))).to_numpy()})
    lines["product_id"], lines["quantity"] = random.integers(1, 31, len(lines)), random.integers(1, 6, len(lines))
    people = pd.DataFrame({"customer_id": np.arange(1, customers + 1), "plan": plan})
    people["signup_date"], people["name"] = START + pd.to_timedelta(joined, "D"), [f"c{i}" for i in range(customers)]
    return {"customers": people, "orders": orders, "lines": lines, "products": products}


def as_folder(tables, folder):
    folder.mkdir(exist_ok=True)
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return str(folder)


def as_sqlite(tables, path):
    with closing(sqlite3.connect(path)) as connection:
        for name, table in tables.items():
            table.to_sql(name, connection, index=False)
    return str(path)


def read(path, **settings):
    """Return the forecast's tables, with the shop's usual question unless the settings change it."""
    return nl.Database(path, **ANY | settings).read({})


def features(source):
    """Return every example's features in the unit of the data, by id and date."""
    index = pd.MultiIndex.from_arrays([source.nodes.ids, source.written(source.examples.dates)])
    columns = zip(source.plan.features.items(), source.nodes.matrix.T)
    return pd.DataFrame({name: scaling.backward(values) for (name, scaling), values in columns}, index)
