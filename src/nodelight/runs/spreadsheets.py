"""Tables as CSV that is safe to open in a spreadsheet."""

import os
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import is_numeric_dtype

from nodelight.io.tables.cells import as_arrow, joined_bytes
from nodelight.io.tables.table import as_text

FORMULA_STARTS = tuple("-+=@＝＋－＠")
HARMLESS = r"\s*(?:[-+](?:[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?)?|@[a-z_][A-Za-z0-9_]*|@[A-Z][a-z][A-Za-z0-9_]*)\s*"
"""A plain number, a lone sign, or a handle such as @ana."""
CELLS_AT_ONCE = 2**20


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write the table as pandas would, with its formulas escaped. Arrow builds the lines, several times as fast."""
    table, step = escape_formulas(table), max(1, CELLS_AT_ONCE // max(1, table.shape[1]))
    with path.open("wb") as file:
        file.write(table.iloc[:0].to_csv(index=False).encode())
        for start in range(0, 0 if table.empty else len(table), step):
            columns = [_fields(cells, table.shape[1] == 1) for _, cells in table.iloc[start : start + step].items()]
            lines = pc.binary_join_element_wise(*columns, pa.scalar(",", pa.large_string()))
            file.writelines([joined_bytes(lines, os.linesep), os.linesep.encode()])


def _fields(cells: pd.Series, alone: bool) -> pa.Array:
    """A blank that is alone in its line is quoted, or the line would be skipped as empty."""
    texts = as_arrow(as_text(cells)).fill_null("")
    if is_numeric_dtype(cells) and not alone:
        return texts
    needs_quotes = pc.match_substring_regex(texts, r'[",\r\n]|^$' if alone else r'[",\r\n]')
    if not needs_quotes.true_count:
        return texts
    quote, nothing = (pa.scalar(text, pa.large_string()) for text in ('"', ""))
    quoted = pc.binary_join_element_wise(quote, pc.replace_substring(texts, '"', '""'), quote, nothing)
    return pc.if_else(needs_quotes, quoted, texts)


def escape_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table with an apostrophe before each cell or heading that a spreadsheet would run."""

    def escape(cells: pd.Series) -> pd.Series:
        if is_numeric_dtype(cells):
            return cells
        cells = cells.astype("str")
        is_formula = cells.str.lstrip().str.startswith(FORMULA_STARTS).to_numpy(bool, copy=True)
        if not is_formula.any():
            return cells
        is_formula[is_formula] = ~cells[is_formula].str.fullmatch(HARMLESS)
        return cells.mask(is_formula, "'" + cells)

    return table.apply(escape).set_axis(escape(table.columns.to_series()), axis=1)
