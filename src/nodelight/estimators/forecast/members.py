"""The members of a forecast: boosted trees and linear models, each fitted to weighted examples.

A member gives ``[n, C]`` scores. Two classes have one column of log-odds, more have logits, and a number has itself.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from torch import Tensor

from nodelight.estimators.trees import BoostedTrees
from nodelight.linalg.tensors import as_arrays, as_tensors

BINS, MAX_BINNED_ROWS = 64, 50_000
TREES = {"max_leaf_nodes": 12, "max_features": 0.3, "l2_regularization": 10.0, "min_samples_leaf": 30}
BOOSTING = {"max_iter": 400, "learning_rate": 0.05, "n_iter_no_change": 15, "tol": 1e-5}
FAST_BOOSTING = {"max_iter": 150, "learning_rate": 0.15, "n_iter_no_change": 8, "tol": 1e-4}
MANY_EXAMPLES = 30_000
"""With more than these, boosting is fast, and with twice as many a linear model learns from a part."""
SCREENING_TREES, MAX_SCREENED_ROWS = 60, 30_000
LINEAR_RANGE, LINEAR_PENALTY = 4, 300.0
"""A linear model reads features within this many deviations, and its weights shrink as if by so many blank examples."""
ABSENT = -20.0
"""The logit of a class that a fit never saw."""


class Sample(NamedTuple):
    """Examples to fit to.

    Args:
        y: Class indices or numbers, ``[n]``.
        weight: How much each counts, ``[n]``.
        num_classes: 0 for a number.
    """

    x: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    num_classes: int

    def rows(self, chosen: np.ndarray) -> "Sample":
        return Sample(self.x[chosen], self.y[chosen], self.weight[chosen], self.num_classes)


def bin_edges(x: np.ndarray) -> Tensor:
    """Return the quantiles of each feature's values, ``[F, BINS - 2]``. Exact zeros are blanks, and do not count."""
    shares = np.linspace(0, 1, BINS)[1:-1]
    columns = (column[column != 0] for column in x[:: -(-len(x) // MAX_BINNED_ROWS)].T)
    edges = [np.quantile(column, shares, method="lower") if len(column) else 0 * shares for column in columns]
    return torch.from_numpy(np.array(edges, np.float32))


def binned(x: np.ndarray, edges: Tensor) -> np.ndarray:
    """Return each value's bin, with NaN for a blank. Binned once, the columns need no sorting in any later fit."""
    columns = torch.from_numpy(np.ascontiguousarray(x.T))
    return torch.searchsorted(edges, columns).float().masked_fill_(columns == 0, torch.nan).T.numpy()


def most_useful(sample: Sample, count: int, seed: int) -> np.ndarray:
    """Return the ``count`` binned features, ascending, from which a quick forest gains most."""
    if sample.x.shape[1] <= count:
        return np.arange(sample.x.shape[1])
    chances = sample.weight / sample.weight.sum()
    size = min(len(chances), MAX_SCREENED_ROWS // max(1, sample.num_classes - 1))
    if size < len(chances):
        sample = sample.rows(np.random.default_rng(seed).choice(len(chances), size, p=chances))
        sample = sample._replace(weight=np.ones(size))
    model = _booster(sample, seed, max_iter=SCREENING_TREES, early_stopping=False)
    model.fit(_with_no_empty_column(sample.x), sample.y, sample.weight)
    splits = np.concatenate([tree.nodes[tree.nodes["is_leaf"] == 0] for trees in model._predictors for tree in trees])
    gains = np.bincount(splits["feature_idx"], splits["gain"], sample.x.shape[1])
    return np.sort(np.argsort(-gains, kind="stable")[:count])


def fit_trees(shown: Sample, hidden: Sample, seed: int) -> dict[str, Tensor]:
    """Boost trees on binned features until they stop helping on the hidden examples, and return their state."""
    if shown.num_classes:
        hidden = hidden.rows(np.isin(hidden.y, shown.y))
    is_large = len(shown.y) * max(1, shown.num_classes - 1) > MANY_EXAMPLES
    settings = FAST_BOOSTING if is_large else BOOSTING
    model = _booster(shown, seed, early_stopping=bool(len(hidden.y)), **settings)
    held = {"X_val": hidden.x, "y_val": hidden.y, "sample_weight_val": hidden.weight} if len(hidden.y) else {}
    model.fit(_with_no_empty_column(shown.x), shown.y, shown.weight, **held)
    return as_tensors(BoostedTrees.from_sklearn(model).state())


def tree_scores(state: dict[str, Tensor], bins: np.ndarray, num_classes: int) -> np.ndarray:
    trees = BoostedTrees(**as_arrays(state))
    return trees(bins) if num_classes <= 2 else np.log(trees.probabilities(bins, num_classes).clip(np.exp(ABSENT)))


def fit_linear(sample: Sample) -> Tensor:
    """Return the weights of a penalised linear model, with its biases as the last row, ``[F + 1, C]``."""
    sample = sample.rows(np.arange(0, len(sample.y), 1 + len(sample.y) // (2 * MANY_EXAMPLES)))
    x = sample.x.clip(-LINEAR_RANGE, LINEAR_RANGE).astype(np.float64)
    if not sample.num_classes:
        ridge = Ridge(LINEAR_PENALTY).fit(x, sample.y, sample.weight)
        return torch.from_numpy(np.append(ridge.coef_, ridge.intercept_)[:, None])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = LogisticRegression(C=4 / LINEAR_PENALTY).fit(x, sample.y, sample.weight)
    found = np.vstack([model.coef_.T, model.intercept_])
    if sample.num_classes == 2:
        return torch.from_numpy(found)
    weights = np.zeros((len(found), sample.num_classes))
    weights[-1] = ABSENT
    weights[:, model.classes_] = found if len(model.classes_) > 2 else np.hstack([-found, found]) / 2
    return torch.from_numpy(weights)


def fit_rates(sample: Sample) -> Tensor:
    """Return the weights, none below 0, by which a target's own past rates add up to its next, ``[K + 1, 1]``."""
    model = LinearRegression(fit_intercept=False, positive=True).fit(
        sample.x.astype(np.float64), sample.y, sample.weight
    )
    return torch.from_numpy(np.append(model.coef_, 0)[:, None])


def linear_scores(weights: Tensor, x: np.ndarray) -> np.ndarray:
    return x.clip(-LINEAR_RANGE, LINEAR_RANGE) @ weights[:-1].numpy() + weights[-1].numpy()


def _booster(
    sample: Sample, seed: int, **settings: Any
) -> HistGradientBoostingClassifier | HistGradientBoostingRegressor:
    kind = HistGradientBoostingClassifier if sample.num_classes else HistGradientBoostingRegressor
    leaf = int(np.clip(len(sample.y) // 10, 2, TREES["min_samples_leaf"]))
    return kind(**TREES | settings | {"min_samples_leaf": leaf}, max_bins=BINS, random_state=seed % 2**32)


def _with_no_empty_column(bins: np.ndarray) -> np.ndarray:
    """scikit-learn refuses a column of nothing but NaN."""
    empty = np.isnan(bins).all(0)
    return np.where(empty, 0, bins) if empty.any() else bins
