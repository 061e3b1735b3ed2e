"""What the shared callbacks need of a method."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, Protocol

from torch import Tensor

from nodelight.tasks.base import Task
from nodelight.tasks.prediction import Prediction


class Trainable(Protocol):
    """The part of ``nl.Method`` that callbacks read. That class documents each member."""

    task: Task
    history: list[dict[str, Any]]
    terms: dict[str, Tensor]
    prediction: Prediction | None

    @property
    def phase(self) -> str: ...

    @property
    def is_done(self) -> bool: ...

    def validation_scores(self) -> Mapping[str, Tensor | float]: ...

    def sharing(self) -> AbstractContextManager[None]: ...

    def predict_graph(self, quiet: bool = False) -> Prediction: ...

    def log_dict(self, dictionary: dict[str, float]) -> None: ...
