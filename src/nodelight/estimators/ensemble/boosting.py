"""The tree member: boosted trees on a node's columns, its neighbours', and what the linear members make of them.

Trees for each of C classes would cost C times as much. Instead one model scores pairs of a node and a class, and only
the classes that the linear members find likeliest are paired with a node.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from nodelight.estimators.deadline import Deadline
from nodelight.estimators.ensemble.folds import Folds
from nodelight.estimators.ensemble.objectives import Number, Objective, OneClass
from nodelight.estimators.trees import BoostedTrees
from nodelight.linalg.passes import by_rows
from nodelight.linalg.randomness import sample_rows
from nodelight.linalg.tensors import as_arrays, as_tensors, blocks
from nodelight.linalg.threads import map_in_threads

CANDIDATES, MAX_CLASS_FLAGS = 5, 20
MAX_PAIRS, MAX_NODES = 60_000, 150_000
"""A fold's trees learn from a sample of this many pairs, or of this many nodes where each has one pair."""
MIN_LABELS = 60
"""With fewer known answers, no trees are fitted."""
MIN_FOLD_SIZE_TO_DROP = 500
"""Trees are dropped if their loss on a first fold this large is ``TRAILING`` times the linear members'."""
TRAILING = 1.02
MANY_ROWS = 20_000
TIME_SHARE = 0.5
"""Of what is left of a time limit."""
SETTINGS: dict[str, Any] = {
    "max_iter": 400,
    "l2_regularization": 3.0,
    "max_features": 0.5,
    "n_iter_no_change": 8,
    "tol": 1e-4,
}
Examples = tuple[np.ndarray, np.ndarray]
Forest = list[dict[str, Tensor]]
"""The state of one ``BoostedTrees`` for each fold."""


@dataclass(eq=False)
class Pairs:
    """The rows that the trees read.

    Args:
        table: What is known of each node, ``[N, F]``.
        linear: The blend of the linear members, ``[N, C]``.
        members: The scores of each of them.
    """

    objective: Objective
    table: Tensor
    linear: Tensor
    members: list[Tensor]

    @property
    def is_binary(self) -> bool:
        """Whether there are just two classes, so that one pair a node says all."""
        return isinstance(self.objective, OneClass) and self.linear.shape[1] == 2

    @property
    def per_node(self) -> int:
        most = CANDIDATES if isinstance(self.objective, OneClass) else 4 * CANDIDATES
        return 1 if self.is_binary else min(most, self.linear.shape[1])

    def rows(self, nodes: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features of these nodes' pairs, ``[n * P, F']``, and the class of each pair, ``[n, P]``."""
        odds = self._odds(nodes)
        classes = nodes.new_ones(len(nodes), 1) if self.is_binary else odds.topk(self.per_node).indices
        columns = [scores.gather(1, classes)[..., None] for scores in (odds, *(own[nodes] for own in self.members))]
        if self.per_node > 1:
            few = odds.shape[1] <= MAX_CLASS_FLAGS
            columns.append(F.one_hot(classes, odds.shape[1]).float() if few else classes[..., None].float())
        columns.append(self.table[nodes, None].expand(-1, self.per_node, -1))
        return torch.cat(columns, dim=2).flatten(0, 1), classes

    def scores(self, forest: Forest, nodes: Tensor) -> Tensor:
        """Return the mean of the models' scores for these nodes, ``[n, C]``. Unpaired classes keep the linear ones."""
        models = [BoostedTrees(**as_arrays(state)) for state in forest]
        parts = blocks(len(nodes), self.per_node * self.table.shape[1] + self.linear.shape[1])
        return by_rows(lambda part: self._scores(models, nodes[part]), parts)

    def _scores(self, models: list[BoostedTrees], nodes: Tensor) -> Tensor:
        rows, classes = self.rows(nodes)
        host = rows.numpy(force=True)
        raw = torch.from_numpy(np.mean([model(host) for model in models], 0)).to(rows.device).view_as(classes)
        if self.is_binary:
            return torch.cat([-raw, raw], dim=1) / 2
        scores = self._odds(nodes).scatter(1, classes, raw)
        return F.logsigmoid(scores) if isinstance(self.objective, OneClass) else scores

    def _odds(self, nodes: Tensor) -> Tensor:
        scores = self.linear[nodes]
        return torch.logit(scores.softmax(1), eps=1e-6) if isinstance(self.objective, OneClass) else scores


