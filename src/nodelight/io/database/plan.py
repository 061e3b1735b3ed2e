"""What a trained model remembers of its database, so that a later one is read alike."""

import json
from dataclasses import dataclass, field
from typing import Self

from nodelight.errors import InputError
from nodelight.io.database.features.columns import Column
from nodelight.io.database.features.scaling import Scaling
from nodelight.io.database.schema.layout import Layout

KEY = "database"
"""Its place in the record of roles."""


@dataclass
class Plan:
    """Every decision that reading made.

    Args:
        target: The table that gets the answers.
        forecast: The quantity, "" if the user gave the examples, or None if times play no part.
        horizon: The unit of the windows.
        at: The date of the training run's forecast.
        history: The seconds of history that training had.
        columns: For each table that is read, the columns that are used.
        lasting: The places in ``layout.links`` of each pair of links that leads to a latest parent.
        features: The name of each feature, and its scaling in a forecast.
        left_out: For ``TABLE.COLUMN``, why it is not used.
    """

    target: str
    layout: Layout
    forecast: str | None = None
    horizon: str = ""
    at: float = 0
    history: float = 0
    columns: dict[str, list[Column]] = field(default_factory=dict)
    lasting: list[tuple[int, int]] = field(default_factory=list)
    features: dict[str, Scaling | None] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)

    def to_record(self) -> dict[str, str]:
        return {KEY: json.dumps(vars(self) | {"layout": self.layout.to_plain()})}

    @classmethod
    def from_record(cls, columns: dict[str, str]) -> Self | None:
        """Return a trained model's plan, or None if there is no trained model."""
        if not columns:
            return None
        if KEY not in columns:
            raise InputError("The model was not trained on a database, so it cannot be applied to one.")
        plan = cls(**json.loads(columns[KEY]))
        plan.layout = Layout.from_plain(plan.layout)  # type: ignore[arg-type]
        plan.columns = {
            table: [Column(name, kind, tuple(levels), blanks) for name, kind, levels, blanks in own]
            for table, own in plan.columns.items()
        }
        plan.features = {name: scaling and Scaling(*scaling) for name, scaling in plan.features.items()}
        return plan
