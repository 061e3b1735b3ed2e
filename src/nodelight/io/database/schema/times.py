"""Finding the column that dates each table's rows. Times are float64 seconds since 1970, in UTC."""

import re
from functools import cache, partial

import numpy as np
import pandas as pd

from nodelight.errors import InputError
from nodelight.io.database.schema.layout import Layout
from nodelight.io.database.schema.names import has_word, singular, table_stem, words
from nodelight.io.database.workspace import RawTable, Workspace
from nodelight.io.tables.numbers import read_dates
from nodelight.io.tables.times import as_dates, unix_unit

DAY = 86_400
ISO_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?(?:[ T]\d\d?:\d\d:\d\d.*)?"
PERIOD = r"[12]\d{3}(?:-\d\d|-?Q[1-4])"
MIDNIGHT = r" 0?0:00(?::00)?$"
CLOCK_WORDS = {"date", "time", "timestamp", "datetime", "ts", "dt", "at", "on", "day", "utc", "unix", "epoch"}
PERIOD_WORDS = {"year", "yr", "season", "month", "quarter", "period", "week"}
CREATION = {"created", "create", "creation", "event", "occurred", "inserted", "recorded", "logged", "transaction"}
STARTS = re.compile(
    r"sign|start|begin|open|join|hire|place|order|purchase|issue|regist|enrol|since|first|book|admi|sent"
)
ENDS = re.compile(r"ship|deliver|^end|close|due|requir|paid|cancel|expir|finish|complet|resolv|return|approv|dischar")
REWRITTEN = {"last", "latest", "recent", "updated", "update", "modified", "changed", "next", "churn", "churned"}
BIRTH = re.compile(r"birth|^dob$|born")
MIN_FILLED, MIN_PARSED = 0.9, 0.95
MAX_SHARE_AFTER_CHILDREN = 0.1
"""A row is made before those that point to it. A date that more often follows them is not when it was made."""


