"""Average precision and suspect labels, worked by hand."""

import pytest
import torch

from nodelight.tasks.class_metrics import class_scores
from tests.helpers import close


@pytest.mark.parametrize("rare", [0, 1])
def test_average_precision_is_that_of_the_rarer_class(rare):
    """Its two nodes rank first and third, for precisions of 1 and 2/3."""
    chance, is_rare = torch.tensor([0.9, 0.8, 0.7, 0.2, 0.1]), torch.tensor([1, 0, 1, 0, 0])
    probabilities = torch.stack([1 - chance, chance], dim=1)
    scores = class_scores(probabilities, is_rare) if rare else class_scores(probabilities.flip(1), 1 - is_rare)
    close(scores["ap"], 5 / 6)
