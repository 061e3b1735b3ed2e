"""Placing nodes among clusters that already exist, as when a graph has grown."""

import numpy as np
from scipy.sparse.csgraph import dijkstra

from nodelight.estimators.communities.partitions import count, heaviest
from nodelight.estimators.communities.planted import Posterior, Profiles
from nodelight.graph.host_network import Array, Network
from nodelight.graph.leiden import compact, leiden

SWEEPS = 12
MAX_TIES, MIN_EXPECTED = 0.25, 10
"""New nodes stand apart if they have under this share of the ties that members would, and those would be this many."""


def look_up(keys: Array, known_keys: Array) -> Array:
    """Return the place of each key among ``known_keys``, or -1."""
    if not len(known_keys):
        return np.full(len(keys), -1)
    order = np.argsort(known_keys)
    places = order[np.searchsorted(known_keys, keys, sorter=order).clip(max=len(order) - 1)]
    return np.where(known_keys[places] == keys, places, -1)


def new_communities(network: Network, clusters: Array, is_new: Array, random: np.random.Generator) -> Array:
    """Group the new nodes by their own edges. Return which groups are hardly tied to the cluster that they were given.

    Returns:
        For each node, the number of its new community, from zero, or -1.
    """
    found, degrees = np.full(len(clusters), -1, np.int32), network.degrees
    is_new = is_new & (degrees > 0)
    if not is_new.any() or is_new.all():
        return found
    among = network.among(is_new)
    groups = leiden(among, degrees[is_new] / np.sqrt(degrees.sum()), random)
    host, size = heaviest(groups, clusters[is_new], count(groups)), count(clusters)
    known = np.where(is_new, size, clusters.clip(0)).astype(np.int32)
    volume, inside = (np.bincount(known, each, size + 1)[host] for each in (degrees, network.weight_inside(known)))
    known[is_new] = host[groups]
    # What the group sends to its host's known members: all its weight into the host, less that to other new nodes.
    to_host = network.weight_inside(known)[is_new] - among.weight_inside(host[groups])
    own = np.bincount(groups, degrees[is_new])
    # As members, they would keep as much inside as the known ones do, and share it among old and new by degree.
    expected = own * inside / (volume + np.bincount(host, own)[host])
    is_apart = (np.bincount(groups, to_host) < MAX_TIES * expected) & (expected >= MIN_EXPECTED)
    is_apart &= np.bincount(groups, among.weight_inside(groups)) > own / 2
    found[is_new] = np.where(is_apart, np.cumsum(is_apart) - 1, -1)[groups]
    return found


def place(
    network: Network,
    clusters: Array,
    points: Array,
    profiles: Profiles | None,
    random: np.random.Generator,
    guess: Array | None = None,
    prior_log_odds: float = 0.0,
) -> tuple[Array, Array]:
    """Give a cluster to the nodes that have -1, by their edges and their attributes. The others stay.

    Args:
        points: The attributes, ``[N, D]``. A row of zeros is blank.
        profiles: Those of the clusters. Without them, they are fitted to the nodes that have a cluster.
        guess: A first cluster for each node, or -1, from which it takes ``prior_log_odds`` of evidence to move.

    Returns:
        The clusters, and the posterior of each placed node's. A component with nothing to go by becomes a new cluster,
        and an isolated node with nothing to go by keeps -1.
    """
    is_new, linked = clusters < 0, np.diff(network.rowptr) > 0
    clusters, posterior = (
        (clusters if guess is None else np.where(is_new, guess, clusters)).astype(np.int32),
        np.ones(len(clusters)),
    )
    is_guessed = is_new & (clusters >= 0)
    if profiles is None:
        profiles = Profiles.fit(points, clusters, count(clusters))
    if (clusters >= 0).any() and (linked & (clusters < 0)).any():
        sources = np.flatnonzero(clusters >= 0)
        nearest = dijkstra(
            network.to_scipy(), indices=sources, unweighted=True, min_only=True, return_predecessors=True
        )[2]
        clusters = np.where(nearest >= 0, clusters[nearest.clip(0)], -1).astype(np.int32)
    profiles = profiles.padded(count(clusters))
    by_profile = points.any(1) & ((clusters < 0) | (is_new & ~linked))
    if by_profile.any() and len(profiles.bias):
        sizes = np.bincount(clusters[clusters >= 0], minlength=len(profiles.bias))
        best, posterior[by_profile] = profiles.likeliest(points[by_profile], sizes if sizes.any() else sizes + 1)
        clusters[by_profile] = np.where(is_guessed[by_profile], clusters[by_profile], best)
    if (apart := linked & (clusters < 0)).any():
        clusters[apart] = len(profiles.bias) + compact(network.components()[apart])

    def posterior_from(start: Array) -> Posterior:
        model = Posterior(network, start, points, profiles.padded(count(start))._replace(own_pull=np.zeros(len(start))))
        model.nodes, model.bonus = np.flatnonzero(is_new & linked), prior_log_odds * (is_guessed & (start == clusters))
        return model

    placed = posterior_from(clusters.clip(0)).likeliest(settled=0)
    posterior = np.where(linked, posterior_from(placed).sample(SWEEPS, random)[0], posterior)
    return np.where(clusters < 0, -1, placed), posterior * (clusters >= 0)
