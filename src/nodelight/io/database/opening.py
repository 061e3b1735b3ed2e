"""Opening a database: its tables, their layout, and the target."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pandas as pd

from nodelight.errors import InputError, listing, unknown
from nodelight.io.database.options import DatabaseOptions
from nodelight.io.database.schema.drawing import draw, table_facts
from nodelight.io.database.schema.keys import KeyFinder
from nodelight.io.database.schema.layout import Layout, Link
from nodelight.io.database.schema.names import table_stem
from nodelight.io.database.schema.times import Clock
from nodelight.io.database.sources import load_tables
from nodelight.io.database.workspace import RawTable, Workspace, open_workspace
from nodelight.io.inference import roles
from nodelight.io.reader import Reader, as_list
from nodelight.io.tables.table import TEXT


class Opened(NamedTuple):
    """A database in a workspace. ``clock`` leads to the workspace and the layout."""

    name: str
    clock: Clock

    def settle(self, options: DatabaseOptions, limit: float | None, is_remembered: bool = False) -> None:
        """Find the times and the keys. Rows from ``limit`` on have no say in them."""
        clock, space, layout = self.clock, self.clock.space, self.clock.layout
        if is_remembered:
            return _require_layout(space, layout)
        clock.take_given(_entries(options.times))
        clock.take_named()
        KeyFinder(space, layout, {name: clock.rows_before(name, limit) for name in space.tables}).find(
            _entries(options.keys)
        )
        clock.take_others(limit)

    def questions(self, tables: list[str], with_times: bool = True) -> list[str]:
        """Return what only the user can settle about these tables."""
        layout = self.clock.layout
        kinds = [layout.link_questions, layout.time_questions] if with_times else [layout.link_questions]
        return [question for kind in kinds for table in tables for question in kind.get(table, ())]

    def refuse_doubts(self, target: str, with_times: bool) -> None:
        """Ask about any link, and about the times of the tables that the target leads to."""
        layout = self.clock.layout
        links = self.questions(list(self.clock.space.tables), with_times=False)
        if questions := dict.fromkeys(links + self.questions(layout.connected(target), with_times)):
            raise InputError("\n".join(questions))


@contextmanager
def open_database(options: DatabaseOptions, reader: Reader, layout: Layout | None = None) -> Iterator[Opened]:
    """Copy the tables into a workspace that lasts for the block. ``layout`` is a trained model's."""
    if not options.path:
        raise InputError("Name the database with --data.path: a folder of tables, a SQLite file, a workbook or a URL.")
    with open_workspace(reader) as space:
        name = load_tables(space, options.path)
        yield Opened(name, Clock(space, layout or Layout()))


def describe_schema(options: DatabaseOptions) -> list[str]:
    """Return what ``inspect`` prints of a database that nothing is asked of yet."""
    reader = Reader.of(options, {})
    with open_database(options, reader) as database:
        database.settle(options, None)
        tables, layout = list(database.clock.space.tables), database.clock.layout
        lines = [*reader.notes, *draw(table_facts(database.clock))]
        lines += [f"Question: {question}" for question in database.questions(tables)]
    return [
        f"{database.name}: {len(tables):,} table(s), {len(layout.links):,} link(s)",
        *(f"  {line}" for line in lines),
    ]


def find_target(clock: Clock, text: str | None) -> str:
    """Return the target's table. A key column that has none gets one, which lists its values."""
    space, layout = clock.space, clock.layout
    if not text:
        raise InputError(f"Say whose answers are wanted, with --data.target: {listing(space.tables)}, or a key column.")
    if table := space.find(text):
        if not table.num_rows:
            raise InputError(f"The target, {table.name}, has no rows.")
        return table.name
    holders = [(table, column) for table in space.tables.values() if (column := table.find(text))]
    if not holders and "." in text:
        table, rest = space.split_name(text)
        holders = [(table, table.require(rest))]
    if not holders:
        if space.reader.is_ignored(text):
            space.reader.refuse_ignored("The database", text, "the target")
        columns = {column for table in space.tables.values() for column in table.columns}
        raise unknown("table or key column", text, [*space.tables, *sorted(columns)])
    for table, column in holders:
        if parents := [link.parent for link in layout.links_from(table.name) if link.columns == (column,)]:
            return parents[0] if parents[0] in space.tables else _add_key_table(clock, holders)
    if owners := [table.name for table, column in holders if layout.keys.get(table.name) == (column,)]:
        return owners[0]
    return _add_key_table(clock, holders)


