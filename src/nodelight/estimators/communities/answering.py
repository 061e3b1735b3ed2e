"""From a search to an answer: numbers, levels, confidence, continuity with an earlier run, and an explanation."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nodelight.errors import listing
from nodelight.estimators.base import Context
from nodelight.estimators.communities.attributes import prior_log_odds
from nodelight.estimators.communities.fitted import Answer, AttributeModel, AutoClusterState, edge_embedding, host
from nodelight.estimators.communities.partitions import by_size, connect, count, nest, with_the_bulk
from nodelight.estimators.communities.placing import place
from nodelight.estimators.communities.planted import ClusterStats, Profiles
from nodelight.estimators.communities.previous import EarlierRun, Previous, renumber_like
from nodelight.estimators.communities.search import Search, SearchResult
from nodelight.graph.attributed import Graph
from nodelight.graph.features import row_norms
from nodelight.graph.host_network import Array
from nodelight.graph.leiden import compact
from nodelight.linalg.kmeans import cluster_means
from nodelight.tasks.cluster_changes import Before

STALE = 0.8
"""Earlier clusters are given up once their modularity has fallen below this share of a fresh search's."""


def fit_state(
    graph: Graph, wanted: int | None, resolution: float, earlier: EarlierRun | None, context: Context
) -> AutoClusterState:
    """Cluster a graph whose weights are damped. The other arguments are AutoCluster's settings."""
    keys, seed = graph.node_keys, context.seed
    assert keys is not None
    previous = None if earlier is None else Previous.aligned(earlier, host(keys))
    start = None if previous is None or previous.resolution != 1 else previous.clusters
    search = Search(graph, wanted, resolution, context, start)
    has_evidence = graph.adj.counts > 0
    placed = host(has_evidence if graph.x is None else has_evidence | (row_norms(graph.x) > 0))
    graph = replace(graph, x=None)  # This frees the features, of which the caller keeps no copy.
    found = search.run()
    if previous is None:
        clusters = by_size(np.where(placed, found.clusters, -1))
    else:
        carried = np.where(placed, _carry_over(previous, graph, search, found), -1)
        clusters = renumber_like(carried, previous.clusters, previous.first_unused)
    context.stage("levels")
    confidence, stability = _confidence(found, clusters)
    levels = _levels(search, found, clusters)
    details = _details(search, found, clusters, levels, stability)

    def tensor(values: Array, dtype: torch.dtype = torch.long) -> Tensor:
        return torch.from_numpy(values).to(graph.adj.device, dtype)

    before = None
    if previous is not None:
        left = previous.left
        before = Before(
            clusters=tensor(previous.clusters),
            is_known=tensor(previous.is_known, torch.bool),
            left={
                name: left[name].astype("str").tolist() for name in ("id", "name", "type", "cluster") if name in left
            },
        )
        stayed = (clusters == previous.clusters)[previous.is_known].mean()
        details["explanation"].append(
            f"{stayed:.1%} of the nodes of the previous run keep their cluster. See changes.csv."
        )
    state = AutoClusterState(modularity=_modularity(search, clusters), uses_attributes=found.uses_attributes)
    if search.columns is not None and search.profile_axes is not None and placed.any():
        profiles = Profiles.fit(search.profile_points, np.where(placed, clusters, -1), count(clusters))
        means = None
        if found.embedding is not None:
            # A number that no cluster has must attract no node.
            unused = found.embedding.new_full((count(clusters), found.embedding.shape[1]), 1e6)
            means = cluster_means(found.embedding[tensor(placed, torch.bool)], tensor(clusters[placed]), unused)
        state["attributes"] = AttributeModel(
            projections=search.columns.projections,
            axes=search.profile_axes,
            centers=tensor(profiles.centers, torch.float32),
            bias=tensor(profiles.bias, torch.float64),
            smoothing=found.smoothing,
            means=means,
            prior_log_odds=prior_log_odds(search.graph.adj, tensor(clusters + 1)),
        )
    embedding = found.embedding
    if embedding is None:
        context.stage("embedding")
        adj, points = search.graph.adj, search.profile_points if found.uses_attributes else None
        del search  # The embedding is the peak of a large fit, so the columns and the search's graphs go first.
        embedding = edge_embedding(
            adj, keys, tensor(clusters), None if points is None else tensor(points, torch.float32), seed
        )
    state["answer"] = Answer(
        clusters=tensor(clusters),
        confidence=tensor(confidence, torch.float32),
        embedding=embedding,
        pretrain_clusters=tensor(np.where(placed, found.first, -1)),
        levels=[*map(tensor, levels)],
        columns={"stability": tensor(stability, torch.float32)},
        details=details,
        before=before,
    )
    return state


