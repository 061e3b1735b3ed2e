"""The page of a forecast: the targets at its top, the test over time, and the schema."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from nodelight.report import words
from nodelight.report.charts import Axis
from nodelight.report.groupings import Grouping, ranges
from nodelight.report.payload import Field
from nodelight.report.tasks.base import MAX_ROWS, Approach, Comparison, Measure, Verdict, shares
from nodelight.report.tasks.supervised import SupervisedView
from nodelight.tasks.forecast import ForecastTask
from nodelight.tasks.supervised import BASELINES

MEASURES = {
    "auc": Measure("AUROC", "the chance that an example of a class is ranked above one that is not; 0.5 is a guess"),
    "acc": Measure("Accuracy", "the share of examples whose likeliest class was right", words.percent),
    "mae": Measure("Typical error", "the mean distance from what happened", words.number, higher_is_better=False),
    "r2": Measure("Variation explained", "the share of the variation in what happened that is explained (R²)"),
}
BASELINE_WAYS = {
    "last": "each target repeats its previous answer",
    "recency": "boosted trees on how lately, how often and how much",
}
GOOD = {"auc": (0.7, 0.58), "r2": (0.4, 0.1)}
"""The scores from which a forecast is called good, and fair."""
MAX_TEST_PERIODS, SHOWN_REASONS = 12, 3


class Mark(NamedTuple):
    """One date on the chart. Places are in percent from the left and from the top."""

    left: float
    predicted: float
    actual: float | None
    title: str


class Chart(NamedTuple):
    """The mean answer at each date, with the places at which the test and the forecast begin."""

    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    marks: list[Mark]
    starts: list[tuple[float, str]]


class ForecastView(SupervisedView):
    """A run whose examples have dates."""

    template = "forecast.html"

    @property
    def task(self) -> ForecastTask:
        assert isinstance(self.run.task, ForecastTask)
        return self.run.task

    @cached_property
    def values(self) -> np.ndarray:
        """Each asked example's number, or its chance of the class that is followed."""
        values = self.task.output(self.run.prediction).numpy()
        return values if self.task.is_number else values[:, self.task.event]

    @property
    def value_title(self) -> str:
        if self.task.is_number:
            return "Forecast"
        return (
            "Chance" if self.task.source.plan.forecast else f"Chance of {self.run.dataset.class_names[self.task.event]}"
        )

    def write(self, value: float) -> str:
        return words.number(value) if self.task.is_number else words.percent(value)

    @cached_property
    def latest(self) -> np.ndarray:
        """The examples that have no known answer, or else those of the last date."""
        dates = self.task.source.examples.dates[: len(self.values)]
        return self.unknown if len(self.unknown) else np.flatnonzero(dates == dates.max())

    # The answer

    def found(self) -> Verdict:
        values, target = self.values[self.latest], self.task.source.plan.target
        top = np.sort(values)[-max(1, len(values) // 10) :]
        reasons = f"The tenth at the top average {self.write(top.mean())}, against {self.write(values.mean())} for all."
        if self.task.is_number:
            is_total = (self.task.source.plan.forecast or "").startswith(("sum", "count"))
            lead = f"{words.number(values.sum())} in all." if is_total else f"{self.write(values.mean())} on average."
        else:
            outcome = words.quoted(self.run.dataset.class_names[self.task.event])
            lead = f"About {values.sum():,.0f} of {len(values):,} {target} will be {outcome}."
        return Verdict(lead, reasons)

    def trust(self) -> Verdict:
        scores, key = self.scores(), "r2" if self.task.is_number else "auc"
        if key not in scores:
            return self.untested()
        periods = self.task.periods.query("split == @self.part")
        when = " to ".join(dict.fromkeys(periods["date"].iloc[[0, -1]]))
        predicted, actual = (np.average(periods[name], weights=periods["examples"]) for name in ("predicted", "actual"))
        reasons = words.sentences(
            f"It was tested on {words.count(periods['examples'].sum(), 'example')} of {when}.",
            f"It expected {self.write(predicted)} on average, and {self.write(actual)} came.",
            f"Its 90% ranges held {words.percent(scores['coverage'])} of the values." if "coverage" in scores else "",
        )
        good, fair = GOOD[key]
        lead = f"{MEASURES[key].title} {words.score(scores[key])} on a later period."
        return Verdict(lead, reasons, "good" if scores[key] >= good else "fair" if scores[key] >= fair else "poor")

    @cached_property
    def comparison(self) -> Comparison:
        approaches = [Approach(self.run.method, "this run", self.scores())]
        for name, how in BASELINE_WAYS.items():
            if scores := self.scores(f"baseline_{name}_"):
                approaches.append(Approach(BASELINES[name], how, scores))
        return Comparison(MEASURES, approaches, 0.01 * self.scores().get("mae", 1))

    # The map and the cards

    @cached_property
    def groupings(self) -> list[Grouping]:
        return [ranges("forecast", self.value_title, self.values, self.write)]

    def fields(self) -> dict[str, Field]:
        table = self.run.table
        value = Field.of(self.values, self.write) if self.task.is_number else shares(self.values)
        ends = {f"Range, {end}": Field.of(table[end], self.write) for end in ("low", "high") if end in table}
        return {"Date": Field.of(table["date"]), self.value_title: value} | ends | self.use()

    # The sections

    def top(self) -> np.ndarray:
        """Return the examples with the highest forecasts."""
        return self.latest[np.argsort(-self.values[self.latest], kind="stable")[:MAX_ROWS]]

    def reasons(self) -> pd.DataFrame:
        """Return the few features that mattered most, for every asked example."""
        assert self.run.outputs.attributes is not None
        return self.run.outputs.attributes.iloc[:, :SHOWN_REASONS]

    def later_periods(self) -> pd.DataFrame:
        """Return the last dates of the test, and then those of the forecast."""
        periods = self.task.periods
        return pd.concat([periods[periods["split"] == part].tail(MAX_TEST_PERIODS) for part in ("test", "forecast")])

    def chart(self) -> Chart:
        periods = self.task.periods
        times = pd.to_datetime(periods["date"], format="ISO8601").to_numpy("datetime64[s]").astype(float)
        x, y = Axis.around(times), Axis.around(periods[["predicted", "actual"]].stack().dropna().to_numpy())
        places = zip(
            x(times).tolist(), *((100 - y(periods[name].to_numpy())).tolist() for name in ("predicted", "actual"))
        )
        marks = [
            Mark(
                left,
                predicted,
                None if np.isnan(actual) else actual,
                f"{row.date}: predicted {self.write(row.predicted)}, happened {self.write(row.actual) or 'not yet'}",
            )
            for (left, predicted, actual), row in zip(places, periods.itertuples())
        ]
        ticks = [(marks[place].left, periods["date"].iloc[place][:10]) for place in {0, len(marks) - 1}]
        firsts = periods.reset_index(drop=True).drop_duplicates("split").query("split in ('test', 'forecast')")
        return Chart(ticks, y.ticks(), marks, [(marks[place].left, part) for place, part in firsts["split"].items()])
