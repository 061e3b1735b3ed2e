"""Centralities beside networkx's and igraph's. Usage: python -m benchmarks.ranking"""

import time

import igraph
import networkx
import numpy as np
from scipy.stats import spearmanr
from threadpoolctl import threadpool_limits

import nodelight as nl
from benchmarks.common import ROOT, publish, table
from nodelight.graph.centrality import measures


def timed(function):
    began = time.process_time()
    return function(), time.process_time() - began


def as_igraph(adj, directed):
    edges = adj.tocoo()
    kept = slice(None) if directed else edges.row < edges.col
    graph = igraph.Graph(adj.shape[0], np.column_stack(edges.coords)[kept], directed)
    return graph, None if edges.data.min() == edges.data.max() else edges.data[kept].astype(float)


def rows():
    for name in ("asoiaf", "polblogs", "cora_70"):
        edges = nl.Files(path=ROOT / "data/tables" / name).dataset.source.edges
        adj = edges.out_adjacency if edges.directed else edges.adjacency
        graph = networkx.from_scipy_sparse_array(
            adj, create_using=networkx.DiGraph if edges.directed else networkx.Graph
        )
        theirs, slow = timed(lambda graph=graph: list(networkx.pagerank(graph, tol=1e-10, max_iter=500).values()))
        yield row("PageRank", name, "networkx", timed(lambda adj=adj: measures.pagerank(adj)), theirs, slow)
        if len(graph) < 2000:
            networkx.set_edge_attributes(
                graph, {(u, v): 1 / float(w) for u, v, w in graph.edges(data="weight")}, "length"
            )
            peer, exact = "networkx", lambda g=graph: list(networkx.betweenness_centrality(g, weight="length").values())
        else:
            other, weights = as_igraph(adj, edges.directed)
            peer, exact = "igraph", lambda g=other, w=weights: g.betweenness(weights=None if w is None else 1 / w)
        measures.betweenness(adj[:9, :9], edges.directed)  # It loads the compiled loops.
        ours = timed(lambda adj=adj, edges=edges: measures.betweenness(adj, edges.directed))
        yield row("betweenness", name, peer, ours, *timed(exact))
    adj = nl.Planted(1_000_000, 20, num_features=0).dataset.graph.adj.to_scipy()
    other = as_igraph(adj, False)[0]
    yield row(
        "PageRank", "a million planted nodes", "igraph", timed(lambda: measures.pagerank(adj)), *timed(other.pagerank)
    )


def row(measure, graph, peer, ours, theirs, their_seconds):
    # Rounding keeps the last digits from breaking the ties of nodes that score exactly alike.
    scores = (np.round(np.divide(each, np.sum(each)), 12) for each in (ours[0], theirs))
    return measure, graph, f"{ours[1]:.2f} s", f"{peer}, {their_seconds:.2f} s", f"{spearmanr(*scores).statistic:.4f}"


if __name__ == "__main__":
    with threadpool_limits(1):
        publish("ranks.md", "ranking", table(["measure", "graph", "nodelight", "peer", "Spearman"], rows()))
