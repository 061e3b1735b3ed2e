"""The candidates for the answer, and the one score that they are all judged by."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from nodelight.estimators.communities.backbone import Backbone
from nodelight.estimators.communities.consensus import Ensemble
from nodelight.estimators.communities.edges import EdgeSearch
from nodelight.estimators.communities.folds import EFFORT, FOLDS, Folds
from nodelight.estimators.communities.partitions import agreement, count
from nodelight.estimators.communities.planted import ClusterStats, Posterior
from nodelight.estimators.communities.spectrum import faint_communities
from nodelight.graph.host_network import Array, members_in_order
from nodelight.graph.leiden import compact

EDGE_PRICE = 0.017
"""What K clusters cost the edges' score, for each unit of (log K)^2."""
COLUMN_PRICE, NAMING_PRICE = 0.7, 1.05
"""What they cost the columns' score, for each unit of log K: the first, plus the second over the mean degree."""
SPECTRUM_DISCOUNT = 0.75
"""The spectrum has tested its count against chance, so it is spared this share of the price."""
TEMPERATURE = 0.036
"""A candidate whose score is this much lower gets 1/e of the weight."""
MIN_WEIGHT = 0.03
"""A candidate with less than this share of the best one's weight is left out."""
SETTLED, SETTLED_POWER = 0.98, 50
"""Clusters that every fold finds again, for this share of the nodes, have no price. Below that it soon returns."""
FIRST_FOLDS = 3
"""If this many folds settle the clusters, the others are not searched."""
MAX_REPEATS = 4
"""On a small graph, Leiden searches each fold this many times."""
NEARLY, SPECTRUM_SWEEPS = 0.8, 30
FAINT = 0.5
"""Where clusters save less than this share of their own cost, Leiden often misses them, and the spectrum is tried."""


@dataclass
class Candidate:
    """One way to cluster the graph, and the partitions that it gave on the folds.

    Args:
        edges: The nats an edge that they explain of the hidden edges, on average.
        size: Their usual number of clusters.
        columns: -log of the share of the smoothed columns' variance that they leave.
        discount: The share of the price that it is spared. It is one if every fold gave the same partition.
    """

    name: str
    partitions: list[Array]
    edges: float
    size: float
    columns: float = 1.0
    discount: float = 0.0

    @classmethod
    def of(cls, name: str, results: Sequence[tuple[Array, float]]) -> "Candidate":
        """Gather the folds' partitions, each with what it explains of its hidden edges."""
        partitions, explained = zip(*results)
        return cls(name, list(partitions), float(np.mean(explained)), float(np.mean([*map(count, partitions)])))


class Criterion(NamedTuple):
    """The score of a candidate: the mean log of what it explains of each source, less a price for its count.

    Args:
        column_share: How much the columns count, where the edges count for one.
        degree: The mean number of neighbours. With few, fine clusters fit the edges too easily.
    """

    column_share: float = 0.0
    degree: float = 1.0

    def score(self, candidate: Candidate) -> float:
        edges, columns, size = np.log(np.maximum([candidate.edges, candidate.columns, candidate.size], 1e-4))
        price = EDGE_PRICE * size**2 + self.column_share * (COLUMN_PRICE + NAMING_PRICE / self.degree) * size
        return float(edges + self.column_share * columns - (1 - candidate.discount) * price) / (1 + self.column_share)

    def weights(self, candidates: Sequence[Candidate]) -> Array:
        """Return each candidate's share of the answer."""
        weights = softmax([self.score(candidate) / TEMPERATURE for candidate in candidates])
        weights = (weights - MIN_WEIGHT * weights.max()).clip(0)
        return weights / weights.sum()


def ensemble_of(candidates: Sequence[Candidate], weights: Array) -> Ensemble:
    """Return the partitions of all the candidates that have some weight."""
    pairs = [
        (part, weight / len(c.partitions)) for c, weight in zip(candidates, weights) if weight for part in c.partitions
    ]
    return Ensemble([part for part, _ in pairs], np.array([weight for _, weight in pairs]))


class EdgeCandidates(NamedTuple):
    """What the edges alone propose. Every partition is of the ``backbone``.

    Args:
        finest: The clusters that describe the whole backbone most briefly, or if there is no structure, Leiden's.
        has_structure: Whether chance would not give such clusters.
    """

    backbone: Backbone
    folds: Folds
    candidates: list[Candidate]
    finest: Array
    has_structure: bool

    @property
    def best(self) -> Candidate:
        return max(self.candidates, key=Criterion().score)

    @property
    def weights(self) -> Array:
        return Criterion().weights(self.candidates)

    @property
    def is_settled(self) -> bool:
        """Whether the best candidate is ``finest``, and every fold finds it again."""
        return self.best.discount == 1


