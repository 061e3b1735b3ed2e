"""scikit-learn's gradient boosting, for columns that are in bins already.

Left to itself, it sorts every column at the start of every fit, which takes over a third of the time.
"""

from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

MISSING_BIN = 255


class _TakesBins:
    """Each value is the number of its bin. A split's threshold then lies between two such numbers."""

    _bin_mapper: Any

    def _bin_data(self, bins: np.ndarray, *_: Any, is_training_data: bool) -> np.ndarray:
        bins = bins.astype(np.uint8, order="F" if is_training_data else "C")
        if is_training_data:
            highest = bins.max(0, where=bins != MISSING_BIN, initial=1)
            self._bin_mapper.fit(np.minimum(np.arange(MISSING_BIN)[:, None], highest))
        return bins


class Classifier(_TakesBins, HistGradientBoostingClassifier):
    """For classes."""


class Regressor(_TakesBins, HistGradientBoostingRegressor):
    """For a number."""
