"""Clusters in words: ``clusters.csv`` and ``levels.csv``."""

from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse
from torch import Tensor

from nodelight.io.directory import NodeDirectory
from nodelight.linalg.csr import Csr
from nodelight.linalg.tensors import blocks
from nodelight.tasks.dataset import Dataset

MAX_DESCRIBED, TRAITS, MEMBERS, BORDERS, TITLE_WORDS = 200, 8, 6, 3, 3
MIN_GAP, TITLE_GAP, TITLE_ERRORS = 0.1, 0.3, 2.0
"""A trait's mean lies this many deviations from the overall mean. One in a title lies further, and beyond chance."""
VAGUE = ("true", "false", "none", "other", "unknown", "high", "medium", "large", "small")
Array = np.ndarray


class Describer:
    """Describes any number of partitions of one graph. Nothing that it holds is dense in the clusters."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.adj = dataset, dataset.graph.adj.to_scipy()
        x = dataset.graph.x
        self.x = x.to_scipy() if isinstance(x, Csr) else None if x is None else x.numpy()

    def clusters(self, clusters: Tensor, confidence: Tensor | None = None) -> pd.DataFrame:
        """Return a row for each cluster, largest first: its title, what sets it apart, its members, its neighbours."""
        nodes = np.flatnonzero(clusters.numpy() >= 0)
        numbers, own, sizes = np.unique(clusters.numpy()[nodes], return_inverse=True, return_counts=True)
        members = scipy.sparse.csr_array((np.ones(len(nodes), np.float32), (own, nodes)), (len(sizes), len(clusters)))
        inside, between = self._weights(nodes, own, len(sizes))
        apart = between.row != between.col
        borders = _top(
            between.row[apart], between.col[apart], between.data[apart], between.col[apart], len(sizes), BORDERS
        )
        typical = self._typicality(members, nodes, own, inside)
        central = _top(own, nodes, typical, self.dataset.node_keys.numpy()[nodes], len(sizes), MEMBERS)
        directory, shown = self.dataset.source.nodes.directory, np.concatenate([np.zeros(0, int), *central])
        few, ends = NodeDirectory(directory.table.iloc[shown]), np.cumsum([len(each) for each in central], dtype=int)
        ids, names = (np.split(np.asarray(each, object), ends)[:-1] for each in (few.keys, few.display))
        traits, titles = self._traits(members, sizes)
        titles = [title or name for title, name in zip(titles, self._named_after(nodes, own, typical, names))]
        table = {
            "cluster": numbers,
            "size": sizes,
            "title": titles,
            "traits": traits,
            "central_members": ["; ".join(each) for each in ids],
            "central_names": ["; ".join(each) for each in names] if "name" in directory.table else None,
            "borders": ["; ".join(map(str, numbers[each])) for each in borders],
            "weight_inside": (between.diagonal() / between.sum(1).clip(1e-300)).round(3),
            "confidence": None if confidence is None else (members @ confidence.double().numpy() / sizes).round(3),
        }
        frame = pd.DataFrame({name: values for name, values in table.items() if values is not None})
        return frame.sort_values("size", ascending=False, kind="stable", ignore_index=True)

    def levels(self, levels: list[Tensor], clusters: Tensor, described: pd.DataFrame) -> pd.DataFrame:
        """Return the same for every level, with each cluster's parent. ``clusters`` have been ``described`` already."""
        tables = []
        for depth, level in enumerate(levels):
            table = described.drop(columns="confidence") if level.equal(clusters) else self.clusters(level)
            parents = np.full(int(level.max()) + 2, -1)
            parents[level.numpy()] = levels[depth - 1].numpy() if depth else -1
            table.insert(0, "level", depth + 1)
            table.insert(2, "parent", parents[table["cluster"]])
            tables.append(table)
        return pd.concat(tables, ignore_index=True)

    def _weights(self, nodes: Array, own: Array, count: int) -> tuple[Array, scipy.sparse.coo_array]:
        """The weight of each member's edges into its own cluster, and the weight between each two clusters."""
        adj, size = self.adj, self.adj.shape[0]
        cluster = np.full(size, count, np.int32)  # The nodes that are in none make one more, which is dropped.
        cluster[nodes] = own
        inside, between = np.zeros(size, np.float32), scipy.sparse.csr_array((count + 1, count + 1))
        for rows in blocks(size, 8 * (1 + adj.nnz // size)):
            starts, near = adj.indptr[rows.start : rows.stop + 1], cluster[rows]
            entries, starts = slice(starts[0], starts[-1]), starts - starts[0]
            far, weights = cluster[adj.indices[entries]], adj.data[entries].astype(float)
            row = np.repeat(np.arange(len(near)), np.diff(starts))
            inside[rows] = np.bincount(row, weights * (near[row] == far), len(near))
            members = scipy.sparse.csr_array((np.ones(len(near)), (near, np.arange(len(near)))), (count + 1, len(near)))
            between += members @ scipy.sparse.csr_array((weights, far, starts), (len(near), count + 1))
        return inside[nodes], between[:count, :count].tocoo()

    def _typicality(self, members: scipy.sparse.csr_array, nodes: Array, own: Array, inside: Array) -> Array:
        """A member is typical if it has much weight inside its cluster, and attributes like the cluster's mean."""
        if self.x is None or not len(nodes):
            return inside
        if isinstance(self.x, np.ndarray):
            sums, (dots, squares) = members @ self.x, np.empty((2, len(nodes)), self.x.dtype)
            for part in blocks(len(nodes), 16 * self.x.shape[1]):  # Such small blocks stay in the processor's cache.
                rows = self.x[nodes[part]]
                dots[part], squares[part] = (np.einsum("ij,ij->i", rows, other) for other in (sums[own[part]], rows))
        else:
            rows = self.x[nodes]
            entries = rows.tocoo()
            slot = np.unique(own[entries.row] * rows.shape[1] + entries.col, return_inverse=True)[1]
            dots = np.bincount(entries.row, entries.data * np.bincount(slot, entries.data)[slot], len(nodes))
            squares = (rows * rows).sum(1)
        likeness = (dots / np.sqrt(squares).clip(1e-12)).clip(0)
        top_likeness, top_inside = (
            pd.Series(each).groupby(own).transform("max").to_numpy() for each in (likeness, inside)
        )
        linked_share = (np.bincount(own, inside > 0) / np.bincount(own))[own]
        return likeness / top_likeness.clip(1e-12) + linked_share * np.sqrt(inside / top_inside.clip(1e-30))

    def _named_after(self, nodes: Array, own: Array, typical: Array, central_names: list[Array]) -> list[str]:
        """A title from each cluster's most typical members, and from those that have a name if any do."""
        directory, size = self.dataset.source.nodes.directory, len(central_names)
        if "name" in directory.table:
            named = np.flatnonzero(directory.names[nodes] != "")
            keys, names = self.dataset.node_keys.numpy()[nodes[named]], directory.names.to_numpy(object)
            best = _top(own[named], nodes[named], typical[named], keys, size, TITLE_WORDS)
            central_names = [names[each] if len(each) else ids for each, ids in zip(best, central_names)]
        return [", ".join(each[:TITLE_WORDS]) for each in central_names]

    @cached_property
    def _moments(self) -> tuple[Array, Array, Array]:
        """Each feature's mean, one over its deviation, and whether it can be negative."""
        x = self.x
        assert x is not None
        mean, square, negative = totals = np.zeros((3, x.shape[1]))
        for rows in blocks(x.shape[0], 16 * x.shape[1] if isinstance(x, np.ndarray) else 1):
            part = x[rows]
            totals += [part.sum(0), (part * part).sum(0), (part < 0).sum(0)]
        totals /= x.shape[0]
        variance = square - mean**2
        return mean, (variance > 1e-6 * square) / np.sqrt(variance.clip(1e-30)), negative > 0

    def _traits(self, members: scipy.sparse.csr_array, sizes: Array) -> tuple[list[str], list[str]]:
        """The features whose mean in a cluster lies furthest from the overall mean, and a title from the best."""
        traits, titles = [""] * len(sizes), [""] * len(sizes)
        if self.x is None or not len(sizes):
            return traits, titles
        (mean, scale, signed), names = self._moments, self.dataset.feature_names
        for rows in blocks(len(sizes), self.x.shape[1] if isinstance(self.x, np.ndarray) else 1):
            sums = scipy.sparse.coo_array(members[rows] @ self.x)
            gap = (sums.data / sizes[rows][sums.row] - mean[sums.col]) * scale[sums.col]
            strength = np.where(
                signed[sums.col], abs(gap), gap
            )  # A word's absence describes nothing; a low number does.
            strong = np.flatnonzero(strength > MIN_GAP)
            for row, best in enumerate(
                _top(sums.row[strong], strong, strength[strong], strong, sums.shape[0], TRAITS), rows.start
            ):
                words = [
                    (("high " if way > 0 else "low ") if signed[column] else "") + names[column]
                    for column, way in zip(sums.col[best].tolist(), gap[best])
                ]
                telling = strength[best] >= max(TITLE_GAP, TITLE_ERRORS / np.sqrt(sizes[row]))
                # The columns of a bare matrix have numbers for names, which tell a reader nothing.
                named = [
                    word
                    for word, tells, column in zip(words, telling, sums.col[best])
                    if tells and not names[column].startswith("feature ")
                ]
                traits[row], titles[row] = (
                    "; ".join(words),
                    ", ".join(list(dict.fromkeys(map(_short, named)))[:TITLE_WORDS]),
                )
        return traits, titles


def _short(trait: str) -> str:
    """A category's value stands alone, as "Brazil" for "country = Brazil", unless it would then say nothing."""
    value = trait.partition(" = ")[2]
    return value if len(value) > 3 and value[0].isalpha() and value.lower() not in VAGUE else trait


def _top(owner: Array, items: Array, values: Array, ties: Array, size: int, count: int) -> list[Array]:
    """For each owner below ``size``, its ``count`` items of the highest values, highest first."""
    # Few items need sorting. If an owner's are dealt into that many piles, the lowest pile's best bounds the answer.
    values, best = values.astype(np.float32), np.full(size * count, -np.inf, np.float32)
    np.maximum.at(best, owner * np.int64(count) + np.random.default_rng(0).integers(count, size=len(owner)), values)
    kept = np.flatnonzero(~(values < best.reshape(size, count).min(1)[owner]))
    order = kept[np.lexsort((ties[kept], -values[kept], owner[kept]))]
    starts = np.searchsorted(owner[order], np.arange(size + 1))
    return [items[order[start : min(stop, start + count)]] for start, stop in zip(starts[:-1], starts[1:])]
