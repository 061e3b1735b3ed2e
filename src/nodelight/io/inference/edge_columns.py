"""The columns of an edge table beside its ends: the weight, the time, the relation and the split."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from nodelight.errors import InputError, listing
from nodelight.io.edge_rows import EdgeRows
from nodelight.io.inference import kinds, roles
from nodelight.io.inference.headers import counts_rows, split_words
from nodelight.io.inference.nodes import read_parts, split_column
from nodelight.io.inference.typed_ends import kind_columns
from nodelight.io.reader import Reader
from nodelight.io.tables.cells import Cells
from nodelight.io.tables.numbers import plain_numbers, read_numbers
from nodelight.io.tables.spellings import in_common_spelling
from nodelight.io.tables.table import Table, plain
from nodelight.io.tables.times import as_dates, describe_span, holds_dates, read_times, unix_unit
from nodelight.io.tables.weights import read_weights

KONECT = re.compile(r"%\s*(sym|asym|bip)\b")


def read_other_columns(reader: Reader, rows: EdgeRows) -> EdgeRows:
    """Return the rows with their weights, times, relations and split, and with the columns that an export keeps."""
    table, taken = rows.table, (*(end.column for end in rows.ends), *direction_column(rows.table))
    rest = [name for name in table.columns if name not in taken]
    kept = [name for name in rest if not reader.is_ignored(name) and not name.startswith("Unnamed: ")]
    time_column, time = _times(reader, table, kept)
    weight_column = _weight_column(reader, table, [name for name in rest if name != time_column])
    weight = None if weight_column is None else read_weights(table, weight_column, reader.decimal)
    others = [name for name in kept if name not in (weight_column, time_column)]
    rows, relation = replace(rows, weight=weight, time=time), None
    if reader.rules.reads_relations:
        if relation := _relation_column(reader, rows, others):
            rows = with_relations(reader, rows, relation, table.text(relation))
        if split := split_column(reader, table):
            rows.split = read_parts(table, split).astype(np.int8)
            others = [name for name in others if name != split]
    rows.columns = table.frame[others] if others else None
    if others := [name for name in others if name not in (relation, *kind_columns(reader, rows))]:
        moments = [name for name in others if kinds.is_moment(name) and plain(name) not in roles.TIME and time is None]
        hints = "" if weight_column or reader.is_off("weight") else _weight_hint(table, others)
        hints += "".join(f" For times, say --data.time_column {name}." for name in moments[:1])
        reader.notes.append(f"{table.name}: not used: {listing(others, 6)}.{hints}")
    return rows


def with_relations(reader: Reader, rows: EdgeRows, column: str, names: pd.Series) -> EdgeRows:
    """Return the rows with these relations, if there are several or the user has named their column."""
    names = in_common_spelling(names)
    count = names.nunique()
    if reader.is_off("relation") or (count < 2 and not reader.relation_column and "relation" not in reader.remembered):
        return rows
    reader.columns["relation"] = column
    reader.notes.append(f'"{column}" names {count:,} relation(s) (--data.relation_column none).')
    return replace(rows, relation=names)


def direction_column(table: Table) -> list[str]:
    """Return Gephi's column Type, which says of each row whether it is directed, if the table has it."""
    column = table.find(["type"])
    return [column] if column and table.text(column).str.lower().isin(["directed", "undirected"]).all() else []


def _relation_column(reader: Reader, rows: EdgeRows, candidates: list[str]) -> str | None:
    """The column that is named, or has a usual name, or stands between the two ends of a table with no header."""
    table = rows.table
    if reader.relation_column or reader.is_off("relation"):
        return reader.pick(table, "relation")
    first, second = (table.columns.index(end.column) for end in rows.ends)
    between = table.columns[first + 1 : second] if second - first == 2 and not table.has_header else []
    found = (table.find([name]) for name in (reader.remembered.get("relation", "relation"), *roles.RELATION, *between))
    return next((column for column in found if column in candidates), None)


