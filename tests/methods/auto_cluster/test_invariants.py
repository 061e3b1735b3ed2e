"""What holds on any graph, however small or odd."""

import numpy as np
import pandas as pd
import pytest

import nodelight as nl
from tests.helpers import fit
from tests.methods.auto_cluster.graphs import tables


def odd_graph(seed):
    random = np.random.default_rng(seed)
    size = int(random.choice([2, 3, 5, 8, 14, 40, 90]))
    edges = random.integers(size, size=(int(size * random.choice([0.1, 0.5, 1, 4])), 2))
    edges = np.concatenate([[[0, 1]], edges * [random.random() < 0.85, 1]])  # Some are stars.
    every = {
        "age": random.normal(size=size + 2),
        "town": random.choice(["Oslo", "Lima", "Pune", ""], size + 2),
        "text": [
            " ".join(f"w{word}" for word in random.integers(40, size=random.integers(8))) for _ in range(size + 2)
        ],
    }
    columns = {name: values for name, values in every.items() if random.random() < 0.35}
    settings = [{}, {}, {"num_clusters": int(random.integers(1, size + 1))}, {"resolution": random.choice([0.1, 3.0])}]
    return edges, size, columns, settings[seed % 4]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_an_answer_is_well_formed_and_steady(seed):
    edges, size, columns, settings = odd_graph(seed)
    data = tables(edges, size, **{name: values[:size] for name, values in columns.items()})
    first = fit(nl.AutoCluster(**settings), data, out="run")
    found, sizes = first.predictions, pd.read_csv("run/clusters.csv")
    assert sizes["cluster"].tolist() == list(range(len(sizes))) and len(sizes) <= settings.get("num_clusters", size)
    assert found[["confidence", "stability"]].stack().between(0, 1).all()
    levels = found.filter(like="level_")
    assert len(levels.drop_duplicates()) == levels.iloc[:, -1].nunique()
    assert found["cluster"].equals(found[f"level_{first.info['details']['level']}"])
    grown = tables(np.concatenate([edges, [[0, size]]]), size + 2, **columns)
    assert (
        first.predict(grown)
        .predictions["cluster"][:size][found["cluster"] >= 0]
        .equals(found["cluster"][found["cluster"] >= 0])
    )
    again = fit(nl.AutoCluster(**settings, previous="run"), data, out="again")
    assert again.predictions["cluster"].equals(found["cluster"]) and pd.read_csv("again/changes.csv").empty
