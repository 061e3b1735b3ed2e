"""The time of each row of a log, and the window of it that the user keeps."""

import numpy as np
import pandas as pd

from nodelight.errors import InputError
from nodelight.io.edge_rows import EdgeRows
from nodelight.io.reader import Reader
from nodelight.io.tables.cells import Cells, matches
from nodelight.io.tables.numbers import Decimal, plain_numbers, read_dates, read_numbers
from nodelight.io.tables.table import Table

EPOCH, SECOND = pd.Timestamp(0, tz="UTC"), pd.Timedelta(seconds=1)
UNIX_TIMES = 3e8, 4.2e9
"""The seconds from 1979 to 2103. Numbers in this range are taken for moments rather than for counts."""


def read_times(table: Table, column: str, decimal: Decimal) -> np.ndarray:
    """Return each row's time as float64: dates in seconds since 1970, and numbers as they are."""
    if pd.api.types.is_datetime64_any_dtype(table.frame[column]):
        times = _seconds(table.frame[column])
    elif (numbers := plain_numbers(table, column, decimal)) is not None:
        times = numbers
    elif (dates := read_dates(cells := Cells(table, column), "s")) is not None:
        times = dates
    elif matches(cells.texts, r"\d{4}-(?:0\d|1[0-2])").all():
        times = _seconds(table.text(column))
    else:
        times = read_numbers(cells, decimal)
    if (bad := ~np.isfinite(times)).any():
        place, value = table.first(bad, table.text(column))
        raise InputError(f'{place}: "{value}" in "{column}" is not a number, nor a date like 2024-02-01 13:05.')
    return times


def unix_unit(times: np.ndarray) -> float | None:
    """Return how many of these times make a second, if they are Unix seconds, milliseconds or finer."""
    low, high = times.min(), times.max()
    return next(
        (unit for unit in (1, 1e3, 1e6, 1e9) if UNIX_TIMES[0] <= low / unit <= high / unit < UNIX_TIMES[1]), None
    )


def in_window(reader: Reader, rows: EdgeRows) -> EdgeRows:
    """Return the rows from ``since`` to ``until``, both included."""
    if reader.since is None and reader.until is None:
        return rows
    if rows.time is None:
        raise InputError(f"since and until need times, but {rows.table.name} has none. Name --data.time_column.")
    start = -np.inf if reader.since is None else _span("since", reader.since, rows.time)[0]
    stop = np.inf if reader.until is None else _span("until", reader.until, rows.time)[1]
    kept = (rows.time >= start) & (rows.time <= stop)
    if not kept.any():
        raise InputError(
            f"No row of {rows.table.name} lies between since and until. It runs {describe_span(rows.time)}."
        )
    reader.notes.append(f"Kept {kept.sum():,} of {len(kept):,} rows, {describe_span(rows.time[kept])}.")
    return rows.keep(kept)


def describe_span(times: np.ndarray) -> str:
    """Return the first and the last time, in words."""
    unit = unix_unit(times)
    if unit is None:
        return f"from {times.min():.12g} to {times.max():.12g}"
    first, last = (pd.Timestamp(time / unit, unit="s") for time in (times.min(), times.max()))
    return f"from {first:%Y-%m-%d} to {last:%Y-%m-%d}"


def _seconds(dates: pd.Series) -> np.ndarray:
    return ((pd.to_datetime(dates, utc=True) - EPOCH) / SECOND).to_numpy()


def _span(setting: str, bound: str | float, times: np.ndarray) -> tuple[float, float]:
    """The first and the last moment that a bound stands for: 2024-02 is all of that month."""
    text = f"{bound:.17g}" if isinstance(bound, float) else str(bound)
    number = pd.to_numeric(text, errors="coerce")
    is_year = len(text) == 4 and text.isdigit() and times.min() > 10_000
    if not np.isnan(number) and not is_year:
        return number, number
    try:
        if not text[:4].isdigit():
            raise ValueError(text)
        if ":" in text:
            start = stop = _seconds(pd.Series([text]))[0]
        else:
            start, stop = _seconds(pd.Series([pd.Period(text).start_time, (pd.Period(text) + 1).start_time]))
            stop = np.nextafter(stop, -np.inf)
    except ValueError:
        raise InputError(f'{setting} is "{bound}", which is not a number, nor a date like 2024-02-01.') from None
    unit = unix_unit(times) or 1
    return start * unit, stop * unit
