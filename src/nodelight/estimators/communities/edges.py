"""Communities from the edges alone, at every scale that the edges support."""

from dataclasses import dataclass, field, replace

import numpy as np

from nodelight.estimators.communities.partitions import count, heaviest, with_the_bulk
from nodelight.estimators.communities.planted import ClusterStats, Posterior
from nodelight.estimators.communities.spectrum import faint_communities
from nodelight.graph.host_network import Array, Network, members_in_order
from nodelight.graph.leiden import compact, leiden
from nodelight.messages import progress

MAX_ROUNDS, SMALLEST_GAIN = 8, 0.002
MIN_SAVING = 0.01
"""The least saving, in nats an edge, that is more than a few stray triangles give."""
CLEAR, EXACT = 0.95, 0.98
"""The share of nodes that reruns must keep in the very same cluster, for the edges to settle the answer alone."""
FAINT = 0.5
"""Where clusters save less than this share of their own cost, Leiden often misses them, and the spectrum is tried."""
DROPPED, MIN_MODULARITY, NEARLY = 0.1, 0.1, 0.9
MAX_MORE_CUT, MIN_KEPT = 1.5, 0.85
HUGE, MAX_SAMPLED_SWEEPS = 10_000, 48
EFFORT = 4_000_000
"""About how many edge ends the reruns may visit in all. Small graphs get many reruns, and large ones few."""


@dataclass
class EdgeCommunities:
    """What the edges say.

    Args:
        clusters: The level that answers.
        levels: Other partitions that the edges support, coarser or finer.
        reruns: The same level, found again on graphs that lack some edges.
        has_structure: Whether chance would not give such clusters.
        reproduced: The share of nodes whose finest cluster a rerun neither split nor merged.
        is_clear: Whether that is nearly all, and those clusters are the answer.
        is_faint: Whether they came from the spectrum.
    """

    clusters: Array
    levels: list[Array] = field(default_factory=list)
    reruns: list[Array] = field(default_factory=list)
    has_structure: bool = False
    reproduced: float = 0.0
    is_clear: bool = False
    is_faint: bool = False


