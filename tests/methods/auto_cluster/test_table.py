"""A table with no edges."""

import numpy as np
import pandas as pd
import pytest

import nodelight as nl
from tests.helpers import fit
from tests.methods.auto_cluster.graphs import ami

CENTERS = 8 * np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


def table(points):
    return nl.Files(nodes=pd.DataFrame(points).add_prefix("x"))


def test_rows_are_clustered_and_new_rows_are_placed_whatever_their_numbers():
    random, block = np.random.default_rng(0), np.arange(400) % 4
    result = fit(nl.AutoCluster(), table(CENTERS[block] + random.normal(size=(400, 2))))
    assert ami(result, block) > 0.98 and result.info["details"]["has_structure"]
    new = result.predict(table(CENTERS[[3, 1, 0]] + random.normal(size=(3, 2)))).predictions
    assert new["cluster"].tolist() == result.predictions["cluster"][[3, 1, 0]].tolist()


@pytest.mark.parametrize("width", [2, 12])
def test_one_cloud_has_no_structure_however_its_columns_correlate(width):
    random = np.random.default_rng(1)
    result = fit(nl.AutoCluster(), table(random.normal(size=(400, width)) @ random.normal(size=(width, width))))
    assert not result.info["details"]["has_structure"] and result.predictions["confidence"].max() <= 0.5
