import json
import os

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer

import nodelight as nl
from nodelight.graph.features import dense
from nodelight.io.tables import words
from tests.helpers import close

EDGES = pd.DataFrame({"source": ["a"], "target": ["b"]})


def load(options=None, **columns):
    return nl.Files(EDGES, pd.DataFrame({"id": list("abcd")} | columns), **options or {}).load()


def features(**columns):
    dataset = load(**columns)
    return dict(zip(dataset.feature_names, dense(dataset.graph.x).T.tolist()))


def test_numbers_flags_dates_and_categories():
    found = features(
        size=[1e6, 3e6, None, 2e6],
        member=["Yes", "no", "", "yes"],
        joined=["2020-01-01", "2020-01-03", "n/a", "2020-01-02"],
        zip=["01234", "01234", "99999", "99999"],
        constant=[7] * 4,
    )
    assert list(found) == ["joined", "member", "size", "zip = 01234", "zip = 99999"]
    close([found["size"], found["joined"]], [[-(1.5**0.5), 1.5**0.5, 0, 0]] * 2)
    assert found["member"] == [1, 0, 0, 1] and found["zip = 99999"] == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("texts", "word"),
    [
        (["Graph theory for all", "the GRAPH of a function", "apples and pears", "green apples"], "graph"),
        (["图神经网络的研究", "深度神经网络", "今天天气很好", "明天天气不好"], "网络"),
        (["नमस्ते दुनिया", "नमस्ते दोस्त", "अच्छा दिन", "अच्छा खाना"], "नमस्ते"),
    ],
)
def test_text_in_any_script(texts, word):
    assert [value > 0 for value in features(text=texts)[word]] == [True, True, False, False]


def test_answers_are_features_only_on_request():
    columns = {
        "class": list("xxyy"),
        "y": [1, 2, 3, 4],
        "split": ["train", "train", "test", "val"],
        "label": list("ppqq"),
    }
    assert load(**columns).graph.x is None and load(**columns).parts["test"].tolist() == [2]
    assert load({"label": "class"}, **columns).graph.x is None
    assert load({"use": "y"}, **columns).feature_names == ["y"]
    assert load({"ignore": "a,b"}, a=[1, 2, 3, 4], b=[4, 2, 3, 4]).graph.x is None


@pytest.mark.parametrize(
    ("labels", "names", "y"),
    [
        (["red", "RED", "red", "NA"], ["red"], [0, 0, 0, -1]),
        (["EU", "NA", "", "EU"], ["EU", "NA"], [0, 1, -1, 0]),
        (["10", "9", "9.0", "9"], ["9", "10"], [1, 0, 0, 0]),
        (["a", "A", "?", "a"], ["A", "a"], [1, 0, -1, 1]),
    ],
)
def test_spellings_of_classes(labels, names, y):
    dataset = load(label=labels)
    assert (dataset.class_names, dataset.graph.y.tolist()) == (names, y)


def test_the_encoding_is_plain_data():
    encoding = load(
        size=[1, 2, 3, 4], kind=list("xxyy"), text=["big red fox ran", "red hen", "fox den", "old hen"]
    ).encoding
    assert json.loads(json.dumps(encoding)) == encoding


@pytest.mark.skipif(not os.environ.get("NODELIGHT_TEST_TEXT_MODEL"), reason="downloads a model: make test-text")
def test_a_sentence_model_sees_meaning_without_shared_words():
    texts = ["A puppy barks", "The dog is growling", "Stocks fell sharply", "Markets dropped today"]
    x = load({"text_model": "sentence-transformers/all-MiniLM-L6-v2"}, text=texts).graph.x
    assert x.shape == (4, 384) and (x @ x.T).fill_diagonal_(-1).argmax(1).tolist() == [1, 0, 3, 2]


def column(values, **options):
    nodes = pd.DataFrame({"id": range(len(values)), "x": values})
    return nl.Files(pd.DataFrame({"source": [0], "target": [1]}), nodes, **options).load()


@pytest.mark.parametrize("as_matrix", [False, True])
@pytest.mark.parametrize("outliers", [[1e9, 1.1e9], [-1e300, 1e300]])
def test_outliers_do_not_flatten_a_column(outliers, as_matrix):
    groups = np.arange(100) % 2
    values = np.r_[np.random.default_rng(0).normal(4 * groups), outliers]
    x = (column([0] * 102, features=values) if as_matrix else column(values)).graph.x[:, 0].numpy()
    assert x[:100][groups == 1].mean() - x[:100][groups == 0].mean() > 1 and abs(x).max() < 6


