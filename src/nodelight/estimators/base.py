"""What every estimator offers, and what it is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from nodelight.estimators.deadline import Deadline
from nodelight.graph.attributed import Graph
from nodelight.tasks.prediction import Prediction


def _ignore(text: str) -> None:
    pass


@dataclass(frozen=True)
class Context:
    """The circumstances of one fit.

    Args:
        seed: Decides every random draw.
        deadline: When to stop with the best answer so far.
        stage: Called with a few words as each stage of the fit begins, for a progress bar.
        note: Called with a sentence that the user should read.
    """

    seed: int = 0
    deadline: Deadline = field(default_factory=Deadline)
    stage: Callable[[str], None] = _ignore
    note: Callable[[str], None] = _ignore


class Fitted(Protocol):
    """What an estimator has learned from its training graph."""

    def predict(self, graph: Graph, is_new: bool = False) -> Prediction:
        """Return an answer for every node. ``is_new`` says that this is not the training graph."""

    def state_dict(self) -> Mapping[str, Any]:
        """Return all that was learned, as tensors and plain values."""


class Estimator(Protocol):
    """An algorithm and its settings."""

    def fit(self, graph: Graph, context: Context) -> Fitted:
        """Learn from a graph."""

    def restore(self, state: Any, context: Context) -> Fitted:
        """Return the fitted model whose ``state_dict`` that is."""
