"""Forecasts beside what an analyst would write: pandas aggregates over windows, and LightGBM with its defaults.

The peer is given its joins by hand, and learns from the same examples. A forecast is scored on what really came after
its date, which is worked out here with pandas; a table of examples is scored on its test rows. Times are CPU seconds
on one thread, and ours include reading the tables.
"""

import argparse
import logging
import time
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from sklearn import metrics

import nodelight as nl
from benchmarks.common import ROOT, publish, recall, remember, table
from nodelight.io.graph_tables import TEST

DATA = ROOT / "data"
DAY = 86_400


class Question(NamedTuple):
    """``events`` gives the peer's tables, with ``id`` and ``time``. The first has the ``amount`` of any sum."""

    is_number: bool
    events: object
    settings: dict


def dated(rows, ids, times):
    seconds = times if times.dtype.kind in "if" else pd.to_datetime(times).to_numpy("datetime64[s]").astype(float)
    numbers = rows.select_dtypes("number").filter(regex=r"(?i)^(?!.*id$|time|date|source|target|sender|recipient)")
    return numbers.assign(id=ids.astype("Int64").astype(str), time=seconds)[ids.notna()]


def f1_events():
    def read(name):
        return pd.read_csv(DATA / f"databases/f1/{name}.csv.gz")

    tables = [
        read(name).merge(read("races")[["raceId", "date"]]) for name in ("results", "qualifying", "driver_standings")
    ]
    tables[0]["finished"] = (tables[0]["statusId"] == 1).astype(int)
    return [dated(rows, rows["driverId"], rows["date"]) for rows in tables]


def retail_events():
    rows = pd.read_csv(DATA / "databases/retail/orders.csv.gz").eval("amount = Quantity * UnitPrice")
    return [dated(rows, rows["CustomerID"], rows["InvoiceDate"])]


def berka_events():
    rows = pd.read_csv(DATA / "databases/berka/trans.csv.gz", low_memory=False)
    return [dated(rows, rows["account_id"], pd.to_datetime(rows["date"], format="%y%m%d"))]


def log_events(path, ids, times):
    rows = pd.read_csv(next(DATA.glob(path)))
    return [dated(rows, rows[ids], rows[times])]


def f1(name, is_number=False):
    examples = str(DATA / f"databases/f1_questions/driver_{name}.csv.gz")
    return Question(is_number, f1_events, {"path": "databases/f1", "target": "drivers", "examples": examples})


def forecast(events, path, target, quantity, days, at):
    settings = {"path": path, "target": target, "forecast": quantity, "horizon": f"{days}d", "at": at}
    return Question(not quantity.startswith("any"), events, settings)


def log(name, quantity, days, at, ids="source", times="time"):
    path = f"tables/{name}/edges.csv.gz"
    return forecast(lambda: log_events(path, ids, times), path, ids, quantity, days, at)


def ratings(key):
    return lambda: log_events("as-found/movielens/ratings*", key, "timestamp")


RETAIL = retail_events, "databases/retail", "CustomerID"
DESIGN = {
    "f1: fails to finish": f1("dnf"),
    "f1: qualifies in the top three": f1("top3"),
    "f1: mean position": f1("position", is_number=True),
    "retail: returns": forecast(*RETAIL, "any(orders)", 90, "2011-09-10"),
    "retail: spend": forecast(*RETAIL, "sum(orders.Quantity*orders.UnitPrice)", 90, "2011-09-10"),
}
UNSEEN = {
    "berka: turnover": forecast(berka_events, "databases/berka", "account", "sum(trans.amount)", 60, "1997-10-01"),
    "MovieLens: a film is rated": forecast(
        ratings("movieId"), "as-found/movielens", "movies", "any(ratings)", 180, "2017-06-01"
    ),
    "Bitcoin OTC: a user rates": log("bitcoin_otc", "any(edges)", 90, "2014-01-01"),
    "CollegeMsg: a student writes": log("college_msg", "any(edges)", 14, "2004-07-01"),
    "company e-mail: messages sent": log("company_email", "count(edges)", 14, "2010-08-01", "Sender", "EventDate"),
}


