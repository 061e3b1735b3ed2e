"""The scale on which a number is modelled: its own, or a logarithmic one if it has a long tail."""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

NORMAL_ENOUGH = 0.95
"""Values that correlate this well with the quantiles of a normal distribution stay on their own scale."""
NORMAL = 0.98
"""Any better correlation than this is chance."""
MAX_NEGATIVE_SHARE = 0.05
"""An amount may have a few negative values, such as refunds, up to this share of its total."""
REACH = 0.5
"""The ensemble may predict this share of the known numbers' range beyond either end of it."""


class Transform(NamedTuple):
    """``asinh((y - origin) / knee)``, standardised: linear within ``knee`` of the origin, and logarithmic beyond.

    Unlike a logarithm, it takes zeros and negative numbers. A ``knee`` of 0 stands for no bend at all.

    Args:
        mean: Of the bent values.
        deviation: Of the same.
        least: No answer is lower. It is not negative unless a known number is.
        most: No answer is higher. It is infinite unless many known numbers equal the largest, as with a rating.
        reach: The lowest and the highest number that the ensemble may predict.
    """

    origin: float
    knee: float
    mean: float
    deviation: float
    least: float
    most: float = math.inf
    reach: tuple[float, float] = (-math.inf, math.inf)

    @classmethod
    def fit(cls, y: Tensor, may_bend: bool = True) -> "Transform":
        """Choose the bend that makes the known numbers look most like a normal sample."""
        values = np.sort(y.double().cpu().numpy())
        normal = ndtri((np.arange(len(values)) + 0.5) / len(values))

        def normality(bend: tuple[float, float]) -> float:
            bent = np.arcsinh((values - bend[0]) / bend[1]) if bend[1] else values - values.mean()
            return float(np.corrcoef(bent, normal)[0, 1]) if np.ptp(bent) else 0

        bend = 0.0, 0.0
        if may_bend and (plain := normality(bend)) < NORMAL_ENOUGH:
            best = max(_bends(values), key=lambda bend: min(normality(bend), NORMAL))  # The first is a plain logarithm.
            bend = best if 1 - normality(best) < 0.7 * (1 - plain) else bend
        bent = without_outliers(cls(*bend, 0, 1, 0).forward(y))
        low, high, many = float(values[0]), float(values[-1]), max(2, len(values) // 50)
        least = low if values[many] == low else low / 2 if low >= 0 else -math.inf
        most = high if values[-1 - many] == high else math.inf
        reach = low - REACH * (high - low), high + REACH * (high - low)
        return cls(*bend, float(bent.mean()), float(bent.std(correction=0)) or 1.0, least, most, reach)

    def bounded(self, scores: Tensor) -> Tensor:
        """Return scores within ``reach``."""
        low, high = self.forward(torch.tensor(self.reach, dtype=torch.float64, device="cpu")).tolist()
        return scores.clamp(low, high)

    def forward(self, y: Tensor) -> Tensor:
        """Return numbers on the modelling scale."""
        bent = ((y.double() - self.origin) / self.knee).asinh() if self.knee else y.double()
        return (bent - self.mean) / self.deviation

    def backward(self, scores: Tensor) -> Tensor:
        """Return scores in the user's own unit."""
        bent = scores.double() * self.deviation + self.mean
        values = bent.clamp(-300, 300).sinh() * self.knee + self.origin if self.knee else bent
        return values.clamp(self.least, self.most)


def is_amount(transform: Transform, y: Tensor) -> bool:
    """Return whether these numbers run from about zero up a long tail."""
    return bool(transform.knee and not transform.origin and (-y).relu().sum() <= MAX_NEGATIVE_SHARE * y.sum())


def without_outliers(values: Tensor) -> Tensor:
    """Pull in the values that lie further from the middle 96% than that is wide, so that a slip cannot rule a fit.

    If most values are equal, the others are what there is to learn, and are left alone.
    """
    ordered, outer, quarter = values.sort().values, len(values) // 50, len(values) // 4
    low, high = float(ordered[outer]), float(ordered[-1 - outer])
    return values.clamp(2 * low - high, 2 * high - low) if ordered[-1 - quarter] > ordered[quarter] else values


def _bends(values: np.ndarray) -> list[tuple[float, float]]:
    """Return pairs of an origin and a knee: about 0 for amounts, and about the median for tails on both sides."""
    median = float(np.median(values))
    sizes, distances = np.abs(values[values != 0]), np.abs(values[values != median] - median)
    knees = [sizes.min() / 10, *(np.quantile(sizes, 0.02) * 4**step for step in range(4))]
    return [(0.0, float(knee)) for knee in knees] + [
        (median, float(np.median(distances)) * 4**step) for step in range(4)
    ]
