"""Columns of node ids: filled, distinct and known, however a spreadsheet has saved them."""

import re
from collections.abc import Callable
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from nodelight.errors import InputError
from nodelight.io.tables.cells import as_arrow, matches
from nodelight.io.tables.table import Table

FLOAT_MARK = r"\.0+$"
EXPONENT = r"-?\d(?:(?:[.,]\d+)?[eE]\+\d\d|\.\d+E\d\d?)"
"""A number with an exponent, as programs write one. A code such as ``1e5`` or ``2310009E13`` does not fit."""
ROUNDED = (
    "has been rounded, as a spreadsheet or a column of floats does to long numbers, so different nodes may now share "
    "it. Export the ids again, as text."
)


def refuse_blank(table: Table, column: str, blank: np.ndarray, fix: str = "Fill it in, or remove the row.") -> None:
    """Refuse the first row that ``blank`` marks."""
    if blank.any():
        raise InputError(f'{table.where(int(blank.argmax()))}: "{column}" is blank. {fix}')


def distinct_ids(table: Table, column: str, kinds: str | None = None) -> pd.Index:
    """Return a column in which each row must have an id of its own, within its kind if a column gives the ``kinds``."""
    ids = table.text(column)
    refuse_blank(table, column, (ids == "").to_numpy())
    keys = ids if kinds is None else table.text(kinds) + ":" + ids
    if (again := keys.duplicated()).any():
        place, value = table.first(again, keys)
        earlier = table.first(keys == value, keys)[0].rpartition(", ")[2]
        raise InputError(f'{place}: the id "{value}" is already on {earlier}. Keep one row for each node.')
    return pd.Index(ids.array)


def index_in(ids: pd.Index | pd.Series, among: pd.Index) -> np.ndarray:
    """Return the first position of each id in ``among``, or -1."""
    return pc.index_in(as_arrow(ids), as_arrow(among)).fill_null(-1).to_numpy().astype(np.int64)


def locate(table: Table, cells: pd.Series, ids: pd.Index, owner: str, fix: str) -> np.ndarray:
    """Return the position in ``ids`` of each cell, and refuse one that ``owner`` lacks."""
    positions = index_in(cells, ids)
    if (missing := positions < 0).any():
        place, value = table.first(missing, cells)
        raise InputError(f'{place}: node "{value}" is not in {owner}. {fix}')
    return positions


def are_whole_numbers(ids: pd.Index) -> bool:
    """Return whether every id is a whole number, written as ``2`` or as ``2.0``."""
    texts = as_arrow(ids)
    return all(matches(part, r"-?\d+(?:\.0+)?").all() for part in (texts[:100], texts))


def has_float_marks(ids: pd.Index) -> bool:
    """Return whether any id holds a ``.0``."""
    return bool(pc.any(pc.match_substring(as_arrow(ids), ".0")).as_py())


def saved_as_floats(ids: pd.Index, others: list[pd.Index]) -> bool:
    """Return whether these are whole numbers that gained a ``.0``. Beside a ``1.5`` they are versions, and did not."""
    if not has_float_marks(ids) or not are_whole_numbers(ids):
        return False
    return not any(matches(as_arrow(other), r"-?\d+\.\d*[1-9]\d*").any() for other in others)


def without_float_marks(ids: pd.Index) -> pd.Index:
    """Return ``2`` for ``2.0``."""
    return ids.str.replace(FLOAT_MARK, "", regex=True)


def expand_exponents(ids: pd.Index, place_of: Callable[[str], str]) -> pd.Index:
    """Return the ids with ``100000`` for R's ``1e+05``, and refuse one that has lost digits, like ``1.29403E+18``."""
    texts = as_arrow(ids)
    if not any(pc.any(pc.match_substring(texts, mark)).as_py() for mark in "+."):
        return ids
    found = np.flatnonzero(matches(texts, EXPONENT))
    expanded = {}
    for text in ids[found].unique():
        mantissa, number = re.split("[eE]", text)[0], Decimal(text.replace(",", "."))
        if number != number.to_integral_value():
            continue
        digits, length = sum(map(str.isdigit, mantissa)), number.adjusted() + 1
        # R and Java write an exponent where only zeros are left out. Excel and awk round, to six digits or fewer.
        is_short = len(text) < length and (length < 12 or ("e" in text and digits < 4))
        if number >= 2**53 or not (digits >= length or is_short or "+" not in text):
            raise InputError(f'{place_of(text)}: the id "{text}" {ROUNDED}')
        expanded[text] = str(int(number))
    return ids.where(~ids.isin(expanded), ids.map(expanded)).astype("str") if expanded else ids


def refuse_short_floats(table: Table, column: str) -> None:
    """Refuse ids in float32 that are too long for it."""
    if (cells := table.frame[column]).dtype == np.float32 and (rounded := cells.abs() > 2**24).any():
        place, text = table.first(rounded, table.text(column))
        raise InputError(f'{place}: the id "{text}" {ROUNDED}')


def with_exponents_expanded(table: Table, column: str) -> Table:
    """Return the table with ``expand_exponents`` applied to a column of ids."""
    refuse_short_floats(table, column)
    cells = table.text(column)
    ids = pd.Index(cells.array)
    expanded = expand_exponents(ids, lambda text: table.first(cells == text, cells)[0])
    return table if expanded is ids else table.with_column(column, pd.Series(expanded.array, cells.index))


def composed(ids: pd.Index) -> pd.Index:
    """Return ids in Unicode's composed form. macOS may write "é" as two characters, where others write one."""
    return ids if pc.all(pc.string_is_ascii(as_arrow(ids))).as_py() else ids.str.normalize("NFC")


def loosely(ids: pd.Index) -> pd.Index:
    """Return ids in a form that ignores case, quotes, blanks, leading zeros and a closing ``.0``."""
    texts = ids.str.normalize("NFKC").str.lower().str.replace(r"[\s\"']", "", regex=True)
    return without_float_marks(texts).str.replace(r"(^|\D)0+(\d)", r"\1\2", regex=True)
