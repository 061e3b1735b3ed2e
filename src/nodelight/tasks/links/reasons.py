"""Why two nodes might be linked, in facts that a user can look up in their own tables."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.sparse import csr_array

from nodelight.graph.links.pairs import LinkGraph, contains
from nodelight.graph.links.products import row_dots
from nodelight.graph.links.triples import spans
from nodelight.linalg.scipy_rows import budgeted, entry_rows, row_lengths

NAMED, MAX_TRIED, ALL_TRIED = 3, 256, 2**18

Texts = dict[int, str]
"""Text for some of the pairs, by their place in the request."""


class PairReasons:
    """Words for pairs of one graph. They give the plainest evidence, which need not be what weighed most.

    Args:
        names: What to call each node, ``[N]``.
        flags: The nodes' words and flags, weighed by their rarity, ``[N, F]``.
        feature_names: One for each feature.
    """

    def __init__(self, links: LinkGraph, names: np.ndarray, flags: csr_array, feature_names: Sequence[str]) -> None:
        self.links, self.names, self._flags, self.feature_names = links, names, flags, np.array(feature_names, object)

    def __call__(self, keys: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """A reason for each pair: what they share, or else how one's neighbour ties them, or else their degrees."""
        reasons = np.full(len(u), "", object)
        for found in (self._earlier_rows(keys), self._shared_neighbours(u, v), self._shared_attributes(u, v)):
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
        if self.links.kind is not None:
            is_described = row_lengths(self._flags) > 0
            for end in (u, v):
                for pair in np.flatnonzero((degree[end] == 0) & is_described[end]).tolist():
                    reasons[pair] = f"{self.names[end[pair]]} has no links yet, so its columns decide: {reasons[pair]}"
        return reasons

    def _earlier_rows(self, keys: np.ndarray) -> Texts:
        links = self.links
        if not links.repeats:
            return {}
        pairs = np.flatnonzero(contains(links.edges, keys))
        edges = links.edges.searchsorted(keys[pairs])
        counts, ages = np.bincount(links.edge_of_row)[edges], links.edge_ages[1][edges]
        return {
            pair: f"linked {_count(count, 'time')}, most recently in the last {age + 0.0051:.0%} of the log"
            for pair, count, age in zip(pairs.tolist(), counts, ages.clip(max=0.99))
        }

    def _shared_neighbours(self, u: np.ndarray, v: np.ndarray) -> Texts:
        found: Texts = {}
        links = self.links
        for pairs, entry, _ in links.shared_neighbours(u, v) if links.kind is None else ():
            middle = links.adj.indices[entry]
            found |= _listed(pairs, middle, links.degree, self.names, "shared neighbour")
        return found

    def _shared_attributes(self, u: np.ndarray, v: np.ndarray) -> Texts:
        found: Texts = {}
        flags = self._flags
        holders = np.bincount(flags.indices, minlength=flags.shape[1])
        for part in budgeted(row_lengths(flags)[u] + row_lengths(flags)[v]):
            both = flags[u[part]].multiply(flags[v[part]])
            found |= _listed(
                entry_rows(both) + part.start, both.indices, holders, self.feature_names, "shared attribute"
            )
        return found

    def _through_neighbours(self, u: np.ndarray, v: np.ndarray) -> Texts:
        def shared(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            return row_dots(self.links.adj, self.links.adj, a, b).astype(float)

        pairs, middle = self._best_neighbours(u, v, lambda a, b: shared(a, b) / np.sqrt(self.links.degree[a]))
        counts = (_count(count, "neighbour") for count in shared(middle, v[pairs]))
        return {
            pair: f"{self.names[u[pair]]} is linked to {name}, which shares {count} with {self.names[v[pair]]}"
            for pair, name, count in zip(pairs, self.names[middle], counts)
        }

    def _through_attributes(self, u: np.ndarray, v: np.ndarray) -> Texts:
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
        pair, entry = spans(adj.indptr[u], adj.indptr[u] + tried)
        values = likeness(adj.indices[entry], v[pair])
        highest = np.zeros(len(u), values.dtype)
        np.maximum.at(highest, pair, values)
        best = np.flatnonzero((values == highest[pair]) & (values > 0))
        best = best[np.diff(pair[best], prepend=-1) > 0]
        return pair[best], adj.indices[entry[best]]


def _listed(pairs: np.ndarray, items: np.ndarray, commonness: np.ndarray, names: np.ndarray, noun: str) -> Texts:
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
