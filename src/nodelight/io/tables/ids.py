"""Columns of node ids: filled, distinct and known, however a spreadsheet has saved them."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from nodelight.errors import InputError
from nodelight.io.tables.cells import as_arrow, matches
from nodelight.io.tables.table import Table

FLOAT_MARK = r"\.0+$"


def refuse_blank(table: Table, column: str, blank: np.ndarray, fix: str = "Fill it in, or remove the row.") -> None:
    """Refuse the first row that ``blank`` marks."""
    if blank.any():
        raise InputError(f'{table.where(int(blank.argmax()))}: "{column}" is blank. {fix}')


def distinct_ids(table: Table, column: str) -> pd.Index:
    """Return a column in which each row must have an id of its own."""
    ids = table.text(column)
    refuse_blank(table, column, (ids == "").to_numpy())
    if (again := ids.duplicated()).any():
        place, value = table.first(again, ids)
        earlier = table.first(ids == value, ids)[0].rpartition(", ")[2]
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


def composed(ids: pd.Index) -> pd.Index:
    """Return ids in Unicode's composed form. macOS may write "é" as two characters, where others write one."""
    return ids if pc.all(pc.string_is_ascii(as_arrow(ids))).as_py() else ids.str.normalize("NFC")


def loosely(ids: pd.Index) -> pd.Index:
    """Return ids in a form that ignores case, quotes, blanks, leading zeros and a closing ``.0``."""
    texts = ids.str.normalize("NFKC").str.lower().str.replace(r"[\s\"']", "", regex=True)
    return without_float_marks(texts).str.replace(r"(^|\D)0+(\d)", r"\1\2", regex=True)
