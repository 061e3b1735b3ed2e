"""What a fitted AutoCluster keeps, and how that answers for a graph that has grown."""

from typing import Any, TypedDict

import numpy as np
import torch
from torch import Tensor

from nodelight.errors import InputError
from nodelight.estimators.communities.attributes import WIDTH, Smoothing, embed
from nodelight.estimators.communities.backbone import as_network
from nodelight.estimators.communities.columns import Projection, project
from nodelight.estimators.communities.overlap import memberships
from nodelight.estimators.communities.partitions import count, heaviest
from nodelight.estimators.communities.placing import SWEEPS, look_up, new_communities, place
from nodelight.estimators.communities.planted import ClusterStats, Posterior, Profiles
from nodelight.graph.attributed import Graph
from nodelight.graph.features import unit_rows
from nodelight.graph.host_network import Array, Network
from nodelight.graph.leiden import compact
from nodelight.graph.similar_rows import similar_rows
from nodelight.linalg.csr import Csr
from nodelight.linalg.kmeans import nearest_center
from nodelight.linalg.passes import by_rows
from nodelight.linalg.randomness import gaussian
from nodelight.linalg.tensors import blocks
from nodelight.tasks.cluster_changes import Before
from nodelight.tasks.clustering import Memberships

CODES = 4096
MAX_DROP = 2.0
"""A known node is placed again if its attributes speak for its cluster by this many nats less than they did."""
KEPT_DETAILS = ("chosen", "has_structure", "level", "resolution")


class Answer(TypedDict):
    """The fields of a prediction, with a row for each node."""

    clusters: Tensor
    confidence: Tensor
    embedding: Tensor
    pretrain_clusters: Tensor | None
    levels: list[Tensor]
    columns: dict[str, Tensor]
    details: dict[str, Any]
    before: Before | None
    memberships: Memberships | None
    boundary_needs_ties: bool


class AttributeModel(TypedDict):
    """How attributes place a node.

    ``projections`` make them points, and ``points @ axes @ centers.T + bias`` are each cluster's log-odds. If the
    attributes led, ``smoothing`` embeds the points, and ``means`` are the clusters' means there.
    """

    projections: list[Projection]
    axes: Tensor
    centers: Tensor
    bias: Tensor
    smoothing: Smoothing | None
    means: Tensor | None
    prior_log_odds: float
    """The evidence that a node needs to leave the cluster whose mean is nearest."""


class AutoClusterState(TypedDict, total=False):
    """The answer for the training graph, and what it takes to extend that to other nodes."""

    answer: Answer
    node_keys: Tensor
    modularity: float
    uses_attributes: bool
    follows_changes: bool
    """Whether ``extend`` opens new clusters, and moves nodes whose columns have changed. Earlier formats do not."""
    is_table: bool
    """Whether the search linked similar rows, in place of the edges."""
    own_log_odds: Tensor
    """What each node's attributes said for its cluster."""
    attributes: AttributeModel


