"""The numbers that describe a triple. They are the same whichever of its two queries found it."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nodelight.estimators.links.embedding import EmbeddingScores
from nodelight.graph.links.rules import EVIDENCE, Paths
from nodelight.linalg.scipy_rows import with_values
from nodelight.linalg.tensors import slices
from nodelight.messages import progress

BLOCK_QUERIES, POPULAR_ANSWERS, RANDOM_ANSWERS = 128, 8, 12
EMBEDDING_COLUMNS = 6
"""These come last."""
CONFIDENCES = [place for place, name in enumerate(EVIDENCE) if name.startswith(("best", "second"))]
FROM_THE_TARGET = [*range(len(EVIDENCE) - 4), -2, -1, -4, -3]
"""The order that turns the evidence of a query that goes backwards into that of its triple."""


class Described(NamedTuple):
    """Answers to some queries of one step, a row for each.

    Args:
        asker: The index of each one's query.
        weight: How many answers it stands for, which is more than 1 if it was drawn at random.
    """

    asker: np.ndarray
    keys: np.ndarray
    rows: np.ndarray
    weight: np.ndarray


class TripleFeatures:
    """Describes triples by the rules that imply them, by their ends' other links, and by ComplEx if it is given."""

    def __init__(self, paths: Paths, embedding: EmbeddingScores | None) -> None:
        self.paths, self.links, self.embedding = paths, paths.links, embedding
        self._ends: dict[int, np.ndarray] = {}

    def __call__(
        self,
        starts: np.ndarray,
        steps: np.ndarray,
        counts: np.ndarray,
        given: list[np.ndarray] | None = None,
        draws: np.random.Generator | None = None,
    ) -> Iterator[Described]:
        """Describe each query's likeliest open answers, a block of queries at a time.

        Args:
            counts: How many answers the rules and the embedding each propose. With 0 there are only the ``given``.
            given: Answers to describe in any case, for each query.
            draws: If given, some of the other open answers are drawn too.
        """
        groups = [np.flatnonzero(steps == step) for step in np.unique(steps)]
        blocks = [own[part] for own in groups for part in slices(len(own), BLOCK_QUERIES)]
        for block in progress(blocks, "scoring links"):
            step, most = int(steps[block[0]]), int(counts[block].max())
            allowed = self.links.starters(self.links.inverse[step])
            popularity = self._end(self.links.inverse[step])[allowed, 0]
            popular = allowed[np.argsort(-popularity, kind="stable")[: most + POPULAR_ANSWERS]]
            embedded = self.embedding.best(starts[block], step, most) if self.embedding and most else None
            is_open = np.zeros(self.paths.size, bool)
            is_open[allowed] = True
            parts = []
            for place, (query, begin, end) in enumerate(zip(block, *self.paths.answer_spans(starts[block], step))):
                nodes, evidence = self.paths.weigh(starts[query], step)
                answers, count, drawn = allowed[:0] if given is None else given[query], counts[query], allowed[:0]
                closed = np.append(self.paths.to[begin:end], starts[query])
                was_open, is_open[closed] = is_open[closed], False
                if count:
                    proposed = allowed
                    if len(allowed) > 3 * count:
                        proposed = _best_by_rules(nodes, evidence, is_open, count)
                        proposed = np.r_[proposed, popular[: POPULAR_ANSWERS + count - len(proposed)]]
                        proposed = proposed if embedded is None else np.r_[proposed, embedded[place, :count]]
                    answers = np.union1d(answers, proposed[is_open[proposed]])
                if draws is not None and len(allowed):
                    drawn = draws.choice(allowed, RANDOM_ANSWERS)
                    drawn = drawn[is_open[drawn] & ~np.isin(drawn, answers)]
                is_open[closed] = was_open
                weight = np.repeat([1, len(allowed) / RANDOM_ANSWERS], [len(answers), len(drawn)])
                answers = np.concatenate([answers, drawn])
                parts.append((np.full(len(answers), query), answers, self.paths.evidence_for(answers), weight))
            asker, answers, evidence, weight = map(np.concatenate, zip(*parts))
            rows = self._rows(starts[asker], step, answers, evidence)
            yield Described(asker, self.links.key(starts[asker], answers, step), rows, weight)

    def _rows(self, starts: np.ndarray, step: int, answers: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """The first column is the log of the surest rule's confidence."""
        source, target, back = starts, answers, int(self.links.inverse[step])
        if step >= len(self.links.names):
            source, target, step, back, evidence = answers, starts, back, step, evidence[:, FROM_THE_TARGET]
        surest = evidence[:, CONFIDENCES].max(axis=1, keepdims=True)
        columns = [np.log(np.hstack([surest, evidence]) + np.float32(1e-3)), evidence[:, CONFIDENCES]]
        columns += [self._end(step)[source], self._end(back)[target]]
        if self.embedding is not None:
            columns += [self.embedding.columns(source, step, target), self.embedding.columns(target, back, source)]
        return np.hstack(columns, dtype=np.float32)

    def _end(self, step: int) -> np.ndarray:
        """What each node is like as the start of this step, ``[N, 7]``. The first column is the log of its answers."""
        if step not in self._ends:
            links = self.links
            own, opposite = links.counts[[step, links.inverse[step]]].toarray()
            has = with_values(links.counts, np.ones(links.counts.nnz))
            # Of the nodes that start each other step, the share that start this one too.
            share = np.where(np.arange(has.shape[0]) == step, 0, has @ np.sign(own) / (has.sum(axis=1) + 1))
            usual = share @ has / np.maximum(has.sum(axis=0) - np.sign(own), 1)
            columns = np.log1p(own), own > 0, np.log1p(opposite), np.log1p(links.degree), links.degree > 0
            self._ends[step] = np.stack([*columns, np.log(usual + 1e-3), self._idleness], axis=1, dtype=np.float32)
        return self._ends[step]

    @cached_property
    def _idleness(self) -> np.ndarray:
        """In a log, the log of the share of the links that came after each node's latest."""
        links, age = self.links, np.ones(self.links.num_nodes)
        if links.time is not None:
            later = 1 - np.sort(links.time).searchsorted(links.time, "right") / max(1, len(links.time))
            np.minimum.at(age, links.steps[0], np.tile(later, 2))
        return np.log(age + 1e-3)


def _best_by_rules(nodes: np.ndarray, evidence: np.ndarray, is_open: np.ndarray, count: int) -> np.ndarray:
    """Of the nodes that anything speaks for, the open ones with the surest rules."""
    kept = np.flatnonzero(is_open[nodes])
    if len(kept) > count:
        support = evidence[:, 0] + 0.5 * (evidence[:, 1] + evidence[:, -4] + evidence[:, -2]) + 0.1 * evidence[:, 3]
        kept = kept[np.argpartition(-support[kept], count)[:count]]
    return nodes[kept]
