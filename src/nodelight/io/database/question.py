"""What a forecast asks: its quantity, its horizon and its date. They are parsed, and never evaluated."""

import re
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from nodelight.errors import InputError
from nodelight.io.database.schema.layout import Layout, Link
from nodelight.io.database.schema.times import DAY
from nodelight.io.database.workspace import Workspace

UNITS = {"minute": 60, "hour": 3_600, "day": DAY, "week": 7 * DAY, "month": 365.25 * DAY / 12, "year": 365.25 * DAY}
SHORT_UNITS = {"min": "minute", "h": "hour", "d": "day", "w": "week", "wk": "week", "mo": "month", "y": "year"}
MAX_YEARS = 1_000


class Span(NamedTuple):
    """A length of time. Months and years follow the calendar."""

    number: int
    unit: str

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(\d{1,9}) ?([a-z]+?)s?", text.strip().lower().replace(",", ""))
        unit = SHORT_UNITS.get(match[2], match[2]) if match else ""
        if not match or unit not in UNITS or not 0 < int(match[1]) * UNITS[unit] <= MAX_YEARS * UNITS["year"]:
            raise InputError(f'--data.horizon is "{text}", but takes a span such as 12h, 28d, 2w, 3mo or 1y.')
        return cls(int(match[1]), unit)

    @property
    def seconds(self) -> float:
        """Its usual length."""
        return self.number * UNITS[self.unit]

    def times(self, factor: int) -> "Span":
        return Span(self.number * factor, self.unit)

    def part(self, parts: int) -> "Span":
        """Return about that fraction of it, in whole months or days if it is in those."""
        if self.unit == "year":
            return Span(12 * self.number, "month").part(parts)
        if self.unit == "week" or (self.unit == "month" and self.number < parts):
            return Span(round(self.seconds / DAY), "day").part(parts)
        return Span(max(1, self.number // parts), self.unit)

    def after(self, dates: np.ndarray, count: int = 1) -> np.ndarray:
        """Return the times that lie ``count`` of these spans later, or earlier if it is negative."""
        if self.unit not in ("month", "year"):
            return dates + count * self.seconds
        offset = pd.DateOffset(months=count * self.number * (12 if self.unit == "year" else 1))
        distinct, codes = np.unique(dates, return_inverse=True)
        moved = pd.DatetimeIndex(distinct.astype("datetime64[s]")) + offset
        return moved.to_numpy("datetime64[s]").astype(np.float64)[codes]

    def __str__(self) -> str:
        return f"{self.number:,} {self.unit}{'s' if self.number > 1 else ''}"


class Quantity(NamedTuple):
    """What is foreseen, such as ``sum(orders.quantity*orders.price)``.

    Args:
        function: ``any``, ``count``, ``sum`` or ``mean``.
        table: Whose rows are counted or added up.
        factors: The table and the name of each column of the product.
        link: The column by which the rows belong to the target, if the user named it.
    """

    function: str
    table: str
    factors: tuple[tuple[str, str], ...] = ()
    link: str | None = None

    @classmethod
    def parse(cls, text: str, space: Workspace) -> Self:
        """Read it, and find its table and columns."""
        match = re.fullmatch(r"\s*(any|count|sum|mean)\s*\((.+)\)\s*", text, re.I | re.S)
        if not match:
            raise InputError(
                f'--data.forecast is "{text}", but takes any(TABLE), count(TABLE), sum(TABLE.COLUMN) or '
                "mean(TABLE.COLUMN). The column may be a product, as in sum(orders.quantity*orders.price)."
            )
        function, inside = match[1].lower(), match[2]
        table, rest = space.split_name(inside)
        if function in ("any", "count"):
            return cls(function, table.name, link=table.require(rest) if rest else None)
        if not rest:
            raise InputError(f"{function}() needs a column, as in {function}({table.name}.COLUMN).")
        factors = []
        for part in [inside] if rest in table.columns else inside.split("*"):
            owner, column = (table, part.strip()) if table.find(part.strip()) else space.split_name(part)
            factors.append((owner.name, owner.require(column)))
        return cls(function, factors[0][0], tuple(factors))

    def with_lowest_table(self, layout: Layout) -> Self:
        """In a product of two tables' columns, the rows are those of the table that points to the other."""
        tables = {table for table, _ in self.factors}
        for table in sorted(tables):
            if all(other == table or len(self._links(layout, table, other)) == 1 for other in tables):
                return self._replace(table=table)
        if tables:
            raise InputError(f"The columns of {self} must be in one table, or in tables that it points to.")
        return self

    @staticmethod
    def _links(layout: Layout, table: str, parent: str) -> list[Link]:
        return [link for link in layout.links_from(table) if link.parent == parent]

    @property
    def product(self) -> str:
        return " × ".join(column for _, column in self.factors)

    def in_words(self, horizon: Span) -> str:
        """Return it as a phrase, such as "the number of orders in the next 90 days"."""
        phrases = {
            "any": f"whether there will be any {self.table}",
            "count": f"the number of {self.table}",
            "sum": f"the total {self.product} of {self.table}",
            "mean": f"the mean {self.product} of {self.table}",
        }
        return f"{phrases[self.function]} in the next {str(horizon).removeprefix('1 ')}"

    def __str__(self) -> str:
        inside = "*".join(f"{table}.{column}" for table, column in self.factors)
        return f"{self.function}({inside or '.'.join(filter(None, (self.table, self.link)))})"


def parse_date(value: int | str) -> float:
    """Return ``--data.at`` in seconds. A year or a month means its first moment."""
    text = str(value).strip()
    try:
        if not re.match(r"\d{4}(?:$|[-/]|\d{4}$)", text):
            raise ValueError(text)
        return float(pd.Timestamp(text).timestamp())
    except ValueError:
        raise InputError(f'--data.at is "{text}", which is not a date like 2024-02-01, nor a year.') from None
