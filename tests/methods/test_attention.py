"""The attention on every edge."""

import pandas as pd
import pytest
import torch
from torch_geometric.nn import GATConv

import nodelight as nl
from benchmarks.common import make
from nodelight.methods import attention
from tests.helpers import close, fit


def graph(**options):
    return nl.Planted(60, 3, num_features=8, **options)


@pytest.mark.parametrize("name", ["GAT", "DAEGC", "DAEGCX2"])
def test_a_targets_rows_sum_to_one_in_each_layer_and_head(name):
    result = fit(make(name, 3, hidden_channels=4, heads=3), graph(), max_epochs=3, out="run")
    table = pd.read_csv("run/attention.csv")
    assert list(table)[:5] == ["source", "target", "layer", "attention", "head_1"]
    sums = table.drop(columns="source").groupby(["layer", "target"]).sum(min_count=1).stack().dropna()
    assert len(sums) == 60 * (6 if name == "GAT" else 4) and sums.between(0.9999, 1.0001).all()
    assert (table["source"] == table["target"]).sum() == 120
    close(table.filter(like="head_").mean(axis=1).to_numpy().copy(), table["attention"].to_numpy().copy())
    in_batches = result.predict(graph(batch_size=16))
    for other in (result, nl.load("run"), in_batches):
        pd.testing.assert_frame_equal(other.attention().astype(float), table.astype(float), atol=1e-5)


def test_gats_first_layer_matches_pygs():
    data = graph().to_pyg()
    result = fit(nl.GAT(heads=2), data, max_epochs=3)
    ours, theirs = result.method.network[0], GATConv(8, 8, 2)
    with torch.no_grad():
        theirs.lin.weight.copy_(ours.weight.transpose(0, 1).flatten(1).T)
        theirs.att_dst.copy_(ours.attention[..., 0])
        theirs.att_src.copy_(ours.attention[..., 1])
        index, alpha = theirs(data.x, data.edge_index, return_attention_weights=True)[1]
    table = result.attention().query("layer == 1").astype({"source": int, "target": int})
    close(table.set_index(["source", "target"]).loc[index.T.tolist(), ["head_1", "head_2"]].to_numpy().copy(), alpha)


def test_a_large_graph_gets_the_table_from_python_alone(monkeypatch):
    monkeypatch.setattr(attention, "MAX_ROWS", 100)
    result = fit(nl.GAT(), graph(), max_epochs=1, out="run")
    assert not (result.folder / "attention.csv").exists() and "too large" in result.info["notes"][-1]
    assert len(nl.load("run").attention()) == 2 * (60 + len(result.adj.col))


def test_a_method_without_attention_says_so():
    with pytest.raises(nl.InputError, match="WVRN has no attention"):
        fit(nl.WVRN(), graph()).attention()
