"""AutoCluster beside Leiden, Infomap and a training-free recipe, by AMI and CPU time, family by family.

``python -m benchmarks.communities`` scores every graph and writes the tables of docs/methods/auto-cluster.md. Results
that runs/bench holds are kept; ``--again`` repeats AutoCluster's.
The peers are under the GPL, and come with ``pip install ".[benchmarks]"``.
"""

import argparse
import logging
import random
import time
from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.metrics import normalized_mutual_info_score

import nodelight as nl
from benchmarks import planted
from benchmarks.common import ROOT, publish, recall, remember, table
from nodelight.data.memory import as_datamodule
from nodelight.estimators.base import Context
from nodelight.estimators.communities.estimator import CommunityEstimator
from nodelight.graph.features import row_norms
from nodelight.tasks.agreement import adjusted_mutual_information

PAGE, SEEDS = "methods/auto-cluster.md", (0, 1, 2)
TABLES, PYG = ROOT / "data/tables", ROOT / "data/pyg"


def folder(name):
    return partial(nl.Files, path=TABLES / name)


def generated(make, *settings, **options):
    def data():
        edges, block = make(*settings, **options)
        nodes = pd.DataFrame({"id": np.arange(len(block)), "label": block.astype(str)})
        return nl.Files(pd.DataFrame(edges, columns=["source", "target"]), nodes)

    return data


def edges_of(data):
    def stripped():
        graph = data().to_pyg()
        graph.num_nodes, graph.x = graph.num_nodes, None
        return as_datamodule(graph)

    return stripped


CITATIONS = {name: partial(nl.Citation, name, PYG) for name in ("Cora", "CiteSeer", "PubMed")}
EDGES_ONLY = ("football", "polbooks", "polblogs", "email_eu_core_directed", "primary_school", "com_dblp_100", "cora_70")
WORDS = ("amazon_photo", "blogcatalog", "citeseer_m10", "flickr", "coauthor_physics", "chameleon_filtered")
FAMILIES = {
    "edges only": {name: folder(name) for name in EDGES_ONLY}
    | {f"edges of {name}": edges_of(folder(name)) for name in ("amherst41", "coauthor_physics")}
    | {"edges of PubMed": edges_of(CITATIONS["PubMed"])},
    "planted": {
        "LFR, mixing 0.3": generated(planted.lfr, 20_000, 0.3),
        "LFR, mixing 0.6": generated(planted.lfr, 20_000, 0.6),
        "sizes 3,000 to 30": generated(planted.blocks, [3000, 300, 100, 30, 30], 10, 0.1),
        "LFR of 10 to 1,000, mixing 0.5": generated(planted.lfr, 30_000, 0.5, 10, 1000, seed=7),
    },
    "mixed columns": {name: folder(name) for name in ("debian", "debian_apps", "openflights", "reed98", "amherst41")},
    "words": CITATIONS
    | {name: folder(name) for name in WORDS}
    | {
        "ACM": partial(nl.HeteroFiles, TABLES / "acm_hetero"),
        "DBLP": partial(nl.HeteroFiles, TABLES / "dblp_hetero"),
        "IMDB": partial(nl.Heterogeneous, "IMDB", PYG),
    },
}
TUNING = (*CITATIONS, "amazon_photo", "blogcatalog", "flickr", "coauthor_physics")
SET_ASIDE = {
    *("polbooks", "cora_70", "edges of amherst41", "edges of PubMed"),
    *("LFR of 10 to 1,000, mixing 0.5", "chameleon_filtered", "ACM", "DBLP", "IMDB"),
}
"""No constant was chosen on these, and they were not scored until the design was finished."""


def autocluster(data, seed, count=None):
    graph, began = nl.AutoCluster.task.visible(data.dataset, False), time.process_time()
    fitted = CommunityEstimator(count).fit(graph, Context(seed))
    return fitted.predict(graph).clusters.numpy(), time.process_time() - began


def timed(find):
    def run(data, seed):
        began = time.process_time()
        return find(data.dataset.graph, seed), time.process_time() - began

    return run


@timed
def leiden(graph, seed):
    import igraph

    random.seed(seed)
    edges = scipy.sparse.triu(graph.adj.to_scipy(), format="coo")
    network = igraph.Graph(graph.num_nodes, np.stack(edges.coords, axis=1))
    return np.array(network.community_leiden("modularity", weights=edges.data.tolist()).membership)


