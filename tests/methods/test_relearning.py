"""The nodes with no known answer get theirs from every known one, and the test score stays honest."""

import pandas as pd
import pytest

import nodelight as nl
from benchmarks.common import make
from tests.helpers import close, fit


def tables():
    """A graph with 70 known answers."""
    data = nl.Planted(300, 7, num_features=16, homophily=0.6, signal=1).to_pyg()
    nodes = pd.DataFrame(data.x.numpy()).add_prefix("x").assign(label=data.y.numpy().astype(str))
    nodes = nodes.assign(label=nodes["label"].where(nodes.groupby("label").cumcount() < 10, "")).reset_index(names="id")
    return pd.DataFrame(data.edge_index.T.numpy(), columns=["source", "target"]), nodes


@pytest.mark.slow
@pytest.mark.parametrize("name", ["GAT", "NodeClassifier", "NodeRegressor"])
def test_only_the_unknown_nodes_hear_of_the_test_answers(name):
    edges, nodes = tables()
    once, twice = (
        fit(make(name, all_labels=setting), nl.Files(edges, nodes), max_epochs=10, out=f"run-{setting}")
        for setting in (False, True)
    )
    known, column = (nodes["label"] != "").to_numpy(), "value" if name == "NodeRegressor" else "confidence"
    assert once.predictions[known].equals(twice.predictions[known])
    assert (once.predictions[column] != twice.predictions[column])[~known].all()
    assert all(twice.metrics[key] == score for key, score in once.metrics.items() if key.startswith("test/"))
    again = nl.load("run-True").predict(nl.Files(edges, nodes))
    close(again.predictions[column].to_numpy().copy(), twice.predictions[column].to_numpy().copy())


@pytest.mark.parametrize(("options", "counts"), [({}, [42, 70]), ({"known_share": 0.5}, [28])])
def test_the_second_fit_has_every_answer_unless_the_user_chose_the_split(options, counts):
    learned = []

    class Counting(nl.NodeClassifier):
        def loss(self, out, y):
            learned.append(int((y >= 0).sum()))
            return super().loss(out, y)

    fit(Counting(), nl.Files(*tables(), **options), max_epochs=1)
    assert learned == counts
