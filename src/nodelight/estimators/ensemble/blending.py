"""Blending members' scores by the likelihood that they give to held-out answers, which also calibrates them."""

import math
from typing import TypedDict

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from nodelight.estimators.ensemble.folds import Folds
from nodelight.estimators.ensemble.objectives import Number, Objective, OneClass
from nodelight.linalg.randomness import sample_rows

MAX_ENTRIES = 2**18
"""A blend has few weights, so a sample of this many scores a member is enough to fit it."""
MIN_SHARE = 0.03
"""A member that gets less of the blend than this is dropped."""
FEW_ANSWERS = 200


class Blend(TypedDict):
    """A weighted sum of members' scores, plus a bias, ``[C]``. ``shares`` says how much of its spread each gives."""

    weights: dict[str, float]
    shares: dict[str, float]
    bias: Tensor


def blended(blend: Blend, members: dict[str, Tensor]) -> Tensor:
    """Return the blend of the members' ``[N, C]`` scores."""
    start = blend["bias"].expand_as(next(iter(members.values())))
    return sum((weight * members[name] for name, weight in blend["weights"].items()), start)


def fit_blend(
    objective: Objective, members: dict[str, Tensor], rows: Tensor, targets: Tensor, guess: dict[str, float]
) -> Blend:
    """Fit non-negative weights to the members' scores of some rows, and drop the members that add next to nothing.

    Args:
        members: ``[N, C]`` scores, by name.
        rows: The nodes that no member has learned from.
        targets: Their answers.
        guess: The weights to fall back on when there are few rows, for scores of unit spread. The default is 0.
    """
    sample = sample_rows(len(rows), max(2_000, MAX_ENTRIES // targets.shape[1]), 0, rows.device)
    rows, targets, names = rows[sample], targets[sample], list(members)
    scores = torch.stack([members[name][rows] for name in names])  # [M, n, C]
    means = scores.sum(1) / max(1, len(rows))
    spreads = np.array([spread(objective, members[name]) for name in names])
    units = np.where(spreads > 1e-6, spreads, np.inf)
    scores = (scores - means[:, None]) / scores.new_tensor(units)[:, None, None]
    start = np.array([guess.get(name, 0.0) for name in names])
    prior = objective.scores(objective.prior(targets)) if len(rows) else targets.new_zeros(targets.shape[1])

    allowed = spreads > 1e-6
    weights, bias = _maximise_likelihood(objective, scores, targets, prior, start, allowed)
    if (trailing := (weights > 0) & (weights < MIN_SHARE * weights.sum())).any():
        weights, bias = _maximise_likelihood(objective, scores, targets, prior, start, (weights > 0) & ~trailing)
    kept = [(name, float(w / unit), float(w / weights.sum())) for name, w, unit in zip(names, weights, units) if w > 0]
    return {
        "weights": {name: weight for name, weight, _ in kept},
        "shares": {name: share for name, _, share in kept},
        "bias": bias - means.new_tensor(weights / units) @ means,
    }


def fit_checked_blend(members: dict[str, Tensor], folds: Folds, guess: dict[str, float]) -> tuple[Blend, Tensor]:
    """Return the blend of out-of-fold scores, and its own scores, ``[N, C]``.

    Among few answers, some member always looks good by chance. So the blend is then cross-validated too, and drawn
    towards the plain guess as far as that leaves its skill in doubt.
    """
    objective, held_out = folds.objective, folds.held_out
    nodes, targets, fold = folds.nodes[held_out], folds.targets[held_out], folds.fold[held_out]
    blend = fit_blend(objective, members, nodes, targets, guess)
    scores = blended(blend, members)
    if not 2 < len(nodes) < FEW_ANSWERS:
        return blend, scores
    plain, scores = objective.scores(_plain_guess(folds)).expand_as(scores), scores.clone()
    for index in fold.unique():
        shown, hidden = fold != index, nodes[fold == index]
        own = fit_blend(objective, members, nodes[shown], targets[shown], guess)
        scores[hidden] = blended(own, {name: values[hidden] for name, values in members.items()})
    trust = _trust(objective, plain[nodes], scores[nodes], targets)
    weights = {name: trust * weight for name, weight in blend["weights"].items()}
    return blend | {"weights": weights, "bias": plain[0].lerp(blend["bias"], trust)}, plain.lerp(scores, trust)


def _plain_guess(folds: Folds) -> Tensor:
    """Return the mean answer. Few labels may be uneven by chance, so half the prior is on equally common classes."""
    if not isinstance(folds.objective, OneClass):
        return folds.prior
    counts = folds.targets.sum(0)
    total, size = len(folds.targets), len(counts)
    uneven = (counts + 1).lgamma().sum() + math.lgamma(size) - math.lgamma(total + size)
    return ((counts + 1) / (total + size)).lerp(
        torch.full_like(counts, 1 / size), (-total * math.log(size) - uneven).sigmoid()
    )


def _trust(objective: Objective, plain: Tensor, scores: Tensor, targets: Tensor) -> float:
    """Return the posterior mean, up to 1, of the best step from ``plain`` to ``scores``. Half its prior is on 0."""
    steps = torch.linspace(0, 1.5, 16, device=scores.device)
    losses = objective.losses(plain + steps[:, None, None] * (scores - plain), targets.expand(len(steps), -1, -1)).sum(
        1
    )
    if isinstance(objective, Number):  # The variance of the errors is unknown too.
        losses = len(targets) / 2 * losses.clamp(min=1e-12).log()
    log_prior = torch.where(steps == 0, math.log(len(steps) - 1), 0)
    return min(1.0, float((log_prior - losses).softmax(0) @ steps))


def spread(objective: Objective, scores: Tensor) -> float:
    """Return how much ``[N, C]`` scores vary from node to node."""
    scores = scores[:: 1 + scores.numel() // MAX_ENTRIES]
    scores = objective.centred(scores - scores.mean(0))
    return float(scores.square().mean().sqrt())


def _maximise_likelihood(
    objective: Objective, scores: Tensor, targets: Tensor, prior: Tensor, start: np.ndarray, allowed: np.ndarray
) -> tuple[np.ndarray, Tensor]:
    """Return the weights and the bias. A Gaussian prior holds them near ``start`` and ``prior``."""
    count, flat = len(scores), scores.flatten(1)
    centre = np.concatenate([start * allowed, np.zeros(len(prior))])
    precision, size = 0.1 if isinstance(objective, Number) else 1.5, max(1, len(targets))

    def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
        values = scores.new_tensor(point)
        total = (values[:count] @ flat).view_as(targets) + prior + values[count:]
        errors = objective.expected(total) - targets
        gradient = torch.cat([flat @ errors.flatten(), errors.sum(0)]).double().cpu().numpy()
        loss = float(objective.losses(total, targets).double().sum()) + precision * np.square(point - centre).sum() / 2
        return loss / size, (gradient + precision * (point - centre)) / size

    bounds = [(0, None if free else 0) for free in allowed] + [(None, None)] * len(prior)
    options = {"maxiter": 100, "ftol": 1e-6}
    point = minimize(cost, centre, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    return point[:count], prior + prior.new_tensor(point[count:])
