"""AutoCluster's one rule: who leads, the edges or the attributes, and how sure each node's place is."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from nodelight.estimators.base import Context
from nodelight.estimators.communities.attributes import (
    MAX_MEMBERSHIPS,
    AttributeSearch,
    Candidate,
    Embedding,
    Smoothing,
)
from nodelight.estimators.communities.backbone import Backbone, as_network
from nodelight.estimators.communities.blockmodel import TEMPER
from nodelight.estimators.communities.columns import NARROW, Columns
from nodelight.estimators.communities.edges import EFFORT, EdgeSearch
from nodelight.estimators.communities.nulls import holds_clusters
from nodelight.estimators.communities.partitions import connect, count, heaviest
from nodelight.estimators.communities.planted import ClusterStats, Posterior, Profiles
from nodelight.graph.attributed import Graph
from nodelight.graph.host_network import Array
from nodelight.graph.leiden import compact
from nodelight.graph.neighbours import similarity_graph
from nodelight.graph.partition import modularity
from nodelight.linalg.kmeans import cluster_means, kmeans
from nodelight.linalg.passes import row_wise
from nodelight.linalg.svd import principal_axes

HOPS = {12: 1.1, 2: 1.05, 0: 1.0}
"""The depths of smoothing, and their head starts. Without them the attributes would win by explaining themselves."""
MARGIN = 1.1
"""The edges' clusters win if as many of them explain this much more than the attributes' do."""
FLAT, FAR_MORE = 1.15, 1.5
"""They also win if their own, finer scale cuts hardly more edges, and explains far more of the attributes."""
ALWAYS_ALLOWED = 10
"""Attributes may find this many clusters, or as many as the edges do if that is more."""
PROFILE_WIDTH, NEIGHBOURS, MAX_COMPARED = 64, 10, 200_000


@dataclass
class SearchResult:
    """A clustering of every node, with what is needed to say how far to trust it.

    Args:
        chosen: Where it came from, in words.
        first: The clusters before they were refined.
        posterior: The probability of each node's cluster, given the model and the other nodes.
        reruns: The clusters that searches on perturbed data found.
        levels: Coarser and finer partitions.
        embedding: If the attributes led, their embedding, and then ``smoothing`` is the map to it.
    """

    chosen: str
    first: Array
    clusters: Array
    posterior: Array
    reruns: list[Array]
    levels: list[Array]
    has_structure: bool
    embedding: Tensor | None = None
    smoothing: Smoothing | None = None
    scores: dict[str, float] = field(default_factory=dict)
    uses_attributes: bool = True


class Search:
    """Finds the communities of a graph whose weights are damped.

    Args:
        wanted: The number of clusters, if the user gave one.
        resolution: Otherwise, what the chosen number is multiplied by.
        start: Clusters for the search of the edges to start from.
    """

    def __init__(
        self, graph: Graph, wanted: int | None, resolution: float, context: Context, start: Array | None = None
    ):
        self.wanted, self.resolution, self.context, self.seed = wanted, resolution, context, context.seed
        self.graph = replace(graph, x=None)  # The columns stand for the features, whose memory can then be freed.
        self.random = np.random.default_rng(self.seed)
        self.network = as_network(graph.adj)
        self.backbone = Backbone.of(self.network, stars_apart=wanted is None)
        self.edge_search = EdgeSearch(self.backbone.network, self.random)
        if start is not None:
            start = np.where(start < 0, count(start) + np.arange(len(start)), start)[self.backbone.kept]
        context.stage("edges")
        self.edges = self.edge_search.run(start)
        self.columns = None
        if graph.x is not None:
            context.stage("columns")
            self.columns = Columns(graph, self.seed)

    def run(self) -> SearchResult:
        """Cluster by attributes if the edges' partition is unstable. Otherwise use them only to move single nodes."""
        columns, edges = self.columns, self.edges
        if columns is None or not columns.width:
            return self._led_by_edges()
        if edges.is_clear and self.wanted in (None, count(edges.clusters)):
            return self._led_by_edges()
        if not edges.has_structure:
            return self._led_by_attributes(columns) or self._led_by_edges()
        is_small = (self.wanted or 0) * self.graph.num_nodes <= MAX_MEMBERSHIPS
        if columns.follow_edges and (columns.width > NARROW or edges.is_faint) and is_small:
            return self._led_by_attributes(columns) or self._led_by_edges()
        return self._led_by_edges()

    @cached_property
    def profile_axes(self) -> Tensor | None:
        """The uncorrelated directions of the weighed columns, in which clusters are given Gaussian profiles."""
        return None if self.columns is None else principal_axes(self.columns.points, PROFILE_WIDTH)[1]

    @cached_property
    def profile_points(self) -> Array:
        """The nodes along those directions, ``[N, D]``, on the host."""
        if self.columns is None or (axes := self.profile_axes) is None:
            return np.zeros((self.graph.num_nodes, 0), np.float32)
        return row_wise(lambda block: block @ axes, self.columns.points).cpu().numpy()

    def _scaled(self, chosen: int) -> int:
        return self.wanted or int(np.clip(round(chosen * self.resolution), 1, self.graph.num_nodes))

    def _led_by_edges(self) -> SearchResult:
        edges, search, extend = self.edges, self.edge_search, self.backbone.extend
        clusters, reruns, levels = edges.clusters, edges.reruns, edges.levels
        if (wanted := self._scaled(count(clusters))) != count(clusters) and len(clusters):
            levels = [*levels, clusters] if edges.has_structure else []
            start = max(levels, key=count) if wanted > count(clusters) and levels else clusters
            clusters = search.resized(start, wanted)
            reruns = [search.resized(rerun, wanted) for rerun in reruns]
        if self.wanted is None and len(clusters):
            clusters = connect(self.backbone.network, clusters)
        first = clusters = extend(clusters)
        reruns = [extend(rerun) for rerun in reruns]
        if self.wanted is not None:
            first = clusters = self._exactly(clusters, self.wanted)
        uses_attributes = self.columns is not None and self.columns.follow_edges
        if uses_attributes:
            polished = self._posterior(clusters, uses_attributes).likeliest()
            if self.wanted is None or len(np.unique(polished)) == count(clusters):
                clusters = compact(polished)
        self.context.stage("confidence")
        posterior = self._sampled(clusters, uses_attributes)
        chosen = "edges, refined by the attributes" if uses_attributes else "edges alone"
        found = SearchResult(chosen, first, clusters, posterior, reruns, [*map(extend, levels)], edges.has_structure)
        found.uses_attributes = uses_attributes
        self._place_the_unlinked(found)
        return found

    def _sampled(self, clusters: Array, with_attributes: bool) -> Array:
        """The posterior of each node's cluster, from as many Gibbs sweeps as the graph's size allows."""
        sweeps = int(np.clip(6 * EFFORT // max(1, len(self.network.col)), 3, 24))
        return self._posterior(clusters, with_attributes).sample(sweeps, self.random)[0]

    def _posterior(self, clusters: Array, with_attributes: bool) -> Posterior:
        if self.columns is None or not with_attributes:
            return Posterior(self.network, clusters)
        temper = TEMPER if self.columns.has_counts else 1.0
        profiles = Profiles.fit(self.profile_points, clusters, count(clusters), temper)
        return Posterior(self.network, clusters, self.profile_points, profiles)

    def _exactly(self, clusters: Array, wanted: int) -> Array:
        """Keep the largest clusters, and share the rest out among them. Those are components, with no edge to go by."""
        volume = np.bincount(clusters, self.network.degrees * np.where(self.backbone.kept, 1, 1e-6))
        rank = np.argsort(np.argsort(-volume, kind="stable"), kind="stable").astype(np.int32)
        return np.where(rank < wanted, rank, wanted - 1 - rank % wanted)[clusters]

    def _place_the_unlinked(self, found: SearchResult) -> None:
        """An isolated node joins the cluster whose attributes are most like its own."""
        linked, points = np.diff(self.network.rowptr) > 0, self.profile_points
        if linked.all() or not linked.any() or not points.size:
            return
        size = count(found.clusters)
        profiles = Profiles.fit(points, np.where(linked, found.clusters, -1), size)
        best, found.posterior[~linked] = profiles.likeliest(
            points[~linked], np.bincount(found.clusters[linked], minlength=size)
        )
        found.clusters[~linked] = found.first[~linked] = best
        for other in (*found.reruns, *found.levels):
            other[~linked] = heaviest(found.clusters[linked], other[linked], size)[best]

    def _led_by_attributes(self, columns: Columns) -> SearchResult | None:
        """Return None if the edges' own clusters explain more, or if neither has any to speak of."""
        search = AttributeSearch(self.graph.adj, columns, self.wanted, self.seed, self.graph.node_type is not None)
        # With little smoothing, two kinds of node would be told apart by which columns they have.
        favourite, *others = list(HOPS)[: None if self.graph.node_type is None else 1] if columns.follow_edges else (0,)
        most = max(ALWAYS_ALLOWED, count(self.edges.clusters)) if self.edges.reproduced else self.graph.num_nodes
        allowed = count(self.edges.clusters) if self.edges.is_faint else 2
        embeddings = {favourite: search.fit_embedding(favourite)}
        size = search.count(embeddings[favourite], most, allowed)
        has_structure = columns.follow_edges or holds_clusters(columns, min(size, 64), self.seed)
        if (many := self._led_by_neighbours(columns, size)) is not None:
            return many
        if not has_structure and np.mean(np.diff(self.network.rowptr) > 0) > 0.5:
            return None
        embeddings |= {hops: search.fit_embedding(hops) for hops in others}
        candidates = {hops: search.cluster(z, size, hops == favourite) for hops, (z, *_) in embeddings.items()}
        hops = max(candidates, key=lambda hops: candidates[hops].score * HOPS[hops])
        best = candidates[hops]
        if self.edges.has_structure and self._edges_do_better(search, best):
            return None
        chosen = self._scaled(size if hops == favourite else search.count(embeddings[hops], most, allowed))
        if chosen != size:
            best = search.cluster(embeddings[hops].z, chosen)
        found = self._complete(search, embeddings[hops], best, chosen, has_structure)
        return replace(found, scores={_name(hops): candidate.score for hops, candidate in candidates.items()})

    def _complete(
        self, search: AttributeSearch, embedding: Embedding, best: Candidate, size: int, has_structure: bool
    ) -> SearchResult:
        """Give the attributes' clusters their reruns, their posterior, and a coarser and a finer level."""
        z, smoothing = embedding.z, embedding.smoothing
        first, clusters, *reruns = (
            each.cpu().numpy().astype(np.int32) for each in (best.first, best.clusters, *search.reruns(z, size))
        )
        levels = [kmeans(z, size // 3, seed=self.seed)[0].cpu().numpy()] if has_structure and size > 5 else []
        finest = max([self.edges.clusters, *self.edges.levels], key=count)
        if self.edges.has_structure and count(finest) > 1.5 * size:
            levels.append(np.minimum(self.backbone.extend(finest), count(finest)))  # What hangs apart is one rest.
        posterior = best.posterior.cpu().numpy()
        if search.columns.follow_edges and not search.columns.has_counts:
            # Mean-field posteriors are overconfident, as a node's label feeds back through its neighbours.
            sampled = self._sampled(clusters, with_attributes=True)
            posterior = np.where(np.diff(self.network.rowptr) > 0, np.minimum(posterior, sampled), posterior)
        return SearchResult(
            _name(smoothing["hops"]), first, clusters, posterior, reruns, levels, has_structure, z, smoothing
        )

    def _led_by_neighbours(self, columns: Columns, size: int) -> SearchResult | None:
        """Find many more tight groups of measurements than k-means does, by linking each node to the most similar."""
        points, adj = columns.points, self.graph.adj
        if self.wanted or columns.has_counts or columns.width <= NARROW:
            return None
        if not 4 * NEIGHBOURS < len(points) <= MAX_COMPARED or len(points.sum(1).unique()) < 0.9 * len(points):
            return None  # Equal rows would always make tight groups.
        similar = similarity_graph(points, NEIGHBOURS, seed=self.seed).binary()
        search = Search(
            Graph(similar.merged(adj) if columns.follow_edges else similar), None, self.resolution, self.context
        )
        if not search.edges.is_clear or count(search.edges.clusters) <= size:
            return None
        chosen = "most similar attributes and the edges" if columns.follow_edges else "most similar attributes"
        return replace(search.run(), chosen=chosen, uses_attributes=True)

    def _edges_do_better(self, search: AttributeSearch, best: Candidate) -> bool:
        """Compare the attributes' clusters with as many of the edges', which never saw the attributes."""
        own, size, backbone = self.edges.clusters, int(best.clusters.max()) + 1, self.backbone
        resized = self.edge_search.resized(own, size)
        start = self._exactly(backbone.extend(resized), size)
        rival = search.refine(torch.from_numpy(start).to(best.clusters))
        # Measurements fit the model, so its score needs no margin once both sides agree on the count.
        if rival.score > (MARGIN if search.columns.has_counts or count(own) != size else 1) * best.score:
            return True
        # Columns that one kind of node has can sort that kind alone, however little the other kind follows.
        if search.two_kinds and modularity(search.adj, best.clusters) < modularity(search.adj, rival.first) * 2 / 3:
            return True
        # Many communities side by side hardly cut more edges than a few unions of them do.
        cut, cut_of_unions = (ClusterStats.of(backbone.network, each).background for each in (own, resized))
        if self.wanted or self.edges.levels or count(own) <= size or cut > FLAT * cut_of_unions:
            return False
        points, rival_clusters = self.profile_points[backbone.kept], best.clusters.cpu().numpy()[backbone.kept]
        return _variance_explained(points, own) > FAR_MORE * _variance_explained(points, rival_clusters)


def _variance_explained(points: Array, clusters: Array) -> float:
    """The variance between clusters, less what as many random ones would have."""
    rows, members = torch.from_numpy(points), torch.from_numpy(compact(clusters)).long()
    within = (rows - cluster_means(rows, members)[members]).square().sum() / max(1, len(rows) - int(members.max()) - 1)
    return float(rows.var(0).sum() - within)


def _name(hops: int) -> str:
    return f"attributes smoothed over {hops} hops" if hops else "attributes alone"
