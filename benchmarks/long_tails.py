"""AutoRegress on what the retail database's customers spend in the next 90 days, beside past spend times a constant.

Each customer is a row of past figures, linked to the five who bought the most similar products. The rows of the test
part are scored. March and June guided the design, and September did not.
"""

import argparse
import logging

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.metrics import r2_score
from sklearn.neighbors import kneighbors_graph

import nodelight as nl
from benchmarks.common import ROOT, publish, table

HORIZON = pd.Timedelta("90D")


def customers(orders, date):
    """Return the edges, and each customer's past and coming spend."""
    dates = orders["InvoiceDate"]
    past, coming = orders[dates < date], orders[(dates >= date) & (dates < date + HORIZON)]
    each = past.groupby("CustomerID")
    columns = {
        "past_spend": each["spend"].sum(),
        "recent_spend": past[past["InvoiceDate"] >= date - HORIZON].groupby("CustomerID")["spend"].sum(),
        "orders": each["InvoiceNo"].nunique(),
        "products": each["StockCode"].nunique(),
        "recency": (date - each["InvoiceDate"].max()).dt.days,
        "tenure": (date - each["InvoiceDate"].min()).dt.days,
        "country": each["Country"].first(),
    }
    nodes = pd.DataFrame(columns).assign(spend=coming.groupby("CustomerID")["spend"].sum()).fillna(0).round(2)
    pairs = nodes.index.get_indexer(past["CustomerID"]), pd.factorize(past["StockCode"])[0]
    bought = scipy.sparse.csr_array((np.ones(len(past)), pairs)).sign()
    source, target = kneighbors_graph(bought, 5, metric="cosine").nonzero()
    return pd.DataFrame({"source": source, "target": target}), nodes.reset_index(drop=True).reset_index(names="id")


def scores(edges, nodes, seed):
    data = nl.Files(edges, nodes, label="spend", known_share=0.6)
    found = nl.fit(nl.AutoRegress(), data, seed=seed, enable_progress_bar=False, report=False).predictions
    found = found.assign(past=nodes["past_spend"].to_numpy()[found["id"].astype(int)])
    known, tested = found.query("split == 'train'"), found.query("split == 'test'")
    inside, ranks = tested["given"].between(tested["low"], tested["high"]), tested["value"].rank(pct=True)
    plain = tested["past"] * known["given"].sum() / known["past"].sum()
    return {
        "R²": r2_score(tested["given"], tested["value"]),
        "R² of past spend": r2_score(tested["given"], plain),
        "total, of the true": tested["value"].sum() / tested["given"].sum(),
        "total of past spend": plain.sum() / tested["given"].sum(),
        "coverage": inside.mean(),
        "in the worst tenth": inside.groupby(np.ceil(10 * ranks)).mean().min(),
        "in the top 1%": inside[ranks > 0.99].mean(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dates", nargs="+", default=["2011-03-10", "2011-06-10", "2011-09-10"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--publish", action="store_true", help="write the table into AutoRegress's page")
    args = parser.parse_args()
    logging.getLogger("nodelight").setLevel(logging.WARNING)
    orders = pd.read_csv(ROOT / "data/databases/retail/orders.csv.gz", parse_dates=["InvoiceDate"])
    orders = orders.dropna(subset="CustomerID").eval("spend = Quantity * UnitPrice")
    rows = {}
    for date in args.dates:
        tables = customers(orders, pd.Timestamp(date))
        runs = pd.DataFrame([scores(*tables, seed) for seed in range(args.seeds)])
        print(date, runs.round(3).to_string(), sep="\n", flush=True)
        rows[date] = runs.mean()
    text = table(["90 days from", *runs], ([date, *(f"{x:.2f}" for x in means)] for date, means in rows.items()))
    if args.publish:
        publish("methods/auto-regress.md", "spend", text)


if __name__ == "__main__":
    main()
