"""The examples of a forecast: a target and a date each, with the answer if it is known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from nodelight.errors import InputError
from nodelight.io.database.question import Span
from nodelight.io.database.schema.times import DAY, PERIOD, read_seconds, write_date
from nodelight.io.database.workspace import RawTable
from nodelight.io.graph_tables import TEST, TRAIN
from nodelight.io.inference import roles
from nodelight.io.inference.nodes import read_parts
from nodelight.io.reader import Reader
from nodelight.io.tables.ids import refuse_blank
from nodelight.io.tables.table import Table
from nodelight.io.target import Target, read_target

MIN_DATES, MAX_DATES = 12, 240
"""A short history gives at least the first many dates by letting their horizons overlap."""
MAX_PAST_EXAMPLES, MAX_TEST_EXAMPLES = 120_000, 60_000
TEST_SHARE = 0.2
USUAL_DAYS = (1, 7, 30, 90, 365)


@dataclass
class Examples:
    """The rows to answer come first, and the past ones follow. All arrays are ``[N]``.

    Args:
        ids: Each one's target, as the user writes it.
        dates: Only rows from before these describe them.
        parts: Indices into ``PARTS``, or -1. An example in no part may still have an answer, for the last fit.
        num_asked: How many get a row in ``predictions.csv``.
        is_default_split: Whether nodelight chose the test, and may therefore learn from it afterwards.
    """

    ids: pd.Index
    dates: np.ndarray
    parts: np.ndarray
    num_asked: int
    target: Target | None = None
    is_default_split: bool = True

    @property
    def learned(self) -> np.ndarray:
        """Which examples the tested model learns from."""
        return (self.parts >= 0) & (self.parts != TEST)


def past_dates(start: float, end: float, horizon: Span, spacing: float) -> np.ndarray:
    """Return the dates whose horizons lie between ``start`` and ``end``, latest first. The first is the test's.

    Args:
        spacing: The usual seconds between two different times of the rows. Closer dates would repeat an example.
    """
    choices = [parts for parts in (1, 2, 3, 4, 6) if parts == 1 or horizon.seconds / parts >= 0.9 * spacing]
    parts = next((own for own in choices if own * ((end - start) / horizon.seconds - 2) >= MIN_DATES), choices[-1])
    latest, step = horizon.after(np.array([end]), -1), horizon.part(parts)
    count = min(MAX_DATES, max(0, int((end - start) / step.seconds)))
    dates = np.array([step.after(latest, -index)[0] for index in range(count)])
    return dates[dates > start]


def dated_examples(targets: pd.DataFrame, asked: np.ndarray, at: float, dates: np.ndarray, horizon: Span) -> Examples:
    """Return the asked targets at ``at``, and then a sample of the targets that existed by each past date.

    Args:
        targets: Each one's ``id``, hashed key ``k``, and the time ``since`` when it exists.
        asked: Which of them are answered.
        dates: As ``past_dates`` gives them. Only those whose horizon ends by the test's date train the tested model.
    """
    since, keys = targets["since"].to_numpy(), targets["k"].to_numpy()
    sizes = np.array([(since < date).sum() for date in dates])
    rows, days, parts = [np.flatnonzero(asked)], [at], [-1]
    for index, (date, end) in enumerate(zip(dates, horizon.after(dates))):
        share = MAX_PAST_EXAMPLES / max(1, sizes[1:].sum()) if index else MAX_TEST_EXAMPLES / max(1, sizes[0])
        existing = np.flatnonzero(since < date)
        # The draw depends on the target and the date alone, so no other row can change it.
        draws = pd.util.hash_array(keys[existing] ^ np.float64(date).view(np.uint64)) / 2.0**64
        rows.append(existing[draws <= share])
        days.append(date)
        parts.append(TEST if not index else TRAIN if end <= dates[0] else -1)
    counts, ids = list(map(len, rows)), pd.Index(targets["id"].array.take(np.concatenate(rows)))
    return Examples(ids, np.repeat(days, counts), np.repeat(parts, counts), counts[0])


def too_short(table: str, start: float, end: float, horizon: Span) -> InputError:
    """Return the error for a history that cannot hold an example to learn from and a later one to test on."""
    return InputError(
        f"The horizon, {horizon}, is too long for the history of {table}, which runs from {write_date(start)} to "
        f"{write_date(end)}. A forecast needs over two horizons of history: some to look back on, one to learn from, "
        "and one to test on. Choose a shorter --data.horizon, or a later --data.at."
    )


def example_id_columns(table: Table, key: tuple[str, ...]) -> list[str]:
    """Return the columns that hold the target's key: those of its names, or ``id``, or the first."""
    named = [table.find([column]) for column in key]
    return [column for column in named if column] if key and all(named) else [table.find(["id"]) or table.columns[0]]


