"""Testing AutoLink on hidden links, when the run itself hid none."""

from dataclasses import replace
from typing import NamedTuple

from nodelight.data.assembly import assemble
from nodelight.errors import InputError
from nodelight.estimators import base
from nodelight.methods.auto_link import AutoLink
from nodelight.report.context import Context
from nodelight.tasks.dataset import Dataset

HIDDEN_SHARE = 0.1
MAX_EDGES = 500_000
"""The test is a second fit, so a larger graph is left to be tested by its user."""


class LinkTest(NamedTuple):
    """The scores of a fit that some links were hidden from, under the keys of ``metrics.json``."""

    metrics: dict[str, float]
    num_hidden: int
    is_second_fit: bool


def link_test(run: Context) -> LinkTest | None:
    """Return the run's own test, or else that of a second fit with ``link_holdout``. None if there can be neither."""
    if run.dataset.held_out is not None:
        return LinkTest(run.metrics, _num_hidden(run.dataset), False) if "link/precision_100" in run.metrics else None
    details = run.prediction.details
    is_wanted = run.has_page and run.outputs.info["command"] == "fit" and run.dataset.graph.num_edges <= MAX_EDGES
    if not is_wanted or not isinstance(run.model, AutoLink) or details["forecast"].get("earlier"):
        return None
    by = "time" if details["uses_time"] else "random"
    selection = {"split": None, "known_share": None, "link_holdout": HIDDEN_SHARE, "holdout_by": by}
    try:
        dataset, _ = assemble(run.dataset.source, run.task, selection, run.seed, None, run.dataset.encoding)
        graph, estimator = run.task.visible(dataset, False), replace(run.model.estimator(), use_time=by == "time")
        prediction = estimator.fit(graph, base.Context(run.seed)).predict(graph)
    except InputError:  # The graph has too few edges, or too few moments, to spare any.
        return None
    return LinkTest(run.task.score(dataset, prediction), _num_hidden(dataset), True)


def _num_hidden(dataset: Dataset) -> int:
    assert dataset.held_out is not None
    return dataset.held_out.edges.shape[1]