def read_seconds(table: RawTable, texts: pd.Series, is_time: bool = False) -> np.ndarray | None:
    """Return the times in a column's texts, or None if they are not dates. A year or a month counts from its last day.

    Args:
        is_time: Whether the column is known to hold times. If not, numbers are dates only under a name that says so.
    """
    name = str(texts.name)
    if not is_time and not any(character.isdigit() for text in texts.dropna()[:100] for character in text):
        return None
    cells = table.cells(texts)
    if cells.missing.all():
        return None
    texts = texts.where(~cells.missing[cells.codes])
    filled, digits = texts.notna().to_numpy(), texts.dropna().str.replace(MIDNIGHT, "", regex=True)
    seconds = np.full(len(texts), np.nan)
    if digits.str.fullmatch(PERIOD).all():
        last_days = {text: pd.Period(text).asfreq("D", "end").ordinal for text in digits.unique()}
        seconds[filled] = digits.map(last_days).to_numpy(float) * DAY
        return seconds
    if not digits.str.fullmatch(r"\d+(?:\.\d+)?").all():
        return read_dates(cells, "s")
    has_clock = is_time or has_word(name, CLOCK_WORDS | CREATION) or "date" in name.lower()
    has_clock |= bool(texts.str.contains(":").any() or re.search("issued|since|signup|joined|opened", name.lower()))
    dates = as_dates(digits.to_numpy(float)) if has_clock or has_word(name, PERIOD_WORDS) else None
    if dates is None or (dates.form == "Excel" and "date" not in name.lower() and not is_time):
        return None
    if dates.form == "%Y" and not (is_time or has_word(name, PERIOD_WORDS | {"date"})):
        return None
    seconds[filled] = np.maximum(dates.start, dates.stop // DAY * DAY)
    return seconds


def are_years(seconds: np.ndarray) -> bool:
    """Return whether these times are all the last day of a year."""
    following = (seconds[~np.isnan(seconds)] + DAY).astype("datetime64[s]")
    return bool((following == following.astype("datetime64[Y]")).all())


def write_date(seconds: float) -> str:
    """Return a time as a date, with the time of day unless that is midnight."""
    return str(np.datetime64(int(seconds), "s")).removesuffix("T00:00:00").replace("T", " ")


class Clock:
    """Reads the date columns of the workspace's tables, and chooses each table's own."""

    def __init__(self, space: Workspace, layout: Layout) -> None:
        self.space, self.layout = space, layout
        self.samples = {name: space.sample(table) for name, table in space.tables.items()}
        self.seconds = cache(self._seconds)
        self.given: set[str] = set()

    def _seconds(self, name: str, column: str, is_time: bool = False) -> str | None:
        """SQL for the times in a column, or None if it holds no dates."""
        table, texts = self.space.tables[name], self.samples[name][column].dropna()
        own = table.columns[column]
        if not len(texts):
            return "NULL::DOUBLE" if is_time else None
        if texts.str.fullmatch(ISO_DATE).mean() >= MIN_PARSED:
            # Only a text that is long enough to have a zone takes the slow way.
            return f"if(strlen({own}) > 19, epoch(TRY_CAST({own} AS TIMESTAMPTZ)), epoch(TRY_CAST({own} AS TIMESTAMP)))"
        if (seconds := read_seconds(table, texts, is_time)) is None:
            return None
        numbers = pd.to_numeric(texts, errors="coerce").to_numpy(float)
        if not np.isnan(numbers).any() and (unit := unix_unit(numbers)) and np.allclose(numbers / unit, seconds):
            return f"TRY_CAST({own} AS DOUBLE) / {unit}"

        def convert(distinct: pd.Series) -> np.ndarray:
            found = read_seconds(table, distinct, is_time=True)
            return np.full(len(distinct), np.nan) if found is None else found

        return self.space.converted(table, column, convert)

    def time_of(self, name: str) -> str | None:
        """Return SQL for a table's own time, if it has one."""
        if (column := self.layout.times.get(name)) is None:
            return None
        if (seconds := self.seconds(name, column, True)) is None:
            raise InputError(
                f'{name}.{column} holds "{self.samples[name][column].dropna().iloc[0]}" and the like, which cannot be '
                "read as times. Write dates as 2024-02-01 or 2024-02-01 13:05:00, or as years or Unix times."
            )
        return seconds

    def refuse_unreadable(self, name: str) -> None:
        """Refuse a table whose time column holds something that is neither a time nor a mark for none."""
        table, column = self.space.tables[name], self.layout.times[name]
        own = table.columns[column]
        query = f"SELECT DISTINCT {own} FROM {table.sql} WHERE {own} IS NOT NULL AND {self.time_of(name)} IS NULL"
        cells = table.cells(self.space.frame(f"{query} ORDER BY 1 LIMIT 100")[own].rename(column))
        for text in cells.texts.filter(~cells.missing).to_pylist()[:1]:
            raise InputError(
                f'{name}.{column} holds "{text}", which is not a time as the others are. Correct it, or list it in '
                "--data.missing."
            )

    def rows_before(self, name: str, limit: float | None) -> str:
        """Return SQL for a table's rows, less those whose own time is ``limit`` or later."""
        table, time = self.space.tables[name], self.time_of(name)
        if time is None or limit is None:
            return table.sql
        return f"(SELECT * FROM {table.sql} WHERE coalesce({time} < {limit}, true))"

    def take_given(self, entries: list[str]) -> None:
        """Take the user's ``TABLE.COLUMN``, ``TABLE=COLUMN`` and ``TABLE=none``."""
        for entry in entries:
            start, _, end = entry.partition("=")
            table, column = self.space.split_name(start)
            if not (column := end.strip() or column):
                raise InputError(f'--data.times has "{entry}", but takes TABLE.COLUMN, or TABLE=none.')
            self.given.add(table.name)
            self.layout.times.pop(table.name, None)
            if column.lower() != "none":
                self.layout.times[table.name] = table.require(column)
                self.time_of(table.name)

    def take_named(self) -> None:
        """Date each table that has one column whose name leaves no doubt, such as ``date`` or ``order_date``."""
        for name in self.space.tables.keys() - self.given:
            if len(named := [column for column in self._candidates(name) if _names_own_time(name, column)]) == 1:
                self.layout.times[name] = named[0]

    def take_others(self, limit: float | None) -> None:
        """Once the links are known, date the other tables, or ask. Only rows before ``limit`` are evidence."""
        open_tables = [name for name in self.space.tables if name not in self.given and name not in self.layout.times]
        for name in sorted(open_tables, key=lambda name: -len(self.layout.ancestors(name))):  # Children come first.
            columns = [own for own in self._candidates(name) if not self.follows_children(name, own, limit)]
            named = [column for column in columns if _names_own_time(name, column)]
            columns = named or columns
            first = [own for own in columns if all(self._precedes(name, own, other) for other in columns)]
            first = [
                own
                for own in first
                if named or STARTS.search(own.lower()) or all(ENDS.search(o.lower()) for o in columns if o != own)
            ]
            if first:
                self.layout.times[name] = first[0]
            elif columns:
                self.layout.time_questions[name].append(
                    f"Which column says when a row of {name} was made: {' or '.join(columns)}? "
                    f'Say --data.times "{name}.{columns[0]}", or "{name}=none".'
                )

    def follows_children(self, name: str, column: str, limit: float | None) -> bool:
        """Return whether a date is often later than the first dated row that points to its own."""
        table = self.space.tables[name]
        for link in self.layout.links_to(name):
            child = self.space.tables[link.table]
            if link.table != name and (time := self.time_of(link.table)):
                share = self.space.value(
                    f"SELECT avg((own > first + {DAY})::INT) FROM "
                    f"(SELECT {table.hashed(link.parent_columns)} AS k, {self.seconds(name, column)} AS own "
                    f"FROM {table.sql}) JOIN (SELECT {child.hashed(link.columns)} AS k, min({time}) AS first "
                    f"FROM {self.rows_before(link.table, limit)} GROUP BY k) USING (k)"
                )
                if share is not None and share > MAX_SHARE_AFTER_CHILDREN:
                    return True
        return False

    def _candidates(self, name: str) -> list[str]:
        """The date columns that could say when a row was made. Years and months give way to days."""
        rows = self.samples[name]
        columns = [
            column
            for column in rows
            if not (BIRTH.search(column.lower()) or has_word(column, REWRITTEN))
            and rows[column].notna().mean() >= (0.5 if _names_own_time(name, column) else MIN_FILLED)
            and self.seconds(name, column)
        ]
        days = [column for column in columns if rows[column].str.len().max() > 7 or not has_word(column, PERIOD_WORDS)]
        # Such a year as model_year describes a row, and does not date it.
        return days or [own for own in columns if _names_own_time(name, own) or STARTS.search(own.lower())]

    def _precedes(self, name: str, column: str, other: str) -> bool:
        times = map(partial(self.seconds, name), (column, other))
        query = "SELECT avg(({} > {})::INT)".format(*times) + f" FROM {self.space.tables[name].sql}"
        return column == other or (self.space.value(query) or 0) <= 1 - MIN_PARSED


def _names_own_time(table: str, column: str) -> bool:
    """Whether the name says only that this is the row's time, as ``date``, ``created_at`` and ``order_date`` do."""
    rest = singular("".join(word for word in words(column) if word not in CLOCK_WORDS | PERIOD_WORDS))
    rest = re.sub("(date|time)$", "", rest)
    return rest in ("", *CREATION) or (len(rest) > 3 and table_stem(table).startswith(rest.removesuffix("ed")))
