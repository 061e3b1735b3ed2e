"""A top 20 for every user, beside ALS and EASE. ALS needs ``pip install implicit``.

    python -m benchmarks.recommending [each cold] [--seeds 3] [--graphs NAME ...]

A fifth of the pairs is hidden before nodelight reads anything: each user's latest, or on ``citeulike`` a random fifth.
``cold`` also hides every pair of a tenth of the articles. Each peer gets the better of two settings, chosen on the
hidden pairs.
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.sparse

import nodelight as nl
from benchmarks.common import table
from benchmarks.links import DATA, fit, main, spread

GRAPHS = {"each": ["citeulike", "movielens", "retail"], "cold": ["citeulike"]}
LENGTH = 20


def read(name):
    """The rows, as user, item and perhaps time, and the items' table."""
    if name == "citeulike":
        edges, items = (pd.read_csv(DATA / f"tables/citeulike/{part}.csv.gz") for part in ("edges", "nodes"))
    elif name == "movielens":
        edges, items = (pd.read_csv(DATA / f"as-found/movielens/{part}.csv.gz") for part in ("ratings", "movies"))
        edges = edges.drop(columns="rating")
    else:
        orders = pd.read_csv(DATA / "databases/retail/orders.csv.gz", parse_dates=["InvoiceDate"])
        orders = orders.query("Quantity > 0").dropna(subset="CustomerID").astype({"CustomerID": int})
        edges, items = orders[["CustomerID", "StockCode", "InvoiceDate"]], orders[["StockCode", "Description"]]
        items = items.drop_duplicates("StockCode")
    edges = edges.set_axis(["user", "item", "time"][: edges.shape[1]], axis=1).astype({"user": str, "item": str})
    return edges, items.rename(columns={items.columns[0]: "item"}).astype({"item": str})


def split(edges, seed):
    if "time" not in edges:
        return np.random.default_rng(seed).random(len(edges)) < 0.2
    return (edges.groupby("user")["time"].rank(method="first", pct=True) > 0.8).to_numpy()


def recall_of(lists, hidden):
    """The mean over users of the share of their hidden items that is in their list."""
    found = hidden.merge(lists[["user", "item"]], how="left", indicator=True)["_merge"] == "both"
    return float(found.groupby(hidden["user"].to_numpy()).mean().mean())


def our_lists(seen, items, seed):
    """Fit, and then list in a process of its own, whose CPU time and peak memory are measured."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as out:
        began = time.process_time()
        fit(nl.AutoLink(), nl.Files(seen, items), seed, out=f"{folder}/run")
        costs = {"fit_seconds": time.process_time() - began}
        command = [sys.executable, "-m", "nodelight", "links", f"{folder}/run", "--each", str(LENGTH)]
        process = subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, stdout=out)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, "links failed"
        out.seek(0)
        lists = pd.read_csv(out, dtype=str).rename(columns={"source": "user", "target": "item"})
    return lists, costs | {"list_seconds": usage.ru_utime + usage.ru_stime, "list_gib": usage.ru_maxrss / 2**20}


def peers(seen, hidden, seed):
    from implicit.als import AlternatingLeastSquares

    pairs = seen[["user", "item"]].drop_duplicates()
    (row, users), (column, items) = pairs["user"].factorize(), pairs["item"].factorize()
    x = scipy.sparse.csr_matrix((np.ones(len(row), np.float32), (row, column)))

    def ease(ridge):
        """Steck (2019), solved over the users by the Woodbury identity."""
        solved = (
            scipy.linalg.inv((x @ x.T).toarray() + ridge * np.eye(x.shape[0], dtype=np.float32), assume_a="pos") @ x
        )
        return -solved / (1 - np.asarray(x.multiply(solved).sum(0)))

    def als(confidence):
        model = AlternatingLeastSquares(128, 30, confidence, iterations=10, num_threads=1, random_state=seed)
        model.fit(x, show_progress=False)
        return model.user_factors @ model.item_factors.T

    def recall(scores):
        scores[row, column] = -np.inf
        best = np.argpartition(-scores, LENGTH)[:, :LENGTH]
        return recall_of(pd.DataFrame({"user": users.repeat(LENGTH), "item": items[best.ravel()]}), hidden)

    return {"EASE": max(recall(ease(ridge)) for ridge in (50, 300)), "ALS": max(recall(als(c)) for c in (5, 20))}


def parts(edges, is_hidden):
    """The rows that are seen, and the new pairs that their users go on to have."""
    seen, pairs = edges[~is_hidden], ["user", "item"]
    later = edges[is_hidden][pairs].drop_duplicates().merge(seen[pairs].drop_duplicates(), how="left", indicator=True)
    return seen, later[(later["_merge"] == "left_only") & later["user"].isin(seen["user"])][pairs]


def each(name, seed):
    edges, items = read(name)
    seen, hidden = parts(edges, split(edges, seed))
    lists, costs = our_lists(seen, items, seed)
    return {"AutoLink": recall_of(lists, hidden)} | costs | peers(seen, hidden, seed)


def cold(name, seed):
    edges, items = read(name)
    new = items["item"].sample(frac=0.1, random_state=seed)
    seen, hidden = parts(edges, split(edges, seed) | edges["item"].isin(new))
    lists, is_new = our_lists(seen, items, seed)[0], hidden["item"].isin(new)
    found = {"new": recall_of(lists, hidden[is_new]), "others": recall_of(lists, hidden[~is_new])}
    return found | {"places": float(lists["item"].isin(new).mean()), "links": float(is_new.mean())}


def show(part, results):
    if part == "cold":
        heading = ["recall@20 of the new", "of the others", "their share of the lists", "of the hidden pairs"]
        columns = {"new": 3, "others": 3, "places": 2, "links": 2}
    else:
        heading = ["ALS", "EASE", "AutoLink", "fit, CPU seconds", "`links --each 20`, CPU seconds", "its GiB"]
        columns = {"ALS": 3, "EASE": 3, "AutoLink": 3, "fit_seconds": 0, "list_seconds": 0, "list_gib": 1}
    rows = (
        [f"`{name}`", *(spread(runs[key], digits) for key, digits in columns.items())] for name, runs in results.items()
    )
    return table(["graph", *heading], rows)


if __name__ == "__main__":
    main("recommending", GRAPHS, {"each": each, "cold": cold}, show, __doc__)
