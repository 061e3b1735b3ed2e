"""``explain``: what decides an answer is its first reason."""

import io

import numpy as np
import pandas as pd
import pytest

import nodelight as nl
from nodelight.report.payload import read_part

SIZE = 400
QUIET = {"accelerator": "cpu", "enable_progress_bar": False}


def planted(decider):
    """Return edges and nodes in which only ``decider``, a column or the neighbours, tells a node's group."""
    random, group = np.random.default_rng(0), np.arange(SIZE) % 2
    source, target = random.integers(SIZE, size=(2, 5 * SIZE))
    if decider == "neighbours":
        target += group[source] - group[target]
    nodes = pd.DataFrame(
        {
            "id": [f"n{index}" for index in range(SIZE)],
            "age": np.where(decider == "age", 40 * group, 0) + random.integers(20, 50, SIZE) + 0.5,
            "height": random.normal(170, 10, SIZE).round(1),
            "colour": np.array(["red", "blue"])[group if decider == "colour" else random.integers(2, size=SIZE)],
            "team": np.where(np.arange(SIZE) < 300, np.array(["ants", "bees"])[group], None),
            "price": np.where(np.arange(SIZE) < 300, 100 * group + random.normal(200, 5, SIZE), np.nan),
        }
    )
    return pd.DataFrame({"source": nodes["id"][source].array, "target": nodes["id"][target].array}), nodes


def fit(method, decider, label, **options):
    edges, nodes = planted(decider)
    graph = nl.Files(
        edges, nodes.drop(columns=list({"team", "price"} - {label})), label=label, use=["age", "height", "colour"]
    )
    return nl.fit(method, graph, **QUIET, **options), nodes.set_index("id")


@pytest.mark.slow
@pytest.mark.parametrize("decider", ["age", "colour", "neighbours"])
@pytest.mark.parametrize(("method", "label"), [(nl.AutoClassify, "team"), (nl.AutoRegress, "price")])
def test_what_decides_the_answer_is_the_first_reason(method, label, decider):
    result, nodes = fit(method(), decider, label)
    for node in ("n0", "n1", "n398", "n399"):
        reasons = result.explain(node)
        expected = "its neighbours: " if decider == "neighbours" else f"{decider} = {nodes[decider][node]}"
        assert reasons["reason"][0].startswith(expected)
        assert reasons["weight"].abs().is_monotonic_decreasing
        if label == "price":  # Half the donors are of the other group, whose price differs by 100.
            assert reasons["weight"][0] == pytest.approx(50 if int(node[1:]) % 2 else -50, abs=20)
        else:
            assert reasons["weight"][0] > 0


def test_a_cluster_of_the_edges_is_explained_by_the_neighbours():
    result, _ = fit(nl.AutoCluster(), "neighbours", None)
    cluster, degree = result.predictions["cluster"][5], int(result.adj.counts[5])
    assert result.explain("n5")["reason"][0].startswith(
        f"its neighbours: {degree} of {degree} with the cluster {cluster} (n"
    )


def test_a_network_is_explained_by_predicting_again():
    result, nodes = fit(nl.NodeClassifier("GraphSAGE"), "colour", "team", max_epochs=30)
    assert result.explain("n399")["reason"][0] == f"colour = {nodes['colour']['n399']}"


@pytest.mark.slow
def test_the_words_that_decide_are_named():
    edges, nodes = planted("colour")
    random, filler = np.random.default_rng(1), [f"word{letter}" for letter in "abcdefghijklmnopqrst"]
    nodes["note"] = [" ".join([*random.choice(filler, 6), colour]) for colour in nodes["colour"]]
    result = nl.fit(nl.AutoClassify(), nl.Files(edges, nodes[["id", "note", "team"]], label="team"), **QUIET)
    assert result.explain("n399")["reason"][0].startswith("note: blue")


@pytest.mark.slow
def test_the_command_and_the_card_agree_with_python_though_the_graph_was_in_memory(tmp_path, cli, capsys):
    result, _ = fit(nl.AutoClassify(), "age", "team", out=tmp_path / "run")
    capsys.readouterr()
    expected, shown = result.explain("n399", 2), pd.read_csv(io.StringIO(cli(f"explain {tmp_path}/run n399 -n 2")))
    assert shown["reason"].tolist() == expected["reason"].tolist()
    np.testing.assert_allclose(shown["weight"], expected["weight"], atol=1e-3)
    page = (tmp_path / "run/report.html").read_text()
    texts, codes = next(field[1:] for field in read_part(page, "fields") if field[0] == "Why")
    assert texts[codes[read_part(page, "ids").index("n399")]].startswith(f"{expected['reason'][0]} [for]")


def test_what_cannot_be_explained_is_refused():
    graph = nl.Planted(60, 3)
    with pytest.raises(nl.InputError, match="no label, number or cluster"):
        nl.fit(nl.PPMISVD(), graph, **QUIET).explain(0)
    with pytest.raises(nl.InputError, match="BRWCD cannot answer"):
        nl.fit(nl.BRWCD(3), graph, **QUIET).explain(0)
    with pytest.raises(nl.InputError, match="nobody"):
        nl.fit(nl.WVRN(), graph, **QUIET).explain("nobody")


@pytest.mark.slow
def test_a_checkpoint_whose_networks_are_not_yet_blended_gives_a_page_for_another_graph():
    result = nl.fit(nl.AutoClassify(networks=["alike"]), nl.Planted(60, 3), max_epochs=2, **QUIET)
    del result.method.state["blend"]
    other = result.predict(nl.Planted(90, 3), out="other", **QUIET)
    assert "Why" not in [field[0] for field in read_part((other.folder / "report.html").read_text(), "fields")]
