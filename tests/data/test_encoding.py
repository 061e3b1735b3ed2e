import json
import os

import pandas as pd
import pytest

import nodelight as nl
from nodelight.graph.features import dense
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
