"""The nodes of a finished run in order of a centrality."""

from typing import Literal, get_args

import numpy as np
import pandas as pd

from nodelight.errors import unknown
from nodelight.graph.centrality.measures import betweenness, bridging, core_numbers, pagerank
from nodelight.graph.host_network import Network
from nodelight.graph.leiden import leiden, modularity_mass
from nodelight.linalg.scipy_rows import row_lengths
from nodelight.runs.saved import Outputs

Measure = Literal["pagerank", "degree", "betweenness", "core", "bridging"]
MEASURES = get_args(Measure)


def centrality(outputs: Outputs, measure: str) -> np.ndarray:
    """Return every node's score, ``[N]``. Degree and bridging are in the unit of the user's weights."""
    if measure not in MEASURES:
        raise unknown("measure", measure, MEASURES)
    edges, adj = outputs.edges, outputs.adjacency
    directed, unit = edges is not None and edges.directed, 1.0 if edges is None else edges.unit
    out_adj = edges.out_adjacency if edges is not None and directed else adj
    if measure == "pagerank":
        return pagerank(out_adj)
    if measure == "betweenness":
        return betweenness(out_adj, directed)
    if measure == "core":
        return core_numbers(out_adj, directed)
    return unit * (adj.sum(axis=1, dtype=np.float64) if measure == "degree" else bridging(adj, _clusters(outputs)))


def highest_first(outputs: Outputs, scores: np.ndarray) -> np.ndarray:
    """Return the nodes from the highest score. Ties go to the larger degree."""
    return np.lexsort((-row_lengths(outputs.adjacency), -scores))


def ranking(outputs: Outputs, measure: str, count: int | None) -> pd.DataFrame:
    """Return that many nodes, or all, from the highest score, each with its answer."""
    scores = centrality(outputs, measure)
    order = highest_first(outputs, scores)[:count]
    table = outputs.directory.table.assign(score=scores).join(outputs.predictions.filter(["cluster", "label", "value"]))
    return table.iloc[order].reset_index(drop=True)


def _clusters(outputs: Outputs) -> np.ndarray:
    """The run's own clusters, or else the communities that Leiden finds in its edges."""
    if "cluster" in outputs.predictions:
        return outputs.predictions["cluster"].to_numpy()
    network = Network.from_scipy(outputs.adjacency)
    return leiden(network, modularity_mass(network), np.random.default_rng(0))