@timed
def infomap(graph, seed):
    from infomap import Infomap

    edges, search = (
        scipy.sparse.triu(graph.adj.to_scipy(), format="coo"),
        Infomap(two_level=True, silent=True, seed=seed + 1),
    )
    search.add_nodes(range(graph.num_nodes))
    search.add_links(zip(edges.row.tolist(), edges.col.tolist(), edges.data.tolist()))
    return pd.Series(search.run().modules()).sort_index().to_numpy()


@timed
def recipe(graph, seed):
    """It is told the true count."""
    from benchmarks.speed import recipe

    return recipe(graph) if graph.x is not None and graph.x.shape[1] > 256 else None


METHODS = {"AutoCluster": autocluster, "Leiden": leiden, "Infomap": infomap, "the recipe": recipe}


def score(method, data, seeds):
    """The means of AMI, count and seconds. AMI is over the nodes that have one label, and an edge or an attribute."""
    results, dataset = [], data.dataset
    graph, y = dataset.graph, dataset.classes.numpy()
    scored = (y >= 0) & ((graph.adj.counts > 0) | (graph.x is not None and row_norms(graph.x) > 0)).numpy()
    for seed in seeds:
        clusters, seconds = METHODS[method](data, seed)
        if clusters is None:
            return []
        results.append([adjusted_mutual_information(y[scored], clusters[scored]), len(set(clusters[scored])), seconds])
    return np.mean(results, axis=0).tolist()


def rows(family, names, again, seeds):
    every = {}
    for name in names:
        results, data = {method: recall("communities", f"{name}, {method}") for method in METHODS}, None
        for method in METHODS:
            if results[method] is None or (again and method == "AutoCluster"):
                if data is None:
                    data = FAMILIES[family][name]()
                    data.load(nl.AutoCluster.task, None, 0)
                results[method] = score(method, data, seeds if method in ("AutoCluster", "Leiden") else seeds[:1])
                remember("communities", f"{name}, {method}", results[method])
        every[name] = results
        cells = (f"{r[0]:.3f} ({r[1]:,.0f}), {r[2]:.1f} s" if r else "" for r in results.values())
        yield [name + " *" * (name in SET_ASIDE), *cells]
    for title, chosen in (("mean", every), ("mean of the starred", [name for name in every if name in SET_ASIDE])):
        scores = [[every[name][method] for name in chosen] for method in METHODS]
        if len(chosen) > 1:
            yield [
                f"**{title}**",
                *(f"**{np.mean([r[0] for r in each]):.3f}**" if all(each) else "" for each in scores),
            ]


def with_the_count():
    """The mean NMI on each of the seven graphs that tuned the smoothing, and over them all."""
    scores = []
    for name in TUNING:
        data = FAMILIES["words"][name]()
        y = data.load(nl.AutoCluster.task, None, 0).classes.numpy()
        found = (autocluster(data, seed, int(y.max()) + 1)[0] for seed in SEEDS)
        scores.append(np.mean([normalized_mutual_info_score(y, clusters) for clusters in found]))
        print(name, scores[-1], flush=True)
    return [[f"{score:.3f}" for score in (*scores, np.mean(scores))]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", help="only these graphs or families, and leave the docs as they are")
    parser.add_argument("--design", action="store_true", help="leave out the graphs that are set aside")
    parser.add_argument("--again", action="store_true")
    parser.add_argument("--given", action="store_true", help="score the tuning graphs with the true count given")
    options = parser.parse_args()
    nl.fit(nl.AutoCluster(), nl.Planted(200), enable_progress_bar=False)  # This loads the compiled loops.
    logging.getLogger("nodelight").disabled = True
    if options.given:
        return publish(PAGE, "given", table([*TUNING, "mean"], with_the_count()))
    tables = []
    for family, graphs in FAMILIES.items():
        names = [name for name in graphs if not options.graphs or {name, family} & set(options.graphs)]
        if names := [name for name in names if not (options.design and name in SET_ASIDE)]:
            tables.append(table([family, *METHODS], rows(family, names, options.again, SEEDS)))
    if not options.graphs and not options.design:
        publish(PAGE, "communities", "\n\n".join(tables))


if __name__ == "__main__":
    main()
