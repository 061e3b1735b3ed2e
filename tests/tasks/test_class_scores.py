"""Average precision and suspect labels, worked by hand."""

import numpy as np
import pytest
import torch
from sklearn import metrics as sk

from nodelight.tasks.class_metrics import class_scores
from tests.helpers import close


@pytest.mark.parametrize("rare", [0, 1])
def test_average_precision_is_that_of_the_rarer_class(rare):
    """Its two nodes rank first and third, for precisions of 1 and 2/3."""
    chance, is_rare = torch.tensor([0.9, 0.8, 0.7, 0.2, 0.1]), torch.tensor([1, 0, 1, 0, 0])
    probabilities = torch.stack([1 - chance, chance], dim=1)
    scores = class_scores(probabilities, is_rare) if rare else class_scores(probabilities.flip(1), 1 - is_rare)
    close(scores["ap"], 5 / 6)


@pytest.mark.parametrize("levels", [1, 3, 1000])
def test_ranking_scores_equal_scikit_learns_however_many_ties_there_are(levels):
    draws = np.random.default_rng(levels)
    chances, y = draws.integers(levels, size=(200, 5)) / levels, draws.integers(5, size=200)
    scores = class_scores(torch.from_numpy(chances), torch.from_numpy(y))
    assert scores["auc"] == pytest.approx(sk.roc_auc_score(np.eye(5)[y], chances))
    assert scores["ap"] == pytest.approx(sk.average_precision_score(np.eye(5)[y], chances))
