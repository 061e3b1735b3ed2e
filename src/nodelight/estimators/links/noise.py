"""The pairs that hidden edges are told apart from, drawn so that the chance of drawing any pair is known."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from nodelight.estimators.links.features import Columns, PairFeatures
from nodelight.graph.links.pairs import LinkGraph, contains
from nodelight.linalg.scipy_rows import entry_rows

Mixture = dict[str, float]
"""How much of the noise comes from each source."""
ONE_KIND = {"any": 0.45, "active": 0.2, "two_steps": 0.3, "similar": 0.05}
TWO_KINDS = {"any": 0.15, "active": 0.1, "peers": 0.25, "close_peers": 0.35, "profile_share": 0.15}
REPEATS_SHARE, REPEAT_HALF_LIFE = 0.3, 0.1
ACTIVE_HALF_LIFE, DORMANT_SHARE = 0.05, 0.02


def choose_mixture(links: LinkGraph) -> Mixture:
    """The sources of noise for this graph."""
    mixture = ONE_KIND if links.kind is None else TWO_KINDS
    return mixture | {"repeats": REPEATS_SHARE} if links.repeats else dict(mixture)


class NoisePairs:
    """A mixture of any two nodes, two active nodes, the ends of short walks, and nodes with like attributes.

    All but the first are the hard cases from which the top of a list is drawn. Trees that tell edges from these pairs
    learn the ratio of the two densities (noise-contrastive estimation: Gutmann and Hyvärinen 2010). Multiplied by
    ``density``, that ratio ranks all pairs on one scale. With too little to learn from, the ranking is the mixture's
    own, which is close to resource allocation.

    Args:
        similar: The keys of pairs with like attributes, ascending.
        mixture: Sources that this graph lacks are left out of it.
    """

    def __init__(self, features: PairFeatures, similar: np.ndarray, mixture: Mixture) -> None:
        self.links = links = features.links
        self.similar = similar
        # On two kinds of node, each user's folds follow that user's own clock, on which recent links mean nothing.
        self.activity = activity(links) if links.kind is None else links.degree + 1.0
        factors = features.kind_products
        self.walks = {name: Walks(links, *factors[name]) for name in mixture if name in factors}
        has_edges = len(links.edges) > 0
        available = {"any": True, "active": True, "two_steps": has_edges and links.kind is None}
        available |= {"similar": len(similar) > 0, "repeats": has_edges}
        available |= {name: walks.total > 0 for name, walks in self.walks.items()}
        self.sources = [name for name in mixture if available.get(name)]
        shares = np.array([mixture[name] for name in self.sources])
        self.shares = shares / shares.sum()

    def draw(self, count: int, draws: np.random.Generator) -> np.ndarray:
        """The keys of ``count`` pairs, with repeats. Some are edges, or join a node to itself."""
        counts = draws.multinomial(count, self.shares)
        return np.concatenate([self._draw(name, size, draws) for name, size in zip(self.sources, counts)])

    def density(self, keys: np.ndarray, columns: Columns) -> np.ndarray:
        """The chance that one draw gives each of these pairs. That of a walk follows from the pair's ``columns``."""
        return self.shares @ [self._density(name, keys, columns) for name in self.sources]

    def _draw(self, source: str, count: int, draws: np.random.Generator) -> np.ndarray:
        links, adj = self.links, self.links.adj
        match source:
            case "any":
                return links.key(*(draws.choice(side, count) for side in links.sides))
            case "active":
                chances = (self.activity[side] / self.activity[side].sum() for side in links.sides)
                return links.key(*(draws.choice(side, count, p=p) for side, p in zip(links.sides, chances)))
            case "two_steps":
                middle, start = np.divmod(draws.choice(links.entry_keys, count), links.num_nodes)
                return links.key(start, adj.indices[adj.indptr[middle] + draws.integers(links.degree[middle])])
            case "similar":
                return draws.choice(self.similar, count)
            case "repeats":
                return draws.choice(links.edges, count, p=self._repeat_chances)
        return links.key(*self.walks[source].draw(count, draws))

    def _density(self, source: str, keys: np.ndarray, columns: Columns) -> np.ndarray:
        links = self.links
        (first, second), orders = links.sides, 2 if links.kind is None else 1
        match source:
            case "any":
                return np.full(len(keys), orders / max(1, len(first) * len(second)))
            case "active":
                u, v = links.ends(keys)
                all_activity = self.activity[first].sum() * self.activity[second].sum()
                return orders * self.activity[u] * self.activity[v] / all_activity
            case "two_steps":
                return columns["resource_allocation"] / len(links.edges)
            case "similar":
                return contains(self.similar, keys) / len(self.similar)
            case "repeats":
                return contains(links.edges, keys) * self._repeat_chances.take(
                    links.edges.searchsorted(keys), mode="clip"
                )
        walks = self.walks[source]
        return columns[source] * walks.scale[links.ends(keys)[0]] / walks.total

    @cached_property
    def _repeat_chances(self) -> np.ndarray:
        recent = np.sqrt(self.links.recent_rows(REPEAT_HALF_LIFE))
        return recent / recent.sum()


class Walks:
    """Draws a node u of the first kind by its degree, and then a node v of the second by ``left[u] . right[v]``.

    The chance of a pair is that product, times ``scale[u] / total``.
    """

    def __init__(self, links: LinkGraph, left: csr_array, right: csr_array) -> None:
        self.left, self.targets = left, links.sides[1]
        self.onward = right[self.targets].T.tocsr()
        self.reach = self.onward.sum(axis=1, dtype=float)
        mass = left @ self.reach
        self.scale = np.where((links.kind == 0) & (mass > 0), links.degree / np.maximum(mass, 1e-30), 0)
        self.total = self.scale @ mass

    def draw(self, count: int, draws: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Both ends of ``count`` pairs."""
        left, onward, rows = self.left, self.onward, entry_rows(self.left)
        entry = draws.choice(left.nnz, count, p=self.scale[rows] * left.data * self.reach[left.indices] / self.total)
        middle, sums = left.indices[entry], np.append(0, onward.data.cumsum(dtype=float))
        start, stop = onward.indptr[middle], onward.indptr[middle + 1]
        place = sums.searchsorted(draws.uniform(sums[start], sums[stop]), "right") - 1
        return rows[entry], self.targets[onward.indices[place.clip(start, stop - 1)]]


def activity(links: LinkGraph) -> np.ndarray:
    """How much each node links, ``[N]``, above 0: by its degree, or in a log mostly by its latest neighbours."""
    if links.time is None:
        return links.degree + 1.0
    return links.recent_degree(ACTIVE_HALF_LIFE) + DORMANT_SHARE * (links.degree + 1)
