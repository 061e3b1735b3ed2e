"""The known answers, divided into folds for cross-validation."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from nodelight.estimators.deadline import Deadline
from nodelight.estimators.ensemble.objectives import Number, Objective, OneClass
from nodelight.linalg.passes import THREADS
from nodelight.linalg.randomness import generator

MANY_LABELS = 4_000
"""From this many on, fewer folds judge as well."""
SIDE_BY_SIDE_ENTRIES = 2**21


@dataclass(eq=False)
class Folds:
    """A member is fitted K + 1 times. Fit k hides fold k and answers for it; the last sees all, and answers the rest.

    Args:
        nodes: The n nodes whose answers are known.
        targets: Their answers, ``[n, C]``.
        fold: The fold of each, ``[n]``. It is K for a node that is never hidden.
        count: K.
        num_nodes: Of the whole graph.
        deadline: When the members must stop.
    """

    objective: Objective
    nodes: Tensor
    targets: Tensor
    fold: Tensor
    count: int
    num_nodes: int
    deadline: Deadline

    @classmethod
    def divide(
        cls, objective: Objective, nodes: Tensor, targets: Tensor, num_nodes: int, seed: int, deadline: Deadline
    ) -> Folds:
        """Spread each class, or each range of the number, evenly. The only node of a class is never hidden."""
        # A number's intervals are too wide unless the fits that hide a fold are nearly as good as the last.
        few, many = (10, 5) if isinstance(objective, Number) else (5, 3)
        count = few if len(nodes) < MANY_LABELS else many if len(nodes) < 10 * MANY_LABELS else 3
        order = torch.randperm(len(nodes), generator=generator(seed), device="cpu").to(nodes.device)
        sizes = targets.sum(0)
        if isinstance(objective, Number):
            strata = targets[:, 0].argsort(stable=True).argsort() * 10 // len(nodes)
        else:
            strata = (targets / (sizes + 1)).argmax(1)  # A node with several labels goes by its rarest.
        order = order[strata[order].argsort(stable=True)]
        fold = order.argsort() % count
        if isinstance(objective, OneClass):
            fold = fold.masked_fill(sizes[strata] == 1, count)
        return cls(objective, nodes, targets, fold, count, num_nodes, deadline)

    @cached_property
    def shown(self) -> Tensor:
        """Whether each fit sees each known node, as 0 or 1, ``[n, K + 1]``."""
        fits = torch.arange(self.count + 1, device=self.fold.device)
        return ((self.fold[:, None] != fits) | (fits == self.count)).float()

    @cached_property
    def answered_by(self) -> Tensor:
        """The fit that answers for each node of the graph, ``[N]``."""
        return self.fold.new_full((self.num_nodes,), self.count).index_copy_(0, self.nodes, self.fold)

    @cached_property
    def held_out(self) -> Tensor:
        """The places, among the known nodes, of those that some fit hides."""
        return (self.fold < self.count).nonzero()[:, 0]

    @cached_property
    def prior(self) -> Tensor:
        """The mean target, ``[C]``."""
        return self.objective.prior(self.targets)

    @cached_property
    def batches(self) -> tuple[Tensor, ...]:
        """The fits, in groups. Those of a small graph run side by side, and those of a large one in turn."""
        at_once = max(1, SIDE_BY_SIDE_ENTRIES // (self.num_nodes * self.targets.shape[1]))
        return torch.arange(self.count + 1, device=self.fold.device).split(at_once)

    def on_graph(self, values: Tensor) -> Tensor:
        """Return rows of the known nodes as rows of all nodes, with zeros for the others."""
        return values.new_zeros(self.num_nodes, *values.shape[1:]).index_copy_(0, self.nodes, values)

    def out_of_fold(self, scores_of: Callable[[Tensor], Tensor], side_by_side: bool = True) -> Tensor:
        """Return each node's row from the fit that answers for it, ``[N, C]``.

        Args:
            scores_of: Takes some fits, and returns their scores, ``[N, len(fits), C]``.
            side_by_side: Whether it can take more than one.
        """

        def answer(fits: Tensor) -> tuple[Tensor, Tensor]:
            self.deadline.check()
            nodes, places = (self.answered_by[:, None] == fits).nonzero(as_tuple=True)
            return nodes, scores_of(fits)[nodes, places]

        groups = self.batches if side_by_side else torch.cat(self.batches).split(1)
        nodes, rows = (torch.cat(parts) for parts in zip(*THREADS.map(answer, groups)))
        return torch.empty_like(rows).index_copy_(0, nodes, rows)

    def loss(self, scores: Tensor) -> float:
        """Return the mean loss of ``[N, C]`` out-of-fold scores."""
        losses = self.objective.losses(scores[self.nodes[self.held_out]], self.targets[self.held_out])
        return float(losses.sum() / max(1, len(losses)))
