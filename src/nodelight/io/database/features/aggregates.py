"""The queries that compute the features. For each example, they read only the rows dated before it."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from nodelight.io.database.features.definitions import RECENT_DATES, WINDOWS, YEAR, Feature, Measure, Window
from nodelight.io.database.features.paths import Anchor, Path
from nodelight.io.database.features.prepared import Prepared
from nodelight.io.database.question import Span
from nodelight.io.database.schema.layout import Link
from nodelight.io.database.schema.times import DAY

MAX_CELLS_AT_ONCE = 2**23
"""A query's examples times its features. A larger one is run in parts, by the keys of the anchors."""
UNDATED = -1e18
"""The time of a row that has none, which lies before every date."""


def path_rows(prepared: Prepared, down: Sequence[Link], measures: Sequence[Measure] = ()) -> str:
    """Return SQL for the rows at the end of these links: the anchor's key ``k``, ``t``, and ``m0``, ``m1``..."""
    joins = [f"{prepared.table(down[0].table)} d0"]
    for step, link in enumerate(down[1:], 1):
        joins.append(f"JOIN {prepared.table(link.table)} d{step} ON d{step}.{prepared.link(link)} = d{step - 1}.k")
    time = f"greatest({', '.join(f'd{step}.t' for step in range(len(down)))}, {UNDATED})"
    aliases: dict[tuple[Link, ...], str] = {(): f"d{len(down) - 1}"}

    def alias(up: tuple[Link, ...]) -> str:
        if up not in aliases:
            below, own = alias(up[:-1]), f"u{len(aliases)}"
            # A parent that was made after the row is not seen through it.
            joins.append(
                f"LEFT JOIN {prepared.table(up[-1].parent)} {own} ON {own}.k = {below}.{prepared.link(up[-1])}"
                + (f" AND {own}.t <= {time}" if prepared.time_origins(up[-1].parent) else "")
            )
            aliases[up] = own
        return aliases[up]

    values = [
        f"{measure.sql.format(*map(alias, measure.lookups))} AS m{index}" for index, measure in enumerate(measures)
    ]
    return f"(SELECT d0.{prepared.link(down[0])} AS k, {time} AS t, {', '.join(values)} FROM {' '.join(joins)})"


