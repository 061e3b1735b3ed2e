"""The pairs that hidden edges are told apart from, drawn so that the chance of drawing any pair is known."""

import numpy as np

from nodelight.graph.link_graph import LinkGraph, contains

MIXTURE = {"any": 0.45, "active": 0.2, "two_steps": 0.3, "similar": 0.05}
ACTIVE_HALF_LIFE, DORMANT_SHARE = 0.05, 0.02


class NoisePairs:
    """A mixture of any two nodes, two active nodes, the ends of a two-step walk, and two nodes with like attributes.

    The last three are the hard cases from which the top of a list is drawn. Trees that tell edges from these pairs
    learn the ratio of the two densities (noise-contrastive estimation: Gutmann and Hyvärinen 2010). Multiplied by
    ``density``, that ratio ranks all pairs on one scale; with too little to learn from, the ranking is the mixture's
    own, which is close to resource allocation.

    Args:
        similar: The keys of pairs with like attributes, ascending.
    """

    def __init__(self, links: LinkGraph, similar: np.ndarray) -> None:
        self.links, self.similar = links, similar
        # On two kinds of node, each user's folds follow that user's own clock, on which recent links mean nothing.
        self.activity = activity(links) if links.kind is None else links.degree + 1.0
        can_walk = len(links.edges) > 0 and links.kind is None
        shares = np.array(list(MIXTURE.values())) * [1, 1, can_walk, len(similar) > 0]
        self.shares = shares / shares.sum()

    def draw(self, count: int, draws: np.random.Generator) -> np.ndarray:
        """The keys of ``count`` pairs, with repeats. Some are edges, or join a node to itself."""
        links, adj = self.links, self.links.adj
        anyhow, active, walks, similar = draws.multinomial(count, self.shares)
        keys = [links.key(*(draws.choice(side, anyhow) for side in links.sides))]
        chances = (self.activity[side] / self.activity[side].sum() for side in links.sides)
        keys.append(links.key(*(draws.choice(side, active, p=p) for side, p in zip(links.sides, chances))))
        if walks:
            middle, start = np.divmod(draws.choice(links.entry_keys, walks), links.num_nodes)
            keys.append(links.key(start, adj.indices[adj.indptr[middle] + draws.integers(links.degree[middle])]))
        return np.concatenate([*keys, draws.choice(self.similar, similar)])

    def density(self, keys: np.ndarray, resource_allocation: np.ndarray) -> np.ndarray:
        """The chance that one draw gives each of these pairs. That of a walk follows from their resource allocation."""
        links = self.links
        (u, v), (first, second) = links.ends(keys), links.sides
        orders = 2 if links.kind is None else 1
        all_activity = self.activity[first].sum() * self.activity[second].sum()
        return self.shares @ [
            np.full(len(keys), orders / max(1, len(first) * len(second))),
            orders * self.activity[u] * self.activity[v] / all_activity,
            resource_allocation / max(1, len(links.edges)),
            contains(self.similar, keys) / max(1, len(self.similar)),
        ]


def activity(links: LinkGraph) -> np.ndarray:
    """How much each node links, ``[N]``, above 0: by its degree, or in a log mostly by its latest neighbours."""
    if links.time is None:
        return links.degree + 1.0
    return links.recent_degree(ACTIVE_HALF_LIFE) + DORMANT_SHARE * (links.degree + 1)
