"""What a second thread gains, and AutoCluster on two beside its peers. Usage: python -m benchmarks.threads

Each figure is the median of three runs, in which the two sides take turns. Leave the machine idle. Linux only.
"""

import logging
import os
import shutil
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import networkit
import numpy as np
import pandas as pd

import nodelight as nl
from benchmarks import peers, planted
from benchmarks.common import ROOT, publish, table
from benchmarks.processes import run_python
from nodelight.estimators.base import Context
from nodelight.estimators.communities.estimator import CommunityEstimator
from nodelight.linalg.threads import library_threads
from nodelight.tasks.agreement import adjusted_mutual_information

FITS = {
    "AutoCluster, 500,000 nodes": (nl.AutoCluster, nl.Planted(500_000, 20)),
    "AutoClassify, 100,000": (nl.AutoClassify, nl.Planted(100_000, known_share=0.5)),
    "AutoLink, 100,000": (nl.AutoLink, nl.Planted(100_000, 20)),
}


def medians(*sides):
    return np.median([[side() for side in sides] for _ in range(3)], axis=0)


def second_thread(kind, data):
    tables = []

    def fit(count):
        with library_threads(count):
            result = nl.fit(kind(), data, accelerator="cpu", enable_progress_bar=False)
        tables.append(result.predictions)
        return result.metrics["time/fit_seconds"]

    one, two = medians(partial(fit, 1), partial(fit, 2))
    verdict = "the same answer" if all(map(tables[0].equals, tables)) else "**another answer**"
    return f"{two:.1f} s", f"one thread, {one:.1f} s", f"{one / two:.2f}x as fast, with {verdict}"


def from_csv(num_nodes=500_000, count=2400):
    edges, block = planted.blocks(np.bincount(np.arange(num_nodes) % count), 10, 0.3)
    shuffle = np.random.default_rng(0).permutation
    ids = shuffle(num_nodes)
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(ids[shuffle(edges)], columns=["source", "target"]).to_csv(Path(folder, "edges.csv"), index=False)

        def fit():
            shutil.rmtree(Path(folder, "run"), ignore_errors=True)
            line = "-m nodelight fit --data.edges edges.csv --report false --out run"
            return run_python(*line.split(), cwd=folder).seconds

        def score(name):
            found = pd.read_csv(Path(folder, name))
            return adjusted_mutual_information(block[np.argsort(ids)][found["id"]], found["cluster"].to_numpy())

        ours, theirs = medians(fit, lambda: run_python("-c", peers.LEIDEN, cwd=folder).seconds)
        rival = f"pandas and igraph's Leiden, {theirs:.1f} s, AMI {score('peer.csv'):.3f}"
        return f"{ours:.1f} s, AMI {score('run/predictions.csv'):.3f}", rival, f"{theirs / ours:.2f}x as fast"


def search():
    dataset = nl.Files(ROOT / "data/tables/com_dblp/edges.csv.gz").load(nl.AutoCluster.task)
    graph, copy = replace(dataset.graph, node_keys=dataset.node_keys), networkit.Graph(dataset.graph.num_nodes)
    for source, target in zip(graph.adj.row.tolist(), graph.adj.col.tolist()):
        if source < target:
            copy.addEdge(source, target)

    def our_search():
        starts = {}
        with library_threads(2):
            CommunityEstimator().fit(graph, Context(stage=lambda name: starts.setdefault(name, time.perf_counter())))
        return starts["confidence and levels"] - starts["edges"]

    def their_search():
        networkit.setNumberOfThreads(2)
        began = time.perf_counter()
        networkit.community.ParallelLeiden(copy).run()
        return time.perf_counter() - began

    ours, theirs = medians(our_search, their_search)
    return f"{ours:.1f} s", f"one run of NetworKit's Leiden, {theirs:.1f} s", f"{ours / theirs:.1f}x as long"


def rows():
    for name, fit in FITS.items():
        yield f"a fit of {name}", *second_thread(*fit)
    yield "`fit --report false`, from a CSV file of 500,000 nodes in 2,400 communities", *from_csv()
    yield "AutoCluster's search of `com_dblp`, with its reruns and their consensus", *search()


if __name__ == "__main__":
    logging.getLogger("nodelight").setLevel(logging.WARNING)
    os.environ["NODELIGHT_CACHE"] = "off"
    publish("performance.md", "threads", table(["what", "on two threads", "compared with", "ratio"], rows()))
