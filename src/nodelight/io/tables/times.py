"""Columns of times: dates, and the numbers that stand for dates."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from nodelight.errors import InputError
from nodelight.io.tables.cells import Cells
from nodelight.io.tables.numbers import (
    DATE,
    PERIOD,
    Decimal,
    plain_numbers,
    read_dates,
    read_numbers,
    read_spans,
    seconds_since_1970,
)
from nodelight.io.tables.table import Table

UNIX_TIMES = 3e8, 4.2e9
"""The seconds from 1979 to 2103. Numbers in this range are taken for moments rather than for counts."""
EXCEL_DAYS, EXCEL_1970 = (10_000, 73_050), 25_569
"""The serial numbers of the days from 1927 to 2099, and that of 1 January 1970."""
DIGIT_FORMS = {
    4: {"%Y": "Y"},
    6: {"%Y%m": "M", "%y%m%d": "D"},
    8: {"%Y%m%d": "D"},
    10: {"%Y%m%d%H": "h"},
    12: {"%Y%m%d%H%M": "m"},
    14: {"%Y%m%d%H%M%S": "s"},
}
"""The dates that a whole number of so many digits may spell, and the unit of each."""


class Dates(NamedTuple):
    """Numbers as the spans of time that they stand for, in seconds since 1970.

    Args:
        form: How the numbers spell them, such as ``%Y%m%d``.
        start: The first moment of each.
        stop: The last moment of each.
    """

    form: str
    start: np.ndarray
    stop: np.ndarray


def read_times(table: Table, column: str, decimal: Decimal) -> np.ndarray:
    """Return each row's time as float64: dates in seconds since 1970, and numbers as they are."""
    if pd.api.types.is_datetime64_any_dtype(table.frame[column]):
        times = seconds_since_1970(table.frame[column])
    elif (numbers := plain_numbers(table, column, decimal)) is not None:
        times = numbers
    elif (dates := read_dates(cells := Cells(table, column), "s")) is not None:
        times = dates
    elif (spans := read_spans(cells)) is not None:
        times = spans
    else:
        times = read_numbers(cells, decimal)
    if (bad := ~np.isfinite(times)).any():
        place, value = table.first(bad, table.text(column))
        raise InputError(f'{place}: "{value}" in "{column}" is not a number, nor a date like 2024-02-01 13:05.')
    return times


def holds_dates(table: Table, column: str) -> bool:
    """Return whether the column's first cell is written as a date, a month or a quarter."""
    first = table.head(1).text(column)
    return bool(first.str.fullmatch(f"{DATE}|{PERIOD}").any())


def unix_unit(times: np.ndarray) -> float | None:
    """Return how many of these times make a second, if they are Unix seconds, milliseconds or finer."""
    low, high = times.min(), times.max()
    return next(
        (unit for unit in (1, 1e3, 1e6, 1e9) if UNIX_TIMES[0] <= low / unit <= high / unit < UNIX_TIMES[1]), None
    )


def as_dates(times: np.ndarray) -> Dates | None:
    """Return what these numbers stand for, if they are years, dates like 20240131, Unix times or Excel's days."""
    low, high = times.min(), times.max()
    forms = DIGIT_FORMS.get(len(f"{low:.0f}"), {}) if low > 0 and (times % 1 == 0).all() else {}
    readings = [form for form in forms if _spell_dates(np.array([low, high]), form) is not None]
    distinct, codes = np.unique(times, return_inverse=True) if readings else (times, times)
    found = [(form, dates) for form in readings if (dates := _spell_dates(distinct, form)) is not None]
    if len(found) == 1:
        form, dates = found[0]
        first = dates.astype(f"datetime64[{forms[form]}]")
        start, after = (moments.astype("datetime64[s]").astype(np.float64)[codes] for moments in (first, first + 1))
        return Dates(form, start, np.nextafter(after, -np.inf))
    if unit := unix_unit(times):
        return in_units(times, unit)
    if EXCEL_DAYS[0] <= low <= high <= EXCEL_DAYS[1]:
        return Dates("Excel", *[(times - EXCEL_1970) * 86_400] * 2)
    return None


def in_units(times: np.ndarray, unit: float) -> Dates:
    """Return moments that are counted from 1970, in so many parts of a second."""
    return Dates(f"1/{unit:g} s", *[times / unit] * 2)


def _spell_dates(numbers: np.ndarray, form: str) -> np.ndarray | None:
    texts = pd.Series(numbers.astype(np.int64)).astype("str")
    dates = pd.to_datetime(texts, format=form, errors="coerce")
    is_exact = dates.notna().all() and (dates.dt.strftime(form) == texts).all()  # The parser takes 1 for 01.
    return dates.to_numpy() if is_exact and dates.dt.year.between(1000 if form == "%Y" else 1900, 2100).all() else None


def describe_span(times: np.ndarray, are_dates: bool = False) -> str:
    """Return the first and the last time, in words."""
    ends = np.array([times.min(), times.max()])
    if (unit := 1 if are_dates else unix_unit(ends)) is None:
        return f"from {ends[0]:.14g} to {ends[1]:.14g}"
    first, last = np.floor(ends / unit).astype("datetime64[s]").astype("datetime64[D]")
    return f"from {first} to {last}"
