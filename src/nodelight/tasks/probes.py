"""Linear probes: a logistic regression on a frozen embedding, trained on some nodes and tested on the rest."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from threadpoolctl import threadpool_limits
from torch import Tensor

from nodelight.graph.features import unit_rows
from nodelight.io.splits import stratified_ranks
from nodelight.linalg.randomness import mix_seed

SHARES = (0.1, 0.3, 0.5)
INVERSE_PENALTIES = (0.1, 1.0, 10.0, 100.0)
FOLDS = 3
MIN_NODES, MAX_NODES, MAX_CLASSES = 50, 10_000, 200


def probe_scores(embedding: Tensor, y: Tensor, seed: int) -> dict[str, float]:
    """Accuracy and macro-F1 with 10%, 30% and 50% of each class known. Empty if there are too few labels to tell."""
    # With the plain seed, these draws would repeat those of a graph that was generated from the same seed.
    seed = mix_seed(seed)
    nodes = np.random.default_rng(seed).permutation(np.flatnonzero(y.numpy() >= 0))[:MAX_NODES]
    points, labels = unit_rows(embedding[nodes]).numpy(), y.numpy()[nodes]
    if len(nodes) < MIN_NODES or not 2 <= len(set(labels)) <= min(MAX_CLASSES, len(nodes) // 4):
        return {}
    ranks, sizes = stratified_ranks(labels, seed)
    scores = {}
    # The problems are so small that BLAS threads slow them down.
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        for share in SHARES:
            known = ranks < np.maximum(1, np.round(share * sizes))
            guess = _fit(points[known], labels[known], ranks[known]).predict(points[~known])
            scores[f"acc_{share * 100:.0f}"] = float((guess == labels[~known]).mean())
            scores[f"f1_{share * 100:.0f}"] = float(f1_score(labels[~known], guess, average="macro"))
    return scores


def _fit(points: np.ndarray, labels: np.ndarray, ranks: np.ndarray) -> LogisticRegression:
    """Choose the penalty by cross-validation. The first node of each class always trains, so no fold lacks a class."""
    hits = np.zeros(len(INVERSE_PENALTIES))
    for fold in range(FOLDS):
        held = (ranks % FOLDS == fold) & (ranks > 0)
        model = LogisticRegression(warm_start=True)
        for index, penalty in enumerate(INVERSE_PENALTIES if held.any() else ()):
            model.set_params(C=penalty).fit(points[~held], labels[~held])
            hits[index] += (model.predict(points[held]) == labels[held]).sum()
    return LogisticRegression(C=INVERSE_PENALTIES[hits.argmax()]).fit(points, labels)
