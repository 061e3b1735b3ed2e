"""From odds to chances, and from those to the number of suggestions that will be true."""

import math
from dataclasses import replace

import numpy as np
import scipy.optimize

from nodelight.tasks.links.scorers import Forecast

MARGIN = 0.12
"""How far a log's true count may be from the forecast, as a share of the list. About four in five came within it."""


def chance(odds: np.ndarray, is_log: bool, hidden_share: float) -> np.ndarray:
    """Turn the odds that a fold would hide a link into the chance that it is true.

    A log's next links are all known, so its odds are those of the truth. Links that are missing at random are not: a
    fold counts them among the non-edges. Its odds then compare the edges that it hid with all unlinked pairs, and those
    edges are ``1 - hidden_share`` times as many as the missing links. That estimate is capped softly at 1, which also
    offsets the luck that lifts a pair to the top of a list.
    """
    if is_log:
        return odds / (1 + odds)
    ratio = odds / (1 - hidden_share)
    return ratio / np.hypot(1, ratio)


def calibration(odds: np.ndarray, earlier: list[int]) -> float:
    """The factor on a list's odds under which as many are expected to be true as were in earlier lists of its length.

    The latest of those comes first, and each weighs twice as much as the next. Half a true and half a false suggestion
    keep the factor finite. This forecast better than the list's own odds did, even when those were scaled by the past.
    """
    wanted = (np.average(earlier, weights=0.5 ** np.arange(len(earlier))) + 0.5) / (len(odds) + 1) * len(odds)

    def excess(log_factor: float) -> float:
        return chance(odds * np.exp(log_factor), True, 0).sum() - wanted

    return float(np.exp(scipy.optimize.brentq(excess, -40, 40))) if excess(-40) < 0 < excess(40) else 1.0


def forecast_from(odds: np.ndarray, is_log: bool, usual: float, share: float | None, what: str = "links") -> Forecast:
    """Add up the chances of the first suggestions.

    Args:
        usual: The share of the links that the folds hid.
        share: The share to suppose unseen instead.
        what: What a log's growth is counted in.
    """
    share = share or usual
    expected = float(chance(odds * (share / (1 - share)) / (usual / (1 - usual)), is_log, usual).sum())
    if not is_log:
        return Forecast(len(odds), expected, f"if {share:.0%} of the true links are missing at random")
    growth = f"{share / (1 - share):.0%}"
    return Forecast(len(odds), expected, f"by the time the {what} have grown by {growth}, if they grow as they have")


def with_range(forecast: Forecast, earlier: list[int]) -> Forecast:
    """Add the range to a forecast that rests on the true counts of earlier periods."""
    middle, margin = round(forecast.expected), math.ceil(MARGIN * forecast.count)
    return replace(forecast, low=max(0, middle - margin), high=min(forecast.count, middle + margin), earlier=earlier)
