import io

import numpy as np
import pytest
import torch
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from nodelight.estimators.trees import BoostedTrees
from nodelight.linalg.tensors import as_arrays, as_tensors


def table(rows, seed):
    """Four columns with gaps, and a number that depends on three of them and on where one has its gaps."""
    draws = torch.Generator().manual_seed(seed)
    x = torch.randn(rows, 4, generator=draws)
    y = x[:, 0] * x[:, 1] + x[:, 2]
    x[torch.rand(rows, 4, generator=draws) < 0.1] = torch.nan
    return x.numpy(), (y + 2 * x[:, 3].isnan()).numpy(), torch.rand(rows, generator=draws).numpy()


@pytest.mark.parametrize("cuts", [None, [0.0], [-1.0, 0.0, 1.0]], ids=["numbers", "two classes", "four classes"])
def test_fit_equals_scikit_learn_with_weights_and_gaps(cuts):
    x, y, weight = table(250, 0)  # So few rows that each value has a bin of its own, on both sides.
    new = table(3000, 1)[0]
    new[0], new[1] = torch.inf, -torch.inf
    settings = {"max_iter": 15, "min_samples_leaf": 5}
    if cuts is None:
        expected = HistGradientBoostingRegressor(**settings).fit(x, y, weight).predict(new)
        found = BoostedTrees.fit(x, y, "regression", weight, **settings)(new)[:, 0]
    else:
        y = np.searchsorted(cuts, y)
        expected = HistGradientBoostingClassifier(**settings).fit(x, y, weight).predict_proba(new)
        found = BoostedTrees.fit(x, y, "classification", weight, **settings).probabilities(new, len(cuts) + 1)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_values_that_are_one_float_apart_stay_apart():
    low = np.nextafter(np.float32(1), np.float32(2))
    x = np.tile([low, np.nextafter(low, np.float32(2))], 30)[:, None]
    y = np.tile([0.0, 1.0], 30)
    copied = BoostedTrees.from_sklearn(HistGradientBoostingRegressor(max_iter=1, learning_rate=1).fit(x, y))
    for trees in (copied, BoostedTrees.fit(x, y, "regression", max_iter=1, learning_rate=1)):
        assert trees(x[:2])[:, 0].tolist() == pytest.approx([0, 1])


def test_many_values_share_bins_and_fit_as_well():
    (x, y, _), (new, truth, _) = table(3000, 0), table(1000, 1)
    ours = BoostedTrees.fit(x, y, "regression", max_iter=30)(new)[:, 0]
    theirs = HistGradientBoostingRegressor(max_iter=30).fit(x, y).predict(new)
    assert np.square(ours - truth).mean() < 1.05 * np.square(theirs - truth).mean()


def test_state_loads_without_pickle():
    x, y, _ = table(200, 0)
    trees, file = BoostedTrees.fit(x, y, "regression", max_iter=3), io.BytesIO()
    torch.save(as_tensors(trees.state()), file)
    file.seek(0)
    assert np.array_equal(BoostedTrees(**as_arrays(torch.load(file, weights_only=True)))(x), trees(x))


@pytest.mark.parametrize(
    ("y", "expected"), [([2, 2, 2, 2], [0, 0, 1, 0]), ([1, 3, 3, 3], [0, 0.25, 0, 0.75])], ids=["one", "two"]
)
def test_with_nothing_to_split_on_the_seen_classes_get_their_shares(y, expected):
    x = np.tile([np.nan, 1.0], (4, 1))
    trees = BoostedTrees.fit(x, np.array(y), "classification", max_iter=2)
    assert trees.probabilities(x, 4)[0].tolist() == pytest.approx(expected, abs=1e-6)
    assert trees.probabilities(x[:0], 4).shape == (0, 4)
