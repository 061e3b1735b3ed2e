"""Putting the features of a forecast on one scale. A blank becomes exactly 0, which is the mean."""

from typing import NamedTuple, Self

import numpy as np


class Scaling(NamedTuple):
    """A feature ``v`` becomes ``(asinh(v / unit) - mean) / deviation``, which draws long tails in."""

    unit: float
    mean: float
    deviation: float

    @classmethod
    def fit(cls, values: np.ndarray) -> Self:
        values = values[np.isfinite(values)].astype(np.float64)
        unit = float(np.median(np.abs(values[values != 0]))) if values.any() else 1.0
        drawn = np.arcsinh(values / unit) if len(values) else np.zeros(1)
        deviation = float(drawn.std()) or 1.0
        # The mean is moved a little, so that a value which equals it is not taken for a blank.
        return cls(unit, float(drawn.mean()) + 1e-4 * np.pi * deviation, deviation)

    def forward(self, values: np.ndarray) -> np.ndarray:
        scaled = (np.arcsinh(values.astype(np.float64) / self.unit) - self.mean) / self.deviation
        return np.where(np.isfinite(scaled), scaled, 0)

    def backward(self, scaled: np.ndarray) -> np.ndarray:
        """Return the values again, to five digits, with NaN for a blank."""
        values = np.sinh(scaled.astype(np.float64) * self.deviation + self.mean) * self.unit
        step = 10 ** (4 - np.floor(np.log10(np.maximum(np.abs(values), self.unit))))
        return np.where(scaled == 0, np.nan, np.round(values * step) / step + 0.0)
