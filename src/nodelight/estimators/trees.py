"""Gradient-boosted trees that scikit-learn fits, and that are then kept and evaluated as plain arrays on the CPU."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

MAX_BINS, BINNING_ROWS, MAX_LEAVES = 255, 50_000, 256
BLOCK_ELEMENTS = 2**15
FLOAT_MAX = float(np.finfo(np.float32).max)


@dataclass(frozen=True, eq=False)
class BoostedTrees:
    """A sum of T trees, each padded to S splits (Friedman 2001, "Greedy function approximation").

    ``BoostedTrees(**trees.state())`` restores a model, so a checkpoint needs no pickle and outlives the version of
    scikit-learn that fitted it. Features are compared as float32, and NaN means missing.

    Args:
        feature: The column that each split tests, ``[T, S]``. Split 0 is the root.
        threshold: A row goes left if its value is at most this, ``[T, S]``.
        missing_left: Whether a missing value goes left, ``[T, S]``.
        children: Left and right, ``[T, S, 2]``: a later split, or S plus the number of a leaf.
        value: Of each leaf, ``[T, S + 1]``. Of K outputs, tree t adds to output ``t % K``.
        baseline: What each output starts from, ``[K]``.
        classes: The classes seen in training, ascending. It is empty for regression.

    Example:
        >>> x = np.arange(100.0)[:, None]
        >>> trees = BoostedTrees.fit(x, x[:, 0] >= 50, "classification", max_iter=10)
        >>> trees.probabilities(np.array([[3.0], [80.0]]), num_classes=2).argmax(1)
        array([0, 1])
    """

    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    children: np.ndarray
    value: np.ndarray
    baseline: np.ndarray
    classes: np.ndarray

    @classmethod
    def fit(
        cls,
        x: np.ndarray,
        y: np.ndarray,
        task: Literal["classification", "regression"],
        weight: np.ndarray | None = None,
        seed: int = 0,
        **settings: Any,
    ) -> BoostedTrees:
        """Fit trees to rows ``x``, ``[N, F]``, and class indices or numbers ``y``, ``[N]``.

        ``weight`` says how much each row counts. ``settings`` go to scikit-learn's HistGradientBoosting estimator,
        whose early stopping is off unless they turn it on. A regression's loss must predict on the scale of ``y``.
        """
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        rows = np.asarray(x, np.float32)
        # With sample weights, scikit-learn sorts each column once for every bin. Columns that come binned skip that.
        sample = rows[np.random.default_rng(seed).permutation(len(rows))[:BINNING_ROWS]]
        edges = np.stack([_bin_edges(column) for column in sample.T])
        bins = np.stack([_bins(column, upper) for column, upper in zip(rows.T, edges)], axis=1)
        estimator = HistGradientBoostingClassifier if task == "classification" else HistGradientBoostingRegressor
        model = estimator(**{"early_stopping": False, "random_state": seed % 2**32} | settings)
        model.fit(bins, y, sample_weight=weight)
        trees = cls.from_sklearn(model)
        last_left_bin = trees.threshold.clip(max=MAX_BINS - 1).astype(int)
        return replace(trees, threshold=edges[trees.feature, last_left_bin])

    @classmethod
    def from_sklearn(cls, model: Any) -> BoostedTrees:
        """Copy the trees of a fitted estimator that has no categorical features and at most 256 leaves a tree."""
        trees = [predictor.nodes for predictors in model._predictors for predictor in predictors]
        size = max(1, max(len(nodes) // 2 for nodes in trees))
        if size >= MAX_LEAVES or any(nodes["is_categorical"].any() for nodes in trees):
            raise ValueError(f"Only trees on numbers, with at most {MAX_LEAVES} leaves, can be stored.")
        feature, missing_left = np.zeros((len(trees), size), np.int32), np.zeros((len(trees), size), bool)
        threshold, value = np.zeros((len(trees), size)), np.zeros((len(trees), size + 1))
        children = np.full((len(trees), size, 2), size, np.int16)  # Padding leads to the first leaf.
        for tree, nodes in enumerate(trees):
            is_leaf = nodes["is_leaf"].astype(bool)
            number = np.where(is_leaf, size + is_leaf.cumsum(), (~is_leaf).cumsum()) - 1
            splits = nodes[~is_leaf]
            used = tree, slice(len(splits))
            feature[used], threshold[used] = splits["feature_idx"], splits["num_threshold"]
            missing_left[used] = splits["missing_go_to_left"]
            children[used] = np.stack([number[splits["left"]], number[splits["right"]]], axis=1)
            value[tree, : len(splits) + 1] = nodes["value"][is_leaf]
        baseline, classes = model._baseline_prediction.ravel(), np.array(getattr(model, "classes_", []), np.int64)
        return cls(feature, _round_down(threshold), missing_left, children, value, baseline, classes)

    def state(self) -> dict[str, np.ndarray]:
        """The arrays to save, by the names that the constructor takes."""
        return dict(vars(self))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """The raw outputs for rows ``x``, ``[N, K]``: the number, or the log-odds or logits."""
        rows, baseline = np.asarray(x, np.float32), self.baseline
        value = self.value
        first_leaf = np.arange(len(value))[:, None] * value.shape[1]
        outputs, step = np.empty((len(rows), len(baseline))), max(64, BLOCK_ELEMENTS // len(value))
        for start in range(0, len(rows), step):
            values = value.take(first_leaf + self._leaves(rows[start : start + step]))  # [T, B]
            outputs[start : start + step] = baseline + values.reshape(-1, len(baseline), values.shape[1]).sum(0).T
        return outputs.astype(np.float32)

    def probabilities(self, x: np.ndarray, num_classes: int) -> np.ndarray:
        """The probability of each class, ``[N, num_classes]``. A class that training never saw gets 0."""
        logits = self(x)
        if logits.shape[1] == 1:
            logits = np.hstack([0 * logits, logits])[:, : len(self.classes)]
        odds, shares = np.exp(logits - logits.max(1, keepdims=True)), np.zeros((len(x), num_classes), np.float32)
        shares[:, self.classes] = odds / odds.sum(1, keepdims=True)
        return shares

    def _leaves(self, rows: np.ndarray) -> np.ndarray:
        """The leaf that each row reaches in each tree, ``[T, B]``.

        Every split is tested, from the last to the root, and passes up the leaf that its chosen child leads to. That
        is more arithmetic than walking down, but it is all on whole vectors, which makes it faster.
        """
        feature, threshold, missing_left, children = self.feature, self.threshold, self.missing_left, self.children
        # NaN fails every test and so goes right. Splits that send it left read a copy in which it is minus infinity.
        columns = np.ascontiguousarray(np.hstack([rows, np.where(np.isnan(rows), -np.inf, rows)]).T)
        column = feature + rows.shape[1] * missing_left
        trees, size = np.arange(len(feature)), feature.shape[1]
        leaf = np.empty((2 * size + 1, len(trees), len(rows)), np.uint8)
        leaf[size:] = np.arange(size + 1)[:, None, None]
        for split in reversed(range(size)):
            goes_left = columns[column[:, split]] <= threshold[:, split, None]
            left, right = leaf[children[:, split, 0], trees], leaf[children[:, split, 1], trees]
            leaf[split] = right + (left - right) * goes_left.view(np.uint8)
        return leaf[0]


def _bin_edges(column: np.ndarray) -> np.ndarray:
    """The upper ends of ``MAX_BINS`` bins of like size. They lie midway between values; unused ones are infinite."""
    values = np.sort(column[~np.isnan(column)]).astype(np.float64).clip(-FLOAT_MAX, FLOAT_MAX)
    distinct = np.unique(values)
    middles = (distinct[:-1] + distinct[1:]) / 2
    if len(distinct) > MAX_BINS:
        quantiles = values[np.arange(1, MAX_BINS) * len(values) // MAX_BINS]
        middles = middles[np.unique(distinct.searchsorted(quantiles).clip(max=len(middles) - 1))]
    return _round_down(np.pad(middles, (0, MAX_BINS - len(middles)), constant_values=np.inf))


def _bins(column: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The bin of each value, with NaN kept. A column of nothing but NaN, which scikit-learn refuses, becomes zeros."""
    missing = np.isnan(column)
    return np.zeros(len(column)) if missing.all() else np.where(missing, np.nan, edges.searchsorted(column))


def _round_down(thresholds: np.ndarray) -> np.ndarray:
    """The float32 thresholds that divide float32 values exactly as these float64 ones do."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
