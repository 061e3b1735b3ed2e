"""AutoClassify from 25 known members of one class, beside personalised PageRank from the same nodes.

The score is the average precision with which the other labelled nodes are ranked. It is the mean over the three
largest classes that hold less than half of the nodes.
"""

import argparse
import logging

import numpy as np
import torch
from sklearn.metrics import average_precision_score

import nodelight as nl
from benchmarks.common import ROOT, publish, table

GRAPHS = ("amazon_photo", "blogcatalog", "citeseer_m10", "amherst41", "openflights")
KNOWN, RESTART = 25, 0.15


def pagerank(adj, members):
    walk, start = adj.row_normalized().T, torch.zeros(len(adj), 1).index_fill_(0, members, 1)
    scores = start
    for _ in range(50):
        scores = (walk @ scores).lerp(start, RESTART)
    return scores[:, 0]


def compare(name):
    data = nl.Files(path=str(ROOT / "data/tables" / name))
    adj, y, graph = data.dataset.graph.adj, data.dataset.graph.y, data.to_pyg()
    del graph.train_mask, graph.val_mask, graph.test_mask
    sizes = y[y >= 0].bincount()
    for label in sizes.masked_fill(2 * sizes > len(y), 0).topk(3).indices.tolist():
        members = torch.from_numpy(np.random.default_rng(label).choice(np.flatnonzero(y == label), KNOWN, False))
        graph.y = torch.full_like(y, -1).index_fill_(0, members, 0)
        found = nl.fit(nl.AutoClassify(), graph, enable_progress_bar=False, report=False).predictions
        scored, ranks = ((y >= 0) & (graph.y < 0)).numpy(), pagerank(adj, members)
        rankings = found["p_0"].to_numpy(), ranks, ranks / adj.row_sums().clamp(min=1)
        yield [average_precision_score((y == label)[scored], ranking[scored]) for ranking in rankings]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--publish", action="store_true", help="write the table into AutoClassify's page")
    args = parser.parse_args()
    logging.getLogger("nodelight").setLevel(logging.WARNING)
    rows = ([name, *(f"{mean:.2f}" for mean in np.mean(list(compare(name)), axis=0))] for name in GRAPHS)
    text = table(["graph", "ours", "personalised PageRank", "the same, divided by degree"], rows)
    if args.publish:
        publish("methods/auto-classify.md", "positives", text)


if __name__ == "__main__":
    main()
