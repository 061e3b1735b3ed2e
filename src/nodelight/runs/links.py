"""Suggested links for a finished run, whichever method it fitted.

Without relations, AutoLink works on arrays. The other link models need torch, which is imported only for them.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from nodelight.graph.links.pairs import LinkGraph
from nodelight.io.directory import hash_ids
from nodelight.io.edge_table import EdgeTable, pair_keys
from nodelight.linalg.scipy_rows import entry_rows
from nodelight.runs.saved import Outputs
from nodelight.tasks.links.scorers import DOT_PRODUCT, LinkScorer, hidden_keys
from nodelight.tasks.links.suggestions import Suggestions

if TYPE_CHECKING:
    from nodelight.methods.base import AnyMethod


def needs_its_method(outputs: Outputs) -> bool:
    """Whether the run's links come from a model that only its checkpoint holds."""
    is_in_the_folder = outputs.features.ranker is not None or outputs.info["details"].get("decoder") == DOT_PRODUCT
    return outputs.info.get("task") == "links" and not is_in_the_folder


def saved_scorer(outputs: Outputs, method: "AnyMethod | None") -> LinkScorer:
    """Return the scorer of the graph that the run's method saw. Unless that is a links method, AutoLink is fitted."""
    edges, features, details = visible_edges(outputs), outputs.features, outputs.info["details"]
    if method is not None or "decoder" in details or edges.relation is not None:
        return _tensor_scorer(outputs, edges, method)
    from nodelight.estimators.links.ranker import PairRanker

    kind, state = edges.sides(outputs.directory.node_type), features.ranker
    if edges.time is None:
        links = LinkGraph.of_matrix(edges.out_adjacency if edges.directed else edges.adjacency, edges.directed, kind)
    else:
        weight = np.ones(len(edges), np.float32) if edges.weight is None else edges.weight.astype(np.float32)
        links = LinkGraph(edges.num_nodes, edges.source, edges.target, weight, edges.time, edges.directed, kind)
    links = replace(links, repeats=bool(state and state["repeats"]))
    ranker = PairRanker.of(links, features.x, features.columns, outputs.info["seed"], state)
    if state is None:
        ranker.fit()
    else:
        ranker.restore(state, details.get("new_graph", False))
    return ranker


def suggestions_of(outputs: Outputs, scorer: LinkScorer) -> Suggestions:
    """Return what lists the run's links. Held-out edges inform no score, and are not suggested either."""
    features = outputs.features
    hidden = hidden_keys(scorer, features.hidden, features.hidden_relation)
    return Suggestions(scorer, outputs.directory, features.x, features.names, hidden, features.zero_pairs)


def visible_edges(outputs: Outputs) -> EdgeTable:
    """Return the rows that the run's method saw."""
    edges, features = edge_rows(outputs), outputs.features
    shown = ~np.isin(pair_keys(edges.source, edges.target), pair_keys(*features.hidden))
    if features.hidden_by_time and edges.time is not None:
        shown = edges.time < edges.time[~shown].min(initial=np.inf)
    edges = edges.keep(shown if features.shown is None or outputs.edges is None else features.shown)
    return edges if outputs.info["details"].get("uses_time", True) else replace(edges, time=None)


def edge_rows(outputs: Outputs) -> EdgeTable:
    """Return the run's rows of edges, or if it kept none, a row for each linked pair."""
    if outputs.edges is not None:
        return outputs.edges
    adj = outputs.adjacency
    upper = (source := entry_rows(adj)) < adj.indices
    return EdgeTable(adj.shape[0], source[upper], adj.indices[upper].astype(np.int64), adj.data[upper])


def _tensor_scorer(outputs: Outputs, edges: EdgeTable, method: "AnyMethod | None") -> LinkScorer:
    import torch

    from nodelight.estimators.base import Context
    from nodelight.estimators.links.estimator import LinkEstimator
    from nodelight.methods.auto_link import AutoLink
    from nodelight.methods.link_prediction import LinkPrediction
    from nodelight.tasks.links.decoders import Decoder, decoded_scorer
    from nodelight.tasks.links.tables import link_graph
    from nodelight.tasks.tensors import as_features

    features, directory, details = outputs.features, outputs.directory, outputs.info["details"]
    graph = link_graph(edges, directory.node_type)
    graph.x, graph.columns = None if features.x is None else as_features(features.x), features.columns
    graph.node_keys = torch.from_numpy(hash_ids(directory.keys)) if graph.is_typed else None
    if isinstance(method, AutoLink):
        return method.link_scorer(graph, details.get("new_graph", False))
    if "decoder" not in details:
        return LinkEstimator().fit(graph, Context(outputs.info["seed"])).scorer(graph)
    assert outputs.embeddings is not None
    embedding = torch.from_numpy(outputs.embeddings)
    if isinstance(method, LinkPrediction):
        return method.link_scorer(graph, embedding)
    return decoded_scorer(graph, Decoder(embedding))
