import io
import itertools
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.sparse import csr_array
from torch_geometric.data import HeteroData

import nodelight as nl
from nodelight.estimators.links.triple_features import TripleFeatures
from nodelight.graph.links.rules import PATH_PRIOR, Paths
from nodelight.graph.links.triples import TripleGraph
from nodelight.tasks.links.scorers import Answers, TripleScorer
from nodelight.tasks.links.scores import filtered_ranks
from nodelight.tasks.links.task import LinkTask
from tests.helpers import fit
from tests.methods.auto_link.graphs import people, without_languages

TRIPLE = ["source", "relation", "target"]


def triples(table):
    return set(map(tuple, table[TRIPLE].to_numpy().tolist()))


def random_triples(seed=0, size=12, count=30):
    rows = np.random.default_rng(seed).integers([size, 2, size], size=(count, 3))
    edges = (
        pd.DataFrame(rows, columns=TRIPLE)
        .query("source != target")
        .assign(relation=lambda t: "r" + t["relation"].astype(str))
    )
    return TripleGraph.of(nl.Files(edges).load(LinkTask()).graph)


def no_flags(links):
    return csr_array((links.num_nodes, 1), dtype=np.float32)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("relations") / "run"
    return fit(nl.AutoLink(), nl.Files(without_languages(people())[0]), out=folder, report=True)


def test_a_rules_confidence_is_the_share_of_its_paths_that_an_edge_closes():
    links = random_triples()
    paths, steps = Paths(links, no_flags(links)), list(zip(*(part.tolist() for part in links.steps)))
    seen, closed = Counter(), Counter()
    for (start, first, middle), (other, second, end) in itertools.product(steps, steps):
        if middle == other and end != start:
            seen[first, second] += 1
            closed[first, second] += (start, 0, end) in steps
    expected = {body: count / (seen[body] + PATH_PRIOR) for body, count in closed.items() if count >= 2}
    found = {tuple(paths.steps_of(code)): confidence for code, confidence in zip(*paths.rules.of(0))}
    assert expected and {body: value for body, value in found.items() if len(body) == 2} == pytest.approx(expected)


def test_a_triple_is_described_alike_from_either_end():
    links = random_triples(count=45)
    flags = csr_array((np.arange(links.num_nodes)[:, None] % 3 == np.arange(3)).astype(np.float32))
    features, nodes, described = TripleFeatures(Paths(links, flags), None), np.arange(links.num_nodes), []
    for step in (1, 3):
        (found,) = features(nodes, np.full(len(nodes), step), np.full(len(nodes), 99))
        described.append(found.rows[np.argsort(found.keys)])
    assert np.ptp(described[0], axis=0).astype(bool).sum() > 20
    np.testing.assert_allclose(*described, atol=1e-4)


