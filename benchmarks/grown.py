"""``predict`` on a graph that has grown by 1%, beside a new fit on it.

A random 30% of the answers is known, and the others are scored. The first fit lacks the last 1% of the nodes.
"""

import argparse
import logging

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.metrics import accuracy_score, r2_score

import nodelight as nl
from benchmarks.common import ROOT, publish, table

GRAPHS = {
    "reed98": "label",
    "uat": "label",
    "polblogs": "label",
    "us_county_2012": "target",
    "roads_anaheim": "target",
    "twitch_pt_views": "target",
}


def compare(name, column, seed):
    folder, draws = ROOT / "data/tables" / name, np.random.default_rng(seed)
    nodes, edges = (pd.read_csv(folder / f"{part}.csv.gz", dtype=str) for part in ("nodes", "edges"))
    x = scipy.sparse.load_npz(folder / "features.npz") if (folder / "features.npz").exists() else None
    truth, hidden = nodes[column], draws.random(len(nodes)) > 0.3
    scored = hidden & truth.notna()

    def data(count):
        rows = nodes.assign(**{column: truth.mask(hidden)})[:count]
        kept = edges[edges["source"].isin(rows["id"]) & edges["target"].isin(rows["id"])]
        return nl.Files(kept, rows, features=None if x is None else x[:count], label=column)

    def fit(count):
        method = nl.AutoClassify() if column == "label" else nl.AutoRegress()
        return nl.fit(method, data(count), seed=seed, enable_progress_bar=False, report=False)

    def score(result):
        found = result.predictions.set_index(result.predictions["id"].astype(str)).loc[nodes["id"][scored]]
        if column == "label":
            return accuracy_score(truth[scored], found["label"])
        return r2_score(truth[scored].astype(float), found["value"])

    grown = fit(round(len(nodes) / 1.01)).predict(data(len(nodes)), enable_progress_bar=False, report=False)
    return score(grown), score(fit(len(nodes)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--publish", action="store_true", help="write the table into AutoClassify's page")
    args = parser.parse_args()
    logging.getLogger("nodelight").setLevel(logging.WARNING)

    def row(name, column):
        means = np.mean([compare(name, column, seed) for seed in range(args.seeds)], axis=0)
        return [name, "acc" if column == "label" else "r2", *(f"{mean:.3f}" for mean in means)]

    text = table(["graph", "measure", "`predict`", "a new fit"], (row(*item) for item in GRAPHS.items()))
    if args.publish:
        publish("methods/auto-classify.md", "grown", text)


if __name__ == "__main__":
    main()