def _carry_over(previous: Previous, graph: Graph, search: Search, found: SearchResult) -> Array:
    """The earlier clusters, amended where the graph has changed; or the fresh ones, if those will no longer do."""
    kept = previous.kept(graph.adj.to_scipy(), compact(found.clusters))
    clusters = place(search.network, kept, search.profile_points, None, search.random)[0]
    if search.columns is None and search.wanted is None:
        clusters = connect(search.network, compact(clusters + 1))
    has_count = search.wanted in (None, len(np.unique(clusters[clusters >= 0])))
    is_stale = (
        found.has_structure and _modularity(search, clusters) < STALE * _modularity(search, found.clusters) - 0.02
    )
    return clusters if has_count and previous.resolution == search.resolution and not is_stale else found.clusters


def _modularity(search: Search, clusters: Array) -> float:
    return ClusterStats.of(search.network, (clusters + 1).astype(np.int32)).modularity


def _confidence(found: SearchResult, clusters: Array) -> tuple[Array, Array]:
    """A node's confidence is its posterior, but never much more than the share of reruns that bear it out."""
    placed, confidence, stability = clusters >= 0, np.zeros(len(clusters)), np.zeros(len(clusters))
    own = clusters[placed]
    agreed = sum((with_the_bulk(own, rerun[placed]) for rerun in found.reruns), np.zeros(len(own)))
    stability[placed] = agreed / len(found.reruns) if found.reruns else 1
    # A node that an earlier run holds in place may be one that the fresh search put elsewhere.
    posterior = np.where(with_the_bulk(own, found.clusters[placed]), found.posterior[placed], 0.5)
    # With no structure, a node is hardly likelier to belong to its cluster than any other node is.
    by_chance = 1 if found.has_structure else 1.5 * np.bincount(own)[own] / max(1, len(own))
    luck = min(0.5, float(np.square(np.bincount(own) / max(1, len(own))).sum()))  # How often a rerun agrees by chance.
    borne_out = (((agreed + 1) / (len(found.reruns) + 1) - luck) / (1 - luck)).clip(0.05)
    confidence[placed] = np.minimum(np.minimum(posterior, by_chance), borne_out)
    return confidence, stability


def _levels(search: Search, found: SearchResult, clusters: Array) -> list[Array]:
    """The hierarchy around these clusters. Where they must be connected, so must every level's."""
    levels: list[Array] = []
    placed, is_finer = clusters >= 0, False
    own = clusters[placed]
    for part in nest([level[placed] for level in found.levels], own):
        level = np.full(len(clusters), -1, np.int32)
        level[placed] = part
        if part is not own and not found.uses_attributes and search.wanted is None:
            network = search.network.inside(levels[-1] if is_finer else level)
            level = np.where(placed, connect(network, compact(level + 1)), -1)
        is_finer |= part is own
        levels.append(level if part is own else by_size(level))
    # Nested levels that have the same count are the same level.
    return list(({len(np.unique(level)): level for level in levels} | {len(np.unique(clusters)): clusters}).values())


def _details(
    search: Search, found: SearchResult, clusters: Array, levels: list[Array], stability: Array
) -> dict[str, Any]:
    counts = [len(np.unique(level[level >= 0])) for level in levels]
    level = next(depth for depth, each in enumerate(levels, 1) if (each == clusters).all())
    mean_stability = float(stability.sum() / max(1, (clusters >= 0).sum()))
    lines = [
        f"AutoCluster found {counts[level - 1]:,} cluster(s), from the {found.chosen}. Stability: {mean_stability:.2f}."
    ]
    if search.columns is None:
        lines.append("The graph has no features, so its structure alone decides.")
    elif search.columns.follow_edges:
        ranked = sorted(search.columns.agreement.items(), key=lambda pair: -pair[1])
        lines.append(f"How linked nodes correlate: {listing([f'{name} {value:+.2f}' for name, value in ranked])}.")
    else:
        lines.append("Linked nodes are no more alike than chance in any column.")
    if len(levels) > 1:
        lines.append(f"The levels have {listing(counts)} clusters, and level_{level} is the answer.")
    if lone := int((clusters < 0).sum()):
        lines.append(f"{lone:,} node(s) have no edge and no attribute to go by, and are in cluster -1.")
    if not found.has_structure:
        lines.append("Warning: no structure found. A shuffled copy of this graph clusters about as well.")
    return {
        "chosen": found.chosen,
        "count": counts[level - 1],
        "has_structure": found.has_structure,
        "stability": mean_stability,
        "resolution": search.resolution,
        "level": level,
        "level_counts": counts,
        "column_agreement": {} if search.columns is None else search.columns.agreement,
        "scores": found.scores,
        "explanation": lines,
    }
