"""PyG's networks through NodeClassifier, NodeRegressor and LinkPredictor. Usage: python -m benchmarks.networks"""

import logging

import numpy as np

import nodelight as nl
from benchmarks.common import ROOT, publish, table

PYG, TABLES = ROOT / "data/pyg", ROOT / "data/tables"


def row(kind, network, name, graph, seeds, score="test/acc"):
    options = {"accelerator": "cpu", "enable_progress_bar": False}
    scores = [nl.fit(kind(network), graph, seed=seed, **options).metrics[score] for seed in range(seeds)]
    return kind.__name__, f"{np.mean(scores):.3f} ± {np.std(scores):.3f}", score, network, name, seeds


def rows():
    for name in ("Cora", "CiteSeer"):
        yield row(nl.NodeClassifier, "GCN", f"{name}, public split", nl.Citation(name, PYG), 10)
    for name in ("dblp_hetero", "acm_hetero"):
        yield row(nl.NodeClassifier, "GCN", f"{name}, 30% known", nl.HeteroFiles(TABLES / name, known_share=0.3), 3)
    for name in ("us_county_2012", "roads_anaheim"):
        graph = nl.Files(path=TABLES / name, label="target")
        yield row(nl.NodeRegressor, "GraphSAGE", name, graph, 3, "test/r2")
    yield row(
        nl.LinkPredictor,
        "GCN",
        "Cora, 15% of the edges hidden",
        nl.Citation("Cora", PYG, link_holdout=0.15),
        3,
        "link/auc",
    )


if __name__ == "__main__":
    logging.getLogger("nodelight").setLevel(logging.WARNING)
    publish("methods/networks.md", "networks", table(["method", "mean", "of", "network", "graph", "seeds"], rows()))
