"""Numbers and dates as people write them. Where a spelling has two readings, nothing is guessed."""

import warnings
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nodelight.errors import InputError
from nodelight.io.tables.cells import Cells, as_arrow, contains, matches
from nodelight.io.tables.table import Table

Decimal = Literal[".", ","] | None

PLAIN = r"-?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?"
DECORATION = r"[\s'’$€£¥%]|^\+|^(?:USD|EUR|GBP)|(?:USD|EUR|GBP)$"
POINT = r"-?(?:\d{1,3}(?:,\d{2,3})*,\d{3}|\d*)(?:\.\d*)?(?:[eE][-+]?\d+)?"
COMMA = r"-?(?:\d{1,3}(?:\.\d{3})+|\d*)(?:,\d*)?(?:[eE][-+]?\d+)?"
DATE = (
    r"(?:\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d{1,2}, \d{4})(?:[ T]\d.*)?"
)
DURATION = r"-?\d+ days?,?(?: \+?\d+:\d\d:[\d.]+)?|-?\d+:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?"
ISO_DURATION = r"P(?:(\d+)Y)?(?:(\d+)M)?(?:(\d+)W)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?"
ISO_SECONDS = (31_556_952, 2_629_746, 604_800, 86_400, 3_600, 60, 1)
ISO_DATE = r"\d{4}-\d\d-\d\d(?:[ T]\d.*)?"
PERIOD = r"[12]\d{3}(?:-(?:0[1-9]|1[0-2])|-?Q[1-4])|[12]\d{3}-[01]\d-[0-3]\d/\d{4}-\d\d-\d\d"


def read_numbers(cells: Cells, decimal: Decimal) -> np.ndarray:
    """Return each row's number as float64, or NaN where its cell is blank or is no number."""
    if pd.api.types.is_numeric_dtype(cells.series):
        return cells.series.to_numpy("float64", na_value=np.nan)
    texts = cells.texts
    is_plain = matches(texts, PLAIN)
    point_is_usual = decimal == "." or (decimal is None and cells.table.delimiter != ";")
    if point_is_usual and (is_plain.all() or (is_plain | cells.missing).all()):
        return _floats(texts, is_plain)[cells.codes]
    if matches(texts, r"[A-DF-Za-df-z][a-z_ ].*|").all():  # Words need none of the work below.
        return np.full(len(cells.codes), np.nan)
    texts = pc.if_else(is_plain, texts, _undecorated(texts))
    as_point, as_comma = matches(texts, POINT), matches(texts, COMMA)
    if not (as_point | as_comma).any():
        return np.full(len(cells.codes), np.nan)
    if (decimal or _decimal_mark(cells, texts, as_point, as_comma)) == ",":
        texts, valid = pc.replace_substring(pc.replace_substring(texts, ".", ""), ",", "."), as_comma
    else:
        texts, valid = pc.replace_substring(texts, ",", ""), as_point
    return _floats(texts, valid & contains(texts, r"^-?\.?\d"))[cells.codes]


def plain_numbers(table: Table, column: str, decimal: Decimal) -> np.ndarray | None:
    """Return the column as float64 if all its cells are numbers as programs write them. This is the quick way."""
    cells = table.frame[column]
    if pd.api.types.is_numeric_dtype(cells):
        return None if cells.isna().all() else cells.to_numpy("float64", na_value=np.nan)
    if decimal == "," or (decimal is None and table.delimiter == ";"):
        return None
    try:
        return as_arrow(table.text(column)).cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def are_dates(cells: Cells) -> bool:
    """Return whether the column's first value is written as a date."""
    return bool(matches(cells.texts.filter(~cells.missing)[:1], DATE).any())