def edge_candidates(
    backbone: Backbone, tickets: Array, has_attributes: Array, overlap: bool, random: np.random.Generator
) -> EdgeCandidates:
    """Search by description length, and unless that settles the matter, by modularity and by the spectrum too.

    Args:
        overlap: Whether communities may overlap. The description length would merge those that share many nodes, so
            its clusters are then left out where modularity's are more, and predict nearly as well.
    """
    randoms, search = random.spawn(FOLDS), EdgeSearch(backbone.network, random)
    if not len(backbone.network.col):
        alone, folds = compact(np.arange(len(backbone.nodes))), Folds.of(backbone.network, tickets[backbone.nodes])
        return EdgeCandidates(backbone, folds, [Candidate("components", [alone], 0, 1)], alone, False)
    usual = search.by_modularity(iterations=1 if search.is_large else 3, in_batches=True)
    rough = search.polish(search.sampled_until_significant(usual) if search.is_large else usual, roughly=True)
    if search.is_large:  # With each cluster's nodes side by side in memory, all that follows takes half the time.
        order = members_in_order(rough)
        backbone, usual, rough = backbone.reordered(order), usual[order], rough[order]
        search = EdgeSearch(backbone.network, random)
    folds, finest = Folds.of(backbone.network, tickets[backbone.nodes]), search.by_description_length(rough)
    stats = ClusterStats.of(search.network, finest)
    has_structure, is_faint = stats.is_significant, stats.saving < FAINT * stats.cost.sum()

    def on_fold(find: Callable[[EdgeSearch, int], Array], fold: int) -> tuple[Array, float]:
        """Search without a fold's edges, score the clusters on those, and then finish them on all the edges."""
        found = find(EdgeSearch(folds.shown(fold), randoms[fold]), fold)
        return search.polish(found, roughly=True), folds.explained(found, fold)

    def by_description_length(part: EdgeSearch, fold: int) -> Array:
        if folds.count < FOLDS:
            return part.at_the_scale_of(finest, stats)
        return part.by_description_length(part.polish(part.by_modularity(), roughly=True))

    # A node that only its attributes can place counts as unsettled. A leaf follows its neighbour.
    size = max(len(finest), int(has_attributes[backbone.anchor == np.arange(len(tickets))].sum()))

    def rated(results: list[tuple[Array, float]]) -> Candidate:
        reproduced = float(np.mean([agreement(finest, clusters).sum() / size for clusters, _ in results]))
        settled = min(1.0, reproduced / SETTLED) ** SETTLED_POWER
        return replace(Candidate.of("description length", results), discount=settled)

    first = folds.each(partial(on_fold, by_description_length), slice(FIRST_FOLDS)) if has_structure else []
    candidates = [rated(first)] if first else []
    if first and candidates[0].discount == 1 and not is_faint and not overlap:
        return EdgeCandidates(backbone, folds, candidates, finest, True)
    by_modularity = partial(on_fold, lambda part, fold: part.by_modularity(2 if folds.count == FOLDS else 1))
    repeats = int(np.clip(EFFORT // (4 * FOLDS * len(search.network.col)), 1, MAX_REPEATS))
    candidates.append(Candidate.of("modularity", [each for _ in range(repeats) for each in folds.each(by_modularity)]))
    briefest, modular = candidates[0], candidates[-1]
    if first and overlap and modular.size > briefest.size and modular.edges > NEARLY * briefest.edges:
        candidates = [modular]
    elif first and briefest.discount < 1 and Criterion().weights(candidates)[0]:
        candidates[0] = rated(first + folds.each(partial(on_fold, by_description_length), slice(FIRST_FOLDS, None)))
    if is_faint:
        stands_out, found = faint_communities(search.network, folds.each(folds.shown), random)
        has_structure |= stands_out

        def sampled(part: EdgeSearch, fold: int) -> Array:
            return compact(Posterior(part.network, found[fold]).sample(SPECTRUM_SWEEPS, part.random)[1])

        if found:
            spectral = Candidate.of("spectrum", folds.each(partial(on_fold, sampled)))
            candidates.append(replace(spectral, discount=SPECTRUM_DISCOUNT))
    return EdgeCandidates(backbone, folds, candidates, finest if has_structure else usual, has_structure)
