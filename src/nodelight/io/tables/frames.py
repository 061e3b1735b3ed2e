"""The cells of a DataFrame. Those that are neither numbers nor text get the text that a CSV file would have."""

from collections.abc import Iterator
from contextlib import suppress
from decimal import MAX_PREC, Context, Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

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
    if any(isinstance(cells.dtype, np.dtype) and cells.to_numpy().strides[0] < 0 for _, cells in frame.items()):
        frame = frame.copy()  # torch cannot read the reversed view that iloc[::-1] gives.
    if any(isinstance(kind, pd.SparseDtype | pd.ArrowDtype) or kind == np.object_ for kind in frame.dtypes):
        columns = [part for column, cells in frame.items() for part in _plain_columns(column, cells, rules)]
        frame = pd.concat([cells.rename(column) for column, cells in columns], axis=1)
    return frame


def _plain_columns(name: Any, cells: pd.Series, rules: Rules) -> Iterator[tuple[Any, pd.Series]]:
    """The column with cells that have a text; or one column for each key, if its cells are records."""
    if isinstance(cells.dtype, pd.SparseDtype):
        cells = cells.sparse.to_dense()
    first = cells[at] if cells.dtype.kind == "O" and (at := cells.first_valid_index()) else None
    if first is not None and pd.api.types.infer_dtype(cells.astype(object)) in ("bytes", "mixed", "mixed-integer"):
        cells = cells.astype(object).map(_decoded)
    if isinstance(first, dict) and set(first) != SPARK_VECTOR and first and rules.reads_typed_cells:
        inner = pd.DataFrame([cell if isinstance(cell, dict) else {} for cell in cells], cells.index, dtype=object)
        for key, part in inner.items():
            yield from _plain_columns(f"{name}[{key}]", part, rules)
    elif (
        isinstance(first, list | tuple | dict | Decimal) or getattr(first, "ndim", 0) > 0
    ) and rules.reads_typed_cells:
        yield name, _spelled_column(cells.astype(object), first)
    else:
        yield name, cells


def _decoded(cell: Any) -> Any:
    """Bytes as UTF-8, or as hexadecimal if they are binary, such as hashes and UUIDs."""
    try:
        return cell.decode() if isinstance(cell, bytes) else cell
    except UnicodeError:
        return cell.hex()


def _spelled_column(cells: pd.Series, first: Any) -> pd.Series:
    """Arrow spells arrays of floats several times as fast as Python does."""
    with suppress(pa.ArrowException):
        if isinstance(first, np.ndarray) and first.dtype in (np.float32, np.float64):
            lists = pa.array(cells).cast(pa.large_list(pa.large_string()))
            lists = pa.LargeListArray.from_arrays(lists.offsets, lists.values.fill_null("nan"), mask=lists.is_null())
            return "[" + pd.Series(pc.binary_join(lists, pa.scalar(",", pa.large_string())), cells.index, "str") + "]"
    return cells.map(_spelled, na_action="ignore")


def _spelled(cell: Any) -> Any:
    """NumPy's own text of an array is rounded and cut short, and a decimal's has the zeros of its scale."""
    if isinstance(cell, Decimal):
        return f"{cell.normalize(Context(MAX_PREC)):f}"
    if isinstance(cell, dict) and set(cell) == SPARK_VECTOR:
        values = _spelled(cell["values"])
        return values if cell["type"] else f"({int(cell['size'])},{_spelled(cell['indices'])},{values})"
    if not isinstance(cell, list | tuple) and not getattr(cell, "ndim", 0):
        return cell
    items = list(cell) if isinstance(cell, list | tuple) else cell.tolist()
    if items and isinstance(items[0], list | np.ndarray):
        return f"[{', '.join(_spelled(item)[1:-1] for item in items)}]"
    items = [item.item() if isinstance(item, np.generic) else item for item in items]
    return str([int(item) if isinstance(item, bool) else item for item in items])
