"""Compressing a column of numbers whose outliers or long tail would leave all its other values alike once scaled."""

import numpy as np

MAX_DEVIATION_RATIO = 3
"""A column is compressed if its deviation is this many times the spread of its middle half."""
FENCE = 3
"""Values are cut off this many interquartile ranges beyond the quartiles."""
MIN_VALUES = 8


def fit_compression(values: np.ndarray) -> dict[str, float] | None:
    """Return the arguments of ``compress`` for these sorted values, or None if they need none."""
    if len(values) < MIN_VALUES:
        return None
    low, first, median, third, high = np.quantile(values, [0.1, 0.25, 0.5, 0.75, 0.9], method="nearest")
    spread = third - first or _typical_gap(values, median)
    with np.errstate(over="ignore", invalid="ignore"):
        if values.std() <= MAX_DEVIATION_RATIO * spread:
            return None
    center, unit = median, 2 * spread
    if values[0] >= 0 and high - median > 4 * (median - low):  # Sizes and counts differ by factors.
        positive = values[values > 0]
        center, unit = 0.0, positive[len(positive) // 20]
    scaled = np.arcsinh((values - center) / unit)
    first, median, third = np.quantile(scaled, [0.25, 0.5, 0.75])
    reach = FENCE * (third - first or _typical_gap(scaled, median))
    # A whole group of extreme values is probably real, so the fences cut off only a few values.
    few = min(max(3, len(scaled) // 20), len(scaled) // 4)
    low, high = min(first - reach, scaled[few]), max(third + reach, scaled[-1 - few])
    return {"center": float(center), "unit": float(unit), "low": float(low), "high": float(high)}


def compress(values: np.ndarray, compression: dict[str, float]) -> np.ndarray:
    """Return the values on a scale that is linear near its centre and logarithmic far from it, within two fences."""
    scaled = np.arcsinh((values - compression["center"]) / compression["unit"])
    return scaled.clip(compression["low"], compression["high"])


def _typical_gap(values: np.ndarray, median: float) -> float:
    """The spread of a column whose middle half is one value, as in a count that is mostly 0."""
    gaps = np.sort(np.abs(values[values != median] - median))
    return gaps[(len(gaps) - 1) // 2] if len(gaps) else np.inf
