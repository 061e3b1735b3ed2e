"""The page for numbers."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from sklearn.metrics import r2_score

from nodelight.report import words
from nodelight.report.charts import Axis
from nodelight.report.groupings import Grouping, ranges
from nodelight.report.payload import Field
from nodelight.report.tasks.base import MAX_ROWS, Approach, Comparison, Measure, Tone, Verdict
from nodelight.report.tasks.supervised import MIN_TESTED, SupervisedView

MAX_PLOTTED = 300
CLOSE, ROUGH = 0.6, 0.8
"""The typical error of close estimates, and of rough ones, is at most this share of a blind guess's."""
MAX_FAR_OFF = 0.25
"""Of close estimates of a positive amount, at most this share are off by a factor of two."""
MEASURES = {
    "mae": Measure(
        "Average error", "the average distance from the given value, so lower is better", words.number, False
    ),
    "r2": Measure("Variation explained", "the share of the variation in the given values that is explained (R²)"),
}


class Point(NamedTuple):
    """A tested node on the chart. Places are in percent from the left and from the top."""

    node: int
    left: float
    top: float
    interval: tuple[float, float]
    missed: bool


class RegressionView(SupervisedView):
    """Predicted against given, the least certain numbers, and the given numbers that look wrong."""

    template = "regression.html"
    min_tested = MIN_TESTED

    @cached_property
    def numbers(self) -> dict[str, np.ndarray]:
        """The columns ``value``, ``low``, ``high`` and ``given``. A method with no intervals has NaN for their ends."""
        table = self.run.table.reindex(columns=["value", "low", "high", "given"])
        return {name: cells.to_numpy(float) for name, cells in table.items()}

    @property
    def has_intervals(self) -> bool:
        return "low" in self.run.table

    def write(self, value: float) -> str:
        """Return a number with enough digits to tell the nodes apart, even if all lie far from zero."""
        return words.number(value, self._digits)

    @cached_property
    def _digits(self) -> int:
        values = self.numbers["value"][self.asked]
        ratio = np.median(np.abs(values)) / (np.subtract(*np.percentile(values, [90, 10])) or np.inf)
        return 3 + int(np.log10(np.clip(ratio, 1, 1e9)) + 0.5)

    # The answer

    @property
    def title(self) -> str:
        if 0 < len(self.unknown) < len(self.run.table):
            return f"{words.count(len(self.unknown), 'missing number')} filled in"
        return super().title

    def found(self) -> Verdict:
        values, suspects = self.numbers["value"], len(self.run.files.get("suspects.csv", ()))
        low, high = np.percentile(values[self.unknown] if len(self.unknown) else values[self.asked], [5, 95])
        return Verdict(
            f"An estimate of {words.quoted(self.run.target)} for each node.",
            words.sentences(
                f"{len(self.unknown):,} of the {self.asked.sum():,} nodes had none."
                if len(self.unknown)
                else "Every node had one already, so this run tests how well they can be predicted.",
                f"Most estimates lie between {self.write(low)} and {self.write(high)}.",
                "Each has a range that should hold the true value 9 times in 10." if self.has_intervals else "",
                f"{words.count(suspects, 'given value looks', 'given values look')} wrong." if suspects else "",
            ),
        )

    def trust(self) -> Verdict:
        if self.part is None:
            return self.untested()
        scores = self.scores()
        explained, coverage = scores.get("r2", 0), scores.get("coverage")
        value, given = (self.numbers[name][self.tested] for name in ("value", "given"))
        # A few huge values can carry both R² and the mean error, so the error of a typical node counts too.
        typical, blind = (np.median(np.abs(guess - given)) for guess in (value, np.median(given)))
        ratios = value[given > 0] / given[given > 0] if given.min() >= 0 < given.max() else np.ones(1)
        far_off, which = ((ratios < 0.5) | (ratios > 2)).mean(), "" if given.all() else " of those above zero"
        reasons = words.sentences(
            f"It was off by {words.number(scores['mae'])} on average for {self.tested_nodes}, and by at most "
            f"{words.number(typical)} for half of them.",
            f"{words.percent(far_off)}{which} were off by a factor of two or more." if far_off > 0.05 else "",
            f"It explains {words.percent(max(0, explained))} of the variation among them.",
            "" if coverage is None else f"The range held the given value for {words.percent(coverage)}.",
        )
        if self.too_few_tested:
            return Verdict("Too few nodes were tested to tell.", reasons, "fair")
        if far_off > 0.5:
            tone: Tone = "fair" if typical < blind else "poor"
            return Verdict(f"{'Only roughly' if tone == 'fair' else 'No'}: most estimates are far off.", reasons, tone)
        is_close = far_off <= MAX_FAR_OFF and (typical <= CLOSE * blind or not blind)
        if explained >= 0.7 and is_close and (coverage is None or coverage >= 0.8):
            return Verdict("Yes: the estimates are close.", reasons, "good")
        if explained >= 0.1 or typical < ROUGH * blind:
            return Verdict("In part: the estimates are rough.", reasons, "fair")
        return Verdict("No: it explains little of the variation.", reasons, "poor")

    @cached_property
    def comparison(self) -> Comparison:
        approaches = [Approach(self.run.method, "this run", self.scores())]
        if columns := self.scores("baseline_columns_"):
            approaches.append(Approach("the columns alone", "the same models, without the edges", columns))
        if len(self.learned) and len(self.tested) > 1:
            approaches.append(
                Approach("the neighbours' average", "of the known values next to a node", self._average())
            )
        if mean := self.scores("baseline_mean_"):
            approaches.append(Approach("a blind guess", "always the overall average", mean))
        return Comparison(MEASURES, approaches, margin=0.02 * self.scores().get("mae", 0))

    def _average(self) -> dict[str, float]:
        known, truth = self.numbers["given"][self.learned], self.numbers["given"][self.tested]
        edges = self.run.dataset.graph.adj.to_scipy()[self.tested][:, self.learned].astype(float)
        guess = known.mean() + edges @ (known - known.mean()) / edges.sum(1).clip(1e-300)
        return {"mae": float(np.abs(guess - truth).mean()), "r2": float(r2_score(truth, guess))}

    # The map and the cards

    @cached_property
    def groupings(self) -> list[Grouping]:
        numbers, target = self.numbers, self.run.target
        found = [ranges("value", f"Predicted {target}", numbers["value"], self.write)]
        if len(self.unknown) < len(self.run.table):
            found.append(ranges("given", f"Given {target}", numbers["given"], self.write))
        if self.has_intervals:
            found.append(ranges("width", "Width of the range", numbers["high"] - numbers["low"]))
        return [*found, *self.plain_groupings(with_labels=False)]

    def fields(self) -> dict[str, Field]:
        titles = {"value": "Predicted", "low": "90% range, from", "high": "90% range, to", "given": "Given"}
        fields = {title: Field.of(self.numbers[name], self.write) for name, title in titles.items()}
        return fields | self.use() | self.other_fields(*titles, "split")

    # The sections

    def scatter(self) -> tuple[Axis, list[Point]]:
        """Return one axis for both directions, and a random sample of the tested nodes on it."""
        nodes = np.random.default_rng(self.run.seed).permutation(self.tested)[:MAX_PLOTTED]
        value, low, high, given = (self.numbers[name][nodes] for name in ("value", "low", "high", "given"))
        both = np.append(value, given)
        axis = Axis.around(both, log=bool(both.min() > 0 and both.max() > 30 * np.median(both)))
        low, high, missed = np.fmin(low, value), np.fmax(high, value), (given < low) | (given > high)
        tops, *ends = ((100 - axis(each)).round(1).tolist() for each in (value, low, high))
        return axis, list(map(Point, nodes.tolist(), axis(given).tolist(), tops, zip(*ends), missed.tolist()))

    def to_check(self) -> np.ndarray:
        """Return the nodes with the widest ranges, among those that were given no value."""
        width = (self.numbers["high"] - self.numbers["low"])[self.unknown]
        return self.unknown[np.argsort(-width, kind="stable")[: MAX_ROWS if self.has_intervals else 0]]

    def doubted(self) -> np.ndarray:
        """Return the nodes whose given value looks wrong."""
        suspects = self.suspects()
        return self.tested[:0] if suspects is None else suspects