def read_dates(cells: Cells, unit: Literal["s", "D"] = "D") -> np.ndarray | None:
    """Return each row's date as days (or another ``unit``) since 1970, if all that the column holds are dates."""
    filled = cells.texts.filter(~cells.missing)
    if not are_dates(cells) or not matches(filled, DATE).all():
        return None
    texts = pd.Series(cells.texts, dtype="str").where(~cells.missing)
    year_first = contains(filled, r"^\d{4}").all()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        options = [{"format": "mixed"}] if year_first else [{"dayfirst": False}, {"dayfirst": True}]
        readings = [pd.to_datetime(texts, errors="coerce", utc=True, **option) for option in options]
    readings = [dates for dates in readings if dates.count() == len(filled)]
    if len(readings) == 2 and not readings[0].equals(readings[1]):
        place, value = cells.first(~cells.missing & (readings[0] != readings[1]).to_numpy())
        raise InputError(
            f'{place}: is "{value}" day first or month first? Write dates as 2024-02-01, or ignore "{cells.column}".'
        )
    if not readings:
        return None
    return seconds_since_1970(readings[0], unit)[cells.codes]


def read_spans(cells: Cells) -> np.ndarray | None:
    """Return each row's duration, or the start of its month, quarter or week, in seconds, if the column holds those.

    Dates that ``read_dates`` gave up on are read too, with NaN for each one that is not valid.
    """
    filled = cells.texts.filter(~cells.missing)

    def are_all(pattern: str) -> bool:
        return len(filled) > 0 and all(matches(part, pattern).all() for part in (filled[:1], filled))

    if not are_all(f"{DURATION}|{ISO_DURATION}|{PERIOD}|{ISO_DATE}"):
        return None
    texts = pd.Series(cells.texts, dtype="str").where(~cells.missing)
    if are_all(DURATION):
        spans = pd.to_timedelta(texts.str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True), errors="coerce")
        seconds = spans.dt.total_seconds().to_numpy()
    elif are_all(ISO_DURATION):
        parts = texts.str.extract(ISO_DURATION).astype(float) * ISO_SECONDS
        seconds = parts.sum(axis=1, min_count=1).to_numpy()
    elif are_all(PERIOD):
        starts = texts.map(lambda text: pd.Period(text[:10]).asfreq("s", "start").ordinal, na_action="ignore")
        seconds = starts.to_numpy(np.float64)
    else:  # With nanoseconds, as SQL Server writes its last date, a year past 2262 would not fit.
        texts = texts.str.replace(r"(\.\d{6})\d+", r"\1", regex=True)
        seconds = seconds_since_1970(pd.to_datetime(texts, errors="coerce", format="ISO8601", utc=True))
    return seconds[cells.codes]


def seconds_since_1970(dates: pd.Series, unit: Literal["s", "D"] = "s") -> np.ndarray:
    """Return dates as float64 seconds, or another ``unit``, with NaN for a blank. One with no zone is in UTC."""
    moments = pd.to_datetime(dates, utc=True).dt.tz_localize(None).to_numpy()
    return (moments - np.datetime64(0, "s")) / np.timedelta64(1, unit)


def _floats(texts: pa.Array, valid: np.ndarray) -> np.ndarray:
    values = np.full(len(texts), np.nan)
    values[valid] = (texts if valid.all() else texts.filter(valid)).cast(pa.float64()).to_numpy()
    return values


def _undecorated(texts: pa.Array) -> pa.Array:
    texts = pc.replace_substring(pc.utf8_normalize(texts, "NFKC"), "−", "-")
    texts = pc.replace_substring_regex(texts, DECORATION, "")
    return pc.replace_substring_regex(pc.replace_substring_regex(texts, r"^\((.*)\)$", r"-\1"), r"^([\d.,]+)-$", r"-\1")


def _decimal_mark(cells: Cells, texts: pa.Array, as_point: np.ndarray, as_comma: np.ndarray) -> Decimal:
    below_one = contains(texts, r"^-?0[.,]")
    holds = {mark: contains(texts, f"[{mark}]") for mark in ".,"}
    if (as_point & (~as_comma | below_one & holds["."])).any():
        return "."
    if (as_comma & (~as_point | below_one & holds[","])).any():
        return ","
    # Only the likes of 1,234 and 1.234 are left. A file with semicolons usually has decimal commas.
    semicolons = cells.table.delimiter == ";"
    doubtful = as_point & as_comma & holds["." if semicolons else ","]
    if doubtful.any() and (as_point | cells.missing).mean() > 0.5:
        place, value = cells.first(doubtful)
        raise InputError(
            f'{place}: "{value}" in "{cells.column}" reads two ways. Name the decimal mark: --data.decimal . or ,'
        )
    return "," if semicolons else "."
