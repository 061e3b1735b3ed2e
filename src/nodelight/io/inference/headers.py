"""Whether a table's first row is its header, when its names do not say. A header must never become an edge."""

import re

import numpy as np
import pandas as pd

from nodelight.errors import InputError
from nodelight.io.inference import roles
from nodelight.io.rules import Rules
from nodelight.io.tables.cells import as_arrow
from nodelight.io.tables.table import Table

NUMBER = r"[-+]?\d[\d.,]*(?:[eE][-+]?\d+)?"


def edges_have_header(table: Table, ids: pd.Index | None, rules: Rules) -> bool:
    """The first row is an edge if its ends are known nodes, and a header if it is unlike the rows below."""
    ends, below = table.frame.iloc[0, :2], table.frame.iloc[1:, :2]
    if ends.iloc[0] == "" and table.frame.shape[1] > 2 and (below.iloc[:, 0] != "").all():
        return True  # pandas and R leave the column of row names unnamed.
    if ids is not None and ends.isin(ids).any():
        return False
    if _names_numbers(table):
        numbers = list(ends[_numeric(ends)]) if rules.keeps_marked_rows else []
        return not (numbers and below.isin(numbers).any(axis=None))
    if _numeric(ends).all() or _numeric(table.frame.iloc[0, 2:3]).any() or below.isin(list(ends)).any(axis=None):
        return False
    shapes = table.frame.iloc[:200, :2].apply(lambda cells: cells.str.replace(r"\d+", "0", regex=True))
    if len(below) and shapes.iloc[0].str.contains("0").all() and (shapes == shapes.iloc[0]).all(axis=None):
        return False
    if ids is not None:
        return not ends.str.lower().isin(ids.str.lower()).any()
    if rules.infers_keys and sound_like_headers(ends.tolist()):
        return True
    raise InputError(
        f'{table.where(0)}: is "{", ".join(ends)}" a header or an edge? Neither name occurs again. '
        "Say --data.header true or false, or call the columns source and target."
    )


def nodes_have_header(table: Table, linked: pd.Index) -> bool:
    """The first row is a node if an edge names it. Nothing else may pass for a header if it looks like a row."""
    first = table.frame.iloc[0]
    if first.iloc[0] in linked or _numeric(first[:1]).all():
        return False
    if _names_numbers(table):
        return True
    if not (table.frame.iloc[1:, 1:] == first.iloc[1:]).any(axis=None) and not _numeric(first).any():
        if table.frame.shape[1] > 1:
            return True
    else:
        return False
    raise InputError(f'{table.where(0)}: is "{first.iloc[0]}" a header or a node? Put a header "id" on the column.')


def counts_rows(table: Table, column: str) -> bool:
    """Return whether the column rises by one from each row to the next, as row numbers do."""
    cells = table.text(column)
    if len(cells) < 3 or not all(part.str.fullmatch(r"\d{1,15}").all() for part in (cells[:3], cells)):
        return False
    return bool((np.diff(as_arrow(cells).cast("int64").to_numpy()) == 1).all())


def split_words(header: str) -> list[str]:
    """Return the words of a column's name, in lower case: "unit" and "price" for ``UnitPrice``."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).casefold())


def _numeric(cells: pd.Series) -> pd.Series:
    return cells.astype("str").str.fullmatch(NUMBER)


def _names_numbers(table: Table) -> bool:
    """Whether some column is a word at the top and numbers all the way down."""
    sample = table.frame.iloc[:200, :20]
    return len(sample) > 1 and any(
        cells.iloc[0] != "" and not _numeric(cells[:1]).any() and _numeric(cells[1:]).all()
        for _, cells in sample.items()
    )


def sound_like_headers(cells: list[str]) -> bool:
    """Return whether they are ``u`` and ``v``, or usual words with little around them, like ``person1``."""
    words = [re.findall(r"[a-z]{2,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).lower()) for cell in cells]
    usual = {*roles.NOUNS, *roles.SIDES, *roles.ID_WORDS}
    return [cell.lower() for cell in cells] in (["u", "v"], ["i", "j"]) or all(
        own and usual >= set(own) for own in words
    )
