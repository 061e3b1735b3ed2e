"""The mean of an amount with a long tail, such as a spend, as a non-negative mix of several guesses in its own unit.

A model of its logarithm gives medians, which add up to far less than the total, and trees cannot follow a node that is
larger than any that they saw. So the mix also holds the user's own columns of amounts, which scale without limit. Its
weights maximise the Poisson likelihood, which makes the known nodes' predictions add up to their total.
"""

import math
from typing import TypedDict

import torch
from torch import Tensor

from nodelight.estimators.ensemble.folds import Folds
from nodelight.linalg.randomness import sample_rows

MAX_COLUMNS, MAX_ROWS, STEPS = 8, 20_000, 300
MIN_SHARE = 0.01
"""A guess with less of the mix is dropped, or an extreme node could make much of it."""
TOP_QUANTILE, TOP_TOLERANCE = 0.98, 1.5
"""The largest nodes are too few to fit many weights. Around this quantile of the most telling column, the mean turns
into a plain multiple of that column, unless its deviance there is this many times the mix's."""
SLIP_RATIO = 10
"""A value is left out as a slip if it is this many times both its guesses and the third largest value."""


class Mix(TypedDict):
    """A weighted sum of guesses.

    Attributes:
        columns: Those of ``Graph.amounts`` that serve as guesses.
        weights: Of each guess, ``[M]``.
        knee: The value of the first column at which a node's mean is half a plain multiple of it. It may be infinite.
        multiple: That multiple.
    """

    columns: Tensor
    weights: Tensor
    knee: float
    multiple: float


def fit_mix(models: Tensor, level: Tensor, amounts: Tensor, y: Tensor, folds: Folds) -> tuple[Mix, Tensor]:
    """Return the mix, and each node's mean, ``[N]``. That of a known node comes from weights that did not see it.

    Args:
        models: The ensembles' out-of-fold predictions in the user's unit, ``[N, S]``.
        level: The same on a standardised logarithmic scale, ``[N]``.
        amounts: The user's columns of numbers, ``[N, A]``.
        y: The amounts of the known nodes.
    """
    y, known = y.clamp(min=0), folds.nodes
    roots = torch.cat([y[:, None], amounts[known].clamp(min=0)], dim=1).sqrt()
    correlations = roots.T.corrcoef().view(roots.shape[1], -1)[0, 1:].nan_to_num()
    columns = correlations.argsort(descending=True, stable=True)[: min(MAX_COLUMNS, int((correlations > 0).sum()))]
    guesses = _guesses(models, level, amounts[:, columns])
    largest = y.topk(3).values[-1] if y.count_nonzero() > 2 else y.max()
    is_usual = y <= SLIP_RATIO * models[known].amax(1).clamp(min=largest)
    rows = sample_rows(len(y), MAX_ROWS, 0, y.device)
    shown = (folds.shown * is_usual[:, None]).double()
    weights = _poisson_weights(guesses[known[rows]], y[rows], shown[rows])
    first = amounts[:, columns[:1]].double().clamp(min=0).sum(1)
    multiples = _ratio(y @ shown, first[known] @ shown)
    knee, fit = float(first[known].sort().values[int(TOP_QUANTILE * len(y))]) or math.inf, folds.answered_by
    share, plain = first / (first + knee), first * multiples[fit]
    mix_error, plain_error = (
        _deviance(y, own[known].clamp(min=0.01 * y.mean())) @ (share[known] * is_usual)
        for own in ((guesses * weights.T[fit]).sum(1), plain)
    )
    if plain_error > TOP_TOLERANCE * mix_error:
        knee, share = math.inf, torch.zeros_like(share)
    guesses *= 1 - share[:, None]
    rest = (y @ shown) - multiples * ((first * share)[known] @ shown)
    weights *= _ratio(rest, ((guesses[known] @ weights) * shown).sum(0))
    mix: Mix = {"columns": columns, "weights": weights[:, -1].clone(), "knee": knee, "multiple": float(multiples[-1])}
    return mix, (guesses * weights.T[fit]).sum(1) + share * plain


def mixed(mix: Mix, models: Tensor, level: Tensor, amounts: Tensor) -> Tensor:
    """Return each node's mean, ``[N]``."""
    first = amounts[:, mix["columns"][:1]].double().clamp(min=0).sum(1)
    means = _guesses(models, level, amounts[:, mix["columns"]]) @ mix["weights"]
    return means.lerp(mix["multiple"] * first, first / (first + mix["knee"]))


def _ratio(top: Tensor, bottom: Tensor) -> Tensor:
    return torch.where(bottom > 0, top / bottom, 0)


def _deviance(y: Tensor, means: Tensor) -> Tensor:
    return torch.xlogy(y, y / means) - y + means


def _guesses(models: Tensor, level: Tensor, amounts: Tensor) -> Tensor:
    """Return a constant, the models' guesses and their roots, and the amounts, also times the level, ``[N, M]``."""
    models, amounts = models.clamp(min=0), amounts.double().clamp(min=0)
    activity = torch.special.ndtr(level.double())[:, None]
    return torch.cat([torch.ones_like(activity), activity, models, models.sqrt(), amounts, amounts * activity], dim=1)


def _poisson_weights(guesses: Tensor, y: Tensor, shown: Tensor) -> Tensor:
    """Return the weights for each column of ``shown``, ``[M, K]``, by multiplicative steps (Lee and Seung, 2001)."""
    totals = guesses.T @ shown
    weights = _ratio(torch.ones_like(totals), totals)
    for step in range(STEPS):
        weights = weights * _ratio(guesses.T @ _ratio(shown * y[:, None], guesses @ weights), totals)
        if step == STEPS - STEPS // 10:
            is_minor = weights * totals < MIN_SHARE * (y @ shown)
            weights[1:] = weights[1:].masked_fill(is_minor[1:], 0)
    return weights
