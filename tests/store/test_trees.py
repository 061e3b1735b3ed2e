"""Whatever is stored comes back as it was."""

import enum
import tempfile
from dataclasses import dataclass, make_dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st

import nodelight as nl
from nodelight.graph.columns import FeatureColumn
from nodelight.io.tables.table import TEXT
from nodelight.store import trees
from nodelight.store.files import write_tree
from nodelight.store.trees import Unstorable, flatten, rebuild
from tests.helpers import random_graph


def stored(tree):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        return write_tree(Path(folder, "tree"), tree, lambda: None)


leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text()


@given(
    st.recursive(
        leaves, lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(leaves, inner), max_leaves=9
    )
)
def test_plain_values_keep_their_types(tree):
    assert repr(stored(tree)) == repr(tree)


@pytest.mark.parametrize("dtype", [torch.bool, torch.int8, torch.int64, torch.bfloat16, torch.float32, torch.float64])
def test_tensors_keep_their_values_and_their_layout(dtype):
    x = (torch.arange(60) % 7).reshape(3, 4, 5).to(dtype)
    for tensor in (x, x.permute(2, 0, 1), x[0].T, x[:0], x[0, 0, 1], x[:, ::2], x[0, 0].expand(3, 5)):
        back = stored(tensor)
        assert back.dtype == dtype and back.equal(tensor)
    assert stored(x[0].T).stride() == (1, 5) and stored(x[0, :, :3].T).stride() == (1, 3)


def test_numbers_are_aligned_as_torch_aligns_its_own():
    tensors = stored([pa.array(["a"]), torch.ones(3, dtype=torch.bool), torch.ones(5), torch.ones(7, 3)])[1:]
    assert [tensor.data_ptr() % 64 for tensor in tensors] == [0, 0, 0]


def test_numpy_and_scipy():
    matrix = scipy.sparse.csr_array(np.eye(3, dtype=np.float32))
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    array, number, back = stored((np.arange(6.0)[::-2], np.float32(0.1), matrix))
    assert array.tolist() == [5, 3, 1] and repr(number) == repr(np.float32(0.1))
    assert (back != matrix).nnz == 0 and back.indices.dtype == np.int64


def test_pandas():
    chunked = pa.chunked_array([["a", None], [], ["", "é"]], pa.large_string())
    frame = pd.DataFrame(
        {
            "text": pd.array(chunked, TEXT),
            "string": pd.array(["a", None, "b", "c"], "string"),
            "float": [1.5, np.nan, 2, 3],
            "whole": pd.array([1, None, 2**60 + 1, 4], "Int64"),
            "flag": pd.array([True, None, False, True], "boolean"),
            "category": pd.Categorical(["b", None, "a", "b"]),
            "time": pd.date_range("2020", periods=4),
            "zoned": pd.date_range("2020", periods=4, tz="Europe/Oslo"),
            "arrow": pd.array([1.0, None, 2, 3], "double[pyarrow]"),
        },
        pd.RangeIndex(2, 6),
    )
    for table in (frame, frame.iloc[1:], frame.iloc[[3, 0, 1]], frame.iloc[:0], frame.set_index("text")):
        pd.testing.assert_frame_equal(stored(table), table)
    pd.testing.assert_series_equal(stored(frame["text"]), frame["text"])


def test_a_slice_of_texts_stores_no_other_cell():
    texts = pd.Series(["xxsecret", "yyshown", "zzhidden"], dtype=TEXT)
    for part in (texts[1:2], texts[:1]):
        write_tree(Path("store/tree"), part, lambda: None)
        content = Path("store/tree").read_bytes()
        assert [text for text in texts if text[:2].encode() in content.partition(b'{"file')[0]] == part.tolist()


def test_records_keep_their_cached_properties_and_what_they_share():
    adj = random_graph(0)
    adj.pattern.transposed = adj.pattern, torch.arange(len(adj.col))
    graph = nl.Graph(adj, out_adj=adj.binary(), columns=[FeatureColumn("age", "number", slice(0, 1))])
    back = stored(graph)
    assert back.adj.to_dense().equal(adj.to_dense()) and back.columns == graph.columns
    assert back.out_adj.pattern is back.adj.pattern is back.adj.pattern.transposed[0]


@pytest.mark.parametrize("slots", [False, True])
def test_a_new_dataclass_or_enum_of_ours_needs_no_code_in_the_store(monkeypatch, slots):
    new = make_dataclass("New", ["role", "names", "kinds"], frozen=True, slots=slots)
    role = enum.Enum("Role", ["WORD", "NUMBER"])
    for kind in (new, role):
        kind.__module__, kind.__qualname__ = trees.__name__, kind.__name__
        monkeypatch.setattr(trees, kind.__name__, kind, raising=False)
    record = new(role.NUMBER, frozenset("ab"), {("a", "to", "b"): new(role.WORD, {1}, None)})
    assert stored(record) == record


def test_only_arrays_that_shared_their_memory_share_it_again():
    zeros = torch.zeros(3)
    first, alias, equal = stored((zeros, zeros.numpy(), zeros.clone()))
    first += 1
    assert alias.tolist() == [1, 1, 1] and equal.tolist() == [0, 0, 0]


@dataclass
class Mine:
    size: int = 0


@pytest.mark.parametrize("value", [Mine(), 1j, len, np.array([None]), torch.nn.Parameter(torch.ones(1)), nl.WVRN()])
def test_other_objects_are_refused(value):
    with pytest.raises(Unstorable):
        flatten([value])


@pytest.mark.parametrize("name", ["pathlib:Path", "nodelight.store.files:Path", "nodelight.methods:WVRN"])
def test_a_description_can_name_only_our_records(name):
    with pytest.raises(ValueError, match="cannot hold"):
        rebuild([[0], [[name]]], [])
