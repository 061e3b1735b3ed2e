"""What cells mean: vectors, durations, unknown labels, and categories that come back spelled otherwise."""

import numpy as np
import pandas as pd
import pytest

import nodelight as nl
from nodelight.data.own import StoredFiles
from nodelight.graph.features import dense
from nodelight.tasks.classification import ClassificationTask
from tests.helpers import close

VECTORS = np.array([[0.5, 0, -0.25], [0, 0.75, 0], [0.125, 0.5, 1], [0, 0, 0]])


def files(kind=nl.Files, options=None, **columns):
    nodes = pd.DataFrame(columns)
    return kind(pd.DataFrame({"source": [0], "target": [1]}), nodes.rename_axis("id"), **options or {})


def spark(vector):
    at = np.flatnonzero(vector)
    is_dense = len(at) == len(vector)
    sparse = {"type": 0, "size": len(vector), "indices": at, "values": vector[at]}
    return {"type": 1, "size": None, "indices": None, "values": vector} if is_dense else sparse


@pytest.mark.parametrize(
    "spell",
    [np.float32, np.ndarray.tolist, str, spark, lambda vector: ";".join(map(str, vector))],
    ids=["arrays", "lists", "NumPy's text", "Spark", "Neo4j"],
)
def test_a_column_of_vectors_is_numbers(spell):
    pd.DataFrame({"id": range(4), "v": [*map(spell, VECTORS[:3]), None]}).to_parquet("nodes.parquet")
    dataset = nl.Files(pd.DataFrame({"source": [0], "target": [1]}), "nodes.parquet").load()
    close(dense(dataset.graph.x), VECTORS)
    assert dataset.feature_names == ["v 0", "v 1", "v 2"] and dataset.graph.columns[0][:2] == ("v", "vector")


def test_long_vectors_are_kept_whole_and_codes_stay_a_list():
    vectors = np.random.default_rng(0).random((3, 1200))
    close(files(v=list(vectors)).load().graph.x, vectors)
    assert files(v=["3|17", "17|5", "5|3"]).load().feature_names == ["v = 17", "v = 3", "v = 5"]
    assert files(v=pd.cut([1, 5, 9, 2], [0, 5, 10])).load().graph.columns[0].kind == "category"
    close(dense(files(v=[[True, False], [True, True]]).load().graph.x), [[1, 0], [1, 1]])
    with pytest.raises(nl.InputError, match="NumPy has cut the vector"):
        files(v=list(map(str, vectors))).load()


@pytest.mark.parametrize(
    "cells",
    [
        pd.to_timedelta([1, 26, 51], "h"),
        ["0:30:00", "12:00:00", "23:30:00"],
        ["P1Y", "P1Y6M", "P2Y"],
        ["9999-12-29 23:59:59.9999999", "9999-12-30 23:59:59.9999999", "9999-12-31 23:59:59.9999999"],
        ["PT5M", "PT1H5M", "PT2H5M"],
        pd.period_range("2023-07", periods=3, freq="M"),
        pd.period_range("2023Q3", periods=3, freq="Q"),
        pd.period_range("2023-07-03", periods=3, freq="W"),
    ],
    ids=lambda cells: str(cells[0]),
)
def test_durations_and_periods_are_numbers(cells):
    close(files(t=cells).load().graph.x[:, 0], [-(1.5**0.5), 0, 1.5**0.5])


@pytest.mark.parametrize(
    ("labels", "options", "classes"),
    [
        ([0, 1, -1, -1], {}, "0 1"),
        ([0.0, 1.0, -1.0, None], {}, "0 1"),
        (["a", "b", "Unknown", "UNLABELED"], {}, "a b"),
        ([1, -1, -1, "unknown"], {}, "1 -1"),
        (["+", "-", "-"], {}, "+ -"),
        (["a", "b", "-"], {}, "a b"),
        ([1, 0, -1, -2, 0], {}, "0 1 -1 -2"),
        ([0, 1, -1, -1], {"missing": []}, "0 1 -1"),
        (["a", "b", "todo", "-1"], {"missing": "TODO"}, "a b"),
        ([1, 0, 0, 0], {"missing": 0}, "1"),
    ],
)
def test_marks_for_an_unknown_label(labels, options, classes):
    dataset = files(options=options, label=labels).load()
    assert dataset.class_names == classes.split()
    assert any("read as unknown" in note for note in dataset.source.notes) == bool((dataset.graph.y < 0).any())


def test_an_earlier_run_keeps_its_classes():
    assert files(StoredFiles, label=[0, 1, -1, -1]).load().class_names == ["0", "1", "-1"]


def later(first, second):
    """The second graph, as a model that was trained on the first reads it."""
    return second.load(ClassificationTask(), first.loaded_for(ClassificationTask(), None).schema)


def test_a_later_table_keeps_the_meaning_of_minus_one():
    assert later(files(label=[0, 1, 1]), files(label=[1, -1, 1])).graph.y.tolist() == [1, -1, 1]
    assert later(files(label=[-1, 1, 1]), files(label=["-1.0", "1.0", "1.0"])).graph.y.tolist() == [1, 0, 0]


def test_the_users_marks_are_blanks_in_any_column_also_later():
    first = files(options={"missing": [-999, 0]}, x=[1, 3, -999.0, 2], flag=[0, 1, 0, 1], label=list("abab"))
    close(first.load().graph.x, [[0, -(1.5**0.5)], [1, 1.5**0.5], [0, 0], [1, 0]])
    close(later(first, files(x=[-999, 2], flag=[1, 0])).graph.x, [[1, 0], [0, 0]])


@pytest.mark.parametrize(
    ("old", "new"), [(["10", "20"], ["10.0", "20.0"]), (["01", "02"], [1, 2]), (["North", "South"], ["NORTH", "south"])]
)
def test_a_category_matches_its_other_spellings(old, new):
    first = files(options={"categorical": "plan"}, plan=old * 3, label=list("ab") * 3)
    close(dense(later(first, files(plan=new * 3)).graph.x), [[1, 0], [0, 1]] * 3)


@pytest.mark.parametrize("old", [["gold", "basic"], ["a|b", "b|c"], ["one red fox ran far", "two red hens sat down"]])
def test_a_column_of_mostly_new_values_is_refused(old):
    first = files(plan=old * 5, label=list("ab") * 5)
    assert later(first, files(plan=[*old * 3, *"wxyz"])).is_new
    with pytest.raises(nl.InputError, match='10 of the 10 values in "plan"'):
        later(first, files(plan=[1, 2] * 5))
    assert not dense(later(first, files(options={"ignore": "plan"}, plan=[1, 2] * 5)).graph.x).any()


def test_dates_that_have_become_numbers_are_refused():
    first = files(joined=["2021-04-13", "2021-05-13"], label=list("ab"))
    with pytest.raises(nl.InputError, match='"44299" is not a date'):
        later(first, files(joined=[44299, 44329]))


def test_a_frame_whose_rows_were_reversed_gives_its_numbers():
    nodes = pd.DataFrame({"id": range(40), "rooms": [1.5, 2.5] * 20, "price": np.arange(40) + 0.5})
    edges = pd.DataFrame({"source": range(39), "target": range(1, 40), "weight": np.arange(39) + 1.5})
    data = nl.Files(edges.iloc[::-1], nodes.iloc[::-1], label="price")
    assert data.load(nl.AutoRegress.task).graph.y.tolist() == nodes["price"].tolist()[::-1]
