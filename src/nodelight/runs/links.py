"""Suggested links for a finished run, whichever method it fitted."""

from dataclasses import replace

import numpy as np
import torch

from nodelight.estimators.base import Context
from nodelight.estimators.links.estimator import LinkEstimator
from nodelight.graph.attributed import Graph
from nodelight.io.directory import hash_ids
from nodelight.io.edge_table import pair_keys
from nodelight.methods.auto_link import AutoLink
from nodelight.methods.base import AnyMethod
from nodelight.methods.link_prediction import LinkPrediction
from nodelight.runs.saved import Outputs
from nodelight.tasks.links.decoders import Decoder, decoded_scorer
from nodelight.tasks.links.scorers import LinkScorer
from nodelight.tasks.links.suggestions import Suggestions
from nodelight.tasks.links.tables import link_graph
from nodelight.tasks.links.task import hidden_keys


def needs_its_method(outputs: Outputs) -> bool:
    """Whether the run's links come from its own model, and not just from a dot product of its embeddings."""
    return outputs.info.get("task") == "links" and outputs.info["details"].get("decoder") != Decoder.NAME


def saved_scorer(outputs: Outputs, method: AnyMethod | None) -> LinkScorer:
    """Return the scorer of the graph that the run's method saw. Unless that is a links method, AutoLink is fitted."""
    graph, details = visible_graph(outputs), outputs.info["details"]
    if isinstance(method, AutoLink):
        return method.link_scorer(graph, details.get("new_graph", False))
    if "decoder" in details:
        assert outputs.embeddings is not None
        embedding = torch.from_numpy(outputs.embeddings)
        return (
            method.link_scorer(graph, embedding)
            if isinstance(method, LinkPrediction)
            else decoded_scorer(graph, Decoder(embedding))
        )
    return LinkEstimator().fit(graph, Context(outputs.info["seed"])).scorer(graph)


def suggestions_of(outputs: Outputs, scorer: LinkScorer) -> Suggestions:
    """Return what lists the run's links. Held-out edges inform no score, and are not suggested either."""
    features = outputs.features
    hidden = hidden_keys(scorer, features.hidden, features.hidden_relation)
    return Suggestions(scorer, outputs.directory, features.x, features.names, hidden, features.zero_pairs)


def visible_graph(outputs: Outputs) -> Graph:
    """Return the graph as the run's method saw it, with its features."""
    edges, features, directory = outputs.edges, outputs.features, outputs.directory
    hidden = pair_keys(*features.hidden)
    if edges is None:
        graph, adj = outputs.graph, outputs.adj
        if len(hidden):
            graph.adj = adj.where(torch.from_numpy(~np.isin(pair_keys(adj.row.numpy(), adj.col.numpy()), hidden)))
    else:
        shown = ~np.isin(pair_keys(edges.source, edges.target), hidden)
        if features.hidden_by_time and edges.time is not None:
            shown = edges.time < edges.time[~shown].min(initial=np.inf)
        edges = edges.keep(shown if features.shown is None else features.shown)
        graph = link_graph(
            edges if outputs.info["details"].get("uses_time", True) else replace(edges, time=None), directory.node_type
        )
    node_keys = torch.from_numpy(hash_ids(directory.keys)) if graph.is_typed else None
    return replace(graph, x=features.x, columns=features.columns, node_keys=node_keys)
