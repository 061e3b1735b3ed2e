"""Scoring and listing links by a decoder of node embeddings."""

from functools import cached_property
from typing import ClassVar

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from nodelight.graph.attributed import Graph
from nodelight.graph.links.indices import open_pairs, two_step_pairs
from nodelight.graph.links.pairs import LinkGraph
from nodelight.graph.links.triples import TripleGraph
from nodelight.linalg.tensors import slices
from nodelight.tasks.links.scorers import DOT_PRODUCT, LISTED, Answers, LinkScorer, Ranking, TripleScorer

BLOCK_PAIRS, BLOCK_ENTRIES = 2**14, 2**22
MAX_DECODED, MAX_MULTIPLIED = 2**23, 2**29
"""How many pairs the whole graph's list may look at: through a decoder, or as a product of matrices."""
PATH_PAIRS = 100_000


class Decoder:
    """Turns the embeddings of two nodes, ``[N, D]`` on the CPU, into a logit. This one takes their dot product."""

    NAME: ClassVar[str] = DOT_PRODUCT

    def __init__(self, embedding: Tensor) -> None:
        self.embedding = embedding

    def logits(self, source: Tensor, target: Tensor, relation: Tensor) -> Tensor:
        """Those of P links, ``[P]``."""
        return (self.embedding[source] * self.embedding[target]).sum(1)

    def queries(self, nodes: Tensor, relation: int, backwards: bool) -> Tensor | None:
        """Vectors whose dot products with the embeddings are the logits of these nodes' links, if there are such."""
        return self.embedding[nodes]


def decoded_scorer(graph: Graph, decoder: Decoder, like: dict[str, bool] | None = None) -> LinkScorer:
    """Return the scorer of a graph on the CPU. ``like`` is as for ``TripleGraph.of``."""
    return (
        DecodedTriples(TripleGraph.of(graph, like), decoder)
        if graph.is_typed
        else DecodedPairs(LinkGraph.of(graph), decoder)
    )


