"""Why two nodes might be linked, in facts that a user can look up in their own tables."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from nodelight.graph.features import density, sparse
from nodelight.graph.link_graph import LinkGraph
from nodelight.graph.link_indices import classic_indices
from nodelight.linalg.csr import Features
from nodelight.linalg.scipy_rows import budgeted, entry_rows, row_dots, row_lengths, with_values

NAMED, MAX_TRIED, ALL_TRIED = 3, 256, 2**18
MAX_DENSITY = 0.75

Found = dict[int, str]
"""Text for some of the pairs, by their place in the request."""


class Reasons:
    """Words for pairs of one graph. They give the plainest evidence, which need not be what weighed most.

    Args:
        names: What to call each node, ``[N]``.
        x: Features on the CPU, ``[N, F]``, if there are any.
        feature_names: One for each feature.
    """

    def __init__(self, links: LinkGraph, names: np.ndarray, x: Features | None, feature_names: Sequence[str]) -> None:
        self.links, self.names, self.x, self.feature_names = links, names, x, np.array(feature_names, object)

    def __call__(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """A reason for each pair: what they share, or else how one's neighbour ties them, or else their degrees."""
        reasons = np.full(len(u), "", object)
        for found in (self._shared_neighbours(u, v), self._shared_attributes(u, v)):
            for pair, text in found.items():
                reasons[pair] += ("; " if reasons[pair] else "") + text
        for find in (self._through_neighbours, self._through_attributes):
            for first, second in ((u, v), (v, u)):
                rest = np.flatnonzero(reasons == "")
                for pair, text in find(first[rest], second[rest]).items():
                    reasons[rest[pair]] = text
        degree = self.links.degree
        for pair in np.flatnonzero(reasons == "").tolist():
            reasons[pair] = f"no close tie; they have {degree[u[pair]]:,} and {_count(degree[v[pair]], 'link')}"
        return reasons

    def _shared_neighbours(self, u: np.ndarray, v: np.ndarray) -> Found:
        found: Found = {}
        links = self.links
        for pairs, entry, _ in links.shared_neighbours(u, v):
            middle = links.adj.indices[entry]
            found |= _listed(pairs, middle, links.degree, self.names, "shared neighbour")
        return found

    def _shared_attributes(self, u: np.ndarray, v: np.ndarray) -> Found:
        found: Found = {}
        flags = self._flags
        holders = np.bincount(flags.indices, minlength=flags.shape[1])
        for part in budgeted(row_lengths(flags)[u] + row_lengths(flags)[v]):
            both = flags[u[part]].multiply(flags[v[part]])
            found |= _listed(
                entry_rows(both) + part.start, both.indices, holders, self.feature_names, "shared attribute"
            )
        return found

    def _through_neighbours(self, u: np.ndarray, v: np.ndarray) -> Found:
        def shared(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            return classic_indices(self.links, self.links.key(a, b))["common_neighbours"]

        pairs, middle = self._best_neighbours(u, v, lambda a, b: shared(a, b) / np.sqrt(self.links.degree[a]))
        counts = (_count(count, "neighbour") for count in shared(middle, v[pairs]))
        return {
            pair: f"{self.names[u[pair]]} is linked to {name}, which shares {count} with {self.names[v[pair]]}"
            for pair, name, count in zip(pairs, self.names[middle], counts)
        }

    def _through_attributes(self, u: np.ndarray, v: np.ndarray) -> Found:
        pairs, middle = self._best_neighbours(u, v, lambda a, b: row_dots(self._flags, self._flags, a, b))
        shared = self._shared_attributes(middle, v[pairs])
        return {
            pair: f"{self.names[u[pair]]} is linked to {name}, which is like {self.names[v[pair]]} ({shared[place]})"
            for place, (pair, name) in enumerate(zip(pairs, self.names[middle]))
        }

    def _best_neighbours(
        self, u: np.ndarray, v: np.ndarray, likeness: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The pairs in which some neighbour of ``u`` is at all like ``v``, and the neighbour that is most so."""
        adj = self.links.adj
        tried = np.minimum(self.links.degree[u], np.clip(ALL_TRIED // max(1, len(u)), 1, MAX_TRIED))
        pair = np.repeat(np.arange(len(u)), tried)
        middle = adj.indices[np.arange(len(pair)) + np.repeat(adj.indptr[u] - tried.cumsum() + tried, tried)]
        values = likeness(middle, v[pair])
        order = np.lexsort((-values, pair))
        best = order[(np.diff(pair[order], prepend=-1) > 0) & (values[order] > 0)]
        return pair[best], middle[best]

    @cached_property
    def _flags(self) -> csr_array:
        """The features that some nodes have and most lack, such as words and categories, weighed by their rarity."""
        size = self.links.num_nodes
        if self.x is None or density(self.x) > MAX_DENSITY:
            return csr_array((size, 1), dtype=np.float32)
        x = sparse(self.x).to_scipy()
        holders, negative = (np.bincount(x.indices, w, x.shape[1]) for w in (x.data != 0, x.data < 0))
        rarity = np.where((negative > 0) | (holders > size / 2), 0, np.log(size / np.maximum(holders, 1)))
        flags = with_values(x, rarity[x.indices]).copy()
        flags.eliminate_zeros()
        return flags


def _listed(pairs: np.ndarray, items: np.ndarray, commonness: np.ndarray, names: np.ndarray, noun: str) -> Found:
    """For each pair, how many items it has, and the names of the rarest."""
    order = np.lexsort((commonness[items], pairs))
    items = items[order]
    return {
        pair: f"{_count(count, noun)}: {', '.join(names[items[start : start + min(count, NAMED)]])}"
        + (f" and {count - NAMED:,} more" if count > NAMED else "")
        for pair, start, count in zip(*np.unique(pairs[order], return_index=True, return_counts=True))
    }


def _count(number: float, noun: str) -> str:
    return f"{int(number):,} {noun}{'' if number == 1 else 's'}"
