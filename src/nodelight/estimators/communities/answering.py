"""From a search to an answer: numbers, levels, confidence, continuity with an earlier run, and an explanation."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nodelight.errors import listing
from nodelight.estimators.base import Context
from nodelight.estimators.communities.blockmodel import prior_log_odds
from nodelight.estimators.communities.consensus import Ensemble
from nodelight.estimators.communities.fitted import (
    Answer,
    AttributeModel,
    AutoClusterState,
    edge_embedding,
    host,
    overlapping,
    own_log_odds,
)
from nodelight.estimators.communities.levels import hierarchy
from nodelight.estimators.communities.partitions import by_size, connect, count
from nodelight.estimators.communities.placing import place
from nodelight.estimators.communities.planted import ClusterStats, Profiles
from nodelight.estimators.communities.previous import EarlierRun, Previous
from nodelight.estimators.communities.resizing import with_max_size
from nodelight.estimators.communities.search import RESIZED, Search, SearchResult
from nodelight.graph.attributed import Graph
from nodelight.graph.host_network import Array, Network
from nodelight.graph.leiden import compact
from nodelight.graph.similar_rows import similar_rows
from nodelight.linalg.kmeans import cluster_means
from nodelight.linalg.passes import run_tensor_jobs
from nodelight.tasks.cluster_changes import Before


@dataclass(frozen=True)
class Settings:
    """AutoCluster's settings, with the previous run already read."""

    num_clusters: int | None = None
    resolution: float = 1.0
    previous: EarlierRun | None = None
    max_size: int | None = None
    overlap: bool = False


def fit_state(graph: Graph, settings: Settings, context: Context) -> AutoClusterState:
    """Cluster a graph whose weights are damped. The caller should keep no copy, so that its features can be freed."""
    keys, adj, wanted = graph.node_keys, graph.adj, settings.num_clusters
    assert keys is not None
    previous = settings.previous and Previous.aligned(settings.previous, host(keys), adj.to_scipy())
    search = Search(graph, wanted is None, settings.overlap, context)
    del graph
    placed = (np.diff(search.network.rowptr) > 0) | search.has_attributes
    found, others = search.run(wanted, is_exact=wanted is not None), []
    if settings.resolution != 1:
        found, others = search.run(search.scaled_count(found, settings.resolution)), [found.clusters]
    clusters, ensemble = found.clusters, found.ensemble
    if settings.max_size is not None:
        others = [*others, clusters]
        clusters, ensemble = _limited(search, clusters, ensemble, settings.max_size)
    if previous is not None:
        clusters = _carried_over(search, settings, previous, compact(clusters), ensemble)
    clusters = np.where(placed, clusters, -1)
    clusters = by_size(clusters) if previous is None else previous.renumbered(clusters)
    context.stage("confidence and levels")
    is_connected, has_model = wanted is None and not search.has_attributes.any(), search.columns and placed.any()
    # The first job draws from the search's generator, and the second only spawns others, so neither affects the other.
    (confidence, stability), levels, model = run_tensor_jobs(
        partial(_confidence, search, clusters, ensemble),
        partial(hierarchy, search, clusters, others, is_connected),
        partial(_attribute_model, search, found, clusters) if has_model else lambda: None,
    )
    details = _details(search, found, clusters, levels, stability)
    details["resolution"] = settings.resolution

    def tensor(values: Array, dtype: torch.dtype = torch.long) -> Tensor:
        return torch.from_numpy(values).to(adj.device, dtype)

    before = None
    if previous is not None:
        left = {name: previous.left[name] for name in ("id", "name", "type", "cluster") if name in previous.left}
        before = Before(
            clusters=tensor(previous.clusters),
            is_known=tensor(previous.is_known, torch.bool),
            left={name: cells.astype("str").tolist() for name, cells in left.items()},
        )
        stayed = (clusters == previous.clusters)[previous.is_known].mean()
        details["explanation"].append(
            f"{stayed:.1%} of the nodes of the previous run keep their cluster. See changes.csv."
        )
    state = AutoClusterState(
        modularity=0.0 if search.is_table else ClusterStats.of(search.network, clusters + 1).modularity,
        uses_attributes=search.uses_columns,
        follows_changes=True,
        is_table=search.is_table,
    )
    if model is not None:
        state["attributes"] = model
        state["own_log_odds"] = tensor(own_log_odds(model, search.profile_points, clusters), torch.float32)
    memberships = overlapping(search.network, clusters, adj.device) if settings.overlap else None
    embedding, first = None if found.attributes is None else found.attributes.z, np.where(placed, found.first, -1)
    if embedding is None:
        context.stage("embedding")
        points = tensor(search.profile_points, torch.float32) if search.uses_columns else None
        del search, found, ensemble  # The embedding is the peak of a large fit, so these go first.
        embedding = edge_embedding(adj, keys, tensor(clusters), points, context.seed)
    state["answer"] = Answer(
        clusters=tensor(clusters),
        confidence=tensor(confidence, torch.float32),
        embedding=embedding,
        pretrain_clusters=tensor(first),
        levels=[*map(tensor, levels)],
        columns={"stability": tensor(stability, torch.float32)},
        details=details,
        before=before,
        memberships=memberships,
        boundary_needs_ties=True,
    )
    return state


