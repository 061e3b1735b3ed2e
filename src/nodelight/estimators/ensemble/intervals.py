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

FEWEST_LABELS = 300
"""With fewer known numbers, all intervals are equally wide on the modelling scale."""
LEAST_SIZE = 0.2


class ErrorModel(TypedDict):
    """Trees that predict the size of a node's error, as a multiple of the mean size, and their calibration."""

    forest: Forest
    blend: Blend


def fit_error_model(scores: Tensor, views: Views, folds: Folds, seed: int) -> tuple[ErrorModel | None, Tensor]:
    """Learn where ``[N, 1]`` out-of-fold scores err most. Return the model, if any, and the sizes, ``[N, 1]``."""
    errors = without_outliers((folds.targets - scores[folds.nodes]).abs()[:, 0])[:, None]
    if len(errors) >= FEWEST_LABELS and errors.mean() > 0:
        with suppress(OutOfTime):
            folds.deadline.check()
            folds = replace(folds, targets=errors / errors.mean())
            pairs = Pairs(Number(), views.table.values, scores, [])
            if trees := fit_trees(pairs, folds, seed, may_drop=False):
                blend = fit_blend(Number(), {"trees": trees[0]}, folds.nodes, folds.targets, {})
                return {"forest": trees[1], "blend": blend}, blended(blend, {"trees": trees[0]}).clamp(min=LEAST_SIZE)
    return None, torch.ones_like(scores)


def error_sizes(model: ErrorModel | None, scores: Tensor, views: Views) -> Tensor:
    """Return the expected size of each node's error on another graph, ``[N, 1]``."""
    if model is None:
        return torch.ones_like(scores)
    nodes = torch.arange(len(scores), device=scores.device)
    trees = Pairs(Number(), views.table.values, scores, []).scores(model["forest"], nodes)
    return blended(model["blend"], {"trees": trees}).clamp(min=LEAST_SIZE)


def conformal_factor(errors: Tensor, sizes: Tensor) -> float:
    """Return the multiple of its size that a new error stays within, with probability ``COVERAGE``.

    Fewer than nine errors cannot promise that, and give the largest of theirs.
    """
    ratios = (errors.abs() / sizes).flatten().sort().values
    return float(ratios[min(len(ratios), math.ceil(COVERAGE * (len(ratios) + 1))) - 1])
