"""The window of a log that ``since`` and ``until`` keep."""

import numpy as np
import pandas as pd

from nodelight.errors import InputError
from nodelight.io.edge_rows import EdgeRows
from nodelight.io.reader import Reader
from nodelight.io.rules import CURRENT_RULES, Rules
from nodelight.io.tables.numbers import seconds_since_1970
from nodelight.io.tables.times import Dates, as_dates, describe_span, holds_dates, in_units, unix_unit

LONG_SPANS = {"%Y": "years", "%Y%m": "months"}


def in_window(reader: Reader, rows: EdgeRows) -> EdgeRows:
    """Return the rows from ``since`` to ``until``, both included."""
    bounds = {setting: bound for setting in ("since", "until") if (bound := getattr(reader, setting)) is not None}
    if not bounds:
        return rows
    if (times := rows.time) is None:
        raise InputError(f"since and until need times, but {rows.table.name} has none. Name --data.time_column.")
    are_dates = holds_dates(rows.table, reader.columns["time"])
    if are_dates or not reader.rules.reads_numeric_dates:
        dates: Dates | None = in_units(times, 1 if are_dates else unix_unit(times) or 1)
    else:
        dates = as_dates(times)
    kept = np.logical_and.reduce([_within(reader.rules, *bound, times, dates) for bound in bounds.items()])
    if not kept.any():
        raise InputError(
            f"No row of {rows.table.name} lies between since and until. It runs {describe_span(times, are_dates)}."
        )
    reader.notes.append(f"Kept {kept.sum():,} of {len(kept):,} rows, {describe_span(times[kept], are_dates)}.")
    return rows.keep(kept)


def is_since(setting: str, bound: str | float, times: np.ndarray, are_dates: bool) -> np.ndarray:
    """Return which times are at a setting's bound or after it, by the rule for ``since``."""
    return _within(CURRENT_RULES, setting, bound, times, in_units(times, 1) if are_dates else as_dates(times))


def _within(rules: Rules, setting: str, bound: str | float, times: np.ndarray, dates: Dates | None) -> np.ndarray:
    """Which rows lie on the kept side of one bound. ``dates`` are what the times stand for, if that is known."""
    text = f"{bound:.17g}" if isinstance(bound, float) else str(bound)
    if np.isnan(number := pd.to_numeric(text, errors="coerce")):
        span: Dates | None = _date_span(setting, text)
    else:
        span = as_dates(np.array([number], np.float64))
        is_understood = rules.reads_numeric_dates or (len(text) == 4 and times.min() > 10_000)
        if dates is None or span is None or span.form in (dates.form, "Excel") or not is_understood:
            return times <= number if setting == "until" else times >= number
    if dates is None or span is None:
        raise InputError(
            f"{setting} is the date {text}, but the times are numbers that are not plainly dates, "
            f"{describe_span(times)}. Give {setting} as such a number."
        )
    first, last = dates.start, dates.stop if dates.form in LONG_SPANS else dates.start
    whole, partly = (
        (last <= span.stop, first <= span.stop) if setting == "until" else (first >= span.start, last >= span.start)
    )
    if (whole != partly).any():
        unit, split = LONG_SPANS[dates.form], times[whole != partly][0]
        raise InputError(
            f"{setting} is {text}, but the times are whole {unit}. Is {split:.0f} in or out? Give one of those."
        )
    return whole


def _date_span(setting: str, text: str) -> Dates:
    """The first and the last moment that a date stands for: 2024-02 is all of that month."""
    try:
        if not text[:4].isdigit():
            raise ValueError(text)
        if ":" in text:
            return Dates("date", *[seconds_since_1970(pd.Series([text]))] * 2)
        period = pd.Period(text)
        start, after = (np.array([(period + step).asfreq("s", "start").ordinal], np.float64) for step in (0, 1))
        return Dates("date", start, np.nextafter(after, -np.inf))
    except ValueError:
        raise InputError(f'{setting} is "{text}", which is not a number, nor a date like 2024-02-01.') from None
