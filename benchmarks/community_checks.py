"""What AutoCluster promises besides its AMI: steadiness, small modules, overlap, tables, and what each rule is worth.

``python -m benchmarks.community_checks [PART...]`` writes those tables of docs/methods/auto-cluster.md. The demo's
graph comes from ``python examples/scipy_graph.py data/scipy``.
"""

import argparse
import logging
from functools import cache
from unittest import mock

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.metrics import adjusted_rand_score

import nodelight as nl
from benchmarks import planted
from benchmarks.common import ROOT, publish, table
from benchmarks.communities import FAMILIES, PAGE, SEEDS, TABLES, generated
from nodelight.estimators.base import Context
from nodelight.estimators.communities import attributes, candidates, consensus, search
from nodelight.estimators.communities.estimator import CommunityEstimator
from nodelight.graph.partition import modularity
from nodelight.tasks.agreement import adjusted_mutual_information, overlapping_nmi
from nodelight.tasks.cluster_metrics import cluster_scores
from nodelight.tasks.clustering import cover_of

STEADY = ("scipy", "openflights", "reed98", "debian_apps", "asoiaf", "amherst41 *", "polbooks *", "yeast_collins *")
ABLATED = ("email_eu_core_directed", "openflights", "reed98", "debian_apps", "Cora")
ABLATIONS = {
    "as it is": (candidates, "MIN_WEIGHT", candidates.MIN_WEIGHT),
    "one winner, with no mixture of candidates": (candidates, "TEMPERATURE", 1e-6),
    "no price on the edges' count": (candidates, "EDGE_PRICE", 0),
    "half the price on the columns' count": (candidates, "COLUMN_PRICE", candidates.COLUMN_PRICE / 2),
    "no higher price on sparse graphs": (candidates, "NAMING_PRICE", 0),
    "columns count half as much": (attributes, "COLUMN_WEIGHT", attributes.COLUMN_WEIGHT / 2),
    "2 hops of smoothing": (search, "HOPS", 2),
    "groups join at a quarter of the partitions": (consensus, "TOGETHER", 0.25),
    "no vote": (consensus, "VOTING_ROUNDS", 0),
    "no block model": (search, "SWEEPS", 0),
}


def communities(data, seed, **settings):
    graph = nl.AutoCluster.task.visible(data.dataset, False)
    return CommunityEstimator(**settings).fit(graph, Context(seed)).predict(graph)


@cache
def shared(name):
    return nl.Files(path=TABLES / name.removesuffix(" *"))


def steadiness():
    """The ARI between the answer, and that of the same seed once 1% of the edge rows are lost."""
    scores = []
    for name in STEADY:
        folder = ROOT / "data/scipy" if name == "scipy" else TABLES / name.removesuffix(" *")
        edges, nodes = pd.read_csv(next(folder.glob("edges.csv*"))), next(folder.glob("nodes.csv*"))
        whole, each = nl.Files(edges, nodes), []
        for seed in SEEDS:
            fewer = nl.Files(edges.drop(edges.sample(frac=0.01, random_state=seed).index), nodes)
            each.append(adjusted_rand_score(*(communities(data, seed).clusters for data in (whole, fewer))))
        scores.append(np.mean(each))
        yield [name, f"{scores[-1]:.2f}", f"{min(each):.2f}"]
    yield ["**mean**", f"**{np.mean(scores):.2f}**", ""]


def complexes_recovered(flags, level):
    """The known groups of three or more that a cluster of three or more matches, at an overlap score of 0.25."""
    found = pd.get_dummies(level[level >= 0]).to_numpy(np.float32)
    known, found = flags[level >= 0][:, flags.sum(0) >= 3], found[:, found.sum(0) >= 3]
    return ((known.T @ found) ** 2 >= 0.25 * np.outer(flags.sum(0)[flags.sum(0) >= 3], found.sum(0))).any(1).sum()


def _flags(data):
    return (data.dataset.graph.y > 0).float().numpy()


def features():
    def mean(measure, data, **settings):
        return np.mean([measure(communities(data, seed, **settings)) for seed in SEEDS])

    for name in ("yeast_krogan", "yeast_collins *"):
        flags = _flags(shared(name))
        best = mean(lambda p, f=flags: max(complexes_recovered(f, level.numpy()) for level in p.levels), shared(name))
        yield [name, "complexes recovered at the best level", f"{best:.0f}"]
    edges, flags = planted.overlapping(25, 60, 20, 0.1, seed=1)
    covers = {"25 planted groups, a fifth of the nodes in two": (generated(lambda: (edges, flags.argmax(1)))(), flags)}
    for name in ("fb_ego_348", "fb_ego_414", "fb_ego_686 *", "com_amazon_100 *"):
        covers[name] = shared(name), _flags(shared(name))
    for name, (data, flags) in covers.items():
        truth = scipy.sparse.csr_array(flags)
        scores = [mean(lambda p, t=truth: overlapping_nmi(t, cover_of(p)), data, overlap=on) for on in (True, False)]
        yield [name, "overlapping NMI, with `overlap` and without", "{:.3f} and {:.3f}".format(*scores)]
    y = shared("pbmc").dataset.classes
    yield [
        "pbmc",
        "AMI, from its table alone",
        f"{mean(lambda p: cluster_scores(p.clusters, y)['ami'], shared('pbmc')):.3f}",
    ]
    yelp = nl.Files(TABLES / "yelpchi/edges.csv.gz", ignore=["filtered"])
    found = communities(yelp, 0).clusters
    fit, largest = modularity(yelp.dataset.graph.adj, found), found.bincount().max() / len(found)
    yield ["yelpchi, one seed", "modularity, and the largest cluster's share", f"{fit:.2f} and {largest:.0%}"]


def calibration():
    """Five planted blocks, from clear to undetectable."""
    for signal in (0, 0.2):
        gaps = []
        for homophily in (0.8, 0.6, 0.52, 0.48, 0.44, 0.3):
            data = nl.Planted(1500, 5, 10, 64 if signal else 0, homophily, signal, graph_seed=11)
            found = communities(data, 0)
            gaps.append(
                f"{found.confidence.mean():.2f} ({cluster_scores(found.clusters, data.dataset.classes)['acc']:.2f})"
            )
        yield ["edges and weak features" if signal else "edges alone", *gaps]


def ablation():
    every = {name: make() for family in FAMILIES.values() for name, make in family.items() if name in ABLATED}
    for title, patch in ABLATIONS.items():
        scores = []
        for data in (every[name] for name in ABLATED):
            y = data.dataset.classes.numpy()
            known = (y >= 0) & (data.dataset.graph.adj.counts > 0).numpy()
            with mock.patch.object(*patch):
                scores.append(adjusted_mutual_information(y[known], communities(data, 0).clusters.numpy()[known]))
        yield [title, *(f"{score:.3f}" for score in (*scores, np.mean(scores)))]


PARTS = {
    "steadiness": (steadiness, ["graph", "mean ARI", "least"]),
    "features": (features, ["graph", "measure", "result"]),
    "calibration": (calibration, ["homophily", "0.8", "0.6", "0.52", "0.48", "0.44", "0.3"]),
    "ablation": (ablation, ["AMI", *ABLATED, "mean"]),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    logging.getLogger("nodelight").disabled = True
    for part in parser.parse_args().parts:
        rows, heading = PARTS[part]
        publish(PAGE, part, table(heading, rows()))


if __name__ == "__main__":
    main()
