"""AutoLink and ``links`` beside what a user would pick instead, with default settings.

    python -m benchmarks.links [hits lists unseen] [--seeds 3] [--graphs NAME ...]

The tables come from data/tables and data/as-found. Edges are hidden here, before nodelight reads anything, except in
``hits``. Results that runs/bench holds already are not measured again.
"""

import argparse
import logging
import time

import numpy as np
import pandas as pd
import scipy.sparse

import nodelight as nl
from benchmarks.common import ROOT, publish, recall, remember, table
from nodelight.tasks.link_scores import ranking_scores

DATA, PAGE = ROOT / "data", "methods/auto-link.md"
GRAPHS = {
    "hits": ["Cora", "CiteSeer", "PubMed"],
    "lists": ["openflights", "asoiaf", "polblogs", "cora_70", "bitcoin_otc", "college_msg"],
    "unseen": ["amazon_photo", "twitch_pt", "reed98", "com_dblp_100", "email_eu_core_directed", "debian_apps"],
}
LOGS = ("bitcoin_otc", "college_msg")


def fit(method, data, seed, **options):
    return nl.fit(method, data, seed=seed, accelerator="cpu", enable_progress_bar=False, report=False, **options)


def hits(name, seed):
    """70% of the edges train, 10% are left unused, and 20% are ranked against as many non-edges."""
    data = nl.Citation(name, root=DATA / "pyg", link_holdout=0.3)
    result = fit(nl.AutoLink(), data, seed)
    held_out = data.dataset.held_out
    tested = np.random.default_rng(seed).permutation(held_out.edges.shape[1])[: 2 * held_out.edges.shape[1] // 3]
    pairs = pd.DataFrame(np.hstack([held_out.edges[:, tested], held_out.non_edges[:, tested]]).T)
    return ranking_scores(result.links(pairs=pairs.set_axis(["source", "target"], axis=1))["score"].to_numpy())


def lists(name, seed):
    """Hide 15% of the pairs, or the last fifth of a log, and count them in each list of 1,000."""
    folder = DATA / "tables" / name
    edges, nodes = (pd.read_csv(folder / f"{part}.csv.gz") for part in ("edges", "nodes"))
    edges = edges[edges["source"] != edges["target"]]
    edges = edges.query("rating > 0").drop(columns="rating") if "rating" in edges else edges
    ids, size = pd.Index(nodes["id"]), len(nodes)

    def keys(pairs):
        ends = np.sort([ids.get_indexer(pairs[end].astype(ids.dtype)) for end in ("source", "target")], axis=0)
        return ends[0] * size + ends[1]

    pairs = keys(edges)
    if "time" in edges:
        seen = (edges["time"] <= edges["time"].quantile(0.8)).to_numpy()
    else:
        distinct = np.random.default_rng(seed).permutation(np.unique(pairs))
        seen = np.isin(pairs, distinct[round(0.15 * len(distinct)) :])
    hidden = np.setdiff1d(pairs, pairs[seen])
    features = folder / "features.npz" if (folder / "features.npz").exists() else None
    found = {}
    for method in (nl.AutoLink(), nl.AutoCluster())[: 1 + (name in GRAPHS["lists"])]:
        began = time.process_time()
        result = fit(
            method, nl.Files(edges[seen], nodes.drop(columns="label", errors="ignore"), features=features), seed
        )
        true = np.isin(keys(result.links(1000)), hidden)
        found[type(method).__name__] = int(true.sum())
        if isinstance(method, nl.AutoLink):
            found |= {"first_100": int(true[:100].sum()), "forecast": result.info["details"]["forecast"]["expected"]}
            found["seconds"] = time.process_time() - began
    return found | index_counts(np.unique(pairs[seen]), hidden, size)


def index_counts(seen, hidden, size):
    """The hidden pairs among the first 1,000 of two classic indices, computed exactly and apart from nodelight."""
    upper = scipy.sparse.csr_array((np.ones(len(seen)), np.divmod(seen, size)), shape=(size, size))
    adj, counts = upper + upper.T, {}
    degree = np.maximum(adj.sum(axis=1), 2)
    for index, weight in (("adamic_adar", 1 / np.log(degree)), ("resource_allocation", 1 / degree)):
        scores = scipy.sparse.triu(adj @ scipy.sparse.diags_array(weight) @ adj, k=1).tocoo()
        keys = scores.row.astype(np.int64) * size + scores.col
        is_open = ~np.isin(keys, seen)
        counts[index] = int(np.isin(keys[is_open][np.argsort(-scores.data[is_open])[:1000]], hidden).sum())
    return counts


def spread(values, digits):
    return f"{values.mean():.{digits}f}" + (f" ± {values.std():.{digits}f}" if len(values) > 1 else "")


def list_row(name, runs):
    mean = runs.mean()
    best = max(mean["adamic_adar"], mean["resource_allocation"])
    row = [f"`{name}`", f"{best:.0f}", spread(runs["AutoLink"], 0), f"{mean['AutoLink'] / best:.2f}"]
    row += [f"{mean['AutoCluster']:.0f}"] if "AutoCluster" in mean else []
    if name in LOGS:  # benchmarks.logs checks their forecasts, which take most of their time.
        return [*row, "", f"{mean['first_100']:.0f}", ""]
    return [*row, f"{mean['forecast']:.0f}", f"{mean['first_100']:.0f}", f"{mean['seconds']:.0f}"]


def show(part, results):
    """One part's table, from each graph's results as a row for each seed."""
    if part == "hits":
        rows = ([name, *(spread(runs[key], 3) for key in ("hits_100", "mrr", "auc"))] for name, runs in results.items())
        return table(["graph", "Hits@100", "MRR", "AUC"], rows)
    heading = ["graph", "better index", "AutoLink", "ratio", *["after AutoCluster"] * (part == "lists")]
    heading += ["forecast for the first 100", "true among them", "CPU seconds"]
    return table(heading, (list_row(name, runs) for name, runs in results.items()))


def main(benchmark, graphs, measures, show, description):
    """Measure the parts that the command line names, and publish their tables."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", default=list(graphs))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--graphs", nargs="+", help="Only these, and leave the docs as they are.")
    options = parser.parse_args()
    logging.getLogger("nodelight").setLevel(logging.WARNING)

    def measured(part, name, seed):
        if (result := recall(benchmark, f"{part}-{name}-{seed}")) is None:
            result = measures[part](name, seed)
            remember(benchmark, f"{part}-{name}-{seed}", result)
            print(part, name, seed, result, flush=True)
        return result

    for part in options.parts:
        seeds, names = range(options.seeds), options.graphs or graphs[part]
        text = show(part, {name: pd.DataFrame([measured(part, name, seed) for seed in seeds]) for name in names})
        if not options.graphs and f"<!-- {part} -->" in (ROOT / "docs" / PAGE).read_text():
            publish(PAGE, part, text)


if __name__ == "__main__":
    main("links", GRAPHS, {"hits": hits, "lists": lists, "unseen": lists}, show, __doc__)
