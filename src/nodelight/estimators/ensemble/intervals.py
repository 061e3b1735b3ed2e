"""Prediction intervals from out-of-fold errors: normalised cross-conformal prediction (Vovk, 2015)."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import TypedDict

import torch
from torch import Tensor

from nodelight.estimators.deadline import OutOfTime
from nodelight.estimators.ensemble.blending import Blend, blended, fit_blend
from nodelight.estimators.ensemble.boosting import Forest, Pairs, fit_trees
from nodelight.estimators.ensemble.folds import Folds
from nodelight.estimators.ensemble.model import Views
from nodelight.estimators.ensemble.objectives import Number
from nodelight.estimators.ensemble.transform import without_outliers
from nodelight.tasks.regression import COVERAGE

MIN_LABELS = 300
"""With fewer known numbers, all intervals are equally wide on the modelling scale."""
MIN_SIZE = 0.2
OPTIMISM = 6
"""The folds chose among the members, so n out-of-fold errors are too small, by about this many parts in n."""
MAX_RANGES = 10
"""Margins are measured apart in up to this many ranges of the predicted value, each with ``MIN_LABELS / 2`` errors."""


class Margins(TypedDict):
    """How far an interval reaches below and above a score, as a multiple of the expected size of its error.

    Attributes:
        edges: The scores at which one range ends and the next begins, ``[R - 1]``.
        factors: The reach downwards and upwards in each range, ``[R, 2]``.
    """

    edges: Tensor
    factors: Tensor


class ErrorModel(TypedDict):
    """Trees that predict the size of a node's error, as a multiple of the mean size, and their calibration."""

    forest: Forest
    blend: Blend


def fit_error_model(scores: Tensor, views: Views, folds: Folds, seed: int) -> tuple[ErrorModel | None, Tensor]:
    """Learn where ``[N, 1]`` out-of-fold scores err most. Return the model, if any, and the sizes, ``[N, 1]``."""
    errors = without_outliers((folds.targets - scores[folds.nodes]).abs()[:, 0])[:, None]
    if len(errors) >= MIN_LABELS and errors.mean() > 0:
        with suppress(OutOfTime):
            folds.deadline.check()
            folds = replace(folds, targets=errors / errors.mean())
            pairs = Pairs(Number(), views.table.values, scores, [])
            if trees := fit_trees(pairs, folds, seed, may_drop=False):
                blend = fit_blend(Number(), {"trees": trees[0]}, folds.nodes, folds.targets, {})
                return {"forest": trees[1], "blend": blend}, blended(blend, {"trees": trees[0]}).clamp(min=MIN_SIZE)
    return None, torch.ones_like(scores)


def error_sizes(model: ErrorModel | None, scores: Tensor, views: Views) -> Tensor:
    """Return the expected size of each node's error on another graph, ``[N, 1]``."""
    if model is None:
        return torch.ones_like(scores)
    nodes = torch.arange(len(scores), device=scores.device)
    trees = Pairs(Number(), views.table.values, scores, []).scores(model["forest"], nodes)
    return blended(model["blend"], {"trees": trees}).clamp(min=MIN_SIZE)


def fit_margins(exact: Tensor, scores: Tensor, sizes: Tensor) -> Margins:
    """Return the margins that hold ``COVERAGE`` of the known numbers in every range. All three are ``[n, 1]``."""
    errors, scores = ((exact - scores) / sizes)[:, 0].double(), scores[:, 0].double()
    if len(errors) < MIN_LABELS:  # The ends cannot be measured apart.
        factor = conformal_quantile(errors.abs(), COVERAGE) * (1 + OPTIMISM / len(errors))
        return {"edges": errors[:0].clone(), "factors": factor.repeat(1, 2)}
    count = min(MAX_RANGES, 2 * len(errors) // MIN_LABELS)
    ordered, order = scores.sort(stable=True)
    factors = [
        torch.stack([conformal_quantile(side, (1 + COVERAGE) / 2) for side in (-part, part)])
        for part in errors[order].tensor_split(count)
    ]
    edges = torch.stack([part[0] for part in ordered.tensor_split(count)[1:]])
    return {"edges": edges, "factors": torch.stack(factors).clamp(min=0)}


def interval(margins: Margins, scores: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
    """Return the ends of each node's interval, ``[N, 1]`` each."""
    ranges = (scores >= margins["edges"]).sum(1)
    below, above = (margins["factors"][ranges] * sizes).split(1, dim=1)
    return scores - below, scores + above


def conformal_quantile(errors: Tensor, chance: float) -> Tensor:
    """Return the value that a new error stays below with that chance. Too few errors give their largest."""
    return errors.sort().values[min(len(errors), math.ceil(chance * (len(errors) + 1))) - 1]
