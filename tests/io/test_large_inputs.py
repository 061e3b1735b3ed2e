"""The short cuts that large graphs need give what the plain ways do."""

import hashlib
import sys

import numpy as np
import pandas as pd
import psutil
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

import nodelight as nl
from nodelight.io import directory
from nodelight.io.components import Components
from nodelight.io.formats.matrices import read_matrix
from nodelight.io.tables.table import as_text
from tests.helpers import seeds


@given(seeds, st.integers(0, 120))
def test_components_agree_with_scipy(seed, num_edges):
    source, target = np.random.default_rng(seed).integers(80, size=(2, num_edges))
    adj = scipy.sparse.coo_array((np.ones(num_edges), (source, target)), (80, 80)).tocsr()
    number, component = connected_components(adj, directed=False)
    assert Components.of(adj + adj.T) == (number, np.bincount(component).max())


@given(seeds, st.integers(0, 60), st.booleans())
def test_rows_without_weights_add_up_as_rows_of_weight_one_do(seed, num_edges, directed):
    source, step = np.random.default_rng(seed).integers(1, 9, size=(2, num_edges))
    plain, weighted = (
        nl.EdgeTable(10, source, (source + step) % 9, weight, directed=directed).adjacency
        for weight in (None, np.ones(num_edges))
    )
    for part in ("data", "indices", "indptr"):
        assert getattr(plain, part).tolist() == getattr(weighted, part).tolist()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_are_spelled_as_pandas_spells_them(dtype):
    random = np.random.default_rng(0)
    spread = random.normal(size=3000) * 10.0 ** random.integers(-9, 18, 3000)
    halves = random.integers(2**22, size=3000) / 8  # The shortest spelling of these is a tie.
    cells = pd.Series(np.r_[spread, halves, np.nan, -np.inf, 0.0, -0.0, 1e-4, 1e6].astype(dtype), name="x")
    pd.testing.assert_series_equal(as_text(cells), cells.astype("str"))


def test_the_fingerprint_keeps_its_bytes():
    nodes = pd.DataFrame({"id": ["a", "é", "c"], "size": [1.5, None, 2.0], "city": ["Oslo", "", "Lima"]})
    x = np.arange(6, dtype=np.float32).reshape(3, 2)
    tables = nl.Files(pd.DataFrame({"source": ["a"], "target": ["é"]}), nodes, x, directed=False).read({})
    adjacency = np.array([0, 1, 2, 2, 1, 0], np.int64).tobytes() + np.ones(2, np.float32).tobytes()
    content = "".join(["a\0é\0c", "Oslo\0\0Lima", "1.5\0\0002.0"]).encode() + adjacency + x.tobytes()
    assert tables.fingerprint(["city", "size"]) == hashlib.sha256(content).hexdigest()


def test_ids_hash_alike_in_blocks(monkeypatch):
    monkeypatch.setattr(directory, "IDS_AT_ONCE", 3)
    expected = pd.util.hash_array(np.array(list("0123456"), object), categorize=False).view(np.int64)
    assert directory.hash_ids(pd.RangeIndex(7)).tolist() == expected.tolist()


def test_a_matrix_that_was_saved_by_columns_is_read_right():
    np.save("x.npy", np.asfortranarray(np.arange(6.0).reshape(3, 2)))
    assert read_matrix("x.npy", 3).tolist() == [[0, 1], [2, 3], [4, 5]]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file with holes, which takes no room")
def test_a_matrix_that_is_larger_than_memory_can_be_mapped(tmp_path):
    rows = 2 * (psutil.virtual_memory().total + psutil.swap_memory().total) // 4096
    np.lib.format.open_memmap("x.npy", "w+", np.float32, (rows, 1024))[-1, -1] = 7
    try:
        assert read_matrix("x.npy", rows)[-1, -1] == 7
    finally:
        (tmp_path / "x.npy").unlink()