def test_a_long_tail_keeps_its_order_and_its_small_values_apart():
    x = column(np.exp(3 * scipy.stats.norm.ppf(np.linspace(0.001, 0.999, 999)))).graph.x[:, 0]
    assert (x.diff() > 0).all() and x[499] - x[99] > 1


def test_groups_that_lie_far_out_stay_apart():
    x = column(np.r_[np.linspace(-1, 1, 80), [50] * 10, [500] * 10]).graph.x[:, 0]
    assert x[79] + 0.5 < x[80] < x[90] - 0.5


@pytest.mark.parametrize(
    "cells",
    [
        ["Action|Film Noir", "Film Noir", "Drama|Action", ""],
        ["Action; Film Noir", "Film Noir", "Drama; Action", ""],
        ["['Action', 'Film Noir']", "['Film Noir']", "['Drama', 'Action']", "[]"],
        [["Action", "Film Noir"], ["Film Noir"], ["Drama", "Action"], []],
    ],
)
def test_a_list_has_a_flag_for_each_item(cells):
    assert features(x=cells) == {"x = Action": [1, 0, 1, 0], "x = Drama": [0, 0, 1, 0], "x = Film Noir": [1, 1, 0, 0]}


def test_a_place_and_its_state_are_no_list():
    assert column(["Salem, OR", "Salem, MA", "Athens, OR", "Athens, MA"] * 2).graph.columns[0].kind == "category"


@pytest.mark.parametrize("slip", ["#DIV/0!", "inf", "five"])
def test_one_bad_cell_among_ratings_is_named(slip):
    with pytest.raises(nl.InputError, match=f'row 31: "{slip}" is not a finite number'):
        column(["1", "2", "3"] * 10 + [slip])
    assert column(["1", "2", "3"] * 10 + ["4+"]).feature_names[-1] == "x = 4+"


def test_features_know_their_columns():
    columns = load({"features": np.eye(4)}, size=[1, 2, 3, 4], kind=list("xxyy")).graph.columns
    assert columns == [
        ("kind", "category", slice(0, 2)),
        ("size", "number", slice(2, 3)),
        ("features", "matrix", slice(3, 7)),
    ]


def test_prices_point_to_regression(cli, refused):
    pd.DataFrame({"id": range(60), "price": [f"${100 + 7 * i}" for i in range(59)] + [""]}).to_csv("nodes.csv")
    pd.DataFrame({"source": range(59), "target": range(1, 60)}).to_csv("edges.csv", index=False)
    assert "--model AutoRegress" in refused("fit --model WVRN --data.path . --data.label price")
    assert (
        "from 100 to 506" in (printed := cli("inspect --data.path . --data.label price")) and "AutoRegress" in printed
    )
    assert "59 classes" in cli("inspect --data.path . --data.label price --data.categorical price")
    close(nl.Files(path=".", label="price").load().source.nodes.target.numbers()[:2], [100, 107])


def test_many_small_numbered_classes_are_no_amounts():
    nodes = pd.DataFrame({"id": range(60), "label": np.arange(60) % 45})
    assert len(nl.Files(pd.DataFrame({"source": [0], "target": [1]}), nodes).load().class_names) == 45


def test_several_labels_in_one_cell():
    dataset = load(label=["Action;Comedy", "Comedy", "", "Action"])
    assert dataset.class_names == ["Action", "Comedy"] and dataset.graph.y.tolist() == [
        [1, 1],
        [0, 1],
        [-1, -1],
        [1, 0],
    ]
    assert dataset.classes.tolist() == [-1, 1, -1, 0]


def test_the_vocabulary_is_that_of_scikit_learn(monkeypatch):
    texts = [" ".join(f"w{word}" for word in row) for row in np.random.default_rng(0).zipf(1.3, (200, 6))]
    monkeypatch.setattr(words, "MAX_VOCABULARY", 30)
    ours, theirs = (
        column(texts).encoding["columns"][0],
        TfidfVectorizer(analyzer=words.words, min_df=2, max_features=30).fit(texts),
    )
    assert ours["vocabulary"] == theirs.get_feature_names_out().tolist() and ours["idf"] == pytest.approx(theirs.idf_)
    assert words.stop_words() == ENGLISH_STOP_WORDS