def test_filtered_ranks_by_hand():
    class ByNumber(TripleScorer):
        """An answer scores its own number, halved and rounded down."""

        links = TripleGraph(6, ["r"], np.array([True]), np.array([5]), np.zeros(6, int), np.ones((2, 1), bool))
        score = None

        def answer(self, nodes, steps, counts):
            asker, other = np.divmod(np.arange(6 * len(nodes)), 6)
            found = Answers(asker, self.links.key(nodes[asker], other, steps[asker]), other // 2 * 1.0)
            return found.take(self.links.is_open(found.keys))

    # 0 -> 5 is seen, and 0 -> 2 and 0 -> 4 are hidden. Target 2 ties with 3. Source 0 ties with 1, behind 3, 4 and 5.
    assert filtered_ranks(ByNumber(), np.array([2]), np.array([2, 4])).tolist() == [1.5, 4.5]


@pytest.mark.slow
def test_a_named_relation_is_predicted_with_its_rule_as_the_reason(run):
    table = run.links(10, relation="speaks")
    assert triples(table) == triples(without_languages(people())[1])
    person, tongue = table["source"][0], table["target"][0]
    town = people().query("source == @person and relation == 'lives_in'")["target"].item()
    assert table["reason"][0].startswith(f"{person} -[lives_in]-> {town}") and tongue in table["reason"][0]
    assert table["score"].min() > 5 * run.links(1, relation="works_for")["score"].item()
    assert len(triples(run.links(10)) & triples(table)) >= 8


@pytest.mark.slow
def test_a_saved_run_answers_alike_in_every_way(run, cli):
    def read(command):
        return pd.read_csv(io.StringIO(cli(f"links {run.folder} {command}")))

    saved = pd.read_csv(run.folder / "links.csv").query("relation != 'married'").reset_index(drop=True)
    saved.to_csv("pairs.csv", index=False)
    pd.testing.assert_frame_equal(read("--pairs pairs.csv"), saved, rtol=1e-3)
    each = read("--each 1 --relation speaks")
    assert len(each) == 120 and triples(each) >= triples(without_languages(people())[1])
    assert each["source"].str.startswith("p").all() and each["target"].str.startswith("tongue").all()
    first = saved.iloc[0]
    assert triples(read(f"--for {first['source']} -n 1")) == triples(saved[:1])
    assert set(read(f"--for {first['target']} --relation speaks --incoming")["target"]) == {first["target"]}
    assert triples(run.links(pairs=saved[["source", "target"]][:1])) == triples(saved[:1])
    closed = run.links(pairs=pd.DataFrame([("p0", "married", "p1"), ("p0", "speaks", "firm1")], columns=TRIPLE))
    assert closed["score"].tolist() == [1, 0]


@pytest.mark.slow
def test_an_unknown_relation_is_named(run, refused):
    assert "speaks" in refused(f"links {run.folder} --relation speak")


@pytest.mark.slow
def test_a_grown_graph_is_ranked_without_a_new_fit(run):
    grown, hidden = people(130), people(130).query("relation == 'speaks'")[-10:]
    run.predict(nl.Files(grown.drop(hidden.index)), out="grown", report=False)
    assert len(triples(nl.load("grown").links(10, relation="speaks")) & triples(hidden)) >= 9


@pytest.mark.slow
def test_of_a_published_split_only_the_training_rows_are_seen():
    edges, nodes = people(60), pd.DataFrame({"id": pd.unique(people(60)[["source", "target"]].to_numpy().ravel())})
    split = pd.Series("train", edges.index)
    split[edges.query("relation == 'speaks'").index[:8]] = ["test", "valid"] * 4
    result = fit(nl.AutoLink(), nl.Files(edges.assign(split=split), nodes), out="run")
    assert (
        result.metrics["link/mrr"] > 0.9 > 0.5 > result.metrics["popularity/mrr"]
        and result.metrics["link/hits_10"] == 1
    )
    assert not triples(pd.read_csv("run/links.csv")) & triples(edges)
    unaware = fit(nl.AutoLink(), nl.Files(edges[split == "train"], nodes)).links(pairs=edges)
    pd.testing.assert_frame_equal(nl.load("run").links(pairs=edges), unaware)


def test_a_hold_out_hides_both_ways_of_a_mutual_relation():
    dataset = nl.Files(people(), link_holdout=0.3).load(LinkTask())
    (married,) = (relation for relation in dataset.graph.relations if relation.key[1] == "married")
    assert not married.directed and 0.5 < len(married) / 120 < 0.9


def test_a_published_test_row_counts_even_if_its_reverse_is_a_training_row():
    edges = people().assign(split="train")
    edges.loc[edges.query("relation == 'married'").index[:20:2], "split"] = "test"
    assert nl.Files(edges).load(LinkTask()).held_out.tested.sum() == 10


def typed_shop():
    data = HeteroData(
        {
            "user": {"x": torch.ones(60, 1), "y": torch.arange(60) % 2},
            "film": {"num_nodes": 30},
            "genre": {"num_nodes": 5},
        }
    )
    pairs = [(u, f) for u in range(60) for f in range(30) if u % 5 == f % 5 and (u + f) % 7]
    data["user", "watched", "film"].edge_index = torch.tensor(pairs).T
    data["film", "rev_watched", "user"].edge_index = torch.tensor(pairs).T.flip(0)
    data["film", "in", "genre"].edge_index = torch.stack([torch.arange(30), torch.arange(30) % 5])
    return data


def test_a_table_that_only_pairs_two_others_is_a_relation():
    data = typed_shop()
    data["visit"].num_nodes = 3
    data["visit", "by", "user"].edge_index = torch.tensor([[0, 1, 2], [7, 8, 9]])
    data["visit", "to", "genre"].edge_index = torch.tensor([[2, 0], [4, 1]])
    dataset = nl.InMemory(data).load(LinkTask())
    visits, names = dataset.graph.relations[-1], dataset.source.nodes.directory.keys
    assert [relation.key[1] for relation in dataset.graph.relations] == ["watched", "in", "visit"]
    assert [*names[visits.source.numpy()], *names[visits.target.numpy()]] == ["user:7", "user:9", "genre:1", "genre:4"]


@pytest.mark.slow
def test_a_typed_graph_is_asked_about_any_relation():
    fit(nl.AutoLink(), typed_shop(), out="run", report=True)
    table = nl.load("run").links(30, relation="watched")
    assert set(table["source_type"] + table["target_type"]) == {"userfilm"}
    assert (table["source"].astype(int) % 5 == table["target"].astype(int) % 5).all()
    scored = nl.load("run").links(
        pairs=pd.DataFrame({"source": [3, 3], "relation": ["in", "watched"], "target": [3, 3]})
    )
    assert scored["source_type"].tolist() == ["film", "user"] and scored["score"].tolist() == [1, 1]
    assert "watched" in Path("run/report.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("rows", [2, 3, 8])
def test_a_tiny_graph_with_relations_gets_a_list(rows):
    edges = pd.DataFrame(
        {
            "source": range(rows),
            "relation": ["a", "b"] * 4 if rows == 8 else ["a", "b", "a"][:rows],
            "target": range(1, rows + 1),
        }
    )
    table = fit(nl.AutoLink(), nl.Files(edges), out="run", report=True).links(500)
    assert table["score"].between(0, 1).all() and not triples(table) & triples(edges.astype(str))