def edge_embedding(adj: Csr, keys: Tensor, clusters: Tensor, points: Tensor | None, seed: int) -> Tensor:
    """Return unit rows that lie close for nodes that share a cluster, neighbours or attributes.

    Each node and each cluster has a random code, which its key or its number picks. The codes are summed over two hops.
    """
    codes = gaussian(2 * CODES, WIDTH, seed, adj.device) / (2 * WIDTH) ** 0.5

    def code(numbers: Tensor) -> Tensor:
        second = CODES + (numbers // CODES + 31 * (numbers % CODES)) % CODES
        return codes.index_select(0, numbers % CODES).add_(codes.index_select(0, second))

    def start(rows: slice) -> Tensor:
        x = code(keys[rows]).add_(code(clusters[rows] + 1), alpha=0.5)
        if points is not None:
            x += unit_rows(points[rows] @ gaussian(points.shape[1], WIDTH, seed + 1, adj.device)) / 2
        return x

    walk, parts = adj.row_normalized(), adj.row_blocks(WIDTH)
    x = by_rows(start, parts)
    near = by_rows(lambda rows: walk[rows] @ x, parts)
    return by_rows(lambda rows: unit_rows((walk[rows] @ near).add_(near[rows]).add_(x[rows], alpha=0.25)), parts)


def own_log_odds(model: AttributeModel, points: Array, clusters: Array) -> Array:
    """Return what each node's attributes say for its cluster, up to a constant for the cluster."""
    centers = torch.from_numpy(host(model["centers"]))
    rows, own = torch.from_numpy(points), torch.from_numpy(clusters).clamp(0, len(centers) - 1).long()
    return by_rows(lambda part: (rows[part] * centers[own[part]]).sum(1), blocks(*points.shape)).numpy()


def overlapping(network: Network, clusters: Array, device: torch.device) -> Memberships:
    """Return the communities that each node is in, when they may overlap."""
    table = memberships(network, clusters)
    nodes, numbers = (torch.from_numpy(each).to(device, torch.long) for each in table.coords)
    return Memberships(nodes=nodes, clusters=numbers, strength=torch.from_numpy(table.data).to(device, torch.float32))


def extend(state: AutoClusterState, graph: Graph, seed: int) -> Answer:
    """Answer for another graph, whose weights are damped. Known nodes stay, unless their attributes have changed."""
    assert graph.node_keys is not None
    old, model, network = state["answer"], state.get("attributes"), as_network(graph.adj)
    points, profiles, guess, z = np.zeros((len(network), 0), np.float32), Profiles.blank(), None, None
    if model is not None:
        wide = project(graph.features, model["projections"])
        points = host(wide @ model["axes"])
        profiles = Profiles(host(model["centers"]), host(model["bias"]), np.zeros(0))
        if model["smoothing"] is not None and model["means"] is not None:
            z = embed(wide, graph.adj, model["smoothing"])
            has_evidence = wide.any(1) | ((graph.adj.counts > 0) & (model["smoothing"]["hops"] > 0))
            guess = host(torch.where(has_evidence, nearest_center(z, model["means"])[0], -1))
    rows = look_up(host(graph.node_keys), host(state["node_keys"]))
    known = np.where(rows >= 0, host(old["clusters"])[rows], -1).astype(np.int32)
    if not _are_the_same_nodes(network, known, state["modularity"], guess):
        known[:] = -1
    elif model is not None and state["follows_changes"]:
        drop = host(state["own_log_odds"])[rows] - own_log_odds(model, points, known)
        # A node with no edge has only its attributes, and its id may be a mere row number.
        known[np.where(network.degrees > 0, drop > MAX_DROP, abs(drop) > 0.01 * (1 + abs(points).sum(1)))] = -1
    if model is None and (known < 0).all():
        raise InputError(
            "AutoCluster learned this graph's edges alone, and knows none of the nodes of the new one. Fit it on the "
            "new graph, with --model.previous to keep the clusters' numbers if the two share ids."
        )
    profiles = profiles.padded(int(old["clusters"].max()) + 1)  # A cluster whose members have left keeps its number.
    prior = model["prior_log_odds"] if model else 0.0
    random = np.random.default_rng(seed)
    clusters, posterior = place(network, known, points, profiles, random, guess, prior)
    links = as_network(similar_rows(wide, seed=seed)) if state["is_table"] else network
    new = new_communities(links, clusters, (known < 0) & state["follows_changes"], random)
    if (is_apart := new >= 0).any():  # The other new nodes are placed again, now that these are out of their way.
        fixed = np.where(is_apart, max(len(profiles.bias), count(clusters)) + new, known)
        clusters, posterior = place(network, fixed, points, profiles, random, guess, prior)
        posterior[is_apart] = Posterior(links, clusters.clip(0)).sample(SWEEPS, random)[0][is_apart]

    def merged(before: Tensor, new: Array) -> Tensor:
        return torch.from_numpy(np.where(known >= 0, host(before)[rows], new)).to(before)

    answer = merged(old["clusters"], clusters)
    levels = _extend_levels(network, [*map(host, old["levels"])], host(old["clusters"]), rows, known >= 0, clusters)
    counts = f"{(known >= 0).sum():,} known nodes keep their clusters. {(known < 0).sum():,} others were placed"
    uses_attributes = state["uses_attributes"]
    return Answer(
        clusters=answer,
        confidence=merged(
            old["confidence"],
            posterior if old["details"]["has_structure"] else np.minimum(posterior, float(old["confidence"].mean())),
        ),
        embedding=edge_embedding(graph.adj, graph.node_keys, answer, wide if uses_attributes else None, seed)
        if z is None
        else z,
        pretrain_clusters=None,
        levels=[torch.from_numpy(level).to(answer) for level in levels],
        columns={"stability": merged(old["columns"]["stability"], np.where(clusters < 0, 0, np.nan))},
        details={key: value for key, value in old["details"].items() if key in KEPT_DETAILS}
        | {
            "explanation": [
                f"{counts} by their edges." if model is None else f"{counts} by their edges and attributes."
            ]
        },
        before=None,
        memberships=old["memberships"] and overlapping(links, host(answer), answer.device),
        boundary_needs_ties=old["boundary_needs_ties"],
    )


def host(values: Tensor) -> Array:
    """Return a tensor's numbers as a NumPy array."""
    return values.cpu().numpy()


def _are_the_same_nodes(network: Network, known: Array, modularity: float, guess: Array | None) -> bool:
    """Another graph may well use the same ids, such as 0, 1, 2. Then its edges and attributes belie their clusters."""
    is_known = known >= 0
    if guess is not None and is_known.sum() >= 10 and np.mean((guess == known)[is_known]) > 0.6:
        return True
    among = network.among(is_known)
    if len(among.col) < 40 or modularity < 0.1:
        return guess is None or is_known.sum() < 10
    stats = ClusterStats.of(among, compact(known[is_known]))
    return stats.inside.sum() > 0.9 * stats.total or stats.modularity > modularity / 3


def _extend_levels(
    network: Network, levels: list[Array], old: Array, rows: Array, is_known: Array, clusters: Array
) -> list[Array]:
    """A new node takes every level from one old member of its cluster: a neighbour if it has one there."""
    members = heaviest(old[old >= 0], np.flatnonzero(old >= 0), max(count(old), count(clusters)))
    links = network.inside(clusters.astype(np.int32)).to_scipy().tocoo()
    usable = ~is_known[links.row] & is_known[links.col]
    like = heaviest(links.row[usable], rows[links.col[usable]], len(clusters), links.data[usable])
    like = np.where(is_known, rows, np.where(like >= 0, like, members[clusters]))
    own = clusters - count(old)
    return [np.where(clusters < 0, -1, np.where(own >= 0, count(level) + own, level[like])) for level in levels]
