"""Speeds as ratios, each pair timed in one run on one thread. Usage: python -m benchmarks.speed [NAME ...]"""

import logging
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
import torch
import torch.nn.functional as F
from lightning.pytorch.callbacks import LambdaCallback
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import normalized_mutual_info_score
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits
from torch_geometric.nn import GCN, GATConv
from torch_geometric.utils import add_self_loops

import nodelight as nl
from benchmarks import dense
from benchmarks.common import ROOT, epoch_ms, publish, recall, remember, table
from nodelight.graph.features import sparse
from nodelight.graph.smoothing import smoother

PYG, TABLES = ROOT / "data/pyg", ROOT / "data/tables"


def fit(method, data, **options):
    return nl.fit(method, data, accelerator="cpu", **options)


def timed(function, repeats=1, clock=time.perf_counter):
    began = clock()
    for _ in range(repeats):
        function()
    return (clock() - began) / repeats


PAPER = {"main_directions": False, "self_weight": 0, "edge_weight": 0, "weight_decay": 5e-3}


class DenseDAEGC(nl.DAEGC):
    """The same model and schedule, with N x N proximity, attention and reconstruction."""

    def prepare(self, graph):
        x, (proximity,), target = super().prepare(graph)
        return x.to_dense(), proximity.to_dense(), target.to_dense()

    def embed(self):
        x, proximity, _ = self.inputs
        for layer in self.encoder:
            x = dense.attention(x, layer.project.weight, layer.attention[0], proximity)
        return F.normalize(x)

    def losses(self, nodes):
        z = self.embed()
        return {"reconstruction": dense.reconstruction(z, self.inputs[2]), "clustering": self.clustering_term(z, None)}


def daegc():
    cora = nl.Citation("Cora", PYG)
    ours, lsenet = (epoch_ms(fit(method, cora)) for method in (nl.DAEGC(7, **PAPER), nl.LSEnet()))
    theirs = epoch_ms(fit(DenseDAEGC(7, pretrain_epochs=6, **PAPER), cora, max_epochs=26))
    yield (
        "DAEGC epoch on Cora, in the paper's form",
        f"{ours:.1f} ms",
        f"the dense equations, {theirs:.0f} ms",
        f"{theirs / ours:.1f}x faster",
    )
    yield "LSEnet epoch on Cora", f"{lsenet:.1f} ms", f"a DAEGC epoch, {ours:.1f} ms", f"{lsenet / ours:.1f}x as long"


PAPER_GAT = {"normalize": True, "self_weight": 0, "head_dropout": True, "refit": False}


class PyGGAT(torch.nn.Module):
    """PyG's layers, after the first one's projection. That is left out so that its input may be sparse."""

    def __init__(self):
        super().__init__()
        self.first = GATConv(64, 8, 8, dropout=0.6, add_self_loops=False)
        self.second = GATConv(64, 7, dropout=0.6, add_self_loops=False)
        self.first.lin = torch.nn.Identity()

    def forward(self, projected, edge_index):
        hidden = F.elu(self.first(projected, edge_index))
        return self.second(F.dropout(hidden, 0.6, self.training), edge_index)


def pyg_epoch(data, is_sparse, compiled):
    """Return a function that trains and validates once, in a bare loop with a fused optimiser."""
    layers, weight = PyGGAT(), torch.nn.init.xavier_uniform_(torch.empty(1433, 64)).requires_grad_()
    optimizer = torch.optim.Adam([weight, *layers.parameters()], 0.005, weight_decay=5e-4, fused=True)
    x, edge_index = F.normalize(data.x, p=1), add_self_loops(data.edge_index)[0]
    network, rows = torch.compile(layers) if compiled else layers, x.to_sparse_csr()

    def loss(mask, training):
        layers.train(training)
        if is_sparse:
            values = F.dropout(rows.values(), 0.6, training)
            kept = torch.sparse_csr_tensor(rows.crow_indices(), rows.col_indices(), values, x.shape)
        else:
            kept = F.dropout(x, 0.6, training)
        return F.cross_entropy(network(kept @ weight, edge_index)[mask], data.y[mask])

    return bare_epoch(loss, optimizer, data)


def bare_epoch(loss, optimizer, data):
    """Return a function that takes one step on the training nodes, and then validates."""

    def epoch():
        optimizer.zero_grad()
        loss(data.train_mask, True).backward()
        optimizer.step()
        with torch.no_grad():
            loss(data.val_mask, False)

    return epoch


def gcn():
    """In CPU time: PyG's GCN through NodeClassifier, and the same network in a bare loop."""
    cora, seconds = nl.Citation("Cora", PYG), []
    clock = LambdaCallback(on_train_epoch_start=lambda *_: seconds.append(time.process_time()))
    fit(nl.NodeClassifier("GCN", patience=None), cora, max_epochs=100, callbacks=[clock], enable_progress_bar=False)
    data, network = cora.to_pyg(), GCN(1433, 64, 2, 7, dropout=0.5)
    optimizer = torch.optim.Adam(network.parameters(), 0.01, weight_decay=5e-4, fused=True)

    def loss(mask, training):
        return F.cross_entropy(network.train(training)(data.x, data.edge_index)[mask], data.y[mask])

    epoch = bare_epoch(loss, optimizer, data)
    ours = 1000 * np.median(np.diff(seconds))
    theirs = 1000 * np.median([timed(epoch, clock=time.process_time) for _ in range(100)])
    what = "PyG's GCN through NodeClassifier on Cora, with validation"
    yield (
        what,
        f"{ours:.1f} ms",
        f"the same in a bare loop, dense input, {theirs:.1f} ms",
        f"{theirs / ours:.1f}x as fast",
    )


