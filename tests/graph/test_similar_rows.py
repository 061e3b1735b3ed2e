"""Linking the rows of a table."""

import pytest
import torch

from nodelight.graph.similar_rows import similar_rows
from nodelight.linalg.csr import Csr


def test_few_numbers_are_compared_by_distance():
    adj = similar_rows(torch.tensor([[0.0], [1.0], [10.0], [12.0]]), count=1)
    assert adj.to_dense().tolist() == [[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]]


@pytest.mark.parametrize("form", [torch.clone, Csr.from_dense])
@pytest.mark.parametrize("width", [12, 90])
def test_rows_link_within_their_group_and_a_blank_one_stays_alone(form, width):
    group = torch.arange(60) % 3
    x = torch.rand(60, width, generator=torch.Generator().manual_seed(0)) * (torch.arange(width) % 3 == group[:, None])
    x[0] = 0
    adj = similar_rows(form(x), count=4)
    assert group[adj.row].equal(group[adj.col]) and adj.counts[0] == 0 and adj.counts[1:].min() >= 4
