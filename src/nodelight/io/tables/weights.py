"""Edge weights. A larger one is always a closer tie, and their unit never matters."""

from dataclasses import replace

import numpy as np

from nodelight.errors import InputError
from nodelight.io.edge_rows import EdgeRows
from nodelight.io.reader import Reader
from nodelight.io.tables.cells import Cells
from nodelight.io.tables.numbers import Decimal, plain_numbers, read_numbers
from nodelight.io.tables.table import Table

USUAL_MEDIANS = 1e-6, 1e9
MAX_RATIO = 1e9


def read_weights(table: Table, column: str, decimal: Decimal) -> np.ndarray | None:
    """Return a column of weights as float64, or None if it is empty."""
    weights = plain_numbers(table, column, decimal)
    if weights is None:
        cells = Cells(table, column)
        if cells.texts[:2].to_pylist() == [""]:
            return None
        weights = read_numbers(cells, decimal)
    _check_weights(table, weights, column)
    return weights


def with_weights(reader: Reader, rows: EdgeRows, weights: np.ndarray) -> EdgeRows:
    """Return the rows with these weights, unless all are 1 or the user has switched weights off."""
    if reader.is_off("weight") or reader.is_hidden("weight"):
        reader.columns["weight"] = "none"
    elif (weights != 1).any():
        _check_weights(rows.table, weights)
        return replace(rows, weight=weights.astype(np.float64))
    return rows


def _check_weights(table: Table, weights: np.ndarray, column: str | None = None) -> None:
    """Refuse the first weight that is negative or is no finite number. ``table`` has a row for each."""
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        row = int(bad.argmax())
        value = f"{weights[row]:g}" if column is None else table.text(column).iloc[row]
        fix = "Remove the rows that are no tie" if weights[row] < 0 else "Correct it, remove the row"
        raise InputError(
            f'{table.where(row)}: the weight "{value}" is not a finite number of 0 or more. '
            f"{fix}, or ignore all weights with --data.weight_column none."
        )


def scaled_weights(reader: Reader, weight: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the weights as they are to be kept, and what 1 among them stands for."""
    return in_float32_range(weight, reader.notes) if reader.rules.scales_weights else (as_float32(weight), 1.0)


def in_float32_range(weight: np.ndarray, notes: list[str]) -> tuple[np.ndarray, float]:
    """Return weights whose sums and squares float32 can hold, and what 1 among them stands for. A 0 stays 0."""
    positive = weight > 0
    median, unit = float(np.median(weight[positive])) if positive.any() else 1.0, 1.0
    if not USUAL_MEDIANS[0] <= median <= USUAL_MEDIANS[1]:
        notes.append(f"Weights are counted in units of their median, {median:g}.")
        weight, median, unit = weight / median, 1.0, median
    bounded = weight.clip(median / MAX_RATIO, median * MAX_RATIO) * positive
    if count := int((bounded != weight).sum()):
        notes.append(f"{count:,} weight(s) lie over {MAX_RATIO:g} times from the median, and are brought to that.")
    return bounded, unit


def as_float32(weight: np.ndarray) -> np.ndarray:
    """Return the weights in float32 without scaling them."""
    if weight.max(initial=0) > np.finfo(np.float32).max:
        raise InputError(f"The weight {weight.max():g} is too large for float32. Scale the weights down.")
    return weight.astype(np.float32)
