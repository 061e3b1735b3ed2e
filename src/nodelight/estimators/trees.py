"""Gradient-boosted trees that scikit-learn fits, and that are then kept and evaluated as plain arrays on the CPU."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from nodelight.estimators.deadline import Deadline
from nodelight.linalg.threads import library_threads

MAX_BINS, BINNING_ROWS, MAX_LEAVES = 255, 20_000, 256
FIRST_ROUNDS = (10, 25, 50, 100, 200)
"""Under a time limit, trees come in growing rounds, so that it can be checked."""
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
        held_out: tuple[np.ndarray, np.ndarray] | None = None,
        deadline: Deadline | None = None,
        **settings: Any,
    ) -> BoostedTrees:
        """Fit trees to rows ``x``, ``[N, F]``, and class indices or numbers ``y``, ``[N]``.

        Args:
            weight: How much each row counts.
            held_out: More rows and their answers. Trees are then added until they stop helping on those.
            deadline: When to stop adding trees.
            settings: For scikit-learn's HistGradientBoosting. A regression's loss must predict on the scale of ``y``.
        """
        from nodelight.estimators.boosters import Classifier, Regressor

        sample = np.asarray(x[np.random.default_rng(seed).permutation(len(x))[:BINNING_ROWS]], np.float32)
        edges = np.stack([_bin_edges(column) for column in np.sort(np.ascontiguousarray(sample.T))])
        model = (Classifier if task == "classification" else Regressor)(
            early_stopping=held_out is not None, random_state=seed % 2**32, warm_start=True, **settings
        )
        bins, most = _bins(x, edges), model.max_iter
        judges = {} if held_out is None else {"X_val": _bins(held_out[0], edges), "y_val": held_out[1]}
        for count in (*FIRST_ROUNDS, most) if deadline and deadline.end else (most,):
            with library_threads(1):
                model.set_params(max_iter=min(count, most)).fit(bins, y, weight, **judges)
            if model.n_iter_ < count or (deadline and deadline.has_passed):
                break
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
        from nodelight.estimators.tree_kernels import add_leaves

        parts = x, self.feature, self.threshold, self.missing_left, self.children, self.value
        types = np.float32, np.int32, np.float32, bool, np.int16, float
        outputs = np.tile(self.baseline.astype(float), (len(x), 1))
        add_leaves(*(np.require(part, dtype, ["C", "W"]) for part, dtype in zip(parts, types)), outputs)
        return outputs.astype(np.float32)

    def probabilities(self, x: np.ndarray, num_classes: int) -> np.ndarray:
        """The probability of each class, ``[N, num_classes]``. A class that training never saw gets 0."""
        logits = self(x)
        if logits.shape[1] == 1:
            logits = np.hstack([0 * logits, logits])[:, : len(self.classes)]
        odds, shares = np.exp(logits - logits.max(1, keepdims=True)), np.zeros((len(x), num_classes), np.float32)
        shares[:, self.classes] = odds / odds.sum(1, keepdims=True)
        return shares


def _bin_edges(ascending: np.ndarray) -> np.ndarray:
    """The upper ends of ``MAX_BINS`` bins of like size. They lie midway between values; unused ones are infinite."""
    values = ascending[~np.isnan(ascending)].astype(np.float64).clip(-FLOAT_MAX, FLOAT_MAX)
    distinct = values[np.diff(values, prepend=-np.inf) > 0]
    middles, edges = (distinct[:-1] + distinct[1:]) / 2, np.full(MAX_BINS, np.inf)
    if len(distinct) > MAX_BINS:
        quantiles = values[np.arange(1, MAX_BINS) * len(values) // MAX_BINS]
        middles = middles[np.unique(distinct.searchsorted(quantiles).clip(max=len(middles) - 1))]
    edges[: len(middles)] = middles
    return _round_down(edges)


def _bins(x: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The bin of each value, ``[N, F]``."""
    from nodelight.estimators.tree_kernels import put_in_bins

    bins = np.empty(x.shape[::-1], np.uint8)
    put_in_bins(np.require(x, np.float32, ["C", "W"]), edges, bins)
    return bins.T


def _round_down(thresholds: np.ndarray) -> np.ndarray:
    """The float32 thresholds that divide float32 values exactly as these float64 ones do."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