def target_rows(space: Workspace, table: RawTable, key: tuple[str, ...], rows: str, more: str = "") -> pd.DataFrame:
    """Return the ``id`` and the hashed key ``k`` of some rows, in the order of the ids, with ``more`` columns.

    The parts of a key of several columns are joined by ``|``.
    """
    own = [table.columns[column] for column in key]
    order = ", ".join(f"TRY_CAST({column} AS DOUBLE), {column}" for column in own)
    query = f"SELECT concat_ws('|', {', '.join(own)}) AS id, {table.hashed(key)} AS k, {more} FROM {rows}"
    return space.frame(f"{query} WHERE {table.hashed(key)} IS NOT NULL ORDER BY {order}").astype({"id": TEXT})


def name_column(reader: Reader, table: RawTable) -> str | None:
    """Return the column of names to show beside a table's ids, if it has one."""
    if named := reader.name_column or reader.remembered.get("name"):
        if named.lower() == "none":
            return None
        return table.require(named) if reader.name_column else table.find(named)
    return next(filter(None, map(table.find, (*roles.NAME, f"{table_stem(table.name)} name"))), None)


def require_key(clock: Clock, target: str) -> tuple[str, ...]:
    """Return the target's key. If it has none, name a value that its first column repeats."""
    if key := clock.layout.keys.get(target):
        return key
    table = clock.space.tables[target]
    first, own = next(iter(table.columns.items()))
    repeated = clock.space.value(f"SELECT {own} FROM {table.sql} GROUP BY 1 HAVING count(*) > 1 ORDER BY 1 LIMIT 1")
    raise InputError(
        f'{target} has no column that tells its rows apart: "{first}" is '
        + ("blank on some" if repeated is None else f'"{repeated}" on several')
        + f". Give it one, or name a key column as the target, as in --data.target {first}."
    )


def _add_key_table(clock: Clock, holders: list[tuple[RawTable, str]]) -> str:
    space, layout, name = clock.space, clock.layout, holders[0][1]
    keys = space.create(name, [name])
    values = " UNION ALL ".join(f"SELECT {table.columns[column]} AS c0 FROM {table.sql}" for table, column in holders)
    keys.num_rows = space.value(f"INSERT INTO {keys.sql} SELECT DISTINCT c0 FROM ({values}) WHERE c0 IS NOT NULL")
    layout.keys[name], layout.remarks[name] = (name,), ["This is no table of the database, but the values of a column"]
    clock.samples[name] = space.sample(keys)
    known = {link[:4] for link in layout.links}
    links = [Link(table.name, (column,), name, (name,), "the target") for table, column in holders]
    layout.links += [link for link in links if link[:4] not in known]
    return name


def _require_layout(space: Workspace, layout: Layout) -> None:
    """Refuse a database that lacks a table or a key that a trained model had."""
    needed = [(link.table, column) for link in layout.links for column in link.columns]
    needed += [(link.parent, column) for link in layout.links for column in link.parent_columns]
    for table, column in [*needed, *layout.times.items()]:
        is_key_table = table == column and table not in space.tables
        if not is_key_table and (table not in space.tables or column not in space.tables[table].columns):
            raise InputError(f"The model was trained on {table}.{column}, which this database lacks.")


def _entries(names: str | list[str] | None) -> list[str]:
    return [part for entry in as_list(names) for part in entry.split(",") if part.strip()]


def hash_ids(space: Workspace, ids: pd.Series, parts: int) -> np.ndarray:
    """Return the hashed keys of ids that are written as ``target_rows`` writes them."""
    stored = space.store(n=np.arange(len(ids)), id=ids)
    pieces = ["id"] if parts == 1 else [f"split_part(id, '|', {index + 1})" for index in range(parts)]
    return space.frame(f"SELECT hash({', '.join(pieces)}) AS k FROM {stored} ORDER BY n")["k"].to_numpy()
