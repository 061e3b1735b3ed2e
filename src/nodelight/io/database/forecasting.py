"""From a database and a question to examples whose features come from before their dates."""

from pathlib import Path as FilePath

import numpy as np
import pandas as pd

from nodelight.errors import InputError, listing
from nodelight.io.database import examples as dated
from nodelight.io.database.examples import Examples
from nodelight.io.database.features.aggregates import Aggregator, path_rows
from nodelight.io.database.features.definitions import Feature, FeatureMaker
from nodelight.io.database.features.paths import Anchor, Path, find_anchors, find_paths, ways_down
from nodelight.io.database.features.prepared import Prepared
from nodelight.io.database.features.selection import describe_examples, lasting_links
from nodelight.io.database.forecast_tables import ForecastTables, Past
from nodelight.io.database.opening import Opened, find_target, hash_ids, name_column, require_key, target_rows
from nodelight.io.database.options import DatabaseOptions
from nodelight.io.database.plan import Plan
from nodelight.io.database.question import Quantity, Span, parse_date
from nodelight.io.database.schema.drawing import draw, table_facts
from nodelight.io.database.schema.keys import missing_link
from nodelight.io.database.schema.layout import Layout
from nodelight.io.database.schema.times import DAY, are_years, write_date
from nodelight.io.database.sources import read_one_table, table_name
from nodelight.io.edge_table import EdgeTable
from nodelight.io.graph_tables import TRAIN, Nodes
from nodelight.io.tables.ids import index_in, without_float_marks
from nodelight.io.tables.table import TEXT, Table, from_frame
from nodelight.io.target import Target

MAX_QUANTITY_STEPS = 4
MIN_TARGETS_TO_GROUP = 50
"""With fewer targets, examples are held out by date."""
MIN_ACTIVITY = 0.1
"""If the last horizon has less than this share of the usual rows, the data may end before it does."""


