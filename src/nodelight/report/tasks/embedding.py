"""The page for embeddings."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from nodelight.graph.features import unit_rows
from nodelight.linalg.tensors import blocks
from nodelight.report import words
from nodelight.report.similarity import column_vectors
from nodelight.report.tasks.base import Approach, Comparison, Measure, TaskView, Verdict
from nodelight.report.tasks.cluster_baselines import ClusterBaselines
from nodelight.report.tasks.links import link_comparison

SAMPLE, EXAMPLES, COLUMN_CLUSTERS = 500, 25, 8
MIN_GAIN = 0.1
"""A check is failed unless it gets this share of the way from chance to always."""
MAX_CHANCE = 0.9
"""A check that chance passes more often than this tells nothing."""


class EmbeddingView(TaskView):
    """Similar nodes, and how often they are related in ways that the reader can check."""

    template = "embedding.html"

    @property
    def title(self) -> str:
        if self.has_structure is False:
            return f"No structure found among {len(self.run.table):,} nodes"
        return f"Which of {len(self.run.table):,} nodes are alike"

    def found(self) -> Verdict:
        assert self.embedding is not None
        if self.has_structure is False:
            return Verdict("No real likenesses.", "Each node has an embedding, but the edges look random.")
        return Verdict(
            "The most similar nodes to each node.",
            f"Each node was given an embedding: a list of {self.embedding.shape[1]:,} numbers that is alike for nodes "
            "that are alike. A node's card in the report, or nodelight similar, lists those most like it.",
        )

    def trust(self) -> Verdict:
        own, chance = self._checks[0].scores, self._checks[-1].scores

        def check(key: str, what: str) -> tuple[float, str]:
            return (own[key] - chance[key]) / max(1 - chance[key], 1e-9), (
                f"A node's most similar node {what} {words.percent(own[key])} of the time, where chance would give "
                f"{words.percent(chance[key])}."
            )

        auc, by_hidden_edges = self.run.metrics.get("link/auc"), ""
        if auc is not None:
            by_hidden_edges = (
                f"A hidden edge's ends are more alike than a random pair {words.percent(auc)} of the time, where "
                "chance would give 50%."
            )
        if self._has_labels:
            gain, reasons = check("label", f"has the same {words.quoted(self.run.target)}, which the method never saw,")
            reasons = words.sentences(reasons, by_hidden_edges)
        elif auc is not None:
            gain, reasons = 2 * auc - 1, by_hidden_edges
        elif self.has_structure is False:
            reasons = "A copy of this graph with its edges shuffled has as much structure, so any likeness is chance."
            return Verdict("No: there is no structure.", reasons, "poor")
        else:
            gain, reasons = check("near", "is within two edges of it")
            if gain >= MIN_GAIN or chance["near"] > MAX_CHANCE:
                advice = "But it was fitted to those edges. Known labels, or --data.link_holdout, would test it."
                return Verdict("It was not tested on anything new.", f"{reasons} {advice}")
        if gain < MIN_GAIN:
            return Verdict("No: it is close to chance.", reasons, "poor")
        if gain < 0.5:
            return Verdict("In part.", reasons, "fair")
        return Verdict("Yes: similar nodes are related.", reasons, "good")

    @cached_property
    def has_structure(self) -> bool | None:
        """Tested only if neither labels nor hidden edges can judge the embedding."""
        if self._has_labels or "link/auc" in self.run.metrics or not self.run.degree.any():
            return None
        return ClusterBaselines(self.run, min(COLUMN_CLUSTERS, len(self.run.table))).has_structure()

    @property
    def _has_labels(self) -> bool:
        return self._checks[-1].scores.get("label", 1) <= MAX_CHANCE

    @cached_property
    def comparison(self) -> Comparison:
        if links := link_comparison(self.run.method, self.run.metrics):
            return links
        target = words.quoted(self.run.target)
        meaning = f"how often a node and its most similar node have the same {target}"
        return Comparison({"label": Measure(f"Same {target}", meaning, words.percent)}, self._checks, margin=0.02)

    def against_alternatives(self) -> Verdict:
        if self.comparison:
            return self.comparison.verdict()
        return Verdict(
            "It was not compared.", "A fair comparison needs known labels, or edges that were hidden from it."
        )

    def examples(self) -> list[int]:
        """Return the best-linked nodes, whose similar nodes a reader is likeliest to be able to judge."""
        return self.run.best_known[:EXAMPLES].tolist()

    @cached_property
    def _checks(self) -> list[Approach]:
        """Score the nearest node of a sample, by the embedding, by the columns, by the edges and by chance."""
        run, random = self.run, np.random.default_rng(self.run.seed)
        classes, x, adj = run.dataset.classes, run.dataset.graph.x, run.outputs.adjacency
        labels = classes.numpy() if classes is not None and (classes >= 0).sum() > 1 else None
        pool = np.arange(len(run.table)) if labels is None else np.flatnonzero(labels >= 0)
        sample = random.permutation(len(pool))[:SAMPLE]

        def scored(name: str, how: str, chosen: np.ndarray) -> Approach:
            first, second = pool[sample], pool[chosen]
            near = (adj[first].multiply(adj[second]).sum(1) > 0) | (adj[first, second] > 0)
            same = {} if labels is None else {"label": float((labels[first] == labels[second]).mean())}
            return Approach(name, how, same | {"near": float(near.mean())})

        assert self.embedding is not None
        checks = [scored(run.method, "the nearest embedding", _nearest(self.embedding[pool], sample))]
        if x is not None and labels is not None:
            nearest = _nearest(column_vectors(x, run.seed)[pool], sample)
            checks.append(scored("the columns alone", "the node with the most similar columns", nearest))
        others = (sample + random.integers(1, len(pool), len(sample))) % len(pool)
        ties = adj[pool[sample]][:, pool]
        closest = np.where(np.diff(ties.indptr) > 0, ties.argmax(1), others)
        checks.append(scored("the edges alone", "the neighbour with the heaviest edge", closest))
        return [*checks, scored("chance", "any other node", others)]


def _nearest(points: Tensor, sample: np.ndarray) -> np.ndarray:
    points, queries, found = unit_rows(points.float()), torch.from_numpy(sample), []
    for rows in blocks(len(queries), len(points)):
        cosines = (points[queries[rows]] @ points.T).scatter_(1, queries[rows, None], -2)
        found.append(cosines.numpy().argmax(1))
    return np.concatenate(found)