def fit_trees(pairs: Pairs, folds: Folds, seed: int, may_drop: bool = True) -> tuple[Tensor, Forest] | None:
    """Return out-of-fold scores, ``[N, C]``, and the models, whose mean answers for the unknown nodes.

    A fold's answers decide when its trees stop growing, and nothing else about them.

    Returns None if there are too few answers for trees, or if ``may_drop`` and they do worse on the first fold than
    the linear blend does.
    """
    if len(folds.held_out) < MIN_LABELS:
        return None
    scores, forest = torch.zeros_like(pairs.linear), []
    is_on_trial = may_drop and int((folds.fold == 0).sum()) >= MIN_FOLD_SIZE_TO_DROP
    deadline = folds.deadline.part(TIME_SHARE)
    for group in (range(1), range(1, folds.count)) if is_on_trial else (range(folds.count),):
        fitted = _fit_folds(pairs, folds, group, deadline, seed)
        if len(fitted) < len(group):
            return None
        for fold, trees in zip(group, fitted):
            nodes, targets = folds.nodes[folds.fold == fold], folds.targets[folds.fold == fold]
            scores[nodes] = pairs.scores([trees], nodes)
        forest += fitted
        if len(forest) == 1:
            own, linear = (folds.objective.losses(each[nodes], targets).mean() for each in (scores, pairs.linear))
            if own > TRAILING * linear:
                return None
    others = (folds.answered_by == folds.count).nonzero()[:, 0]
    scores[others] = pairs.scores(forest, others)
    return scores, forest


def _fit_folds(pairs: Pairs, folds: Folds, group: range, deadline: Deadline, seed: int) -> Forest:
    """Return the trees that hide each of these folds, but for any fold whose examples all have one answer."""
    most = MAX_NODES if pairs.per_node == 1 else MAX_PAIRS // pairs.per_node

    def examples(fold: int) -> tuple[Examples, Examples]:
        shown, hidden = ((folds.fold != fold).nonzero()[:, 0], (folds.fold == fold).nonzero()[:, 0])
        return _examples(pairs, folds, shown, most, seed + fold), _examples(pairs, folds, hidden, most // 4, seed)

    # The rows of a GPU are fetched by this thread alone. Those of the host are made only as they are needed.
    fetched = {} if pairs.linear.is_cpu else {fold: examples(fold) for fold in group}

    def fit(fold: int) -> BoostedTrees | None:
        folds.deadline.check()
        (x, y), held_out = fetched.pop(fold, None) or examples(fold)
        if y.min() == y.max():
            return None
        return BoostedTrees.fit(
            x,
            y,
            "regression" if isinstance(folds.objective, Number) else "classification",
            seed=seed + fold,
            held_out=held_out,
            deadline=deadline.part(1 / (folds.count - fold)),
            learning_rate=0.1 if pairs.per_node == 1 else 0.2,  # Among several classes, they start from a good guess.
            max_leaf_nodes=31 if pairs.per_node == 1 and len(y) > MANY_ROWS else 12,
            **SETTINGS,
        )

    return [as_tensors(trees.state()) for trees in map_in_threads(fit, group) if trees]


def _examples(pairs: Pairs, folds: Folds, places: Tensor, most: int, seed: int) -> Examples:
    """Return the pairs of up to ``most`` of the known nodes at these places, and the answer to each pair."""
    places = places[sample_rows(len(places), most, seed, places.device)]
    rows, classes = pairs.rows(folds.nodes[places])
    return rows.cpu().numpy(), folds.targets[places].gather(1, classes).flatten().cpu().numpy()