class Decoding:
    """What the scorers of pairs and of triples share. A link with no direction gets the mean logit of both ways."""

    links: LinkGraph | TripleGraph

    def __init__(self, links: LinkGraph | TripleGraph, decoder: Decoder) -> None:
        self.links, self.decoder = links, decoder

    def is_symmetric(self, relation: np.ndarray) -> np.ndarray:
        """Whether each of these relations has no direction."""
        links = self.links
        return (
            ~links.directed[relation] if isinstance(links, TripleGraph) else np.full(relation.shape, links.kind is None)
        )

    def score(self, keys: np.ndarray) -> np.ndarray:
        """The logistic function of the decoder's logits."""
        relation = keys // self.links.num_nodes**2
        return expit(self._logits(*self.links.ends(keys), relation).astype(float))

    def best_answers(
        self, nodes: np.ndarray, pool: np.ndarray, counts: np.ndarray, relation: int, backwards: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each node, the nodes of the pool that it would be best linked to: the node's index, and the other."""
        others, parts = self.decoder.embedding[pool], [np.zeros((2, 0), np.int64)]
        for rows in slices(len(nodes), max(1, BLOCK_ENTRIES // max(1, len(pool)))):
            ways = (False, True) if self.is_symmetric(np.array(relation)) else (backwards,)
            queries = [self.decoder.queries(torch.from_numpy(nodes[rows]), relation, way) for way in ways]
            if queries[0] is None:
                own, other = np.repeat(nodes[rows], len(pool)), np.tile(pool, len(nodes[rows]))
                source, target = (other, own) if backwards else (own, other)
                logits = torch.from_numpy(self._logits(source, target, np.full(len(own), relation)))
            else:
                logits = torch.stack(queries).sum(0) @ others.T  # type: ignore[arg-type]
            best = (
                logits.view(len(nodes[rows]), len(pool)).topk(min(len(pool), int(counts[rows].max()))).indices.numpy()
            )
            asker, rank = np.nonzero(np.arange(best.shape[1]) < counts[rows, None])
            parts.append(np.stack([asker + rows.start, pool[best[asker, rank]]]))
        return tuple(np.hstack(parts))

    def _logits(self, source: np.ndarray, target: np.ndarray, relation: np.ndarray) -> np.ndarray:
        logits = np.empty(len(source), np.float32)
        for part in slices(len(source), BLOCK_PAIRS):
            first, second, own = (
                torch.tensor(each[part], dtype=torch.long, device="cpu") for each in (source, target, relation)
            )
            logits[part], both = self.decoder.logits(first, second, own), self.is_symmetric(relation[part])
            if both.any():
                logits[part][both] = (
                    logits[part][both] + self.decoder.logits(second[both], first[both], own[both]).numpy()
                ) / 2
        return logits


class DecodedPairs(Decoding, LinkScorer):
    """A decoder's scores for a graph without relations."""

    links: LinkGraph

    def ranking(self, count: int, relation: int | None = None) -> Ranking:
        return self._usual_ranking if count <= LISTED else self._ranking(count)

    def answers_for(
        self, nodes: np.ndarray, counts: np.ndarray, relation: int | None = None, incoming: bool = False
    ) -> Answers:
        links = self.links
        side = 0 if links.kind is None or not len(nodes) else int(links.kind[nodes[0]])
        asker, other = self.best_answers(nodes, links.sides[1 - side], counts + links.degree[nodes] + 1, 0, side == 1)
        is_open = links.is_open(keys := links.key(nodes[asker], other))
        return Answers(asker[is_open], keys[is_open], self.score(keys[is_open]))

    @cached_property
    def _usual_ranking(self) -> Ranking:
        return self._ranking(LISTED)

    def _ranking(self, count: int) -> Ranking:
        """The best links of as many nodes as can be afforded, the best-linked first, and the pairs with most paths."""
        links, (first, second) = self.links, self.links.sides
        is_product = self.decoder.queries(torch.from_numpy(first[:1]), 0, False) is not None
        room = (MAX_MULTIPLIED if is_product else MAX_DECODED) // max(1, len(second))
        nodes = first[np.argsort(-links.degree[first], kind="stable")[: max(1, room)]]
        found = [self.answers_for(nodes, np.full(len(nodes), max(100, 10 * count // len(nodes)))).keys]
        if len(nodes) < len(first):
            found.append(two_step_pairs(links, "resource_allocation", max(count, PATH_PAIRS)))
        keys = open_pairs(links, found)
        return Ranking(keys, self.score(keys)).best_first()


class DecodedTriples(Decoding, TripleScorer):
    """A decoder's scores for a graph with relations."""

    links: TripleGraph

    def __init__(self, links: TripleGraph, decoder: Decoder) -> None:
        super().__init__(links, decoder)
        self._ranked: dict[tuple[int, int | None], Ranking] = {}

    def ranking(self, count: int, relation: int | None = None) -> Ranking:
        if (asked := (max(count, LISTED), relation)) not in self._ranked:
            self._ranked[asked] = super().ranking(*asked)
        return self._ranked[asked]

    def answer(self, nodes: np.ndarray, steps: np.ndarray, counts: np.ndarray) -> Answers:
        links, parts = self.links, []
        counts = counts + np.bincount(links.known_answers(nodes, steps)[0], minlength=len(nodes)) + 1
        for step in np.unique(steps).tolist():
            own, (backwards, relation) = np.flatnonzero(steps == step), divmod(step, len(links.names))
            asker, other = self.best_answers(
                nodes[own], links.starters(links.inverse[step]), counts[own], relation, backwards > 0
            )
            is_open = links.is_open(keys := links.key(nodes[own[asker]], other, step))
            parts.append(Answers(own[asker[is_open]], keys[is_open], self.score(keys[is_open])))
        return Answers.joined(parts)
