"""Scoring and listing the links of a graph with relations."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array, hstack
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from nodelight.estimators.base import Context
from nodelight.estimators.links.blend import Blend, Examples, fit_blend, mean_reciprocal_rank
from nodelight.estimators.links.embedding import EmbeddingScores, EmbeddingTrainer
from nodelight.estimators.links.forecast import chance, forecast_from
from nodelight.estimators.links.triple_features import EMBEDDING_COLUMNS, TripleFeatures
from nodelight.graph.links.rules import Paths, Rules
from nodelight.graph.links.triples import TripleGraph
from nodelight.linalg.randomness import seeded
from nodelight.tasks.links.scorers import FORECAST_LENGTH, LISTED, Answers, Forecast, Ranking, TripleScorer

HIDDEN_SHARE, MAX_HIDDEN, MIN_HIDDEN, MAX_FOLDS = 0.1, 4_000, 1_500, 3
TRAINING_ANSWERS, MIN_ANSWERS, VALIDATION_SHARE, REFIT_SHARE = 32, 50, 0.2, 0.3
KEPT_LINKS = 20_000


class TripleRanker(TripleScorer):
    """Scores the triples of one graph by a blend of its rules and ComplEx.

    Args:
        vectors: ComplEx's ``nodes`` and ``steps``, if the blend reads them.
        scaling: A slope, and an intercept for each relation, which turn the blend's output into log odds.
    """

    def __init__(
        self, paths: Paths, vectors: dict[str, Tensor] | None, blend: Blend | None, scaling: np.ndarray | None = None
    ) -> None:
        self.paths, self.links, self.vectors, self.blend = paths, paths.links, vectors, blend
        self.scaling = np.r_[1, np.zeros(len(self.links.names))] if scaling is None else scaling
        self.features = TripleFeatures(paths, vectors and EmbeddingScores(self.links, **vectors))  # type: ignore[arg-type]
        self._ranked: dict[tuple[int, int | None], Ranking] = {}

    @classmethod
    def fit(cls, links: TripleGraph, flags: csr_array, context: Context) -> "TripleRanker":
        """Learn the blend from triples that are hidden in turn, and then count the rules of the whole graph."""
        if len(links.edges) < 2:
            return cls(Paths(links, flags), None, None)
        draws = np.random.default_rng(context.seed)
        with seeded(context.seed), torch.enable_grad(), torch.device("cpu"):
            parts, is_true = [], []
            for is_hidden in _folds(links, draws):
                context.stage("training ComplEx")
                rest, hidden, trainer = links.only(~is_hidden), links.edges[is_hidden], EmbeddingTrainer(links)
                paths, vectors = Paths(rest, flags), trainer.train(rest)
                context.stage("finding rules")
                starts, steps, answers = _grouped(links, draws.permutation(hidden)[:MAX_HIDDEN])
                counts = np.full(len(starts), TRAINING_ANSWERS)
                for part in cls(paths, vectors, None).features(starts, steps, counts, answers, draws):
                    parts.append(part)
                    is_true.append(np.isin(part.keys, hidden))
            context.stage("blending")
            examples = Examples.of(parts, [links.relation(part.keys) for part in parts], is_true)
            blend, pays = _choose_blend(examples, len(links.names), draws, context.note)
            scaling = cls(paths, vectors if pays else None, blend)._scaling_for(hidden)
            context.stage("learning from all the links")
            return cls(Paths(links, flags), trainer.train(links, REFIT_SHARE) if pays else None, blend, scaling)

    def state(self, node_keys: Tensor | None) -> dict[str, Any]:
        """What ``fit`` learned, and the head of the list. By ``node_keys`` a node is known again in another graph."""
        links, rules = self.links, self.paths.rules._asdict()
        keys, odds = (torch.from_numpy(part[:KEPT_LINKS].copy()) for part in self._rank(LISTED, None))
        return {
            "relations": dict(zip(links.names, links.directed.tolist())),
            "rules": {name: part if isinstance(part, int) else torch.from_numpy(part) for name, part in rules.items()},
            "vectors": self.vectors,
            "node_keys": node_keys,
            "blend": self.blend and dict(self.blend.state_dict()),
            "scaling": torch.from_numpy(self.scaling),
            "keys": keys,
            "odds": odds,
        }

    @classmethod
    def restore(
        cls, state: Any, links: TripleGraph, flags: csr_array, node_keys: Tensor | None, is_new: bool
    ) -> "TripleRanker":
        """Take a ``state`` on the CPU. In another graph, a node that ComplEx has not seen gets a vector of zeros."""
        saved = state["rules"]
        rules = Rules(saved["relation"].numpy(), saved["code"].numpy(), saved["confidence"].numpy(), saved["max_cost"])
        vectors, blend = state["vectors"], None
        if vectors and is_new and node_keys is not None:
            known, order = state["node_keys"].sort()
            place = torch.searchsorted(known, node_keys).clamp(max=len(known) - 1)
            vectors = vectors | {"nodes": vectors["nodes"][order[place]] * (known[place] == node_keys)[:, None]}
        if state["blend"]:
            with seeded(0), torch.device("cpu"):
                blend = Blend(len(state["blend"]["center"]), len(links.names))
            blend.load_state_dict(state["blend"])
        ranker = cls(Paths(links, flags, rules), vectors, blend, state["scaling"].numpy())
        if not is_new:
            ranker._ranked[LISTED, None] = Ranking(state["keys"].numpy(), state["odds"].numpy())
        return ranker

    def score(self, keys: np.ndarray) -> np.ndarray:
        # A query costs the same however many of its answers are wanted, so each triple joins its larger one.
        links, (distinct, slot) = self.links, np.unique(keys, return_inverse=True)
        starts, steps, answers = (part.reshape(2, -1) for part in links.queries(distinct))
        _, query, sizes = np.unique(steps * links.num_nodes + starts, return_inverse=True, return_counts=True)
        way = (np.diff(sizes[query].reshape(2, -1), axis=0)[0] > 0) & (steps[0] != steps[1])
        starts, steps, given = _by_query(links, *(np.where(way, part[1], part[0]) for part in (starts, steps, answers)))
        found = self._odds(starts, steps, 0 * starts, given)
        return self._chance(found.scores[np.argsort(found.keys)][slot])

    def answer(self, nodes: np.ndarray, steps: np.ndarray, counts: np.ndarray) -> Answers:
        found = self._odds(nodes, steps, np.maximum(counts, MIN_ANSWERS))
        return found._replace(scores=self._chance(found.scores))

    def likely_links(self, count: int, relation: int | None) -> np.ndarray:
        return self.paths.implied(count, relation)

    def ranking(self, count: int, relation: int | None = None) -> Ranking:
        keys, odds = self._rank(count, relation)
        return Ranking(keys, self._chance(odds))

    def forecast(self, share: float | None = None) -> Forecast:
        odds = self._rank(FORECAST_LENGTH, None).scores[:FORECAST_LENGTH]
        return forecast_from(odds, self.links.time is not None, HIDDEN_SHARE, share)

    @cached_property
    def embedding(self) -> np.ndarray:
        """ComplEx's vectors, or without them the logs of how often each node starts each step."""
        return self.vectors["nodes"].numpy() if self.vectors else np.log1p(self.links.counts[:256].T.toarray())

    def _rank(self, count: int, relation: int | None) -> Ranking:
        """The candidates for a list of this length, with their odds."""
        if (asked := (max(count, LISTED), relation)) not in self._ranked:
            self._ranked[asked] = Ranking(*self._odds(*self.promising_queries(*asked))[1:]).best_first()
        return self._ranked[asked]

    @torch.no_grad()
    def _odds(
        self, starts: np.ndarray, steps: np.ndarray, counts: np.ndarray, given: list[np.ndarray] | None = None
    ) -> Answers:
        parts = []
        for asker, keys, rows, _ in self.features(starts, steps, counts, given):
            relation = self.links.relation(keys)
            logits = rows[:, 0] if self.blend is None else self.blend(*map(torch.from_numpy, (rows, relation))).numpy()
            parts.append(
                Answers(asker, keys, np.exp(self.scaling[0] * logits.astype(float) + self.scaling[1 + relation]))
            )
        return Answers.joined(parts)

    def _chance(self, odds: np.ndarray) -> np.ndarray:
        return chance(odds, self.links.time is not None, HIDDEN_SHARE)

    def _scaling_for(self, hidden: np.ndarray) -> np.ndarray | None:
        """Fit the odds to this fold's own list, since the blend saw only the queries that have a hidden answer."""
        keys, odds = self._rank(LISTED, None)
        if len(set(is_true := np.isin(keys, hidden))) < 2:
            return None
        entries = np.ones(len(keys)), (np.arange(len(keys)), self.links.relation(keys))
        x = hstack([csr_array(np.log(odds + 1e-30)[:, None]), csr_array(entries, (len(keys), len(self.links.names)))])
        model = LogisticRegression(solver="newton-cholesky").fit(x, is_true)
        return np.r_[model.coef_[0, 0], model.coef_[0, 1:] + model.intercept_] if model.coef_[0, 0] > 0 else None


