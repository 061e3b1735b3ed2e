"""Overlapping communities: each cluster takes in the outside nodes that are tied to it nearly as its members are."""

import numpy as np
import scipy.sparse
from scipy.special import kl_div

from nodelight.estimators.communities.partitions import count
from nodelight.graph.host_network import Array, Network

SHARE_OF_A_MEMBER, MIN_EVIDENCE = 0.5, 1.0
"""A node joins if it has this share of a usual member's weight to a community, and that beats chance by these nats."""
SHARE_OF_ITSELF, STRONG_EVIDENCE = 0.3, 3.0
"""In the last round, so does one that gives it this share of its own weight. In every round, they would snowball."""
ROUNDS = 5


def memberships(network: Network, clusters: Array) -> scipy.sparse.coo_array:
    """Return each node's strength in each of its communities, as a sparse ``[N, K]`` matrix.

    A node's own cluster has strength one. Another has its weight to that one over its weight to its own, up to one.
    A node of cluster -1 is in none.
    """
    adj, degrees, nodes = network.to_scipy(), network.degrees, np.flatnonzero(clusters >= 0)
    shape = len(clusters), max(1, count(clusters))
    members = own = scipy.sparse.csr_array((np.ones(len(nodes), np.float32), (nodes, clusters[nodes])), shape)
    for remaining in reversed(range(ROUNDS)):
        ties = adj @ members
        inside, total = ties.multiply(members), degrees.sum() + 1e-9
        usual, volume = inside.sum(0) / members.sum(0).clip(1), degrees @ members
        stray = (total - np.minimum(inside.sum(1), degrees).sum() + 1) / total
        (node, community), weight = ties.tocoo().coords, ties.tocoo().data
        chance = stray * degrees[node] * volume[community] / total + 1e-9
        evidence = (weight > chance) * kl_div(weight, chance) - np.log(shape[1])  # Less the cost of naming it.
        joins = (weight >= SHARE_OF_A_MEMBER * usual[community]) & (evidence > MIN_EVIDENCE)
        if not remaining:
            joins |= (weight >= SHARE_OF_ITSELF * degrees[node]) & (evidence > STRONG_EVIDENCE)
        joined = scipy.sparse.csr_array((weight[joins], (node[joins], community[joins])), shape)
        members = own.maximum(joined.sign())
    at_home = ties.multiply(own).sum(1)
    return own.maximum(joined.multiply(1 / np.maximum(at_home, 1e-9)[:, None]).minimum(1)).tocoo()
