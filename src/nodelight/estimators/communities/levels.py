"""The hierarchy around an answer: groups of its clusters, their parts, and small dense modules."""

import numpy as np

from nodelight.estimators.communities.edges import EdgeSearch
from nodelight.estimators.communities.folds import Folds
from nodelight.estimators.communities.partitions import by_size, connect, count, nest
from nodelight.estimators.communities.search import Search
from nodelight.graph.host_network import Array, Network
from nodelight.graph.leiden import compact, leiden_within

MIN_STEP = 1.5
"""A finer level has at least this many times the clusters."""
DENSITY = 0.2
"""A module holds at least this share of the edges that its members could have."""
MIN_LIFT = 1.25
"""Modules are a level if they hold this many times the hidden edges that random parts of the clusters would."""


def hierarchy(search: Search, clusters: Array, others: list[Array], is_connected: bool) -> list[Array]:
    """Return nested levels, coarsest first. One of them is ``clusters``.

    Args:
        clusters: The answer, with -1 for a node that is in none.
        others: More partitions that should be levels, as far as they fit.
        is_connected: Whether the answer's clusters are connected, as every level's then must be.
    """
    placed, backbone = clusters >= 0, search.edges.backbone
    if search.edges.has_structure and search.has_structure:
        inner = compact(clusters[backbone.nodes] + 1)
        found = EdgeSearch(backbone.network, search.random).coarser(inner)
        found += [search.edges.finest] if count(search.edges.finest) > MIN_STEP * count(inner) else []
        # With columns, what hangs apart from the backbone stays with the largest part of its cluster.
        others = others + [
            backbone.extend(each).clip(max=len(clusters) if is_connected else count(each)) for each in found
        ]
    levels: list[Array] = []
    own, is_finer = clusters[placed], False
    for part in nest([level[placed] for level in others], own):
        level = np.full(len(clusters), -1, np.int32)
        level[placed] = part
        if part is not own and is_connected:
            network = search.network.inside(levels[-1] if is_finer else level)
            level = np.where(placed, connect(network, compact(level + 1)), -1)
        is_finer |= part is own
        levels.append(level if part is own else by_size(level))
    if search.edges.has_structure and not search.edges.is_settled and not search.is_table:
        levels += [by_size(np.where(placed, each, -1)) for each in _dense_modules(search, compact(levels[-1] + 1))]
    # Nested levels that have the same count are the same level.
    return list(({len(np.unique(level)): level for level in levels} | {len(np.unique(clusters)): clusters}).values())


def _dense_modules(search: Search, clusters: Array) -> list[Array]:
    """A description length cannot pay for groups of three to ten, so they are found by the constant Potts model."""

    def modules(network: Network, iterations: int) -> Array:
        mass = np.full(len(network), DENSITY**0.5)
        return leiden_within(network.inside(clusters), clusters, mass, search.random, iterations)

    folds = Folds(search.network, search.tickets, 1)
    trial, hidden, degrees = modules(folds.shown(0), 1), folds.hidden[0], search.network.degrees
    in_module, in_cluster = (np.bincount(each, degrees)[each] - degrees for each in (trial, clusters))
    share = in_module / (in_cluster + 1e-9)
    if hidden.weight_inside(trial).sum() <= MIN_LIFT * (hidden.weight_inside(clusters) @ share):
        return []
    return [modules(search.network, 2)]