class Aggregator:
    """Computes features for some examples.

    Args:
        keys: The hash of each example's target, ``[N]``.
        dates: Their dates, ``[N]``, or None if times play no part.
        horizon: The unit of the windows.
    """

    def __init__(self, prepared: Prepared, keys: np.ndarray, dates: np.ndarray | None, horizon: Span | None) -> None:
        self.prepared, self.space, self.size = prepared, prepared.space, len(keys)
        times = {"date": np.full(len(keys), -UNDATED) if dates is None else dates}
        if dates is not None and horizon is not None:
            times |= {f"w{size}": horizon.after(dates, -size) for size in WINDOWS}
            times |= {"stop": horizon.after(dates), "year_start": YEAR.after(dates, -1)}
            times["year_stop"] = np.minimum(horizon.after(times["year_start"]), dates)
        # The rows of one day are added up first, unless some window starts within a day.
        self.grain = next(
            (unit for unit in (DAY, 3_600, 60, 1) if not any((t % unit).any() for t in times.values())), 0
        )
        distinct, first, codes = np.unique(times["date"], return_index=True, return_inverse=True)
        self.dates = self.space.store(d=np.arange(len(distinct)), **{name: own[first] for name, own in times.items()})
        self.examples = self.space.store(n=np.arange(len(keys)), k=keys, d=codes)
        self._anchors: dict[Anchor, str] = {}

    def matrix(self, features: list[Feature]) -> np.ndarray:
        """Return float32 values, ``[N, F]``, with NaN where there is none."""
        values, groups = np.full((self.size, len(features)), np.nan, np.float32), defaultdict(list)
        for index, feature in enumerate(features):
            groups[feature.rows, feature.measure if feature.statistic == "different" else None].append(index)
            if feature.statistic in ("count", "dates", "sum", "different"):
                values[:, index] = 0
        for (rows, code), places in groups.items():
            own = [features[place] for place in places]
            if isinstance(rows, Anchor):
                queries = [self._read_anchor(rows, own)]
            else:
                queries = self._aggregate(rows, own) if code is None else [self._count_different(rows, code)]
            for query in queries:
                for batch in self.space.connection.sql(query).to_arrow_reader(2**15):
                    found = [column.to_numpy(zero_copy_only=False) for column in batch.columns]
                    values[found[0][:, None], places] = np.stack(found[1:], axis=1, dtype=np.float32)
        return values

    def outcomes(self, path: Path, amount: Measure | None, asked: int) -> tuple[np.ndarray, np.ndarray]:
        """Return how many rows, or values of the amount, fall in each example's horizon, and their sum, ``[N]`` each.

        Args:
            asked: So many of the first examples have no outcome yet.
        """
        rows = path_rows(self.prepared, path.down, [amount] if amount else [])
        value = "TRY_CAST(m0 AS DECIMAL(36, 9))" if amount else "1"  # Decimals add up alike in any order.
        moments = f"SELECT k, {self._moment} AS t, count({value}) AS c, sum({value}) AS s FROM {rows} GROUP BY 1, 2"
        found = self.space.frame(
            f"SELECT n, sum(c)::DOUBLE AS c, sum(s)::DOUBLE AS s FROM {self._located(path.anchor)} e "
            f"JOIN ({moments}) m ON m.k = e.k AND m.t >= e.date AND m.t < e.stop WHERE n >= {asked} GROUP BY n"
        ).fillna(0)
        counts, sums = np.zeros((2, self.size))
        counts[found["n"]], sums[found["n"]] = found["c"], found["s"]
        return counts, sums

    @property
    def _moment(self) -> str:
        return f"floor(t / {self.grain}) * {self.grain}" if self.grain else "t"

    def _located(self, anchor: Anchor) -> str:
        """SQL for each example's number ``n``, its dates, and the key ``k`` of its anchor's row."""
        return f"(SELECT * FROM {self._anchor_keys(anchor)} JOIN {self.dates} USING (d))"

    def _anchor_keys(self, anchor: Anchor) -> str:
        if not anchor.up:
            return self.examples
        if anchor not in self._anchors:
            link, prepared = anchor.up[-1], self.prepared
            table, parent = prepared.table(link.table), prepared.link(link)
            if anchor.latest:
                rows = (
                    f"SELECT {prepared.link(anchor.latest)} AS k, t, min({parent}) AS parent FROM {table} GROUP BY 1, 2"
                )
                start = self._located(Anchor(anchor.latest.parent))
                query = f"SELECT n, parent AS k, d FROM {start} e ASOF JOIN ({rows}) r ON r.k = e.k AND r.t < e.date"
            else:
                # An example may be dated at its target's own time, as a loan's is. Its keys still say whose it is.
                start = self._located(Anchor(link.table, anchor.up[:-1]))
                seen = f" AND coalesce(r.t {'<' if len(anchor.up) > 1 else '<='} e.date, true)"
                query = f"SELECT n, r.{parent} AS k, d FROM {start} e JOIN {table} r ON r.k = e.k{seen}"
            self._anchors[anchor] = self.space.fresh_name("a")
            self.space.run(f"CREATE TABLE {self._anchors[anchor]} AS {query}")
        return self._anchors[anchor]

    def _read_anchor(self, anchor: Anchor, features: list[Feature]) -> str:
        values = []
        for feature in features:
            value = feature.measure.sql.format("r") if feature.measure else "r.t"
            if feature.statistic == "age":
                value = f"if({value} < e.date, e.date - {value}, NULL) / {DAY}"
            values.append(f"({value})::DOUBLE")
        return (
            f"SELECT n, {', '.join(values)} FROM {self._located(anchor)} e "
            f"JOIN {self.prepared.table(anchor.table)} r ON r.k = e.k AND coalesce(r.t < e.date, true)"
        )

    def _count_different(self, path: Path, code: Measure) -> str:
        rows = path_rows(self.prepared, path.down, [code])
        firsts = f"SELECT k, min(t) AS t FROM {rows} WHERE m0 IS NOT NULL GROUP BY k, m0"
        moments = f"SELECT k, {self._moment} AS t, count(*) AS c FROM ({firsts}) GROUP BY 1, 2"
        return self._for_examples(path.anchor, moments, ["sum(c)"], "true")

    def _aggregate(self, path: Path, features: list[Feature]) -> list[str]:
        """Queries that add up each anchor's rows by moment, and then the moments before each example's date."""
        measures = list(dict.fromkeys(feature.measure for feature in features if feature.measure))
        partial = {"c": "count(*)", "first": "min(t)", "last": "max(t)"}
        for feature in (feature for feature in features if feature.measure):
            index = measures.index(feature.measure)  # type: ignore[arg-type]
            functions = ("sum", "count") if feature.statistic == "mean" else (feature.statistic,)
            partial |= {f"{name}{index}": f"{name}(TRY_CAST(m{index} AS FLOAT))" for name in functions}
        values = [
            _statistic(feature.statistic, measures.index(feature.measure) if feature.measure else 0, feature.window)
            for feature in features
        ]
        rows, parts = (
            path_rows(self.prepared, path.down, measures),
            math.ceil(self.size * len(values) / MAX_CELLS_AT_ONCE),
        )
        # A moment is among the last few before a date if the one so many places later is not before that date.
        later = ", ".join(
            f"lead(t, {places}, {-UNDATED}) OVER (PARTITION BY k ORDER BY t) AS after_{name}"
            for name, places in (("latest", 1), ("recent", RECENT_DATES))
        )
        sums = ", ".join(f"{sql} AS {name}" for name, sql in partial.items())
        queries = []
        for part in range(parts):
            chosen = f"k % {parts} = {part}"
            moments = f"SELECT k, {self._moment} AS t, {sums} FROM {rows} WHERE {chosen} GROUP BY 1, 2"
            queries.append(self._for_examples(path.anchor, f"SELECT *, {later} FROM ({moments})", values, chosen))
        return queries

    def _for_examples(self, anchor: Anchor, moments: str, values: list[str], chosen: str) -> str:
        """Aggregate the earlier moments once for each anchor and date, however many examples share those."""
        keys = f"(SELECT * FROM {self._anchor_keys(anchor)} WHERE {chosen})"
        pairs = f"(SELECT * FROM (SELECT DISTINCT k, d FROM {keys}) JOIN {self.dates} USING (d))"
        named = ", ".join(f"({value})::DOUBLE AS v{index}" for index, value in enumerate(values))
        found = f"SELECT e.k, d, {named} FROM {pairs} e JOIN ({moments}) m ON m.k = e.k AND m.t < e.date GROUP BY 1, 2"
        return f"SELECT n, found.* EXCLUDE (k, d) FROM {keys} JOIN ({found}) found USING (k, d)"


