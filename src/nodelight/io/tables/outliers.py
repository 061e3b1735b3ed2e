"""Compressing a column of numbers whose outliers or long tail would leave all its other values alike once scaled."""

import numpy as np

FLATTENED = 3
"""A column is compressed if its deviation is this many times the spread of its middle half."""
FENCE, FEWEST_VALUES = 3, 8


def fit_compression(values: np.ndarray) -> dict[str, float] | None:
    """Return the arguments of ``compress`` for these sorted values, or None if they need none."""
    if len(values) < FEWEST_VALUES:
        return None
    low, first, median, third, high = np.quantile(values, [0.1, 0.25, 0.5, 0.75, 0.9], method="nearest")
    spread = third - first or _typical_gap(values, median)
    with np.errstate(over="ignore", invalid="ignore"):
        if values.std() <= FLATTENED * spread:
            return None
    center, unit = median, 2 * spread
    if values[0] >= 0 and high - median > 4 * (median - low):  # Sizes and counts differ by factors.
        positive = values[values > 0]
        center, unit = 0.0, positive[len(positive) // 20]
    bent = np.arcsinh((values - center) / unit)
    first, median, third = np.quantile(bent, [0.25, 0.5, 0.75])
    reach = FENCE * (third - first or _typical_gap(bent, median))
    # A group that lies far out is a finding rather than a slip, so the fences never cut off more than a few values.
    few = min(max(3, len(bent) // 20), len(bent) // 4)
    low, high = min(first - reach, bent[few]), max(third + reach, bent[-1 - few])
    return {"center": float(center), "unit": float(unit), "low": float(low), "high": float(high)}


def compress(values: np.ndarray, compression: dict[str, float]) -> np.ndarray:
    """Return the values on a scale that is linear near its centre and logarithmic far from it, within two fences."""
    bent = np.arcsinh((values - compression["center"]) / compression["unit"])
    return bent.clip(compression["low"], compression["high"])


def _typical_gap(values: np.ndarray, median: float) -> float:
    """The spread of a column whose middle half is one value, as in a count that is mostly 0."""
    gaps = np.sort(np.abs(values[values != median] - median))
    return gaps[(len(gaps) - 1) // 2] if len(gaps) else np.inf
