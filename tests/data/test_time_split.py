"""Splitting the nodes by time."""

import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

import nodelight as nl
from nodelight.tasks.classification import ClassificationTask
from tests.helpers import predictions

EDGES = pd.DataFrame({"source": range(19), "target": range(1, 20)})
DAYS = [f"2024-01-{day:02}" for day in range(20, 0, -1)]


def nodes(times):
    return pd.DataFrame({"id": range(20), "joined": times, "label": ["a", "b"] * 10})


def parts(data):
    return [members.tolist() for members in data.load(ClassificationTask()).parts.values()]


def test_the_earliest_train_and_the_latest_test():
    assert parts(nl.Files(EDGES, nodes(DAYS), split_by="joined")) == [list(range(6, 20)), [3, 4, 5], [0, 1, 2]]


def test_nodes_of_one_time_are_never_parted_and_those_with_none_are_left_out():
    years = [2019] * 10 + [2020] * 2 + [2021] * 7 + [None]
    data = nl.Files(EDGES, nodes(pd.array(years, "Int64")), split_by="joined")
    assert parts(data) == [list(range(10)), [10, 11], list(range(12, 19))]


@pytest.mark.parametrize("times", [DAYS, pd.to_datetime(DAYS), [int(day.replace("-", "")) for day in DAYS]])
def test_the_user_may_say_when_each_part_starts(times):
    def split(at):
        return parts(nl.Files(EDGES, nodes(times), split_by="joined", split_at=at))

    assert split(["2024-01-17", "2024-01-20"]) == [list(range(4, 20)), [1, 2, 3], [0]]
    assert split("2024-01-19") == [list(range(2, 20)), [], [0, 1]]


def test_in_a_log_a_node_dates_from_its_first_edge():
    log = EDGES.assign(when=DAYS[:19])
    data = nl.Files(log, nodes(0), split_by="when", split_at="2024-01-19")
    assert parts(data)[2] == [0, 1]


def test_a_pyg_graph_is_split_by_one_of_its_attributes():
    graph = Data(
        torch.eye(20, 4), torch.tensor(EDGES.to_numpy().T), y=torch.arange(20) % 2, year=torch.arange(20) + 2000
    )
    data = nl.InMemory(graph, split_by="year", split_at=[2017, 2019])
    assert parts(data)[1:] == [[17, 18], [19]] and data.dataset.graph.x.shape[1] == 4


@pytest.mark.slow
def test_from_the_command_line(cli, refused):
    EDGES.to_csv("edges.csv", index=False)
    nodes(DAYS).to_csv("nodes.csv", index=False)
    line = "fit --model WVRN --data.edges edges.csv --data.nodes nodes.csv --data.split_by"
    printed = cli(f"{line} joined --data.split_at [2024-01-15,2024-01-19] --out run")
    assert "test from 2024-01-19 to 2024-01-20" in printed
    cli("test --ckpt_path run --out tested")
    assert predictions("tested")["split"].tolist() == ["test"] * 2 + ["val"] * 4 + ["train"] * 14
    assert "The nodes have: joined" in refused(f"{line} born")
    assert "leave nodes to train on and to test" in refused(f"{line} joined --data.split_at 2030")
    assert "not both" in refused(f"{line} joined --data.known_share 0.5")
    assert "no column of the nodes" in refused(f"{line} joined --data.ignore joined")