def gat():
    """In CPU time. Compiling is not counted, and nor is the start of our fit."""
    cora = nl.Citation("Cora", PYG)

    def our_epoch(**settings):
        method, seconds = nl.GAT(patience=1000, **settings), []
        clock = LambdaCallback(on_train_epoch_start=lambda *_: seconds.append(time.process_time()))
        fit(method, cora, max_epochs=200, callbacks=[clock], enable_progress_bar=False)
        return 1000 * np.median(np.diff(seconds))

    def their_epoch(is_sparse, compiled):
        epoch = pyg_epoch(cora.to_pyg(), is_sparse, compiled)
        return 1000 * np.median([timed(epoch, clock=time.process_time) for _ in range(60)])

    same, papers = our_epoch(**PAPER_GAT | {"head_dropout": False}), our_epoch(**PAPER_GAT)
    rivals = {
        "sparse input and `torch.compile`": their_epoch(True, True),
        "sparse input": their_epoch(True, False),
        "dense input": their_epoch(False, False),
    }
    ranked = sorted(rivals, key=rivals.get)
    rows = [("GAT epoch on Cora, with validation and PyG's dropout", same, name) for name in ranked]
    for what, ours, name in [*rows, ("The same with the paper's dropout, which PyG lacks", papers, ranked[0])]:
        theirs = rivals[name]
        yield what, f"{ours:.1f} ms", f"PyG in a bare loop, {name}, {theirs:.1f} ms", f"{theirs / ours:.1f}x as fast"


def relaxation():
    data = nl.Planted(1_000_000, 5, num_features=0, known_share=0.5)
    for name in ("WVRN", "CPDRN", "NLB2", "NBC2"):
        result = fit(getattr(nl, name)(), data, max_epochs=6)
        matrix, beliefs = result.method.inputs.aggregator.weights, result.method.state["beliefs"]
        ours, product = epoch_ms(result), 1000 * timed(lambda: matrix @ beliefs, 5)  # noqa: B023
        yield (
            f"{name} sweep, a million nodes",
            f"{ours:.0f} ms",
            f"one sparse product, {product:.0f} ms",
            f"{ours / product:.1f}x as long",
        )


def reading():
    for count in (500_000, 5_000_000):
        with tempfile.TemporaryDirectory() as folder:
            path, ends = Path(folder, "edges.csv"), np.random.default_rng(0).integers(count // 5, size=(count, 2))
            ("user_" + pd.DataFrame(ends, columns=["source", "target"]).astype("str")).to_csv(path, index=False)
            theirs, ours = timed(lambda: pd.read_csv(path)), timed(nl.Files(path).load)  # noqa: B023
        yield (
            f"Reading {count:,} edges with text ids",
            f"{ours:.2f} s",
            f"`pandas.read_csv`, {theirs:.2f} s",
            f"{ours / theirs:.1f}x as long",
        )


def recipe(graph):
    """The training-free yardstick: tf-idf, SVD, eight hops, the first k singular vectors, k-means."""
    x = TfidfTransformer().fit_transform(scipy.sparse.csr_matrix(sparse(graph.x).to_scipy()))
    operator, hop = smoother(graph.adj).to_scipy(), normalize(TruncatedSVD(256, random_state=0).fit_transform(x))
    total = hop
    for _ in range(8):
        hop = operator @ hop
        total = total + hop
    total = normalize(total)
    svd = TruncatedSVD(graph.num_classes, random_state=0)
    vectors = svd.fit_transform(total - total.mean(0)) / svd.singular_values_
    return KMeans(graph.num_classes, n_init=10, random_state=0).fit_predict(normalize(vectors))


def autocluster():
    graphs = [nl.Citation(name, PYG) for name in ("Cora", "CiteSeer", "PubMed")]
    graphs += [nl.Files(path=TABLES / name) for name in ("amazon_photo", "blogcatalog", "flickr", "coauthor_physics")]
    ours, theirs, scores = 0, 0, []
    for data in graphs:
        ours += fit(nl.AutoCluster(), data).metrics["time/fit_seconds"]
        graph, began = data.dataset.graph, time.perf_counter()
        clusters = recipe(graph)
        theirs += time.perf_counter() - began
        scores.append(normalized_mutual_info_score(graph.y, clusters))
    rival = f"the recipe (mean NMI {np.mean(scores):.3f}), {theirs:.1f} s"
    yield "AutoCluster on seven graphs, choosing the count", f"{ours:.1f} s", rival, f"{ours / theirs:.1f}x as long"


if __name__ == "__main__":
    logging.getLogger("nodelight").setLevel(logging.WARNING)
    torch.set_num_threads(1)
    every = {case.__name__: case for case in (daegc, gcn, gat, relaxation, reading, autocluster)}
    for name in sys.argv[1:] or every:
        with threadpool_limits(1):
            remember("speed", name, list(every[name]()))
    rows = [row for name in every for row in recall("speed", name) or []]
    publish("performance.md", "speed", table(["what", "nodelight", "compared with", "ratio"], rows))