def peer_features(events, ids, dates, days):
    parts = []
    for date in np.unique(dates):
        here, columns = ids[dates == date], []
        for rows in events:
            before = rows[(rows["time"] < date) & rows["id"].isin(here)]
            columns.append(date - before.groupby("id")["time"].agg(["min", "max"]))
            for window in (days, 4 * days, 16 * days, np.inf):
                own = before[before["time"] >= date - window * DAY].drop(columns="time").groupby("id")
                columns += [own.size(), own.sum(), own.mean()]
        parts.append(pd.concat(columns, axis=1).reindex(here).set_axis(np.flatnonzero(dates == date)))
    return pd.concat([part.set_axis(range(part.shape[1]), axis=1) for part in parts]).sort_index().to_numpy(float)


def truth(question, source, events):
    """Return the rows that are scored, and their true answers."""
    examples, settings = source.examples, question.settings
    if "examples" in settings:
        rows = np.flatnonzero(examples.parts == TEST)
        return rows, pd.read_csv(settings["examples"])["label"].to_numpy()[rows]
    start, ids = examples.dates[0], examples.ids[: examples.num_asked]
    later = events[0][events[0]["time"].between(start, start + int(settings["horizon"][:-1]) * DAY, inclusive="left")]
    is_sum = settings["forecast"].startswith("sum")
    found = (later.groupby("id")["amount"].sum() if is_sum else later.groupby("id").size()).reindex(ids, fill_value=0)
    return np.arange(len(ids)), found.to_numpy() if question.is_number else found.to_numpy() > 0


def scores(question, y, predicted):
    if question.is_number:
        return {"R²": metrics.r2_score(y, predicted), "MAE": metrics.mean_absolute_error(y, predicted)}
    return {"AUROC": metrics.roc_auc_score(y, predicted)}


def run(question, seed):
    data, events = nl.Database(**question.settings | {"path": str(DATA / question.settings["path"])}), question.events()
    began = time.process_time()
    answers = nl.fit(nl.AutoRegress() if question.is_number else nl.AutoClassify(), data, seed=seed).predictions
    seconds, source = time.process_time() - began, data.dataset.source
    rows, y = truth(question, source, events)
    answers = answers.iloc[rows]
    predicted = answers["value"] if question.is_number else answers.iloc[:, -1]
    found = {"ours": scores(question, y, predicted) | {"seconds": seconds, "total": predicted.sum() / y.sum()}}
    if question.is_number:
        found["ours"]["coverage"] = answers.eval("low <= @y <= high").mean()
    if not seed:  # The peer draws nothing at random.
        began, examples = time.process_time(), source.examples
        x = peer_features(events, examples.ids, examples.dates, int(source.plan.horizon.split()[0]))
        learned = examples.learned if "examples" in question.settings else examples.target.known
        known = data.dataset.graph.y.numpy()[learned]
        model = (lightgbm.LGBMRegressor if question.is_number else lightgbm.LGBMClassifier)(n_jobs=1, verbose=-1)
        model.fit(x[learned], known)
        predicted = model.predict(x[rows]) if question.is_number else model.predict_proba(x[rows])[:, 1]
        found["peer"] = scores(question, y, predicted) | {"seconds": time.process_time() - began}
    return found


def row(name, question, seeds):
    for seed in range(seeds):
        if recall("databases", f"{name} {seed}") is None:
            remember("databases", f"{name} {seed}", run(question, seed))
    runs = [recall("databases", f"{name} {seed}") for seed in range(seeds)]
    ours, peer = pd.DataFrame([own["ours"] for own in runs]).mean(), runs[0]["peer"]
    names = ["R²", "MAE"] if question.is_number else ["AUROC"]

    def written(found):
        return ", ".join(f"{found[key]:,.0f}" if found[key] > 100 else f"{found[key]:.3f}" for key in names)

    coverage = f"{ours['coverage']:.2f}" if question.is_number else ""
    costs = f"{ours['seconds']:.0f}", f"{peer['seconds']:.0f}"
    return name, ", ".join(names), written(ours), written(peer), f"{ours['total']:.2f}", coverage, *costs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["design", "unseen"])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    logging.getLogger("nodelight").setLevel(logging.WARNING)
    questions = DESIGN if options.part == "design" else UNSEEN
    heading = ["question", "score", "nodelight", "pandas and LightGBM", "total", "coverage", "seconds", "the peer's"]
    publish("databases.md", options.part, table(heading, (row(*item, options.seeds) for item in questions.items())))
