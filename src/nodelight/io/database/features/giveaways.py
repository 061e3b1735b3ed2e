"""Undated columns that hold what happened later: totals over all time, and columns that give the answer away."""

from collections import defaultdict

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.tree import DecisionTreeRegressor

from nodelight.io.database.features.definitions import Feature
from nodelight.io.database.features.paths import Anchor, Path

MIN_ROWS, MAX_ROWS, MIN_EACH_CLASS, MAX_CLASSES = 60, 4_000, 8, 4
MIN_LIKENESS, MIN_EQUAL = 0.97, 0.05
"""A total has the first rank correlation with one made from dated rows, or equals it on the second share of rows."""
MAX_ERROR_LEFT = 0.25
"""A column gives the answer away if it leaves at most this share of the error that the dated rows leave."""
MAX_ERROR_ALONE, MIN_ERROR = 0.8, 0.02
"""A column that leaves more than the first alone is not examined. Nothing is gained on an error below the second."""
BASE_FEATURES = 12
Folds = list[tuple[np.ndarray, np.ndarray]]


def find_totals(features: list[Feature], values: np.ndarray, rows: np.ndarray) -> dict[str, str]:
    """Return the ``TABLE.COLUMN`` of each number that sums up the rows pointing to its own, with the evidence.

    Args:
        values: The features, ``[N, F]``.
        rows: The latest examples, at whose date such a total is most like one made from the dated rows.
    """
    rows, found = _thinned(rows), {}
    sample = pd.DataFrame(values[rows])
    for place, feature in enumerate(features):
        is_number = feature.measure is not None and feature.measure.kind == "number"
        if feature.is_dated or not is_number or feature.statistic not in ("value", "mean"):
            continue
        anchor = feature.rows if isinstance(feature.rows, Anchor) else feature.rows.anchor
        for other, made in enumerate(features):
            is_rival = isinstance(made.rows, Path) and made.rows.anchor == anchor and made.is_dated
            is_rival &= made.window is None and made.statistic in ("count", "dates", "sum", "mean", "recency")
            if is_rival and _is_total(sample[[place, other]].dropna(), made):
                found[feature.source] = f"it follows the {made.name}, and so holds later rows too"
                break
    return found


def _is_total(pair: pd.DataFrame, made: Feature) -> bool:
    own, so_far = pair.to_numpy().T
    if len(pair) < MIN_ROWS or min(len(np.unique(own)), len(np.unique(so_far))) < 4:
        return False
    equal = np.isclose(own, so_far, rtol=1e-4, atol=0.006) & (so_far != 0)
    if equal.mean() >= MIN_EQUAL and len(np.unique(own[equal])) >= 4 and ((own >= so_far) | equal).mean() >= 0.95:
        return made.statistic != "mean" or equal.mean() > 0.5
    # A mean may simply repeat the column, as the prices on a product's order lines do.
    return made.statistic != "mean" and pair.rank().corr().iat[0, 1] >= MIN_LIKENESS


def find_giveaways(
    features: list[Feature], values: np.ndarray, y: np.ndarray, keys: np.ndarray, subsets: list[np.ndarray]
) -> dict[str, str]:
    """Return the sources of undated features that nearly determine the answer, where the dated ones do not.

    Args:
        y: The answers as floats, ``[N]``, or as a flag for each class, ``[N, C]``.
        keys: Each example's target. One target's examples are held out together.
        subsets: The examples to judge by. A column that was filled in at the end shows most on the latest.
    """
    undated, found = defaultdict(list), {}
    for place, feature in enumerate(features):
        if not feature.is_dated:
            undated[feature.source].append(place)
    dated = [place for place, feature in enumerate(features) if feature.is_dated]
    for rows in map(_thinned, subsets if undated else ()):
        if len(np.unique(keys[rows])) < MIN_ROWS or (answers := _answers(y[rows])) is None:
            continue
        folds, own = list(GroupKFold(3).split(rows, groups=keys[rows])), values[rows]
        base = None
        for source, places in undated.items():
            if _tree_error(own[:, places], answers, folds) > MAX_ERROR_ALONE:
                continue
            if base is None:
                base = np.stack([_from_dated(own[:, dated], answer, folds) for answer in answers.T], axis=1)
            left = _tree_error(np.hstack([own[:, places], base]), answers, folds)
            if left < MAX_ERROR_LEFT * (_error(answers, base) - MIN_ERROR):
                found[source] = "it has no time, and gives the answer away"
    return found


def _thinned(rows: np.ndarray) -> np.ndarray:
    return rows[:: -(-len(rows) // MAX_ROWS) or 1]


def _answers(y: np.ndarray) -> np.ndarray | None:
    """Flags for the commonest classes, or the ranks of numbers, ``[n, C]``. None if they hardly vary."""
    if y.ndim == 1:
        ranks = pd.Series(y).rank(pct=True).to_numpy()
        return ranks[:, None] if (y != np.median(y)).sum() >= MIN_EACH_CLASS else None
    sizes = y.sum(0)
    common = [
        index
        for index in np.argsort(-sizes, kind="stable")
        if MIN_EACH_CLASS <= sizes[index] <= len(y) - MIN_EACH_CLASS
    ]
    return y[:, common[: 1 if y.shape[1] == 2 else MAX_CLASSES]].astype(float) if common else None


def _from_dated(values: np.ndarray, answer: np.ndarray, folds: Folds) -> np.ndarray:
    """Out-of-fold guesses from the dated features that go best with the answer."""
    ranks = pd.DataFrame(values).rank(pct=True).fillna(0).to_numpy()
    ranks = ranks[:, ranks.std(0) > 0]
    if not ranks.shape[1]:
        return np.zeros(len(answer))
    likeness = np.abs((answer - answer.mean()) @ ranks) / ranks.std(0)
    model = HistGradientBoostingRegressor(max_iter=30, max_leaf_nodes=6, max_bins=32, early_stopping=False)
    return cross_val_predict(model, ranks[:, np.argsort(-likeness, kind="stable")[:BASE_FEATURES]], answer, cv=folds)


def _tree_error(values: np.ndarray, answers: np.ndarray, folds: Folds) -> float:
    guesses = np.zeros_like(answers)
    for shown, hidden in folds:
        tree = DecisionTreeRegressor(min_samples_leaf=3 + len(values) // 200, random_state=0)
        guesses[hidden] = tree.fit(values[shown], answers[shown]).predict(values[hidden]).reshape(len(hidden), -1)
    return _error(answers, guesses)


def _error(answers: np.ndarray, guesses: np.ndarray) -> float:
    """For flags, twice the share of pairs that are in the wrong order. For ranks, the share of variance left."""
    if np.isin(answers, (0, 1)).all():
        return min(1, 2 - 2 * float(np.mean([roc_auc_score(*pair) for pair in zip(answers.T, guesses.T)])))
    return min(1, float(np.square(answers - guesses).mean() / answers.var()))
