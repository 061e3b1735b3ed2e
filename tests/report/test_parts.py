import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial import KDTree

from nodelight.graph.forces import spread
from nodelight.graph.layout import layout
from nodelight.report import charts, similarity, words
from nodelight.report.colours import PALETTE, distances
from nodelight.report.groupings import column_groupings, ranges
from nodelight.report.tasks.base import Approach, Comparison, Measure


def blobs(count, width, groups):
    draws, group = torch.Generator().manual_seed(0), torch.arange(count) % groups
    return torch.randn(count, width, generator=draws) + 3 * torch.randn(groups, width, generator=draws)[group], group


def test_a_layout_keeps_groups_together():
    points, group = blobs(400, 60, 10)
    places = layout(points).numpy()
    assert (group[KDTree(places).query(places, 2)[1][:, 1]] == group).all()


@pytest.mark.parametrize(
    "points", [torch.ones(2, 1), torch.zeros(5, 3), torch.ones(50, 4)], ids=["two", "zero", "equal"]
)
def test_a_layout_of_degenerate_points_is_finite(points):
    assert layout(points).isfinite().all() and layout(points).shape == (len(points), 2)


def test_spreading_parts_a_pile_of_dots():
    places = spread(np.repeat([[0.0, 0.0], [1.0, 1.0]], 300, axis=0))
    assert KDTree(places).query(places, 2)[0][:, 1].min() > 0.7


def test_the_rough_search_finds_most_of_the_nearest_and_keeps_to_a_kind(monkeypatch):
    points, kinds = blobs(1501, 16, 5)[0], np.arange(1501) % 2
    exact = similarity.similar_nodes(points, kinds, 0).to_dense()
    monkeypatch.setattr(similarity, "EXACT_NODES", 100)
    rough = similarity.similar_nodes(points, kinds, 0)
    assert (kinds[rough.row] == kinds[rough.col]).all() and (rough.row != rough.col).all() and rough.values.max() <= 1
    assert ((rough.to_dense() > 0) & (exact > 0)).sum() > 0.9 * (exact > 0).sum()


def test_no_two_colours_are_twins():
    assert distances(["#000000", "#ffffff"])[0, 1] == pytest.approx(1, abs=1e-3)
    assert np.sort(distances(PALETTE))[:, 1].min() > 0.08


def test_shares_never_round_to_all_or_none():
    shares = [0, 1e-6, 0.004, 0.5, 0.996, 0.99999, 1]
    assert list(map(words.percent, shares)) == ["0%", "<0.1%", "0.4%", "50%", "99.6%", ">99.9%", "100%"]


def test_ranges_name_the_values_that_they_hold():
    grouping = ranges("key", "Name", np.array([1, 1, 1, 1, 2, 5, np.nan, 9000]), cuts=[2, 7])
    assert grouping.titles == ["1", "2 to 5", "9,000"] and grouping.codes.tolist() == [0, 0, 0, 0, 1, 1, -1, 2]


def test_only_numbers_and_categories_colour_the_map():
    columns = {
        "size": map(str, range(40)),
        "city": ["Oslo", "", "Lima", "Oslo"] * 10,
        "email": map("{}@x".format, range(40)),
    }
    size, city = column_groupings({name: pd.Series(list(cells), dtype="str") for name, cells in columns.items()})
    assert (size.titles[0], city.titles, city.sizes.tolist()) == ("0 to 5", ["Oslo", "Lima"], [20, 10])


def test_a_curve_ends_at_its_last_value_and_has_a_title_in_words():
    history = {"epoch": range(5), "phase": "train", "train/loss": [4, 2, 1, np.nan, np.nan], "val/acc": [0.5] * 5}
    stopped, whole = charts.curves(pd.DataFrame(history))
    assert (stopped.title, stopped.last, whole.title) == ("Training loss", "1", "Validation accuracy")
    assert stopped.points.split()[-1].startswith("50,") and len(whole.points.split()) == 5


@pytest.mark.parametrize(
    ("own", "higher_is_better", "tone"),
    [(3, True, "good"), (3, False, "poor"), (1.5, True, "poor"), (0.5, False, "good"), (2, True, "plain")],
)
def test_a_comparison_is_with_the_best_alternative(own, higher_is_better, tone):
    approaches = [Approach(str(value), "", {"score": value}) for value in (own, 1, 2)]
    assert Comparison({"score": Measure("", "", str, higher_is_better)}, approaches).verdict().tone == tone