def _times(reader: Reader, table: Table, candidates: list[str]) -> tuple[str | None, np.ndarray | None]:
    """A column that the user names must parse. One that only has a usual name, or no name, need not."""
    column = reader.pick(table, "time", roles.TIME)
    if reader.time_column and column:
        candidates = [column]
    elif reader.is_off("time") or table.has_header:
        is_open = column is None and reader.rules.finds_times and not reader.is_off("time")
        candidates = _dated_columns(reader, table, candidates) if is_open else [column] if column in candidates else []
    for column in (name for name in candidates[:3] if reader.time_column or name != reader.weight_column):
        try:
            times = read_times(table, column, reader.decimal)
        except InputError as error:
            if reader.time_column or (table.has_header and (reader.since, reader.until) != (None, None)):
                raise
            if table.has_header:
                reader.notes.append(f"Times are not read. {error}")
            continue
        is_konect = column == "column_4" and any(map(KONECT.match, table.comments))
        is_dated = unix_unit(times) or (reader.rules.finds_times and holds_dates(table, column))
        if reader.time_column or table.has_header or is_konect or is_dated:
            reader.notes.append(
                f'"{column}" is the time, {describe_span(times, holds_dates(table, column))} (--data.time_column none).'
            )
            reader.columns["time"] = column
            return column, times
    return None, None


def _dated_columns(reader: Reader, table: Table, columns: list[str]) -> list[str]:
    """The columns of dates, and of numbers that stand for dates under a name like ``created_at``. Named ones lead."""
    sample, found = table.head(1000), []
    for column in (name for name in columns[:40] if not set(split_words(name)) & roles.NOT_TIMES):
        is_named = kinds.is_moment(column) or plain(column).endswith(roles.TIME)
        numbers = plain_numbers(sample, column, reader.decimal) if is_named else None
        dates = as_dates(numbers) if numbers is not None and np.isfinite(numbers).all() else None
        # A travel_time may be in the range of years or of Excel's days.
        is_plain = dates is not None and (dates.form not in ("%Y", "Excel") or not plain(column).endswith("time"))
        if is_plain or holds_dates(sample, column):
            found.append((not is_named, column))
    return [column for _, column in sorted(found, key=lambda pair: pair[0])]


def _weight_column(reader: Reader, table: Table, rest: list[str]) -> str | None:
    column = reader.pick(table, "weight", roles.WEIGHT)
    if column is not None and plain(column).endswith(roles.DISTANCES):
        reader.notes.append(f'A larger "{column}" is read as a closer tie. If it is a distance, give its inverse.')
    if column is not None or table.has_header or reader.is_off("weight"):
        return column
    # Between two ends, the second column is a relation, and before them the first is a row number.
    before_ends = ("column_2", "column_1" if reader.rules.checks_ends else "") if reader.rules.infers_keys else ()
    for column in [name for name in rest if name not in before_ends][:1]:
        if not reader.is_hidden(column) and not np.isnan(read_numbers(Cells(table, column), reader.decimal)).all():
            reader.notes.append(f"{table.name} has no header: took {column} as the weight (--data.weight_column none).")
            return column
    return None


def _weight_hint(table: Table, unused: list[str]) -> str:
    """Name the column that a person would try as the weight, if one stands out.

    A distance, a price, a code, a signed rating or a column of mostly zeros could not be one.
    """
    sample = table.sample(1000)
    ranks = {}
    for column in (name for name in unused[:40] if name != table.columns[0] or not counts_rows(table, name)):
        words = set(split_words(column))
        if words & roles.NOT_WEIGHTS or plain(column).endswith(roles.DISTANCES):
            continue
        numbers = (pd.to_numeric(part.text(column), errors="coerce") for part in (sample, table))
        if all((values >= 0).all() and (values > 0).mean() >= 0.9 and values.nunique() > 1 for values in numbers):
            ranks[column] = min(map(roles.WEIGHT_WORDS.index, words & set(roles.WEIGHT_WORDS)), default=np.inf)
    best = [column for column, rank in ranks.items() if rank == min(ranks.values())]
    return f" If more {best[0]} is a closer tie, say --data.weight_column {best[0]}." if len(best) == 1 else ""