def _limited(search: Search, clusters: Array, ensemble: Ensemble, max_size: int) -> tuple[Array, Ensemble]:
    """Divide the larger clusters, and those of a few other partitions. Nodes with no edge go by their columns."""
    network, others = search.network, ensemble.sample(RESIZED)
    if search.has_attributes.any() and not search.is_table and (np.diff(network.rowptr) == 0).any():
        similar = similar_rows(torch.from_numpy(search.profile_points), seed=search.context.seed)
        network = Network.from_scipy(network.to_scipy() + similar.to_scipy() / 10)
    clusters, *divided = (
        with_max_size(network, compact(each + 1), max_size, search.random) for each in (clusters, *others.partitions)
    )
    return clusters, others._replace(partitions=divided)


def _carried_over(search: Search, settings: Settings, previous: Previous, fresh: Array, ensemble: Ensemble) -> Array:
    """The earlier clusters, amended where they no longer hold; or the fresh ones, if the settings ask for others."""
    kept = previous.kept(fresh, ensemble, search.posterior(fresh))
    clusters = place(search.network, kept, search.profile_points, None, search.random)[0]
    if search.columns is None and settings.num_clusters is None:
        clusters = np.where(clusters < 0, -1, connect(search.network, compact(clusters + 1)))
    sizes = np.unique(clusters[clusters >= 0], return_counts=True)[1]
    fits = settings.num_clusters in (None, len(sizes)) and sizes.max(initial=0) <= (settings.max_size or len(fresh))
    return clusters if fits and settings.previous and settings.previous.resolution == settings.resolution else fresh


def _confidence(search: Search, clusters: Array, ensemble: Ensemble) -> tuple[Array, Array]:
    """A node's confidence is its posterior, but no more than the ensemble bears out beyond chance."""
    placed, own = clusters >= 0, compact(clusters + 1)
    shares, stability = np.bincount(own, placed) / max(1, placed.sum()), ensemble.support(own)
    # A partition may agree by chance. Only half of that counts, as a consensus is right more often than its parts.
    luck, size = min(0.5, float(shares @ shares)) / 2, len(ensemble.partitions)
    borne_out = (((size * stability + 1) / (size + 1) - luck) / (1 - luck)).clip(0.05)
    # With no structure, a node is hardly likelier to belong to its cluster than any other node is.
    by_chance = 1 if search.has_structure else (1.5 * shares[own]).clip(max=0.5)
    return placed * np.minimum(np.minimum(search.posterior(own), by_chance), borne_out), placed * stability


def _attribute_model(search: Search, found: SearchResult, clusters: Array) -> AttributeModel:
    axes = search.profile_axes
    assert search.columns is not None and axes is not None
    profiles, own = Profiles.fit(search.profile_points, clusters, count(clusters)), torch.from_numpy(clusters).long()
    means = None
    if found.attributes is not None:
        z, own = found.attributes.z, own.to(axes.device)
        # A number that no cluster has must attract no node.
        means = cluster_means(z[own >= 0], own[own >= 0], z.new_full((count(clusters), z.shape[1]), 1e6))
    return AttributeModel(
        projections=search.columns.projections,
        axes=axes,
        centers=torch.from_numpy(profiles.centers).to(axes.device),
        bias=torch.from_numpy(profiles.bias).to(axes.device, torch.float64),
        smoothing=None if found.attributes is None else found.attributes.smoothing,
        means=means,
        prior_log_odds=prior_log_odds(search.adj, own.to(axes.device) + 1),
    )


def _details(
    search: Search, found: SearchResult, clusters: Array, levels: list[Array], stability: Array
) -> dict[str, Any]:
    counts = [len(np.unique(level[level >= 0])) for level in levels]
    level = next(depth for depth, each in enumerate(levels, 1) if (each == clusters).all())
    mean_stability = float(stability.sum() / max(1, (clusters >= 0).sum()))
    chosen = "edges and attributes" if search.uses_columns else "edges alone"
    chosen = "attributes alone" if search.is_table else chosen
    lines = [f"AutoCluster found {counts[level - 1]:,} cluster(s), from the {chosen}. Stability: {mean_stability:.2f}."]
    if search.columns is None:
        lines.append("The graph has no features, so its structure alone decides.")
    elif search.columns.follow_edges:
        ranked = sorted(search.columns.agreement.items(), key=lambda pair: -pair[1])
        lines.append(f"How linked nodes correlate: {listing([f'{name} {value:+.2f}' for name, value in ranked])}.")
    elif len(search.adj.col):
        lines.append("Linked nodes are no more alike than chance in any column.")
    if len(levels) > 1:
        lines.append(f"The levels have {listing(counts)} clusters, and level_{level} is the answer.")
    if lone := int((clusters < 0).sum()):
        lines.append(f"{lone:,} node(s) have no edge and no attribute to go by, and are in cluster -1.")
    if not search.has_structure:
        lines.append("Warning: no structure found. A shuffled copy of this graph clusters about as well.")
    return {
        "chosen": chosen,
        "count": counts[level - 1],
        "has_structure": search.has_structure,
        "stability": mean_stability,
        "level": level,
        "level_counts": counts,
        "column_agreement": {} if search.columns is None else search.columns.agreement,
        "scores": {name: float(weight) for name, weight in found.weights.items() if weight},
        "explanation": lines,
    }
