"""What each column of a table holds, and which columns were filled in after their row was made."""

import re
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from nodelight.io.database.schema.layout import Layout
from nodelight.io.database.schema.names import has_word, is_id
from nodelight.io.database.schema.times import BIRTH, DAY, REWRITTEN, Clock, read_seconds
from nodelight.io.database.workspace import RawTable
from nodelight.io.reader import Reader, as_list
from nodelight.io.tables.columns import read_amounts
from nodelight.io.tables.table import plain

MAX_LEVELS, MIN_LEVEL_SHARE = 8, 0.02
MIN_NUMBERS = 0.9
"""The share of a column's filled cells that must be numbers. The others then count as blank."""
MAX_SHARE_LATER, MIN_NEWEST_ROWS = 0.01, 15
STATE = re.compile(
    r"status|outcome|^label$|^final|churn|cancel+ed|refunded|returned|defaulted|discontinued|^(is|has|was)?"
    r"((in)?active|closed|deleted|paid|shipped|delivered|completed?|resolved|converted|lapsed|lost)(flag)?$"
)
STATE_WORDS = {"state", "stage", "result", "phase"}
"""These name a state only if some of the values are states."""
RUNNING = {"lifetime", "ltv", "clv", "current", "balance", "stock", "ytd", "cumulative"}
TOTALS = {"total", "count", "num", "n", "avg", "average"}


class Column(NamedTuple):
    """A column that features may be made of.

    Args:
        kind: A ``code`` is an id of many values. Of a ``text``, only whether it is blank is used.
        levels: The commonest values of a category.
        has_blanks: Whether both blank and filled cells are common.
    """

    name: str
    kind: Literal["number", "category", "date", "code", "text"]
    levels: tuple[str, ...] = ()
    has_blanks: bool = False


def is_listed(names: str | list[str] | None, table: str, column: str) -> bool:
    """Return whether a setting lists ``COLUMN`` or ``TABLE.COLUMN``."""
    listed = {plain(name) for entry in as_list(names) for name in (entry, *entry.split(","))}
    return plain(column) in listed or plain(f"{table}.{column}") in listed


def value_columns(table: RawTable, layout: Layout) -> list[str]:
    """Return the columns that are neither the table's key, nor a link, nor its time."""
    taken = {*layout.keys.get(table.name, ()), layout.times.get(table.name)}
    taken |= {column for link in layout.links_from(table.name) for column in link.columns}
    taken |= {column for link in layout.links_to(table.name) for column in link.parent_columns}
    return [column for column in table.columns if column not in taken]


def describe(table: RawTable, texts: pd.Series, reader: Reader) -> Column | None:
    """Decide what a column holds, from a sample of it. Return None if it never varies."""
    name, cells = str(texts.name), table.cells(texts)
    blank = cells.missing[cells.codes]
    filled, has_blanks = (
        texts[~blank],
        bool(MIN_LEVEL_SHARE <= blank.mean() <= 1 - MIN_LEVEL_SHARE) if len(texts) else False,
    )
    if filled.nunique() < 2:
        return Column(name, "text", (), True) if has_blanks else None
    if not is_listed(reader.categorical, table.name, name):
        if read_seconds(table, texts) is not None:
            return Column(name, "date", (), has_blanks)
        is_code = is_id(name) and not has_word(name, {"num"})
        if is_code and filled.nunique() > 2 * MAX_LEVELS:
            return Column(name, "code", (), has_blanks)
        numbers = read_amounts(cells, reader.decimal)[~blank]
        if not (is_code or filled.str.fullmatch(r"0\d+").any()) and np.isfinite(numbers).mean() >= MIN_NUMBERS:
            return Column(name, "number", (), has_blanks)
    counts = filled.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    common = counts[counts >= max(2, MIN_LEVEL_SHARE * len(texts))].index[: 1 if len(counts) == 2 else MAX_LEVELS]
    if len(common):
        return Column(name, "category", tuple(common), has_blanks)
    return Column(name, "text", (), True) if has_blanks else None


def why_late(clock: Clock, table: str, column: Column, rows: pd.DataFrame, limit: float | None) -> str | None:
    """Return the evidence that a column was filled in or changed after its row was made, if there is any.

    Args:
        rows: A sample of the table, with each row's time, if it has one, as its index.
        limit: Only rows before this are evidence.
    """
    if column.kind == "date":
        return None if BIRTH.search(column.name.lower()) else _why_late_date(clock, table, column, rows, limit)
    by_time = rows.loc[rows.index.notna(), column.name].sort_index().isna()
    newest = max(MIN_NEWEST_ROWS, len(by_time) // 100)
    if len(by_time) > 5 * newest and by_time.iloc[-newest:].mean() >= 0.9 and by_time.mean() < 0.3:
        return "it is blank on the newest rows, so it is filled in later"
    return _why_late_name(clock.layout, table, column)


def _why_late_date(clock: Clock, table: str, column: Column, rows: pd.DataFrame, limit: float | None) -> str | None:
    name, texts = column.name, rows[column.name]
    seconds = read_seconds(clock.space.tables[table], texts)
    assert seconds is not None
    is_period = texts.str.len().max() <= 7  # A year counts from its end, which may follow the row's time.
    later = seconds > rows.index.to_numpy(float) + (366 * DAY if is_period else 0)
    if later.sum() > MAX_SHARE_LATER * np.isfinite(seconds).sum():
        return "its dates come after the row's own"
    if clock.seconds(table, name) and clock.follows_children(table, name, limit):
        return "its dates come after the rows that point to it"
    if table not in clock.layout.times and (has_word(name, REWRITTEN) or np.isnan(seconds).mean() >= MIN_LEVEL_SHARE):
        return "it is a date that is set later"
    return None


def _why_late_name(layout: Layout, table: str, column: Column) -> str | None:
    name, is_undated = column.name, not layout.time_origins(table)
    if is_undated and STATE.search(plain(table)) and not layout.links_from(table):
        return None  # The table is only a list of the states that there are.
    has_states = has_word(name, STATE_WORDS) and any(STATE.search(plain(level)) for level in column.levels)
    if has_states or STATE.search(plain(name)):
        return "its name is that of a state, which may have changed since"
    has_later_rows = any(layout.dates_rows((link,)) for link in layout.links_to(table))
    # An undated table shows things as they are now. So does one with a row for each of its parent's.
    is_extension = any(link.columns == layout.keys.get(table) for link in layout.time_links(table))
    is_total = has_word(name, TOTALS) and has_later_rows and not _is_event(layout, table)
    is_running = column.kind == "number" and (is_total or has_word(name, RUNNING))
    is_rewritten = has_word(name, REWRITTEN) and "name" not in plain(name)
    if (has_later_rows or is_extension or is_undated) and (is_running or is_rewritten):
        return "its name is that of a running figure, which later rows change"
    return None


def _is_event(layout: Layout, table: str) -> bool:
    """Whether a table is dated, points to another, and has lines that share its time, as an invoice does."""
    has_lines = any(link in layout.time_links(link.table) for link in layout.links_to(table))
    return table in layout.times and has_lines and bool(layout.links_from(table))
