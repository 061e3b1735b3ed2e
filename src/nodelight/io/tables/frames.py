"""The cells of a DataFrame. Those that are neither numbers nor text get the text that a CSV file would have."""

import decimal
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from nodelight.io.rules import Rules

SPARK_VECTOR = {"type", "size", "indices", "values"}


def plain_frame(frame: pd.DataFrame, rules: Rules) -> pd.DataFrame:
    """Return the frame with rows numbered from 1. An index that is named, or is not whole numbers, becomes a column."""
    index = frame.index
    if index.nlevels > 1:
        levels = [at for at, level in enumerate(index.names) if level is None or level not in frame]
        frame = frame.reset_index(levels)
    elif (index.name is not None or not pd.api.types.is_integer_dtype(index)) and index.name not in frame:
        frame = frame.reset_index(names=index.name or "Unnamed: 0")
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
    if any(isinstance(kind, pd.SparseDtype | pd.ArrowDtype) or kind == np.object_ for kind in frame.dtypes):
        columns = [part for column, cells in frame.items() for part in _plain_columns(column, cells, rules)]
        frame = pd.concat([cells.rename(column) for column, cells in columns], axis=1)
    return frame


def _plain_columns(name: Any, cells: pd.Series, rules: Rules) -> Iterator[tuple[Any, pd.Series]]:
    """The column with cells that have a text; or one column for each key, if its cells are records."""
    if isinstance(cells.dtype, pd.SparseDtype):
        cells = cells.sparse.to_dense()
    first = cells[at] if cells.dtype.kind == "O" and (at := cells.first_valid_index()) else None
    if isinstance(first, bytes):
        cells = _decoded(cells)
    elif isinstance(first, dict) and set(first) != SPARK_VECTOR and first and rules.reads_typed_cells:
        inner = pd.DataFrame([cell if isinstance(cell, dict) else {} for cell in cells], cells.index, dtype=object)
        for key, part in inner.items():
            yield from _plain_columns(f"{name}[{key}]", part, rules)
        return
    elif isinstance(first, list | tuple | np.ndarray | dict | decimal.Decimal) and rules.reads_typed_cells:
        cells = cells.astype(object).map(_spelled, na_action="ignore")
    yield name, cells


def _decoded(cells: pd.Series) -> pd.Series:
    """Bytes as UTF-8, or all as hexadecimal if they are binary, such as hashes and UUIDs."""
    try:
        return cells.astype(object).map(lambda cell: cell.decode() if isinstance(cell, bytes) else cell)
    except UnicodeError:
        return cells.astype(object).map(lambda cell: cell.hex() if isinstance(cell, bytes) else cell)


def _spelled(cell: Any) -> Any:
    """NumPy's own text of an array is rounded and cut short, and a decimal's has the zeros of its scale."""
    if isinstance(cell, decimal.Decimal):
        return f"{cell.normalize(decimal.Context(decimal.MAX_PREC)):f}"
    if isinstance(cell, dict) and set(cell) == SPARK_VECTOR:
        values = _spelled(cell["values"])
        return values if cell["type"] else f"({int(cell['size'])},{_spelled(cell['indices'])},{values})"
    if isinstance(cell, np.ndarray) and cell.dtype == np.float32:
        return f"[{', '.join(map('{:.9g}'.format, cell.ravel().tolist()))}]"
    return str(cell.ravel().tolist()) if isinstance(cell, np.ndarray) else cell
