"""AutoCluster: one rule for every graph, with no labels and no training."""

from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from nodelight.errors import listing
from nodelight.evaluation.prediction import Prediction
from nodelight.graph.attributed import Graph
from nodelight.graph.blockmodel import BlockModel, Observed
from nodelight.graph.counting import rate_counts
from nodelight.graph.csr import Csr, inverse
from nodelight.graph.features import (
    Features,
    density,
    entries,
    idf,
    sample_rows,
    tfidf,
    unit_rows,
)
from nodelight.graph.kmeans import kmeans, nearest_center
from nodelight.graph.nulls import edge_agreement, rewired, shuffled_columns
from nodelight.graph.partition import modularity
from nodelight.graph.smoothing import REDUCED_WIDTH, Directions, hop_sum, reduction, structural_features
from nodelight.methods.base import Losses
from nodelight.methods.clustering.base import Clustering
from nodelight.settings import Count

WIDTH = 32
DEPTHS = (12, 2, 0)
"""Where linked nodes are alike the first is the favourite, and a rival must explain ``MARGIN`` times as much."""
MARGIN = 1.1
LOYALTY = 4.0
SIGNIFICANT, CLEAR_AGREEMENT = 5.0, 0.02
RERUNS = 5


class Candidate(NamedTuple):
    """One way to embed the graph, the saved steps that repeat it, and the clusters that it leads to."""

    name: str
    recipe: dict[str, Any]
    z: Tensor
    first: Tensor
    shares: Tensor
    explained: tuple[float, float]

    @property
    def merit(self) -> float:
        return sum(self.explained)


class AutoCluster(Clustering[Prediction]):
    """Smooths the attributes along the edges, runs k-means, and refines the result under a block model of both.

    It chooses the depth of smoothing, the trust in edges, and the count, and says what it chose.

    Args:
        num_clusters: Unset, it is chosen too.
    """

    num_clusters: Count | None = None

    inductive = True
    needs_features = False

    def prepare(self, graph: Graph) -> Prediction:
        if self.on_new_graph:
            return self._assign(graph)
        if "found" not in self.state:
            self._fit(graph)
        for line in self.state["found"]["details"]["explanation"]:
            self.note(line)
        return Prediction(**self.state["found"])

    def losses(self, nodes: Tensor | None) -> Losses:
        explained = self.inputs.details["explained"]
        return {f"explained_{name}": torch.tensor(nats, device=self.device) for name, nats in explained.items()}

    def embed(self) -> Tensor | None:
        return self.inputs.embedding

    def infer(self) -> Prediction:
        return replace(self.inputs)

    def step_bytes(self, nodes: int, edges: int) -> float:
        return 28 * nodes * min(REDUCED_WIDTH, max(WIDTH, self.sizes.num_features)) + 70 * edges

    def _fit(self, graph: Graph) -> None:
        search = Search(graph.adj, graph.x, self.num_clusters, self.seed)
        candidates = search.candidates()
        favourite = candidates[0] if search.agrees else None
        best = max(candidates, key=lambda option: option.merit * (MARGIN if option is favourite else 1))
        if self.num_clusters is None and best is not candidates[0]:
            best = search.recount(best)
        confidence, clusters = best.shares.max(1)
        structured = search.agrees or best.merit > MARGIN * search.merit_of_chance(best)
        details = {
            "chosen": best.name,
            "merits": {option.name: option.merit for option in candidates},
            "explained": dict(zip(("attributes", "edges"), best.explained)),
            "count": search.count,
            "runner_up_counts": sorted(search.count_merits, key=search.count_merits.__getitem__, reverse=True)[1:4],
            "edge_agreement": search.agreement,
            "moved_by_refinement": float((clusters != best.first).float().mean()),
            "has_structure": structured,
        }
        stability = _stability(best.z, clusters, search.count, self.seed)
        details |= {"stability": float(stability.mean())}
        self.state["recipe"] = search.recipe | best.recipe
        self.state["found"] = {
            "clusters": clusters,
            "confidence": confidence,
            "embedding": best.z,
            "pretrain_clusters": best.first,
            "columns": {"stability": stability},
            "details": details | {"explanation": _explanation(details, graph.x is not None)},
        }

    def _assign(self, graph: Graph) -> Prediction:
        """Put a new graph through the saved steps. If the edges alone were chosen, only the model carries over."""
        recipe = self.state["recipe"]
        observed, narrow = _observe(graph.adj, tfidf(graph.features, recipe["idf"]), recipe)
        model = BlockModel(*recipe["model"])
        if "depth" in recipe:
            z = Directions(*recipe["directions"])(hop_sum(narrow, graph.adj, recipe["depth"]))
            first = nearest_center(z, recipe["centers"])[0]
        else:
            self.note("Warning: these clusters came from the training graph's edges, and say little of another.")
            z, first = narrow, (observed.x @ model.weight + model.bias).argmax(1)
        confidence, clusters = observed.refine(first, len(model.bias), recipe["loyalty"], model)[0].max(1)
        return Prediction(clusters, confidence=confidence, embedding=z)


