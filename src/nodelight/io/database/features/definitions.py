"""Which features are made from the rows along each path, and their names in the user's words."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from nodelight.io.database.features.columns import STATE, Column, is_listed
from nodelight.io.database.features.paths import Anchor, Path, link_title, path_title, ways_up
from nodelight.io.database.features.prepared import Prepared
from nodelight.io.database.question import Quantity, Span
from nodelight.io.database.schema.layout import Link
from nodelight.io.database.schema.names import singular
from nodelight.io.tables.table import plain

WINDOWS = (1, 4, 16)
"""In horizons."""
RECENT_DATES = 5
YEAR = Span(1, "year")
QUANTITY, PRICE = re.compile("quantity|qty|^units$"), re.compile("price")
Window = int | str | None
"""So many horizons, ``latest``, ``recent``, ``year ago``, or None for all time."""


class Measure(NamedTuple):
    """A value of each row on a path.

    Args:
        kind: A ``number``, a 0/1 ``flag``, a ``date``, or a ``code`` whose different values are counted.
        title: Such as "price" or "colour is red".
        sql: Its value, with ``{0}``, ``{1}``... for the rows that ``lookups`` lead to.
        lookups: For each of those, the links up from the path's row.
        source: ``TABLE.COLUMN``.
    """

    kind: str
    title: str
    sql: str
    lookups: tuple[tuple[Link, ...], ...]
    source: str


class Feature(NamedTuple):
    """One column of the examples.

    Args:
        rows: A path, whose rows are aggregated, or an anchor, whose one row is read.
        statistic: Such as ``count``, ``mean`` or ``recency``.
        priority: When there are too many features, those with the highest go first.
        is_dated: Whether it is made only of values that have a time. If not, it may have been filled in later.
    """

    name: str
    rows: Path | Anchor
    statistic: str
    measure: Measure | None = None
    window: Window = None
    priority: int = 0
    is_dated: bool = True

    @property
    def source(self) -> str:
        """The ``TABLE.COLUMN`` that it comes from, or the table, if it only counts rows."""
        return self.measure.source if self.measure else self.rows.table


class FeatureMaker:
    """Lists the features.

    Args:
        paths: All the paths that are followed.
        horizon: The unit of the windows, or None if times play no part.
        history: The seconds from the first row to the last date. No window is longer.
    """

    def __init__(self, prepared: Prepared, paths: list[Path], horizon: Span | None = None, history: float = 0) -> None:
        self.prepared, self.layout, self.paths = prepared, prepared.layout, paths
        self.horizon, self.history = horizon, history
        self.windows = [size for size in WINDOWS if horizon and (size == 1 or size * horizon.seconds < history)]

    def is_dated(self, path: Path) -> bool:
        """Return whether a path's rows can be put in windows of time."""
        return self.prepared.at is not None and self.layout.dates_rows(path.down)

    def of_anchor(self, anchor: Anchor) -> Iterator[Feature]:
        """Give the features that are read from one row."""
        title = anchor.title(self.layout)
        ending = f", for {title}" if title else ""
        if anchor.table in self.layout.times and self.horizon:
            yield Feature(f"days since {self.layout.times[anchor.table]}{ending}", anchor, "age", priority=anchor.steps)
        for column in self.prepared.columns_of(anchor.table):
            for measure in self._column_measures(anchor.table, column, ()):
                is_age = measure.kind == "date" and self.horizon is not None
                name = f"{'days since ' if is_age else ''}{measure.title}{ending}"
                if measure.kind != "code":
                    yield Feature(name, anchor, "age" if is_age else "value", measure, None, anchor.steps, False)

    def of_path(self, path: Path, quantity: Quantity | None = None) -> Iterator[Feature]:
        """Give the features that are aggregated along a path. ``quantity`` is the forecast's, if this is its path."""
        is_dated, first = self.is_dated(path), -3 if quantity else len(path.anchor.up) + len(path.down) - 1
        windows: list[Window] = [*self.windows, None] if is_dated else [None]
        middle: list[Window] = [*self.windows[1:2], None] if is_dated else [None]
        latest: list[Window] = ["recent", "latest"] if is_dated else []

        def make(statistic: str, measure: Measure | None, spans: list[Window], rank: int) -> Iterator[Feature]:
            for window in spans:
                name = self._name(path, statistic, measure, window)
                priority = first + rank + self._remoteness(measure)
                yield Feature(name, path, statistic, measure, window, priority, is_dated)

        yield from make("count", None, windows, 0)
        if is_dated:
            yield from make("dates", None, windows, 0)
            for statistic in ("recency", "tenure", "gap", "overdue", "rate"):
                yield from make(statistic, None, [None], 0)
        measures = list(self._measures(path))
        if amount := self.amount(quantity) if quantity and quantity.factors else self._spend(path):
            measures = [amount, *(measure for measure in measures if measure.title != amount.title)]
        if quantity and self.horizon and self.horizon.seconds < YEAR.seconds < self.history / 2:
            statistic, added = (quantity.function, amount) if quantity.factors else ("count", None)
            yield from make(statistic, added, ["year ago"], 0)
        for measure in measures:
            rank = 0 if measure is amount else 2
            if measure.kind == "number":
                yield from make("mean", measure, [*windows, *latest], rank)
                yield from make("sum", measure, [] if any(measure.lookups) and measure is not amount else windows, rank)
                yield from make("max", measure, middle, rank + 1)
                yield from make("min", measure, middle, rank + 1)
            elif measure.kind == "flag":
                yield from make("mean", measure, [*windows[1:-1], None, *latest[:1]], rank + 1)
            elif measure.kind == "code":
                yield from make("different", measure, [None], rank)

    def _remoteness(self, measure: Measure | None) -> int:
        """How many links lead to a value. One to a dated parent, such as an event, counts twice."""
        up = max(measure.lookups, key=len) if measure and len(measure.lookups) == 1 else ()
        return len(up) + any(link.parent in self.layout.times for link in up)

    def amount(self, quantity: Quantity) -> Measure:
        """Return the column or the product that a forecast adds up."""
        parents = {link.parent: (link,) for link in self.layout.links_from(quantity.table)} | {quantity.table: ()}
        tables = self.prepared.space.tables
        parts = [f"{{{index}}}.y{tables[table].columns[name]}" for index, (table, name) in enumerate(quantity.factors)]
        lookups = tuple(parents[table] for table, _ in quantity.factors)
        return Measure("number", quantity.product, " * ".join(parts), lookups, ".".join(quantity.factors[0]))

    def _spend(self, path: Path) -> Measure | None:
        """The product of a table's quantity and price, if it has one of each."""
        numbers = [column.name for column in self.prepared.columns_of(path.table) if column.kind == "number"]
        found = [[name for name in numbers if pattern.search(plain(name))] for pattern in (QUANTITY, PRICE)]
        if [len(names) for names in found] != [1, 1]:
            return None
        names, own = [names[0] for names in found], self.prepared.space.tables[path.table]
        sql = " * ".join(f"{{0}}.{own.columns[own.require(name)]}::DOUBLE" for name in names)
        return Measure("number", " × ".join(names), sql, ((),), f"{path.table}.{names[0]}")

    def _measures(self, path: Path) -> Iterator[Measure]:
        """The values of a path's rows, and those of the rows that they point to."""
        depth = 0 if path.anchor.steps > 1 else 2 if path.steps == 1 else 1
        used = (*path.down, *path.anchor.up)
        for up in [(), *ways_up(self.layout, path.table, depth, used)]:
            if any(self.is_late(link) for link in up):
                continue
            table = up[-1].parent if up else path.table
            if len(up) == 1 and (
                not self.prepared.time_origins(table) or up[0] not in self.layout.time_links(path.table)
            ):
                sql, source = f"{{0}}.{self.prepared.link(up[0])}", f"{path.table}.{up[0].name}"
                yield Measure("code", up[0].name, sql, ((),), source)
            for column in self.prepared.columns_of(table):
                yield from self._column_measures(table, column, up)

    def is_late(self, link: Link) -> bool:
        """Return whether the link is to a list of states, and may have changed since its row was made.

        A row that takes its time from an event, as a result does from its race, is written once.
        """
        reader, prepared = self.prepared.space.reader, self.prepared
        is_state = prepared.at is not None and not self.layout.time_links(link.table) and STATE.search(plain(link.name))
        if is_state and not is_listed(reader.use, link.table, link.name):
            prepared.left_out[f"{link.table}.{link.name}"] = "its name is that of a state, which may have changed since"
            return True
        return False

    def _column_measures(self, table: str, column: Column, up: tuple[Link, ...]) -> Iterator[Measure]:
        raw, source = self.prepared.space.tables[table], f"{table}.{column.name}"
        own = f"{{0}}.{raw.columns[raw.require(column.name)]}"
        title = "".join(f"{link_title(self.layout, link)}'s " for link in up) + column.name
        if column.kind in ("number", "date") or (column.kind == "code" and not up):
            yield Measure(column.kind, title, own, (up,), source)
        for index, level in enumerate(column.levels, 1):
            yield Measure("flag", f"{title} is {level}", f"coalesce({own} = {index}, false)::INT", (up,), source)
        if column.has_blanks:
            yield Measure("flag", f"{title} is blank", f"({own} IS NULL)::INT", (up,), source)

    def _name(self, path: Path, statistic: str, measure: Measure | None, window: Window) -> str:
        rows = path_title(path, self.paths)
        row = singular(path.table) + rows.removeprefix(path.table)
        title = measure.title if measure else ""
        names = {
            "count": f"number of {rows}",
            "dates": f"number of dates with {rows}",
            "recency": f"days since the last {row}",
            "tenure": f"days since the first {row}",
            "gap": f"mean days between {rows}",
            "overdue": f"time since the last {row}, over the usual gap",
            "rate": f"dates with {rows} per {self.horizon}, since the first",
            "different": f"number of different {title} in {rows}",
            "mean": f"share of {rows} whose {title}"
            if measure and measure.kind == "flag"
            else f"mean {title} of {rows}",
            "sum": f"total {title} of {rows}",
            "max": f"highest {title} of {rows}",
            "min": f"lowest {title} of {rows}",
        }
        when: dict[Window, str] = {
            None: "",
            "latest": " on their last date",
            "recent": f" on their last {RECENT_DATES} dates",
            "year ago": " in the same period a year before",
        }
        if isinstance(window, int) and self.horizon:
            when[window] = f" in the last {str(self.horizon.times(window)).removeprefix('1 ')}"
        anchor = path.anchor.title(self.layout)
        return names[statistic] + when[window] + (f", for {anchor}" if anchor else "")
