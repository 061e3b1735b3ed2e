"""The tables as they are aggregated: cut at a date, with each row's time, hashed keys and typed values.

A prepared table has the time ``t``, which is NULL if it is undated, its key ``k``, an ``l<n>`` with the parent's key
for each link, and a ``c<n>`` for each column that is used.
"""

import numpy as np
import pandas as pd

from nodelight.errors import InputError
from nodelight.io.database.features.columns import Column, describe, is_listed, value_columns, why_late
from nodelight.io.database.schema.layout import Link
from nodelight.io.database.schema.times import Clock, read_seconds
from nodelight.io.database.workspace import SAMPLE_ROWS, RawTable
from nodelight.io.tables.columns import read_amounts
from nodelight.io.tables.numbers import PLAIN, Decimal
from nodelight.io.tables.table import TEXT

MAX_MAGNITUDE = 1e30
"""A larger number counts as blank, since its sums could overflow float32."""


class Prepared:
    """Prepares each table when it is first asked for.

    Args:
        target: The table whose rows get the answers.
        at: Rows dated then or later are left out. With None, times play no part at all.
        known_by: Only rows before this decide what a column holds.
        columns: For each table, the columns to use. Those of the others are decided here.
        exact: The table and name of each column that is also needed in double precision, as ``yc<n>``.

    Attributes:
        left_out: For ``TABLE.COLUMN``, why it is not used.
        hidden: The table and name of each column that must not be read, such as the label.
    """

    def __init__(
        self,
        clock: Clock,
        target: str,
        at: float | None = None,
        known_by: float | None = None,
        columns: dict[str, list[Column]] | None = None,
        exact: tuple[tuple[str, str], ...] = (),
    ) -> None:
        self.clock, self.space, self.layout = clock, clock.space, clock.layout
        self.target, self.at, self.known_by, self.exact = target, at, known_by, exact
        self.columns = dict(columns or {})
        self.left_out: dict[str, str] = {}
        self.hidden: set[tuple[str, str | None]] = set()
        self.names: dict[str, str] = {}

    def time_origins(self, table: str) -> set[str]:
        return set() if self.at is None else self.layout.time_origins(table)

    def link(self, link: Link) -> str:
        """Return the name of a link's column."""
        return f"l{self.layout.links.index(link)}"

    def columns_of(self, table: str) -> list[Column]:
        """Return the columns that features may be made of."""
        self.table(table)
        return self.columns[table]

    def count_known(self, table: str) -> int:
        """Return how many of a table's rows lie before ``known_by``."""
        return self.space.value(f"SELECT count(*) FROM {self.table(table)} WHERE t < {self.known_by}")

    def table(self, name: str) -> str:
        """Return the name of the prepared table."""
        if name not in self.names:
            raw, rows = self.space.tables[name], self.rows(name)
            sample = self._sample(raw, rows)
            if name not in self.columns:
                self.columns[name] = self._choose_columns(raw, sample)
            key = self.layout.keys.get(name) if self.layout.links_to(name) or name == self.target else None
            parts = ["t", *([f"{raw.hashed(key)} AS k"] if key else []), *map(self.link, self.layout.links_from(name))]
            parameters: list[list[str]] = []
            for column in self.columns[name]:
                texts = sample[raw.require(column.name)]
                parts.append(f"{self._value(raw, column, texts, rows, parameters)} AS {raw.columns[texts.name]}")
            for own in dict.fromkeys(column for table, column in self.exact if table == name):
                parts.append(f"{self._number(raw, sample[own], rows, required=True)} AS y{raw.columns[own]}")
            self.names[name] = self.space.fresh_name("p")
            self.space.run(f"CREATE TABLE {self.names[name]} AS SELECT {', '.join(parts)} FROM {rows}", *parameters)
            if key:
                self._refuse_repeats(raw, key, rows)
        return self.names[name]

    def rows(self, name: str) -> str:
        """Return SQL for a table's raw rows before ``at``, with their time ``t`` and their links."""
        raw, layout = self.space.tables[name], self.layout
        own = None if self.at is None else self.clock.time_of(name)
        links = ", ".join(f"{self._parent_key(link)} AS {self.link(link)}" for link in layout.links_from(name))
        rows = f"(SELECT *, {own or 'NULL::DOUBLE'} AS t, {links} FROM {raw.sql} own)"
        if own:
            return f"(SELECT * FROM {rows} WHERE t < {self.at})"
        if not self.time_origins(name):
            return rows
        # A row whose parent is not there may belong to a later one, so it is left out too.
        parents = {self.link(link): self.table(link.parent) for link in layout.time_links(name)}
        joins = " ".join(f"LEFT JOIN {parent} {link}_ ON {link}_.k = own.{link}" for link, parent in parents.items())
        found = " AND ".join(f"(own.{link} IS NULL OR {link}_.k IS NOT NULL)" for link in parents)
        time = f"greatest({', '.join(f'{link}_.t' for link in parents)})"
        # A row with no parent at all has no time. It is kept only if it may have dated rows of its own.
        is_needed = name == self.target or any(link.table in layout.times for link in layout.links_to(name))
        kept = found if is_needed else f"{found} AND {time} IS NOT NULL"
        return f"(SELECT own.* REPLACE ({time} AS t) FROM {rows} own {joins} WHERE {kept})"

    def numbers(self, raw: RawTable, column: str, texts: pd.Series) -> np.ndarray:
        """Return the cells of a column of numbers or dates as float64, with NaN for any that is neither."""
        is_date = any(own.name == column and own.kind == "date" for own in self.columns[raw.name])
        seconds = read_seconds(raw, texts, is_time=True) if is_date else None
        return _amounts(raw, texts, self.space.reader.decimal) if seconds is None else seconds

    def _parent_key(self, link: Link) -> str:
        table, parent = self.space.tables[link.table], self.space.tables[link.parent]
        key, pairs = self.layout.keys[link.parent], dict(zip(link.parent_columns, link.columns))
        if set(key) == set(pairs):
            return table.hashed([pairs[column] for column in key])
        same = f"{parent.hashed(link.parent_columns, 'other.')} = {table.hashed(link.columns, 'own.')}"
        rows = self.clock.rows_before(link.parent, self.at) if self.at is not None else parent.sql
        return f"(SELECT min({parent.hashed(key, 'other.')}) FROM {rows} other WHERE {same})"

    def _sample(self, raw: RawTable, rows: str) -> pd.DataFrame:
        """Some rows before ``known_by``, under the user's column names, with their times as the index."""
        own, limit = ", ".join(raw.columns.values()), "NULL" if self.known_by is None else self.known_by
        query = (
            f"SELECT t, {own} FROM {rows} WHERE coalesce(t < {limit}, true) ORDER BY hash({own}) LIMIT {SAMPLE_ROWS}"
        )
        return self.space.frame(query).set_index("t").set_axis(list(raw.columns), axis=1).astype(TEXT)

    def _choose_columns(self, raw: RawTable, sample: pd.DataFrame) -> list[Column]:
        reader, chosen = self.space.reader, []
        for name in value_columns(raw, self.layout):
            if (raw.name, name) in self.hidden or (column := describe(raw, sample[name], reader)) is None:
                continue
            is_checked = self.at is not None and not is_listed(reader.use, raw.name, name)
            if is_checked and (why := why_late(self.clock, raw.name, column, sample, self.known_by)):
                self.left_out[f"{raw.name}.{name}"] = why
            else:
                chosen.append(column)
        return chosen

    def _value(self, raw: RawTable, column: Column, texts: pd.Series, rows: str, parameters: list[list[str]]) -> str:
        own = raw.columns[str(texts.name)]
        if column.kind == "number":
            # Sums of float32 values in double precision are exact, so the order of the rows cannot change them.
            return f"{self._number(raw, texts, rows)}::FLOAT"
        if column.kind == "date":
            return self.clock.seconds(raw.name, str(texts.name), True) or "NULL::DOUBLE"
        if column.kind == "code":
            return raw.hashed([str(texts.name)])
        parameters.append(list(column.levels))
        return f"if({own} IS NULL, NULL, coalesce(list_position(${len(parameters)}::VARCHAR[], {own}), 0))::TINYINT"

    def _number(self, raw: RawTable, texts: pd.Series, rows: str, required: bool = False) -> str:
        """SQL for a column's numbers. Other cells are blanks, unless numbers are ``required``."""
        name, decimal = str(texts.name), self.space.reader.decimal
        own = raw.columns[name]
        number = f"if(abs(TRY_CAST({own} AS DOUBLE)) < {MAX_MAGNITUDE}, TRY_CAST({own} AS DOUBLE), NULL)"
        is_plain = texts.dropna().str.fullmatch(PLAIN).all() and decimal != "," and raw.delimiter != ";"
        if is_plain and not (required and self.space.value(f"SELECT count({own}) > count({number}) FROM {rows}")):
            return number

        def convert(distinct: pd.Series) -> np.ndarray:
            values = _amounts(raw, distinct, decimal)
            for stray in distinct[np.isnan(values) & ~_blank(raw, distinct)][:1] if required else ():
                raise InputError(f'{raw.name}.{name} holds "{stray}", which is not a number. Correct it, or blank it.')
            return values

        return self.space.converted(raw, name, convert, rows)

    def _refuse_repeats(self, raw: RawTable, key: tuple[str, ...], rows: str) -> None:
        repeated = f"SELECT k FROM {self.names[raw.name]} WHERE k IS NOT NULL GROUP BY k HAVING count(*) > 1 LIMIT 1"
        if (found := self.space.value(repeated)) is not None:
            own = ", ".join(raw.columns[column] for column in key)
            values = self.space.row(f"SELECT {own} FROM {rows} WHERE {raw.hashed(key)} = $1::UBIGINT LIMIT 1", found)
            raise InputError(
                f'{raw.name}: the key {"+".join(key)} is "{"+".join(values)}" on several rows. Keep one of them.'
            )


def _blank(raw: RawTable, texts: pd.Series) -> np.ndarray:
    cells = raw.cells(texts)
    return cells.missing[cells.codes]


def _amounts(raw: RawTable, texts: pd.Series, decimal: Decimal) -> np.ndarray:
    values = read_amounts(raw.cells(texts), decimal)
    return np.where(np.abs(values) < MAX_MAGNITUDE, values, np.nan)
