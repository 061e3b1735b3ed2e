"""Columns that give the answer away, but only where it is known already."""

import numpy as np
import scipy.sparse
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.tree import DecisionTreeRegressor

from nodelight.graph.features import sparse
from nodelight.io.tables.cells import Cells
from nodelight.io.tables.columns import Encoding
from nodelight.linalg.randomness import sample_rows
from nodelight.tasks.class_metrics import as_flags
from nodelight.tasks.dataset import Dataset

MAX_FILLED = 0.2
"""A leak is filled on at most this share as many of the unknown rows as of the training rows, in proportion."""
MIN_MISSED = 3
"""At the training rows' rate, at least this many unknown rows would have been filled."""
MIN_EXPLAINED = 0.6
MAX_ROWS, MIN_ROWS, MAX_CLASSES = 3_000, 6, 100


def find_leaks(dataset: Dataset, known: np.ndarray) -> list[str]:
    """Return the columns that nearly determine the training answers, and are blank on the rows that have no answer.

    Such a column was filled in with the answer, or from it. It makes every score look perfect, and is of no help on
    the rows that the user wants answered. Those in ``--data.use`` are never counted.

    Args:
        known: Which nodes have an answer, ``[N]``.
    """
    attributes, train = dataset.source.nodes.attributes, dataset.parts["train"].numpy()
    if attributes is None or not dataset.source.nodes.rules.finds_leaks or len(train) < MIN_ROWS:
        return []
    unknown, leaks = ~known & ~attributes.table.added, []
    for name, kind, features in dataset.graph.columns if unknown.any() else ():
        if kind == "matrix" or name in attributes.wanted:
            continue
        cells = Cells(attributes.table, name)
        filled = ~cells.missing[cells.codes]
        expected = filled[train].mean() * unknown.sum()
        is_missed = expected >= MIN_MISSED and filled[unknown].sum() <= MAX_FILLED * expected
        if is_missed and _explained(dataset, features, filled) >= MIN_EXPLAINED:
            leaks.append(name)
    return leaks


def without_leaks(encoding: Encoding, leaks: list[str]) -> Encoding:
    """Return the encoding with those columns left out. Whether the rest are stored sparsely is decided afresh."""
    why = "it leaks the answer, which it nearly determines, and is blank where that is unknown (--data.use keeps it)"
    columns = [
        {"name": column["name"], "kind": "unused", "why": why} if column["name"] in leaks else column
        for column in encoding["columns"]
    ]
    return {key: value for key, value in encoding.items() if key != "sparse"} | {"columns": columns}


def _explained(dataset: Dataset, features: slice, filled: np.ndarray) -> float:
    """Return the share of the training answers' variance that a tree on one column explains, out of fold."""
    graph, train = dataset.graph, dataset.parts["train"]
    assert graph.y is not None
    rows = train[sample_rows(len(train), MAX_ROWS, 0, train.device)]
    x = scipy.sparse.hstack([sparse(graph.features[rows]).to_scipy()[:, features], filled[rows.numpy(), None]], "csr")
    x = scipy.sparse.csr_array((x.data, x.indices.astype(np.int32), x.indptr.astype(np.int32)), x.shape)
    y = graph.y[rows].numpy()
    if graph.num_classes:
        flags = as_flags(y, graph.num_classes)
        y = flags[:, np.argsort(-flags.sum(0), kind="stable")[:MAX_CLASSES]].astype(float)
    else:
        y = np.searchsorted(np.sort(y), y).astype(float)  # Ranks keep a long tail from deciding everything.
    tree = DecisionTreeRegressor(min_samples_leaf=1 + len(y) // 300, random_state=0)
    guesses = cross_val_predict(tree, x, y, cv=KFold(5, shuffle=True, random_state=0)).reshape(y.shape)
    return 1 - np.square(guesses - y).sum() / max(np.square(y - y.mean(0)).sum(), 1e-12)
