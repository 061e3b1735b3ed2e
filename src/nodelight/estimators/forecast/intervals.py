"""Intervals from held-out errors. Each range of the predictions has its own, and its two sides may differ."""

import numpy as np
import torch
from torch import Tensor

from nodelight.tasks.regression import COVERAGE

MAX_RANGES, MIN_RANGE_SIZE = 8, 200


def fit_intervals(values: np.ndarray, y: np.ndarray, sizes: np.ndarray, weight: np.ndarray, floor: float) -> Tensor:
    """Return, for each range, its middle prediction and two quantiles of its errors over their sizes, ``[R, 3]``.

    Args:
        floor: No number lies below this. Where many lie on it, the low end misses none, so the high end may miss more.
    """
    order = np.argsort(values, kind="stable")
    order = order[weight[order] > 0]
    effective = weight.sum() ** 2 / np.square(weight).sum()
    count = int(np.clip(effective // MIN_RANGE_SIZE, 1, MAX_RANGES))
    ranges = np.minimum(weight[order].cumsum() / weight.sum() * count, count - 1).astype(int)
    # As in conformal prediction, few errors take a quantile further out.
    tail = max(0, (1 - COVERAGE) / 2 - count / effective)
    rows = []
    for own in (order[ranges == index] for index in np.unique(ranges)):
        errors = (y[own] - values[own]) / sizes[own]
        low = np.quantile(errors, tail, weights=weight[own], method="inverted_cdf")
        if np.average(y[own] <= floor, weights=weight[own]) > 2 * tail:
            low = ((floor - values[own]) / sizes[own]).min()
        missed = np.average(errors < low, weights=weight[own])
        high = np.quantile(errors, min(1, 1 - 2 * tail + missed), weights=weight[own], method="inverted_cdf")
        rows.append([np.median(values[own]), min(low, 0), max(high, 0)])
    return torch.from_numpy(np.array(rows, np.float64))


def interval_ends(intervals: Tensor, values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the low and the high end for each prediction, ``[n, 2]``."""
    middles, *ends = intervals.numpy().T
    return np.stack([values + sizes * np.interp(values, middles, end) for end in ends], axis=1)
