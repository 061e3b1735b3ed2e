"""Linear members: least squares on a node's features and on its neighbours', for all folds at once."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from nodelight.estimators.deadline import Deadline
from nodelight.estimators.ensemble.features import Edges, relevance
from nodelight.estimators.ensemble.folds import Folds
from nodelight.linalg.csr import Csr, Features, entries
from nodelight.linalg.tensors import inverse

MAX_STEPS, PATIENCE, UNVALIDATED_STEPS = 60, 3, 2
TOLERANCE = 0.004
"""Steps go on while they close this share of the gap to a perfect correlation."""
PAGERANK_HOPS, RESTART = 6, 0.1


@dataclass(eq=False)
class Design:
    """The matrix ``[X, P_1 X, P_2 X, ...]`` for some operators P on the graph. It is never formed.

    ``X W`` is only as wide as the classes, so passing that along the edges is cheap however many words X has.

    Args:
        paths: For each block of columns, the sparse matrices that it passes through, first to last.
    """

    x: Features
    paths: list[list[Csr]]

    @cached_property
    def _transposed(self) -> tuple[Features, list[list[Csr]]]:
        return self.x.T, [[step.T for step in reversed(path)] for path in self.paths]

    def times(self, weights: Tensor) -> Tensor:
        """Return the product with ``[B, F, C]`` weights, ``[N, C]``."""
        first, *others = (_along(path, self.x @ block) for path, block in zip(self.paths, weights))
        return sum(others, first)

    def transposed_times(self, values: Tensor) -> Tensor:
        """Return the transpose's product with ``[N, C]`` values, ``[B, F, C]``."""
        columns, paths = self._transposed
        return torch.stack([columns @ _along(path, values) for path in paths])


class Smoothed(Design):
    """X, smoothed by personalised PageRank. Its one path is a symmetric step."""

    def times(self, weights: Tensor) -> Tensor:
        return self._smooth(self.x @ weights[0])

    def transposed_times(self, values: Tensor) -> Tensor:
        return (self._transposed[0] @ self._smooth(values))[None]

    def _smooth(self, start: Tensor) -> Tensor:
        values = start
        for _ in range(PAGERANK_HOPS):
            values = (self.paths[0][0] @ values).lerp_(start, RESTART)
        return values


def design_of(name: str, x: Features, edges: Edges) -> Design:
    """Return what the linear member of that name reads."""
    mean = edges.adj.averaging
    if name == "smoothed":
        return Smoothed(x, [[edges.smoother]])
    if name == "neighbours":
        return Design(x, [[], [mean], [mean, mean]])
    if name == "directed":
        return Design(x, [[], *([direction.averaging] for direction in edges.directions)])
    return Design(x, [[]])


class Linear(NamedTuple):
    """Out-of-fold scores, ``[N, C]``, and the weights, ``[B, F, C]``, and bias, ``[C]``, of the fit that saw all."""

    scores: Tensor
    weight: Tensor
    bias: Tensor


def fit_linear(design: Design, folds: Folds, select: bool = False, must_finish: bool = False) -> Linear:
    """Fit least squares by conjugate gradients, and stop at the step that predicts the hidden folds best.

    Stopping early shrinks the weights much as a ridge penalty does, and tries every strength in a single solve.

    Args:
        select: Whether to scale each feature by its relevance to the answers that the fit sees.
        must_finish: Whether to go on past the time limit, rather than raise ``OutOfTime``.
    """
    targets, last = folds.targets, []

    def solve(fits: Tensor, steps: int | None) -> tuple[Tensor, int]:
        shown, scales = folds.shown[:, fits, None], entries(design.x).new_ones(1, len(fits), 1)  # [n, K, 1]
        if select:
            seen = [column.nonzero()[:, 0] for column in shown[:, :, 0].T]
            scales = torch.stack([relevance(design.x[folds.nodes[rows]], targets[rows]) for rows in seen], 1)[..., None]
        return _conjugate_gradients(design, folds, shown, scales, steps)

    first, steps = solve(folds.batches[0], None)

    def scores_of(fits: Tensor) -> Tensor:
        weight = first if fits[0] == 0 else solve(fits, steps)[0]
        raw = design.times(weight.flatten(2)).view(folds.num_nodes, len(fits), -1)
        bias = -_mean(raw[folds.nodes], folds.shown[:, fits, None])
        if fits[-1] == folds.count:
            last.extend([weight[:, :, -1].clone(), bias[-1].clone()])
        return raw.add_(bias)

    scores = replace(folds, deadline=Deadline() if must_finish else folds.deadline.whole).out_of_fold(scores_of)
    return Linear(scores, *last)


def _conjugate_gradients(
    design: Design, folds: Folds, shown: Tensor, scales: Tensor, steps: int | None
) -> tuple[Tensor, int]:
    """Return the weights, ``[B, F, K, C]``, after ``steps`` steps, or after the best number if that is None."""
    targets = folds.targets
    shape, hidden = (-1, shown.shape[1], targets.shape[1]), 1 - shown
    centred = targets[:, None] - _mean(targets[:, None], shown)
    errors, hidden_targets = centred.clone(), centred * hidden  # [n, K, C]
    if steps is None and not hidden.any():
        steps = UNVALIDATED_STEPS
    weight = direction = targets.new_zeros(len(design.paths), design.x.shape[1], *shape[1:])
    best, best_weight, best_step = -torch.inf, weight, 0
    first = previous = torch.zeros_like(shown[0])
    deadline = folds.deadline.part(1 / len(folds.batches))  # The other fits will take as many steps as these.
    for step in range(1, (steps or MAX_STEPS) + 1):
        gradient = design.transposed_times(folds.on_graph((errors * shown).flatten(1))).view_as(weight)
        size = (gradient.square() * scales).sum((0, 1, 3))[:, None]
        direction = torch.addcmul(gradient.mul_(scales), direction, size * inverse(previous))
        change = design.times(direction.flatten(2))[folds.nodes].view(shape)
        change -= _mean(change, shown)
        # Once a fit is exact, only rounding errors are left, and a step would magnify them.
        first = size if step == 1 else first
        rate = size * inverse((change.square() * shown).sum((0, 2))[:, None]) * (size > 1e-10 * first)
        weight, previous = torch.addcmul(weight, direction, rate), size
        errors.addcmul_(change, rate, value=-1)
        if steps is None:
            # The blend rescales each member, so the fit is judged by its correlation with the hidden answers.
            guesses = (centred - errors).mul_(hidden).flatten()
            fit = float(guesses @ hidden_targets.flatten() * inverse(guesses.norm() * hidden_targets.norm()))
            if fit > best + TOLERANCE * max(0.01, 1 - fit):
                best, best_weight, best_step = fit, weight, step
            if step >= best_step + PATIENCE or deadline.has_passed:
                break
    return (best_weight, best_step) if steps is None else (weight, steps)


def _mean(values: Tensor, shown: Tensor) -> Tensor:
    return (values * shown).sum(0) / shown.sum(0).clamp(min=1)


def _along(path: list[Csr], values: Tensor) -> Tensor:
    for step in path:
        values = step @ values
    return values