class Search:
    """The candidates for one graph. The count is chosen on the first, and holds while they are compared."""

    def __init__(self, adj: Csr, x: Features | None, count: int | None, seed: int) -> None:
        self.adj, self.x, self.count, self.seed = adj, x, count or 0, seed
        self.width = max(WIDTH, 2 * self.count)
        self.count_merits: dict[int, float] = {}
        self.recipe: dict[str, Any] = {}
        self.agreement, self.agrees = 0.0, False
        self.observed = Observed.of(adj, adj.values.new_zeros(len(adj), 0), counts=False)
        if x is not None:
            weights = idf(x)
            weighted = tfidf(x, weights)
            self.recipe = {"idf": weights} | _fit_reduction(weighted, max(REDUCED_WIDTH, self.width), seed)
            self.observed, self.narrow = _observe(adj, weighted, self.recipe)
            self.agreement, errors = edge_agreement(adj, self.narrow - self.narrow.mean(0), seed)
            self.agrees = errors > SIGNIFICANT

    def candidates(self) -> list[Candidate]:
        """Attributes that clearly follow the edges have the edges' structure in them already."""
        if self.x is None:
            return [self.from_edges()]
        if self.agrees and self.agreement > CLEAR_AGREEMENT:
            return [self.from_attributes(depth) for depth in DEPTHS]
        if not len(self.adj.col):
            return [self.from_attributes(0)]
        return [*(self.from_attributes(depth) for depth in DEPTHS), self.from_edges()]

    def from_attributes(self, depth: int) -> Candidate:
        smoothed = hop_sum(self.narrow, self.adj, depth)
        directions = Directions.fit(smoothed, self.width)
        name = f"attributes smoothed over {depth} hops" if depth else "attributes alone"
        return self._cluster(name, {"depth": depth, "directions": tuple(directions)}, directions(smoothed))

    def from_edges(self) -> Candidate:
        return self._cluster("edges alone", {}, structural_features(self.adj, self.width, self.seed))

    def recount(self, candidate: Candidate) -> Candidate:
        self.count = 0
        return self._cluster(candidate.name, candidate.recipe, candidate.z)

    def merit_of_chance(self, like: Candidate) -> float:
        """What the same steps explain of a graph with these degrees and columns, but no structure."""
        x = None if self.x is None else shuffled_columns(self.x, self.seed)
        null = Search(rewired(self.adj, self.seed), x, self.count, self.seed)
        return (null.from_attributes(like.recipe["depth"]) if "depth" in like.recipe else null.from_edges()).merit

    def _cluster(self, name: str, recipe: dict[str, Any], z: Tensor) -> Candidate:
        if not self.count:
            self.count_merits = rate_counts(z, self.adj, self.seed)
            self.count = max(self.count_merits, key=self.count_merits.__getitem__)
        first, centers = kmeans(z, self.count, seed=self.seed)
        # Where the edges bear the first clusters out, a node needs more evidence to leave its own.
        loyalty = LOYALTY * max(0.0, float(modularity(self.adj, first)))
        shares, model = self.observed.refine(first, self.count, loyalty)
        if len(shares.argmax(1).unique()) < len(first.unique()):  # refinement that loses a cluster has not helped
            loyalty = 1e4
            shares, model = self.observed.refine(first, self.count, loyalty)
        recipe = recipe | {"centers": centers, "loyalty": loyalty, "model": tuple(model)}
        return Candidate(name, recipe, z, first, shares, self.observed.explained(shares.argmax(1), self.count))


def _fit_reduction(x: Features, rank: int, seed: int) -> dict[str, Any]:
    """Many columns, mostly zero and never negative, are taken as counts. Others are reduced and standardised."""
    axes = reduction(x, rank, seed)
    scores = x @ axes
    counts = x.shape[1] > WIDTH and bool((entries(x) >= 0).all()) and density(x) < 0.5
    spread = scores.std(0, correction=0)
    return {"reduction": axes, "mean": scores.mean(0), "scale": inverse(spread * (spread > 1e-6)), "counts": counts}


def _observe(adj: Csr, x: Features, recipe: dict[str, Any]) -> tuple[Observed, Tensor]:
    """What the block model sees, and the attributes as narrow unit rows."""
    scores = x @ recipe["reduction"]
    seen = x if recipe["counts"] else (scores - recipe["mean"]).mul_(recipe["scale"])
    return Observed.of(adj, seen, recipe["counts"]), unit_rows(scores)


def _stability(z: Tensor, clusters: Tensor, count: int, seed: int) -> Tensor:
    """The share of reruns, each on a random half of the nodes, that put a node with the bulk of its cluster."""
    agreed = torch.zeros(len(z), device=z.device)
    for rerun in range(1, RERUNS + 1):
        half = z[sample_rows(len(z), min(max(len(z) // 2, 4 * count), 20_000), seed + rerun, z.device)]
        other = nearest_center(z, kmeans(half, count, restarts=3, seed=seed + rerun)[1])[0]
        table = (clusters * count + other).bincount(minlength=count**2).view(count, count)
        agreed += other == table.argmax(1)[clusters]
    return agreed / RERUNS


def _explanation(details: dict[str, Any], has_attributes: bool) -> list[str]:
    merits = ", ".join(f"{name} {merit:.2f}" for name, merit in details["merits"].items())
    lines = [f"AutoCluster chose: {details['chosen']}. Explained, in nats a node: {merits}."]
    if has_attributes:
        lines.append(f"Linked nodes' attributes are {details['edge_agreement']:+.3f} closer, by cosine, than chance.")
    else:
        lines.append("The graph has no features, so it is embedded from its structure.")
    if details["runner_up_counts"]:
        lines.append(
            f"It chose {details['count']} clusters; the runner-up counts are {listing(details['runner_up_counts'])}."
        )
    lines.append(
        f"Refinement moved {details['moved_by_refinement']:.1%} of the nodes. Stability: {details['stability']:.2f}."
    )
    if not details["has_structure"]:
        lines.append("Warning: no structure found. A shuffled copy of this graph clusters about as well.")
    return lines
