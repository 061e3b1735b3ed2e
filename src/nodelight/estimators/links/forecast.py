"""From odds to chances, and from those to the number of suggestions that will be true."""

import numpy as np
import scipy.optimize
import scipy.stats

from nodelight.tasks.links.scorers import Forecast

CORRELATION, RANGE_SHARE = 0.025, 0.8
"""How much the suggestions of one list stand or fall together, and the share of outcomes that a range should hold."""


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


def calibration(backtests: list[tuple[np.ndarray, int]]) -> float:
    """The factor on the odds under which earlier lists, the latest first, would have forecast their true counts.

    Each period weighs half as much as the next. Half a true and half a false suggestion keep the factor finite.
    """
    weights = 0.5 ** np.arange(len(backtests))
    size = weights @ [len(odds) for odds, _ in backtests]
    wanted = (weights @ [true for _, true in backtests] + 0.5) / (size + 1) * size

    def excess(log_factor: float) -> float:
        return weights @ [chance(odds * np.exp(log_factor), True, 0).sum() for odds, _ in backtests] - wanted

    return float(np.exp(scipy.optimize.brentq(excess, -40, 40))) if excess(-40) < 0 < excess(40) else 1.0


def forecast_from(
    odds: np.ndarray, is_log: bool, usual: float, share: float | None, factor: float | None = None, what: str = "links"
) -> Forecast:
    """Add up the chances of the first suggestions.

    Args:
        usual: The share of the links that the folds hid.
        share: The share to suppose unseen instead.
        factor: From ``calibration``. Only with it is there a range.
    """
    share = share or usual
    expected = float(chance(odds * (factor or 1) * (share / (1 - share)) / (usual / (1 - usual)), is_log, usual).sum())
    if not is_log:
        return Forecast(len(odds), expected, f"if {share:.0%} of the true links are missing at random")
    assumption = f"by the time the {what} have grown by {share / (1 - share):.0%}, if they grow as they have"
    if factor is None or not len(odds):
        return Forecast(len(odds), expected, assumption)
    mean, strength = (expected + 0.5) / (len(odds) + 1), 1 / CORRELATION - 1
    low, high = scipy.stats.betabinom(len(odds), mean * strength, (1 - mean) * strength).interval(RANGE_SHARE)
    return Forecast(len(odds), expected, assumption, int(low), int(high))
