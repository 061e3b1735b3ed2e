"""AutoClassify and AutoRegress beside LightGBM, on one thread.

LightGBM reads each node's columns, its neighbours', and the known answers one and two steps away. It learns from the
same answers. It has its default settings, but for smaller leaves where a class has few labels. Times are CPU seconds:
ours cover the whole of ``nl.fit`` but for reading the files, and LightGBM's include its aggregates. Runs that
runs/bench holds already are not repeated; delete that folder to start afresh.
"""

import argparse
import logging
import time

import lightgbm
import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from sklearn import metrics

import nodelight as nl
from benchmarks.common import ROOT, publish, recall, remember, table
from nodelight.graph.features import dense
from nodelight.linalg.svd import truncated_svd

TABLES = ROOT / "data/tables"
MAX_WIDTH = 64
"""LightGBM reads this many main directions of features that are wider."""


def files(name, **options):
    return lambda seed: nl.Files(path=str(TABLES / name), **options)


def published(name):
    """Seed s takes the s-th published split, where there are several."""
    if name in ("Cora", "CiteSeer", "PubMed"):
        return lambda seed: nl.Citation(name)
    return lambda seed: nl.Benchmark(name, split=seed)


def cycle(seed, num_nodes=2_000, num_classes=5, noise=0.1):
    """Each node sends three edges to the next class round a cycle. A tenth of the edges go anywhere."""
    draws, nodes = np.random.default_rng(seed), np.arange(num_nodes)
    source = np.repeat(nodes, 3)
    target = draws.integers(num_nodes // num_classes, size=len(source)) * num_classes + (source + 1) % num_classes
    target = np.where(draws.random(len(source)) < noise, draws.integers(num_nodes, size=len(source)), target)
    edges = pd.DataFrame({"source": source, "target": target})
    return nl.Files(edges, pd.DataFrame({"id": nodes, "label": nodes % num_classes}), known_share=0.1)


UNSEEN = [
    *("amazon_photo", "blogcatalog", "twitch_pt", "uat", "football", "reed98", "amherst41", "openflights"),
    *("citeseer_m10", "email_eu_core_directed", "polblogs"),
]
STUDIES = {
    "tables": {
        "amazon_fraud, 50%": (files("amazon_fraud", known_share=0.5), "ap"),
        "telegram, 60%": (files("telegram", known_share=0.6), "acc"),
        "a planted cycle, 10%": (cycle, "acc"),
        "debian_apps": (files("debian_apps"), "acc"),
        "debian": (files("debian"), "acc"),
    },
    "published": {
        **{name: (published(name), "acc") for name in ("Cora", "CiteSeer", "PubMed", "Texas", "Cornell", "Wisconsin")},
        "Actor": (published("Actor"), "acc"),
        "Chameleon": (lambda seed: nl.Files(path=str(TABLES / "chameleon_filtered"), split=seed), "acc"),
        **{name: (published(name), "auc") for name in ("Minesweeper", "Tolokers")},
    },
    "unseen": {name: (files(name, known_share=0.2), "acc") for name in UNSEEN},
    "numbers": {
        "us_county_2012, 60%": (files("us_county_2012", label="target", known_share=0.6), "r2"),
        "twitch_pt_views, 60%": (files("twitch_pt_views", label="target", known_share=0.6), "r2"),
        "airport altitude, 60%": (files("openflights", label="alt", known_share=0.6), "r2"),
    },
    "unseen-numbers": {
        "county income, 60%": (files("us_county_2012", label="median_income", known_share=0.6), "r2"),
        "county unemployment, 20%": (files("us_county_2012", label="unemployment_rate", known_share=0.2), "r2"),
        "county migration, 60%": (files("us_county_2012", label="migration_rate", known_share=0.6), "r2"),
    },
}


def peer_features(graph):
    """A node's columns and degree; its neighbours' mean, maximum and minimum; and the mean two steps away."""
    adj, degrees = graph.adj, graph.adj.counts[:, None].float()
    x = degrees if graph.x is None else graph.x
    x = dense(x) if x.shape[1] <= MAX_WIDTH else truncated_svd(x, MAX_WIDTH)[0]
    top, bottom = (
        F.embedding_bag(adj.col, v, adj.pattern.rowptr, mode="max", include_last_offset=True) for v in (x, -x)
    )
    near = adj.averaging @ x
    return torch.cat([x, degrees, near, top, -bottom, adj.averaging @ near], dim=1).numpy()


def nearby_answers(graph, known):
    """The count and the mean of the known answers one step away, out and in, and two steps away.

    A walk that returns to its start is left out, so that no node reads its own answer.
    """
    y = graph.y[known]
    targets = F.one_hot(y, graph.num_classes).float() if graph.num_classes else y.float()[:, None]
    values = torch.zeros(graph.num_nodes, 1 + targets.shape[1])
    values[known] = torch.cat([torch.ones(len(known), 1), targets], dim=1)
    adj = graph.adj.binary()
    steps = [adj] if graph.out_adj is None else [adj, graph.out_adj, graph.out_adj.T]
    sums = [step @ values for step in steps]
    sums.append((adj @ sums[0]).double() - (adj.counts[:, None] * values).double())
    means = [torch.where(each[:, :1] > 0, each[:, 1:] / each[:, :1], torch.nan) for each in sums]
    return torch.cat([each[:, :1] for each in sums] + means, dim=1).numpy()


def peer(make_data, measure, seed):
    dataset = make_data(seed).load((nl.AutoRegress if measure == "r2" else nl.AutoClassify).task, seed=seed)
    began, y = time.process_time(), dataset.graph.y.numpy()
    known, test = torch.cat([dataset.parts["train"], dataset.parts["val"]]).numpy(), dataset.parts["test"].numpy()
    x = np.hstack([peer_features(dataset.graph), nearby_answers(dataset.graph, torch.from_numpy(known))])
    leaf = int(np.clip(len(known) // (2 * max(1, dataset.graph.num_classes)), 1, 20))
    model = (lightgbm.LGBMRegressor if measure == "r2" else lightgbm.LGBMClassifier)(
        min_child_samples=leaf, n_jobs=1, verbose=-1
    )
    model.fit(x[known], y[known])
    answers = model.predict_proba(x)[:, 1] if measure in ("ap", "auc") else model.predict(x)
    seconds = time.process_time() - began
    scorers = {"ap": "average_precision_score", "auc": "roc_auc_score", "acc": "accuracy_score", "r2": "r2_score"}
    return {"peer": float(getattr(metrics, scorers[measure])(y[test], answers[test])), "peer_seconds": seconds}


def calibration_error(table):
    """The expected calibration error over ten bins of confidence."""
    gaps = table["confidence"] - (table["label"] == table["given"])
    return float(gaps.groupby((table["confidence"] * 10).astype(int).clip(upper=9)).sum().abs().sum() / len(table))


def run(make_data, measure, seed):
    method, data = nl.AutoRegress() if measure == "r2" else nl.AutoClassify(), make_data(seed)
    began = time.process_time()
    data.prepare_data()
    data.load(method.task, seed=seed)
    reading = time.process_time() - began  # The fit reads the files again, and that much is taken off.
    result = nl.fit(method, data, seed=seed, accelerator="cpu", enable_progress_bar=False, report=False)
    seconds, scores = time.process_time() - began - 2 * reading, result.metrics
    tested = result.predictions.query("split == 'test'")
    return {
        "ours": scores[f"test/{measure}"],
        "seconds": seconds,
        "columns": scores.get(f"test/baseline_columns_{measure}"),
        "trust": scores["test/coverage"] if measure == "r2" else calibration_error(tested),
        "epochs": len(result.history),
        "blend": result.info["details"]["blend"],
    }


def rows(study, args):
    for name, (make_data, measure) in STUDIES[study].items():
        with_peer = not args.no_peer and name != "debian"  # LightGBM grows a tree for each of its 58 classes a round.
        for seed in range(args.seeds) if not args.graphs or name.split(",")[0] in args.graphs else ():
            figures = recall("labels", f"{name}-{seed}") or run(make_data, measure, seed)
            figures |= peer(make_data, measure, seed) if with_peer and "peer" not in figures else {}
            remember("labels", f"{name}-{seed}", figures)
        runs = pd.DataFrame([found for seed in range(3) if (found := recall("labels", f"{name}-{seed}"))])
        if len(runs):
            means = runs.drop(columns="blend").astype(float).mean(skipna=False).dropna()
            digits = {"ours": 3, "peer": 3, "columns": 3, "trust": 3, "seconds": 1, "peer_seconds": 1}
            yield [name, measure, len(runs), *(f"{means[k]:.{d}f}" if k in means else "" for k, d in digits.items())]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--graphs", nargs="+", help="run only these")
    parser.add_argument("--seeds", type=int, choices=(1, 2, 3), default=3)
    parser.add_argument("--no-peer", action="store_true", help="leave LightGBM out")
    parser.add_argument("--publish", action="store_true", help="write the tables into the methods' pages")
    args = parser.parse_args()
    logging.getLogger("nodelight").setLevel(logging.WARNING)
    torch.set_num_threads(1)
    nl.fit(nl.AutoClassify(), nl.Planted(100), max_epochs=1, enable_progress_bar=False)  # This loads the libraries.
    for study in args.studies:
        numbers = study.endswith("numbers")
        trust = "coverage" if numbers else "calibration error"
        heading = ["graph", "measure", "seeds", "ours", "LightGBM", "columns alone", trust, "seconds", "LightGBM's"]
        text = table(heading, rows(study, args))
        if args.publish:
            publish(f"methods/auto-{'regress' if numbers else 'classify'}.md", study, text)


if __name__ == "__main__":
    main()