def example_dates(table: Table) -> np.ndarray:
    """Return each example's date. A year or a month means its first moment."""
    column = table.find(["date", *roles.TIME]) or table.require("date")
    texts = table.text(column)
    if not len(table):
        raise InputError(f"{table.name} has no rows.")
    refuse_blank(table, column, (texts == "").to_numpy())
    if texts.str.fullmatch(rf"{PERIOD}|\d{{4}}").all():
        return texts.map({text: pd.Period(text).asfreq("s", "start").ordinal for text in texts.unique()}).to_numpy(
            float
        )
    dates = read_seconds(RawTable(table.name, "", {}), texts, is_time=True)
    if dates is None or np.isnan(dates).any():
        place, value = table.first(pd.to_datetime(texts, errors="coerce", format="ISO8601", utc=True).isna(), texts)
        raise InputError(f'{place}: "{value}" in "{column}" is not a date like 2024-02-01.')
    return dates


def given_examples(reader: Reader, table: Table, ids: pd.Index, dates: np.ndarray, horizon: Span | None) -> Examples:
    """Return the user's own examples. With no ``split`` column, the latest fifth of the labelled ones are the test."""
    label = reader.pick(table, "label", roles.LABEL)
    target = None if label is None else read_target(reader, table, label)
    known = np.zeros(len(table), bool) if target is None else target.known
    if column := table.find(["split"]):
        return Examples(ids, dates, np.where(known, read_parts(table, column), -1), len(ids), target, False)
    parts = np.where(known, TRAIN, -1)
    if known.any():
        ordered = np.sort(dates[known])
        later = ordered[ordered > ordered[0]]
        if len(later):
            first = max(later[0], ordered[int((1 - TEST_SHARE) * len(ordered))])
            ends = dates if horizon is None else horizon.after(dates)
            parts = np.select([~known, dates >= first, ends <= first], [-1, TEST, TRAIN], -1)
        else:  # All have one date, so some of the targets are the test.
            parts[known & (pd.util.hash_array(ids.to_numpy(object)) / 2.0**64 < TEST_SHARE)] = TEST
    return Examples(ids, dates, parts, len(ids), target)


def usual_horizon(ids: pd.Index, dates: np.ndarray) -> Span | None:
    """Return the usual time between one target's examples, if targets have several."""
    rows = pd.DataFrame({"id": ids, "date": dates}).drop_duplicates().sort_values("date")
    gap = rows.groupby("id")["date"].diff().quantile(0.5, interpolation="lower")
    return (
        None
        if np.isnan(gap)
        else Span(round(gap / DAY), "day")
        if gap >= DAY
        else Span(max(1, int(gap / 3_600)), "hour")
    )


def horizon_for_history(seconds: float) -> Span:
    """Return a unit for the windows of examples with no horizon, such that the longest is about half the history."""
    return Span(min(USUAL_DAYS, key=lambda days: abs(np.log(days * DAY * 32 / max(seconds, 1)))), "day")
