"""The steps that find communities from the edges alone."""

from dataclasses import dataclass

import numpy as np

from nodelight.estimators.communities.partitions import count, heaviest
from nodelight.estimators.communities.planted import ClusterStats, Posterior
from nodelight.graph.host_network import Array, Network
from nodelight.graph.leiden import compact, leiden, leiden_within, modularity_mass

MAX_ROUNDS, MIN_GAIN = 8, 0.002
"""Refinement ends after this many rounds, or once a round adds less than this share to the saving."""
HUGE = 10_000
"""From single nodes, Leiden seldom finds a sparse cluster of more nodes than this."""
MAX_GIBBS_ROUNDS = 24
MIN_MODULARITY = 0.1
"""A coarser level needs this modularity on the graph between the clusters."""


@dataclass
class EdgeSearch:
    """Leiden proposes clusters, and the description length of a planted partition decides which to keep."""

    network: Network
    random: np.random.Generator

    @property
    def is_large(self) -> bool:
        return self.network.is_large

    def by_modularity(self, iterations: int = 1, in_batches: bool = False) -> Array:
        """Return Leiden's usual answer."""
        return leiden(self.network, modularity_mass(self.network), self.random, None, iterations, in_batches)

    def by_description_length(self, start: Array) -> Array:
        """Return the clusters that describe the graph most briefly, as far as merging and splitting ``start`` finds."""
        return self.refine(self.polish(self.merge(start)))

    def at_the_scale_of(self, clusters: Array, stats: ClusterStats) -> Array:
        """Search quickly, at the resolution that suits each of these clusters. Half of a huge one starts in it."""
        degrees = self.network.degrees
        mass = degrees * np.sqrt(stats.resolution[clusters] / (degrees.sum() + 1e-9))
        stays = (stats.sizes[clusters] > HUGE) & (self.random.random(len(clusters)) < 0.5)
        start = np.where(stays, clusters, count(clusters) + np.arange(len(clusters)))
        found = self.polish(leiden(self.network, mass, self.random, start, iterations=1), roughly=True)
        # A search that gives up and merges everything would agree with any answer.
        return merged if count(merged := self.merge(found)) > count(clusters) / 2 else found

    def sampled_until_significant(self, clusters: Array) -> Array:
        """Run Gibbs sweeps until the clusters are significant, or else return them as they were.

        Among millions of nodes, Leiden's clusters may hold only a trace of huge communities. Greedy moves are stuck
        there, but each sweep makes the trace about half as strong again.
        """
        sampled = clusters
        for _ in range(MAX_GIBBS_ROUNDS):
            if ClusterStats.of(self.network, sampled).is_significant:
                return sampled
            sampled = Posterior(self.network, sampled).gibbs_steps(2, self.random)
        return clusters

    def _saving(self, clusters: Array) -> float:
        return ClusterStats.of(self.network, clusters).saving

    def refine(self, clusters: Array) -> Array:
        """Split every cluster and merge back what does not pay, until the description gets no shorter."""
        saving = self._saving(clusters)
        for attempt in range(MAX_ROUNDS):
            parts = self.split(clusters)
            if attempt and self.is_large and not self._any_split_pays(clusters, parts):
                break
            proposal = self.polish(self.merge(self.polish(parts, roughly=True)))
            if (gain := self._saving(proposal) - saving) > 0:
                clusters, saving = proposal, saving + gain
            if gain <= MIN_GAIN * abs(saving):
                break
        return clusters

    def _any_split_pays(self, clusters: Array, parts: Array) -> bool:
        whole, apart = ClusterStats.of(self.network, clusters), ClusterStats.of(self.network, parts)
        before, after = (stats.evidence(whole.background) - stats.cost for stats in (whole, apart))
        gains = np.bincount(heaviest(parts, clusters, count(parts)), after) - before
        return bool(gains.clip(0).sum() > MIN_GAIN * abs(whole.saving))

    def split(self, clusters: Array) -> Array:
        """Run Leiden inside each cluster as if it were the whole graph, which lifts modularity's resolution limit."""
        inside = self.network.inside(clusters)
        totals = np.bincount(clusters, inside.degrees)[clusters] + 1e-9
        return leiden_within(inside, clusters, inside.degrees / np.sqrt(totals), self.random, iterations=1)

    def merge(self, clusters: Array) -> Array:
        """Merge clusters into a tree, by Leiden at ever lower resolutions, and cut it where it describes best."""
        tree, parents = [ClusterStats.of(self.network, clusters)], []
        between = first = self.network.contracted(clusters)
        resolution = tree[0].resolution.max()
        while len(between.col):
            mass = tree[-1].volume * np.sqrt(resolution / (2 * tree[0].total))
            groups, resolution = leiden(between, mass, self.random, iterations=1), resolution / 2
            if count(groups) < len(between):
                tree.append(tree[-1].merged(groups, between))
                parents.append(groups)
                between = between.contracted(groups)
        cuts = [_best_cut(tree, parents, stats.background) for stats in tree[:-1] or tree]
        cut = max(cuts, key=lambda cut: tree[0].merged(cut, first).saving)
        return _merge_tiny_clusters(tree[0].merged(cut, first), first.contracted(cut))[cut][clusters]

    def polish(self, clusters: Array, roughly: bool = False) -> Array:
        """Move single nodes to their likeliest clusters."""
        return compact(Posterior(self.network, clusters).likeliest(settled=0.04 if roughly else 0.005))

    def coarser(self, clusters: Array) -> list[Array]:
        """Return the groups of clusters that the edges between clusters support, then groups of those, and so on."""
        between = self.network.contracted(clusters)
        if not len(between.col):
            return []
        groups = EdgeSearch(between, self.random).by_modularity(iterations=2)
        stats = ClusterStats.of(between, groups)
        if not 1 < count(groups) < len(between) or stats.modularity < MIN_MODULARITY:
            return []
        # A weight between clusters counts many edges, so the pairs of clusters are no limit to it.
        explained = stats.explained_by_weight
        return [groups[clusters], *self.coarser(groups[clusters])] if explained > 2 * stats.cost.sum() else []


def _best_cut(tree: list[ClusterStats], parents: list[Array], background: float) -> Array:
    """Against a fixed background each cluster is rated alone, so the best cut of the tree is found from the leaves."""
    best = tree[0].evidence(background) - tree[0].cost
    ancestor = cut = np.arange(len(best))
    offset = len(best)
    for stats, groups in zip(tree[1:], parents):
        whole, parts = stats.evidence(background) - stats.cost, np.bincount(groups, best)
        ancestor, best = groups[ancestor], np.maximum(whole, parts)
        cut, offset = np.where((whole >= parts)[ancestor], offset + ancestor, cut), offset + len(best)
    return compact(cut)


def _merge_tiny_clusters(stats: ClusterStats, between: Network) -> Array:
    """A tiny cluster joins the tree late, if at all. Let it join its closest neighbour where that describes better."""
    links, each = between.to_scipy().tocoo(), np.arange(len(between))
    host = heaviest(links.row, links.col, len(between), links.data)
    host = np.where((host >= 0) & (stats.sizes < stats.sizes[host] / 10), host, each)
    joining = np.bincount(links.row, links.data * (links.col == host[links.row]), len(between))
    apart = stats.evidence(stats.background) - stats.cost
    together = stats.paired(host, joining)
    gains = together.evidence(stats.background) - together.cost - apart - apart[host]
    host = np.where((host != each) & (gains > 0), host, each)
    return compact(np.where(host[host] == host, host, each))