class EdgeSearch:
    """Leiden proposes clusters, and the description length of a planted partition decides which to keep."""

    def __init__(self, network: Network, random: np.random.Generator) -> None:
        self.network, self.random = network, random
        self.num_reruns = int(np.clip(EFFORT // max(1, len(network.col)), 2, 8))
        self.is_large = len(network.col) > EFFORT / 3

    @property
    def usual_mass(self) -> Array:
        """The masses with which Leiden maximises plain modularity."""
        return self.network.degrees / np.sqrt(self.network.degrees.sum())

    def run(self, start: Array | None = None) -> EdgeCommunities:
        """Search from Leiden's usual answer, or from ``start``."""
        if not len(self.network.col):
            return EdgeCommunities(np.arange(len(self.network), dtype=np.int32))
        usual = leiden(self.network, self.usual_mass, self.random, start, iterations=1 if self.is_large else 3)
        return self._from_usual(usual)

    def _from_usual(self, usual: Array) -> EdgeCommunities:
        if not self.is_large:
            return self._from_rough(self.polish(usual, roughly=True), usual)
        rough = self.polish(self._sampled_until_significant(usual), roughly=True)
        # With each cluster's nodes side by side in memory, all that follows takes about half the time.
        order = members_in_order(rough)
        found = EdgeSearch(self.network.reordered(order), self.random)._from_rough(rough[order], usual[order])
        back = np.empty_like(order)
        back[order] = np.arange(len(order))
        levels, reruns = ([clusters[back] for clusters in each] for each in (found.levels, found.reruns))
        return replace(found, clusters=found.clusters[back], levels=levels, reruns=reruns)

    def _from_rough(self, rough: Array, usual: Array) -> EdgeCommunities:
        coarse = self.polish(self.merge(rough))
        fine = self.refine(coarse)
        coarse_stats, fine_stats = ClusterStats.of(self.network, coarse), ClusterStats.of(self.network, fine)
        if fine_stats.saving <= MIN_SAVING * fine_stats.total:
            return self._from_spectrum(usual)
        if fine_stats.saving < FAINT * fine_stats.cost.sum():
            faint = self._from_spectrum(usual)
            if faint.is_faint and self._saving(self.polish(faint.clusters)) > NEARLY * fine_stats.saving:
                return faint
        reruns = self.reruns(fine)
        reproduced = float(np.mean([with_the_bulk(fine, run) & with_the_bulk(run, fine) for run in reruns]))
        if reproduced >= EXACT or count(fine) <= count(coarse) or _is_worth_it(fine_stats, coarse_stats, reproduced):
            return EdgeCommunities(fine, self.coarser(fine), reruns, True, reproduced, reproduced >= CLEAR)
        levels = [*self.coarser(coarse), fine]
        return EdgeCommunities(coarse, levels, self.reruns(coarse, self.usual_mass), True, reproduced)

    def _saving(self, clusters: Array) -> float:
        return ClusterStats.of(self.network, clusters).saving

    def _sampled_until_significant(self, clusters: Array) -> Array:
        """Among millions of nodes, Leiden merges blindly for so long that its clusters hold only a trace of huge ones.

        Greedy moves are stuck there, but each Gibbs sweep makes the trace about half as strong again.
        """
        sampled = clusters
        for _ in progress(range(MAX_SAMPLED_SWEEPS // 2), "communities"):
            stats = ClusterStats.of(self.network, sampled)
            if stats.saving > MIN_SAVING * stats.total:
                return sampled
            sampled = Posterior(self.network, sampled).gibbs_steps(2, self.random)
        return clusters

    def refine(self, clusters: Array) -> Array:
        """Split every cluster and merge back what does not pay, until the description gets no shorter."""
        saving = self._saving(clusters)
        for attempt in progress(range(MAX_ROUNDS), "communities"):
            parts = self.split(clusters)
            if attempt and self.is_large and not self._any_split_pays(clusters, parts):
                break
            proposal = self.polish(self.merge(self.polish(parts, roughly=True)))
            if (gain := self._saving(proposal) - saving) > 0:
                clusters, saving = proposal, saving + gain
            if gain <= SMALLEST_GAIN * abs(saving):
                break
        return clusters

    def _any_split_pays(self, clusters: Array, parts: Array) -> bool:
        whole, apart = ClusterStats.of(self.network, clusters), ClusterStats.of(self.network, parts)
        before, after = (stats.evidence(whole.background) - stats.cost for stats in (whole, apart))
        gains = np.bincount(heaviest(parts, clusters, count(parts)), after) - before
        return bool(gains.clip(0).sum() > SMALLEST_GAIN * abs(whole.saving))

    def split(self, clusters: Array, resolution: float = 1.0) -> Array:
        """Run Leiden inside each cluster as if it were the whole graph, which lifts modularity's resolution limit."""
        inside = self.network.inside(clusters)
        totals = np.bincount(clusters, inside.degrees)[clusters] + 1e-9
        return leiden(inside, inside.degrees * np.sqrt(resolution / totals), self.random, iterations=1)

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
        groups = leiden(between, between.degrees / np.sqrt(between.degrees.sum()), self.random)
        stats = ClusterStats.of(between, groups)
        if not 1 < count(groups) < len(between) or stats.modularity < MIN_MODULARITY:
            return []
        # A weight between clusters counts many edges, so the pairs of clusters are no limit to it.
        explained = stats.explained_by_weight
        return [groups[clusters], *self.coarser(groups[clusters])] if explained > 2 * stats.cost.sum() else []

    def reruns(self, clusters: Array, mass: Array | None = None) -> list[Array]:
        """Search afresh, at the resolution of these clusters, on copies of the graph that lack a tenth of the edges."""
        network, stats = self.network, ClusterStats.of(self.network, clusters)
        if mass is None:
            mass = network.degrees * np.sqrt(stats.resolution[clusters] / (2 * stats.total))
        is_huge = stats.sizes[clusters] > HUGE
        return [self._rerun(clusters, mass, is_huge) for _ in progress(range(self.num_reruns), "stability")]

    def _rerun(self, clusters: Array, mass: Array, is_huge: Array) -> Array:
        thinned = self.network.thinned(DROPPED, self.random)
        # From single nodes, Leiden seldom finds a huge, sparse cluster. Half of such a cluster's nodes start in it.
        stays = is_huge & (self.random.random(len(clusters)) < 0.5)
        start = np.where(stays, clusters, count(clusters) + np.arange(len(clusters)))
        rerun = self.polish(
            leiden(thinned, mass * np.sqrt(1 - DROPPED), self.random, start, iterations=1), roughly=True
        )
        merged = self.merge(rerun)
        # A rerun that gives up and merges everything would agree with any answer.
        return self.polish(merged, roughly=True) if count(clusters) / 2 < count(merged) < count(rerun) else rerun

    def resized(self, clusters: Array, wanted: int) -> Array:
        """Split or merge to that many clusters. Separate components stay apart, so there may be more."""
        resolution = 1.0
        while count(clusters) < min(wanted, len(clusters)):
            clusters, resolution = self.split(clusters, resolution), 1.5 * resolution
        merged = _merge_down(self.network, clusters, wanted)
        polished = self.polish(merged)
        return polished if count(polished) == count(merged) else merged

    def _from_spectrum(self, usual: Array) -> EdgeCommunities:
        """Communities too faint to shorten the description may still stand out of the spectrum."""
        has_structure, options = faint_communities(self.network, self.random, self.num_reruns)
        if not options:
            mass = self.usual_mass
            thinned = (self.network.thinned(DROPPED, self.random) for _ in range(self.num_reruns))
            reruns = [leiden(copy, mass * np.sqrt(1 - DROPPED), self.random, iterations=1) for copy in thinned]
            return EdgeCommunities(usual, [], reruns, has_structure)
        first, *reruns = (compact(Posterior(self.network, option).sample(30, self.random)[1]) for option in options)
        return EdgeCommunities(first, [], reruns, True, is_faint=True)


def _is_worth_it(fine: ClusterStats, coarse: ClusterStats, reproduced: float) -> bool:
    """Finer clusters cut more edges and are harder to find again. They must save enough to make up for both.

    If they cut half as many again, or give up much modularity, the coarse clusters are real groups and they are parts.
    """
    more_cut = fine.background / coarse.background
    if more_cut > MAX_MORE_CUT or fine.modularity < MIN_KEPT * coarse.modularity:
        return False
    return fine.saving * np.sqrt(reproduced / more_cut) >= NEARLY * coarse.saving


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


def _merge_down(network: Network, clusters: Array, wanted: int) -> Array:
    """Merge the linked pairs that lose the least modularity, a few at a time. Whole small components do not count."""
    between, volume = network.contracted(clusters), np.bincount(clusters, network.degrees)
    groups, total = compact(np.arange(len(between))), volume.sum()
    while len(between.col):
        links = between.to_scipy().tocoo()
        is_tiny = (between.degrees == 0) & (volume < total / wanted / 4)
        excess = len(between) - is_tiny.sum() - wanted
        if excess <= 0:
            break
        merged, taken = compact(np.arange(len(between))), np.zeros(len(between), bool)
        gain = np.where(links.row < links.col, links.data - volume[links.row] * volume[links.col] / total, -np.inf)
        for pair in np.argsort(-gain, kind="stable")[: min(max(1, excess // 4), len(gain) // 2)]:
            ends = [links.row[pair], links.col[pair]]
            if not taken[ends].any():
                taken[ends], merged[ends] = True, ends[0]
        merged = compact(merged)
        between, volume, groups = between.contracted(merged), np.bincount(merged, volume), merged[groups]
    return groups[clusters]
