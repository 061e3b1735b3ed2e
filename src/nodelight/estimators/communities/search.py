"""AutoCluster's search: gather candidates from the edges and the columns, score them, and take their consensus."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nodelight.estimators.base import Context
from nodelight.estimators.communities.attributes import HOPS, AttributeSearch
from nodelight.estimators.communities.backbone import Backbone, as_network
from nodelight.estimators.communities.blockmodel import MAX_MEMBERSHIPS, SWEEPS, TEMPER, BlockModel
from nodelight.estimators.communities.candidates import (
    Candidate,
    Criterion,
    EdgeCandidates,
    edge_candidates,
    ensemble_of,
)
from nodelight.estimators.communities.columns import Columns
from nodelight.estimators.communities.consensus import Ensemble
from nodelight.estimators.communities.edges import EdgeSearch
from nodelight.estimators.communities.folds import EFFORT, Folds, uniform_by_key
from nodelight.estimators.communities.nulls import holds_clusters
from nodelight.estimators.communities.partitions import connect, count, heaviest
from nodelight.estimators.communities.planted import Posterior, Profiles
from nodelight.estimators.communities.resizing import with_count
from nodelight.graph.attributed import Graph
from nodelight.graph.features import row_norms
from nodelight.graph.host_network import Array
from nodelight.graph.leiden import compact
from nodelight.graph.similar_rows import similar_rows
from nodelight.linalg.passes import row_wise, run_tensor_jobs
from nodelight.linalg.svd import principal_axes

PROFILE_WIDTH = 64
MAX_MEANS = 256
"""k-means is not tried for a larger count than this."""
REFINED, QUICK_SWEEPS = 8, 8
"""How many partitions are refined as the answer is, to measure its stability, and for how many sweeps."""
RESIZED = 3
"""How many other partitions are brought to a count or a size that the user gave, to measure stability."""


class SearchResult(NamedTuple):
    """A cluster for every node.

    Args:
        first: The clusters before single nodes were moved by their attributes.
        ensemble: The partitions that they are the consensus of.
        weights: The share that each candidate had in it.
        attributes: Their embedding, if the columns gave candidates.
    """

    first: Array
    clusters: Array
    ensemble: Ensemble
    weights: dict[str, float]
    attributes: AttributeSearch | None = None


class Search:
    """Finds the communities of a graph whose weights are damped.

    Attributes:
        network: The graph that is searched.
        is_table: Whether that links similar rows, as the edges say nothing of the columns or of each other.
        uses_columns: Whether the columns have a say in the clusters.
        has_structure: Whether chance would not give such clusters.
    """

    def __init__(self, graph: Graph, stars_apart: bool, overlap: bool, context: Context) -> None:
        assert graph.node_keys is not None
        self.adj, self.two_kinds, self.context = graph.adj, graph.node_type is not None, context
        self.overlap = overlap
        self.random = np.random.default_rng(context.seed)
        self.keys = graph.node_keys.cpu().numpy()
        self.tickets = (256 * uniform_by_key(self.keys, context.seed)).astype(np.uint8)
        self.network, self.is_table, self.uses_columns = as_network(graph.adj), False, False
        self.has_attributes = (
            np.zeros(graph.num_nodes, bool) if graph.x is None else (row_norms(graph.x) > 0).cpu().numpy()
        )
        self.columns: Columns | None = None

        def weigh_columns() -> None:
            self.columns = None if graph.x is None else Columns(graph, context.seed)
            self.profile_points  # noqa: B018

        self.edges = run_tensor_jobs(lambda: self._search_edges(stars_apart), weigh_columns)[0]
        self.has_structure = self.edges.has_structure
        if (columns := self.columns) is None:
            return
        if columns.follow_edges:
            self.uses_columns = self.has_structure = True
        elif columns.width and not self.has_structure:
            self.has_structure = holds_clusters(columns, context.seed)
            if self.has_structure or np.mean(np.diff(self.network.rowptr) > 0) < 0.5:
                self.is_table = self.uses_columns = True
                self.network = as_network(similar_rows(columns.points, seed=context.seed))
                self.edges = self._search_edges(stars_apart)

    def run(self, wanted: int | None, is_exact: bool = False) -> SearchResult:
        """Return the best clusters, or ``wanted`` of them. Unless that ``is_exact``, small components stay apart."""
        is_settled = self.edges.is_settled and wanted in (None, count(self.edges.finest))
        # Only the edges can show an overlap, so then they choose the clusters if they can.
        is_settled |= self.overlap and wanted is None and self.edges.has_structure and not self.is_table
        if self.uses_columns and not is_settled and (wanted or 0) <= MAX_MEANS:
            return self._from_edges_and_columns(wanted)
        return self._from_edges(wanted, is_exact)

    def scaled_count(self, found: SearchResult, factor: float) -> int:
        """Return that many times the number of clusters that were found, not counting small separate components."""
        nodes = self.edges.backbone.nodes if found.attributes is None else slice(None)
        return int(np.clip(round(len(np.unique(found.clusters[nodes])) * factor), 1, len(self.network)))

    def posterior(self, clusters: Array) -> Array:
        """Return the probability of each node's cluster, given the planted partition and the clusters' profiles."""
        sweeps = int(np.clip(6 * EFFORT // max(1, len(self.network.col)), 3, 24))
        model = self._node_model(clusters)
        chance, alone = model.sample(sweeps, self.random)[0], np.diff(self.network.rowptr) == 0
        if alone.any() and self.profile_points.size:
            profiles = Profiles.fit(self.profile_points, clusters, count(clusters))
            best, likelihood = profiles.likeliest(self.profile_points[alone], np.bincount(clusters))
            chance[alone] = np.where(best == clusters[alone], likelihood, (1 - likelihood) / 2)
        return chance

    @cached_property
    def profile_axes(self) -> Tensor | None:
        """The uncorrelated directions of the weighed columns, in which clusters are given Gaussian profiles."""
        return None if self.columns is None else principal_axes(self.columns.points, PROFILE_WIDTH)[1]

    @cached_property
    def profile_points(self) -> Array:
        """The nodes along those directions, ``[N, D]``, on the host."""
        if self.columns is None or (axes := self.profile_axes) is None:
            return np.zeros((len(self.network), 0), np.float32)
        return row_wise(lambda block: block @ axes, self.columns.points).cpu().numpy()

    def _search_edges(self, stars_apart: bool) -> EdgeCandidates:
        self.context.stage("edges")
        return edge_candidates(
            Backbone.of(self.network, stars_apart), self.tickets, self.has_attributes, self.overlap, self.random
        )

    def _edge_consensus(self, wanted: int | None) -> tuple[Array, Ensemble]:
        """The backbone's clusters by its edges alone, and the partitions behind them."""
        edges, search = self.edges, EdgeSearch(self.edges.backbone.network, self.random)
        ensemble = ensemble_of(edges.candidates, edges.weights)
        clusters = edges.finest
        if edges.has_structure and not edges.is_settled:
            self.context.stage("consensus")
            clusters = search.polish(ensemble.consensus(self.random))
        if wanted in (None, count(clusters)) or not len(clusters):
            return clusters, ensemble
        others = ensemble.sample(RESIZED)
        resized = [with_count(search, each, wanted) for each in (clusters, *others.partitions)]
        return resized[0], others._replace(partitions=resized[1:])

    def _from_edges(self, wanted: int | None, is_exact: bool) -> SearchResult:
        backbone, (clusters, ensemble) = self.edges.backbone, self._edge_consensus(wanted)
        if not is_exact and len(clusters):
            clusters = connect(backbone.network, clusters)
        first, *others = (backbone.extend(each) for each in (clusters, *ensemble.partitions))
        if wanted is not None and is_exact:
            first, *others = (self._keep_largest(each, wanted) for each in (first, *others))
        clusters = self._refined(first, wanted, self._node_model(first).likeliest()) if self.uses_columns else first
        self._place_unlinked(clusters, [first, *others])
        weights = dict(zip([each.name for each in self.edges.candidates], self.edges.weights))
        return SearchResult(first, clusters, ensemble._replace(partitions=others), weights)

    def _from_edges_and_columns(self, wanted: int | None) -> SearchResult:
        assert self.columns is not None
        self.context.stage("smoothing")
        edges, hops = self.edges, 0 if self.is_table else HOPS
        attributes = AttributeSearch(self.columns, self.adj, self.keys, hops, wanted, self.context.seed)
        degree = max(1.0, len(edges.backbone.network.col) / max(1, len(edges.backbone.nodes)))
        criterion = Criterion(attributes.share / (2 if self.two_kinds else 1), degree)  # Columns may fit one kind only.
        proposed = [] if not edges.has_structure else edges.candidates if wanted is None else [self._resized(wanted)]
        candidates = [attributes.completed(each, edges) for each in proposed]
        rival = max(map(criterion.score, candidates), default=-np.inf)
        self.context.stage("k-means")
        candidates += attributes.candidates(
            edges, Folds(self.network, self.tickets, edges.folds.count), criterion, wanted, rival
        )
        weights = criterion.weights(candidates)
        ensemble = ensemble_of(candidates, weights)
        self.context.stage("consensus")
        if wanted is None:
            first = ensemble.consensus(self.random)
        else:
            first = self._refined(start := ensemble.most_typical(), wanted, ensemble.vote(start))
        model, others = BlockModel(self.adj, *self.columns.observations(), self.two_kinds), ensemble.sample(REFINED)

        def refined(clusters: Array, sweeps: int = QUICK_SWEEPS) -> Array:
            if len(clusters) * count(clusters) > MAX_MEMBERSHIPS:
                return self._refined(clusters, wanted, self._node_model(clusters).likeliest())
            shares = model.refine(torch.from_numpy(clusters).to(self.adj.device, torch.long), sweeps)
            return self._refined(clusters, wanted, shares.argmax(1).cpu().numpy())

        clusters, ensemble = refined(first, SWEEPS), others._replace(partitions=[*map(refined, others.partitions)])
        return SearchResult(first, clusters, ensemble, dict(zip([c.name for c in candidates], weights)), attributes)

    def _resized(self, wanted: int) -> Candidate:
        """The edges' answer at a count. It has seen the hidden edges, so its score there is scaled as theirs was."""
        clusters, ensemble = self._edge_consensus(wanted)
        best, folds, backbone = self.edges.best, self.edges.folds, self.edges.backbone
        clusters, *others = (
            compact(self._keep_largest(backbone.extend(each), wanted)[backbone.nodes])
            for each in (clusters, *ensemble.partitions)
        )
        after, before = (
            sum(folds.explained(each, fold) for fold in range(folds.count)) for each in (clusters, best.partitions[0])
        )
        return Candidate("edges", [clusters, *others], best.edges * after / max(before, 1e-9), wanted)

    def _node_model(self, clusters: Array) -> Posterior:
        if self.columns is None or not self.uses_columns:
            return Posterior(self.network, clusters)
        temper = TEMPER if self.columns.has_counts else 1.0
        profiles = Profiles.fit(self.profile_points, clusters, count(clusters), temper)
        return Posterior(self.network, clusters, self.profile_points, profiles)

    @staticmethod
    def _refined(first: Array, wanted: int | None, moved: Array) -> Array:
        """The clusters after nodes have moved, unless that left fewer than are needed."""
        moved = compact(moved)
        return moved if count(moved) >= min(wanted or 2, count(first)) else first

    def _keep_largest(self, clusters: Array, wanted: int) -> Array:
        """Keep the largest clusters, and share the rest out among them. Those are components, with no edge to go by."""
        weight = 1e-6 * self.network.degrees
        weight[self.edges.backbone.nodes] *= 1e6
        rank = np.argsort(np.argsort(-np.bincount(clusters, weight), kind="stable"), kind="stable").astype(np.int32)
        return np.where(rank < wanted, rank, wanted - 1 - rank % wanted)[clusters]

    def _place_unlinked(self, clusters: Array, others: list[Array]) -> None:
        """An isolated node joins the cluster whose attributes are most like its own, and so in the other partitions."""
        linked, points, size = np.diff(self.network.rowptr) > 0, self.profile_points, count(clusters)
        if linked.all() or not linked.any() or not points.size:
            return
        profiles = Profiles.fit(points, np.where(linked, clusters, -1), size)
        best = profiles.likeliest(points[~linked], np.bincount(clusters[linked], minlength=size))[0]
        for other in (*others, clusters):
            other[~linked] = heaviest(clusters[linked], other[linked], size)[best]