def _statistic(name: str, measure: int, window: Window) -> str:
    """SQL for a feature, from the moments before an example's date."""
    conditions: dict[Window, str] = {size: f"t >= w{size}" for size in WINDOWS}
    conditions |= {own: f"after_{own} >= date" for own in ("latest", "recent")}
    conditions["year ago"] = "t >= year_start AND t < year_stop"

    def within(column: str) -> str:
        return column if window is None else f"CASE WHEN {conditions[window]} THEN {column} END"

    recency, tenure = f"(min(date) - max(last)) / {DAY}", f"(min(date) - min(first)) / {DAY}"
    gap = f"(max(last) - min(first)) / {DAY} / nullif(count(*) - 1, 0)"
    return {
        "count": f"coalesce(sum({within('c')}), 0)",
        "dates": f"count({within('c')})",
        "recency": recency,
        "tenure": tenure,
        "gap": gap,
        "overdue": f"{recency} / ({gap})",
        "rate": "count(*) / greatest(1, (min(date) - min(first)) / min(date - w1))",
        "mean": f"sum({within(f'sum{measure}')}) / nullif(sum({within(f'count{measure}')}), 0)",
        "sum": f"coalesce(sum({within(f'sum{measure}')}), 0)",
        "max": f"max({within(f'max{measure}')})",
        "min": f"min({within(f'min{measure}')})",
    }[name]