def _folds(links: TripleGraph, draws: np.random.Generator) -> Iterator[np.ndarray]:
    """Which triples each fold hides: the latest of a log, and otherwise disjoint random parts."""
    size = math.ceil(HIDDEN_SHARE * len(links.edges))
    if links.time is not None:
        yield links.time > np.sort(links.time)[-size - 1]
        return
    fold = draws.permutation(len(links.edges)) // size
    for number in range(min(MAX_FOLDS, math.ceil(MIN_HIDDEN / size), fold.max() + 1)):
        yield fold == number


def _grouped(links: TripleGraph, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    return _by_query(links, *links.queries(keys))


def _by_query(
    links: TripleGraph, starts: np.ndarray, steps: np.ndarray, answers: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """The start and the step of each distinct query, and its answers."""
    order = np.argsort(asked := steps * links.num_nodes + starts, kind="stable")
    first = np.unique(asked[order], return_index=True)[1]
    return starts[order[first]], steps[order[first]], np.split(answers[order], first[1:])


def _choose_blend(
    examples: Examples, num_relations: int, draws: np.random.Generator, note: Callable[[str], None]
) -> tuple[Blend, bool]:
    """Fit a blend without ComplEx and one with it. Return the better on unseen answers, and whether it has ComplEx."""
    cases, width = draws.permutation(len(examples.true)), examples.rows.shape[1]
    checked, learned = np.split(cases, [math.ceil(VALIDATION_SHARE * len(cases))])
    blends = [fit_blend(examples, learned, own, num_relations, draws) for own in (width - EMBEDDING_COLUMNS, width)]
    without, with_it = (mean_reciprocal_rank(blend, examples, checked) for blend in blends)
    pays = with_it > without
    note(
        f"On links hidden from the fit, the mean reciprocal rank is {without:.3f} by rules alone and {with_it:.3f} "
        f"with ComplEx, so ComplEx is {'blended in' if pays else 'left out'}."
    )
    return blends[pays], pays
