"""What reading a forecast hands over."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nodelight.io.database.examples import Examples
from nodelight.io.database.plan import Plan
from nodelight.io.database.schema.drawing import TableFacts
from nodelight.io.database.schema.times import write_date
from nodelight.io.graph_tables import TEST, GraphTables


class Past(NamedTuple):
    """Each example's own past, in the unit of the data.

    Args:
        last_time: The answer that the horizon before its date had, or NaN, ``[N]``. A class is given by its name.
        rates: For a count or a sum, that quantity per horizon over several windows, ``[N, K]``. Otherwise K is 0.
        activity: The recency, tenure, frequency and any amount of its rows, with NaN if it has none, ``[N, R]``.
        rate_features: The place of the feature that each rate is made from, or -1.
    """

    last_time: np.ndarray
    rates: np.ndarray
    activity: np.ndarray
    rate_features: tuple[int, ...] = ()


@dataclass(kw_only=True)
class ForecastTables(GraphTables):
    """A graph with no edges, whose nodes are examples. ``nodes.matrix`` holds their scaled features.

    Args:
        question: What is foreseen, in words; "" if the user gave the examples.
        groups: Examples with the same number are held out together, ``[N]``.
        in_years: Whether the database's times are years.
    """

    plan: Plan
    examples: Examples
    question: str
    past: Past
    groups: np.ndarray
    facts: list[TableFacts]
    in_years: bool = False

    def lines(self, brief: bool) -> list[str]:
        """Return the summary that opens a run. Unless it is ``brief``, it lists the features too."""
        examples, plan, lines = self.examples, self.plan, list(self.notes)
        if plan.forecast:
            date = self.written(examples.dates[:1])[0]
            lines.append(f"Forecast from {date} (--data.at): {self.question}.")
        else:
            lines.append(f"The windows are multiples of {plan.horizon} (--data.horizon).")
        for title, rows in {"Learn from": examples.learned, "Test on": examples.parts == TEST}.items():
            if rows.any():
                dates = self.written(np.unique(examples.dates[rows]))
                when = f"{len(dates):,} dates from {dates[0]} to {dates[-1]}" if len(dates) > 1 else dates[0]
                lines.append(f"{title} {rows.sum():,} examples, at {when}.")
        if not brief:
            lines += ["Features:", *(f"  {name}" for name in plan.features)]
        asked = plan.target if plan.forecast else f"examples of {plan.target}"
        headline = f"{self.name}: {examples.num_asked:,} {asked}, {len(plan.features):,} features"
        return [headline, *(f"  {line}" for line in lines)]

    def written(self, dates: np.ndarray) -> np.ndarray:
        """Return dates as the user reads them."""
        distinct, codes = np.unique(dates, return_inverse=True)
        texts = [write_date(date) for date in distinct]
        if self.in_years and all(text.endswith("-01-01") for text in texts):
            texts = [text[:-6] for text in texts]
        return np.array(texts, object)[codes]
