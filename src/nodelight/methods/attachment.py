"""The graph that a method is working on, and the inputs that it has made of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from torch import Tensor

from nodelight.graph.attributed import Graph
from nodelight.parallel.ranks import Ranks
from nodelight.store.entry import Entry
from nodelight.tasks.prediction import Prediction

Value = TypeVar("Value")


@dataclass
class Attachment:
    """A method's present graph.

    Args:
        graph: What the task lets the method see.
        is_new: Whether it is another graph than the one that the method was trained on.
        batch_size: The nodes in a step, if it is trained in batches.
        key: A digest of the graph, if it is large enough to be kept in the store.
        keep_on_device: Whether a graph that is cut into batches lives with the weights. None leaves that to its size.
        last_answer: The prediction at the end of training, and the weights that gave it.
        inputs: What ``prepare`` returned, once it has run.
    """

    graph: Graph
    is_new: bool = False
    batch_size: int | None = None
    key: str | None = None
    keep_on_device: bool | None = False
    last_answer: tuple[Prediction, dict[str, Tensor]] | None = None
    inputs: Any = None


def load_or_prepare(prepare: Callable[[], Value], entry: Entry | None, ranks: Ranks) -> Value:
    """Return what the store holds under ``entry``, or have rank 0 prepare it for all.

    Ranks on other machines have other stores, so all take part if any one lacks the entry.
    """
    stored = entry and entry.load()
    if all(ranks.gather(stored is not None)):
        return stored  # type: ignore[return-value]
    prepared = ranks.run_on_rank_zero(prepare)
    return prepared if entry is None else entry.fetch(lambda: prepared)
