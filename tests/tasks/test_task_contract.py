"""What every task must do. Tasks are discovered, not listed."""

import inspect

import pandas as pd
import pytest
import torch

import nodelight as nl
from benchmarks.common import make
from nodelight.tasks.forecast import ForecastTask
from tests.helpers import METHODS, fit


def descendants(kind):
    return [found for child in kind.__subclasses__() for found in (child, *descendants(child))]


# ForecastTask is no method's task. It wraps one to write a forecast's results, which tests/database covers.
TASKS = [
    kind
    for kind in descendants(nl.Task)
    if kind.__module__.startswith("nodelight.") and not inspect.isabstract(kind) and kind is not ForecastTask
]
every_task = pytest.mark.parametrize("kind", TASKS, ids=lambda kind: kind.__name__)


def graph():
    return nl.Planted(60, 3, num_features=4, signal=2, link_holdout=0.2)


def method_for(kind):
    """The last method of the task. Those that take a count only embed when they have none."""
    candidates = [nl.PPMISVD(), *(make(each, 3) for each in METHODS.values())]
    return next(method for method in reversed(candidates) if type(method.task) is kind)


def test_tasks_have_distinct_names():
    assert len({kind.name for kind in TASKS}) == len(TASKS) >= 5


@every_task
@pytest.mark.parametrize("validates", [False, True])
def test_a_method_is_shown_no_test_answer(kind, validates):
    task = kind()
    dataset = graph().load(task)
    shown = task.visible(dataset, validates)
    if not task.supervised:
        assert shown.y is None and shown.y_all is None
        return
    known = task.is_known(shown.y)
    assert not known[dataset.parts["test"]].any() and known[shown.train].all()
    assert not torch.isin(shown.train, shown.val).any()


@every_task
def test_a_run_has_a_row_for_each_node_a_headline_and_a_leading_score(kind):
    result = fit(method_for(kind), graph(), max_epochs=3, out="run", report=True)
    task = result.method.task
    assert result.info["task"] == task.name and pd.read_csv("run/predictions.csv")["id"].tolist() == list(range(60))
    assert task.headline(result.predictions) and set(task.headline_scores) & set(result.metrics)
    assert len(task.output(result.method.prediction)) == 60 and (result.folder / "report.html").exists()