class ForecastReader:
    """Reads one forecast. Its steps fill in the attributes in turn.

    Args:
        trained: A trained model's plan, if the database is for one.
    """

    def __init__(self, database: Opened, options: DatabaseOptions, trained: Plan | None) -> None:
        self.database, self.options, self.trained = database, options, trained
        self.clock, self.space, self.layout = database.clock, database.clock.space, database.clock.layout
        self.notes = self.space.reader.notes
        self.horizon = None if options.horizon is None else Span.parse(str(options.horizon))
        self.at = None if options.at is None else parse_date(options.at)
        self.quantity: Quantity | None = None
        self.path: Path | None = None

    def read(self) -> ForecastTables:
        table = self._examples_table()
        self._take_question()
        examples = self._made_examples() if table is None else self._given_examples(table)
        keys = hash_ids(self.space, pd.Series(examples.ids), len(self.key))
        aggregator = Aggregator(self.prepared, keys, examples.dates, self.horizon)
        if self.quantity and not (kept := self._add_outcomes(examples, aggregator)).all():
            keys = keys[kept]
            aggregator = Aggregator(self.prepared, keys, examples.dates, self.horizon)
        if not (self.trained or examples.learned.any()):
            raise InputError(
                "No example has an answer to learn from. They need a label, and train in any split column."
            )
        anchors, paths = self._paths()
        maker = FeatureMaker(self.prepared, paths, self.horizon, self.plan.history)
        features: list[Feature] = [
            feature for anchor in anchors if not anchor.latest for feature in maker.of_anchor(anchor)
        ]
        for path in paths:
            features += maker.of_path(path, self.quantity if path == self.path else None)
        values, past = describe_examples(
            self.plan, maker, features, aggregator, examples, keys, self.quantity, self.path
        )
        return self._tables(examples, keys, values, past)

    # The question

    def _examples_table(self) -> Table | None:
        """Read the user's examples. If they are a table of the database, it no longer counts as one."""
        source, space = self.options.examples, self.space
        if source is None:
            return None
        if isinstance(source, str) and FilePath(source).exists():
            if FilePath(source).resolve().parent == FilePath(self.options.path or "").resolve():
                space.tables.pop(table_name(FilePath(source)), None)
        elif isinstance(source, str) and (raw := space.find(source)):
            own = ", ".join(space.tables.pop(raw.name).columns.values())
            rows = space.frame(f"SELECT {own} FROM {raw.sql} ORDER BY {own}").set_axis(list(raw.columns), axis=1)
            return from_frame(rows, raw.name)
        return read_one_table(space.reader, source, "examples")

    def _take_question(self) -> None:
        options, trained = self.options, self.trained
        if text := options.forecast or (trained and trained.forecast):
            self.quantity = Quantity.parse(text, self.space)
        if trained is not None:
            horizon = Span.parse(trained.horizon)
            if self.horizon not in (None, horizon) or (options.forecast and str(self.quantity) != trained.forecast):
                asked = f"{trained.forecast or 'its examples'} over {horizon}"
                raise InputError(f"The model was trained to foresee {asked}. Keep that, or fit afresh.")
            self.horizon = horizon
        if self.quantity and options.examples is not None:
            raise InputError("Give --data.forecast or --data.examples, not both.")
        if self.quantity and self.horizon is None:
            raise InputError("Say how far ahead to look, as in --data.horizon 90d.")

    def _settle(self, target: str | None, known_by: float | None) -> None:
        """Find the layout and the target, from the rows before ``known_by``."""
        self.database.settle(self.options, known_by, is_remembered=self.trained is not None)
        if known_by is not None and self.layout.times:
            self._span(sorted(self.layout.times), known_by)  # With no rows, no key could have been found.
        self.target = find_target(self.clock, self.trained.target if self.trained else target)
        self.database.refuse_doubts(self.target, with_times=True)
        self.key = require_key(self.clock, self.target)
        self.dated = [name for name in self.layout.connected(self.target) if name in self.layout.times]
        for name in self.dated:
            self.clock.refuse_unreadable(name)

    def _prepare(self, at: float, known_by: float) -> None:
        exact = self.quantity.factors if self.quantity else ()
        columns = self.trained.columns if self.trained else None
        self.prepared = Prepared(self.clock, self.target, at, known_by, columns, exact)
        self.plan = self.trained or Plan(self.target, self.layout, str(self.quantity or ""), str(self.horizon), at)

    def _span(self, tables: list[str], limit: float | None) -> tuple[float, float]:
        """The first and the last time of these tables' rows before ``limit``."""
        times = [
            f"SELECT {self.clock.time_of(name)} AS t FROM {self.clock.rows_before(name, limit)}" for name in tables
        ]
        first, last = (
            self.space.row(f"SELECT min(t), max(t) FROM ({' UNION ALL '.join(times)})") if times else (None, None)
        )
        if first is None:
            when = "" if limit is None else f" before {write_date(limit)}"
            raise InputError(
                f"There are no dated rows{when} in {listing(tables)}."
                if tables
                else f"No table that is linked to {self.target} has times. Name them with --data.times TABLE.COLUMN."
            )
        return first, last

    def _just_after(self, time: float) -> float:
        assert self.horizon is not None
        unit = {"minute": 60, "hour": 3_600}.get(self.horizon.unit, DAY)
        return (time // unit + 1) * unit

    # Examples at past dates

    def _made_examples(self) -> Examples:
        assert self.horizon is not None
        self._settle(self.options.target, self.at)
        if self.quantity:
            self.quantity = self.quantity.with_lowest_table(self.layout)
            self.path = _quantity_path(
                self.layout, self.target, self.quantity, self.space.tables[self.quantity.table].num_rows
            )
        at = self._default_date() if self.at is None else self.at
        self._prepare(at, at)
        targets = self._targets()
        # A table that is undated shows today's targets, so only a forecast from today answers for those with no rows.
        asked = (targets["since"] < at).to_numpy() | (self.at is None)
        if asked.sum() < 2:
            raise InputError(f"{self.target} has {asked.sum()} row(s) by {write_date(at)}, but a forecast needs two.")
        dates = self._past_dates(at) if self.path else np.zeros(0)
        return dated.dated_examples(targets, asked, at, dates, self.horizon)

    def _default_date(self) -> float:
        assert self.horizon is not None
        last = self._span(self.dated, None)[1]
        if self.quantity:
            own = self._span(sorted(self.layout.time_origins(self.quantity.table)), None)[1]
            if own < last - self.horizon.seconds:  # Another table holds plans, such as a calendar.
                self.notes.append(
                    f"{self.quantity.table} ends long before the other tables, so the forecast starts there."
                )
                last = own
        return self._just_after(last)

    def _targets(self) -> pd.DataFrame:
        """Each target's id, key and name, and when it exists from: its own time, or else that of its first row."""
        raw = self.space.tables[self.target]
        self.prepared.table(self.target)  # This refuses a repeated key.
        name = name_column(self.space.reader, raw)
        more = "t AS since" + (f", {raw.columns[name]} AS name" if name else "")
        targets = target_rows(self.space, raw, self.key, self.prepared.rows(self.target), more)
        if self.target not in self.layout.times:
            ways = list(ways_down(self.layout, self.target, 1)) + ([self.path.down] if self.path else [])
            ways = [down for down in dict.fromkeys(ways) if self.layout.dates_rows(down)]
            rows = " UNION ALL ".join(f"SELECT k, t FROM {path_rows(self.prepared, down)}" for down in ways)
            if ways:
                firsts = self.space.frame(f"SELECT k, min(t) AS t FROM ({rows}) WHERE k IS NOT NULL GROUP BY k")
                targets["since"] = targets["k"].map(firsts.set_index("k")["t"]).astype(float)
        self.targets = targets
        return targets

    def _past_dates(self, at: float) -> np.ndarray:
        """The dates of the past examples. A trained model needs only a test that lies after all it has learned."""
        assert self.horizon is not None and self.path is not None
        horizon, table, rows = self.horizon, self.path.table, path_rows(self.prepared, self.path.down)
        start, last, count = self.space.row(f"SELECT min(t), max(t), count(*) FROM {rows} WHERE k IS NOT NULL")
        if not count:
            raise InputError(f"{table} has no rows for {self.target} before {write_date(at)}.")
        # After a long silence, the data may simply have ended, and its zeros would be false.
        end = at if at - self._just_after(last) <= horizon.seconds / 4 else self._just_after(last)
        gaps = f"SELECT t - lag(t) OVER (ORDER BY t) AS gap FROM (SELECT DISTINCT floor(t / 60) * 60 AS t FROM {rows})"
        dates = dated.past_dates(start, end, horizon, self.space.value(f"SELECT median(gap) FROM ({gaps})") or 0)
        if self.trained and at != self.trained.at:
            return dates[:1][dates[:1] >= self.trained.at]
        if not len(dates) or not (horizon.after(dates) <= dates[0]).any():
            raise dated.too_short(table, start, last, horizon)
        self.plan.history = self.plan.history or at - self._span(self.dated, at)[0]
        recent = self.space.value(f"SELECT count(*) FROM {rows} WHERE k IS NOT NULL AND t >= {dates[0]}")
        if recent < MIN_ACTIVITY * count * horizon.seconds / (end - start):
            self.notes.append(
                f"Warning: only {recent:,} rows of {table} lie in the last horizon, far fewer than usual. If the data "
                f"is not complete up to {write_date(last)[:10]}, give --data.at the date until which it is."
            )
        return dates

    def _add_outcomes(self, examples: Examples, aggregator: Aggregator) -> np.ndarray:
        """Give the past examples their answers. Drop those that have none, and return which were kept."""
        assert self.quantity is not None and self.path is not None
        function = self.quantity.function
        amount = FeatureMaker(self.prepared, []).amount(self.quantity) if self.quantity.factors else None
        counts, sums = aggregator.outcomes(self.path, amount, examples.num_asked)
        is_asked = np.arange(len(counts)) < examples.num_asked
        kept = is_asked | (counts > 0) | (function != "mean")
        if function == "any":
            texts = pd.Series(np.where(counts > 0, "true", "false")[~is_asked], dtype=TEXT)
        else:
            numbers = {"count": counts, "sum": sums, "mean": sums / np.maximum(counts, 1)}[function]
            texts = pd.Series(numbers[kept & ~is_asked]).astype(TEXT)
        values = pd.concat([pd.Series([""] * examples.num_asked, dtype=TEXT), texts], ignore_index=True)
        examples.ids, examples.dates, examples.parts = examples.ids[kept], examples.dates[kept], examples.parts[kept]
        examples.target = Target(values, "classes" if function == "any" else "numbers")
        if not self.trained and values[examples.parts == TRAIN].nunique() < 2:
            raise InputError(
                f"{self.quantity} is the same for every past example ({(examples.parts == TRAIN).sum():,} of them), so "
                "there is nothing to learn. Try another --data.horizon."
            )
        return kept

    # The user's own examples

    def _given_examples(self, table: Table) -> Examples:
        reader, dates = self.space.reader, dated.example_dates(table)
        if self.at is not None and dates.max() > self.at:
            raise InputError(f"{table.name} has dates up to {write_date(dates.max())}, which is after --data.at.")
        first = dated.example_id_columns(table, ())[0]
        stated = None if self.options.horizon is None else self.horizon
        examples = dated.given_examples(reader, table, pd.Index(table.text(first).array), dates, stated)
        known_by = dates[examples.learned].max() if examples.learned.any() else dates.max()
        self._settle(self.options.target or first, known_by)
        columns = dated.example_id_columns(table, self.key)
        parts = [without_float_marks(pd.Index(table.text(column).array)) for column in columns]
        examples.ids = parts[0].str.cat(parts[1:], sep="|") if parts[1:] else parts[0]
        history = known_by - self._span(self.dated, known_by if self.trained is None else None)[0]
        self.horizon = self.horizon or dated.usual_horizon(examples.ids, dates) or dated.horizon_for_history(history)
        self._prepare(self._just_after(dates.max()), known_by)
        self.plan.history = self.plan.history or history
        raw, name = self.space.tables[self.target], name_column(reader, self.space.tables[self.target])
        self.targets = target_rows(self.space, raw, self.key, raw.sql, f"{raw.columns[name]} AS name" if name else "")
        if (unknown := index_in(examples.ids, pd.Index(self.targets["id"])) < 0).any():
            place, value = table.first(unknown, pd.Series(examples.ids))
            if unknown.mean() > 0.5:
                raise InputError(f'{place}: "{value}" is not in {self.target}, nor are most ids in "{columns[0]}".')
            self.notes.append(f'{unknown.sum():,} example(s), such as "{value}", have an id that {self.target} lacks.')
        return examples

    # Features

    def _paths(self) -> tuple[list[Anchor], list[Path]]:
        links = self.layout.links
        if self.trained is None:
            self.plan.lasting = [(links.index(own), links.index(other)) for own, other in lasting_links(self.prepared)]
        anchors = find_anchors(
            self.layout, self.target, [(links[own], links[other]) for own, other in self.plan.lasting]
        )
        maker = FeatureMaker(self.prepared, [])
        anchors = [anchor for anchor in anchors if not any(map(maker.is_late, anchor.up))]
        paths = [*([self.path] if self.path else []), *find_paths(self.layout, anchors)]
        return anchors, list(dict.fromkeys(paths))

    def _tables(self, examples: Examples, keys: np.ndarray, values: np.ndarray, past: Past) -> ForecastTables:
        assert self.horizon is not None
        plan, names = self.plan, None
        plan.columns = plan.columns or self.prepared.columns
        if "name" in self.targets:
            places = index_in(examples.ids, pd.Index(self.targets["id"]))
            names = pd.Index(self.targets["name"].astype(TEXT).array.take(places, allow_fill=True)).fillna("")
        groups = keys.view(np.int64)
        if len(np.unique(keys[examples.learned])) < MIN_TARGETS_TO_GROUP:
            groups = (examples.dates // self.horizon.seconds).astype(np.int64)
        facts = table_facts(self.clock, self.prepared.at)
        notes = [*self.notes, *draw(facts)]
        notes += [f"Left out {name}: {why} (--data.use {name})." for name, why in plan.left_out.items()]
        question = self.quantity.in_words(self.horizon) if self.quantity else ""
        no_rows = np.zeros(0, np.int64)
        return ForecastTables(
            self.database.name,
            Nodes(examples.ids, matrix=values, target=examples.target, names=names),
            EdgeTable(len(keys), no_rows, no_rows),
            notes,
            self.space.reader.columns | plan.to_record(),
            plan=plan,
            examples=examples,
            question=question,
            past=past,
            groups=groups,
            facts=facts,
            in_years=self.horizon.unit == "year" and are_years(np.array(self._span(self.dated, self.prepared.at))),
        )


def _quantity_path(layout: Layout, target: str, quantity: Quantity, num_rows: int) -> Path:
    """The one shortest way by which the rows that are foreseen belong to the target."""
    table = quantity.table
    if not num_rows:
        raise InputError(f"{table} has no rows, so there is nothing to foresee.")
    ways = [down for down in ways_down(layout, target, MAX_QUANTITY_STEPS) if down[-1].table == table]
    if not (ways := [down for down in ways if quantity.link in (None, down[-1].name)]):
        raise missing_link(".".join(filter(None, (table, quantity.link))), target, layout)
    ways = [down for down in ways if len(down) == min(map(len, ways))]
    if len(ways) > 1:
        rivals = next(links for links in map(dict.fromkeys, zip(*ways)) if len(links) > 1)
        first, *others = (f"{link.table}.{link.name}" for link in rivals)
        choice = f"{quantity.function}({first}), or " if len(ways[0]) == 1 and not quantity.factors else ""
        raise InputError(
            f"Does a row of {table} belong to {target} by {' or by '.join([first, *others])}? For the first, say "
            f'{choice}--data.keys "{",".join(f"{other}=none" for other in others)}".'
        )
    if not layout.dates_rows(ways[0]):
        raise InputError(f"The rows of {table} have no times. Name their column, as in --data.times {table}.COLUMN.")
    return Path(Anchor(target), ways[0])
