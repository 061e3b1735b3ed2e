"""The settings for reading a database. The datamodule and ``inspect`` both take their flags and help from here."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from nodelight.io.options import Names, TableOptions


@dataclass(eq=False, repr=False)
class DatabaseOptions(TableOptions):
    """Where a database is, and what is asked of it.

    Args:
        path: A folder of tables, a SQLite file, a workbook, one table, or a database URL.
        target: Whose answers are wanted: a table, or a key column that has no table of its own.
        forecast: What to foresee: ``any(TABLE)``, ``count(TABLE)``, ``sum(TABLE.COLUMN)`` or ``mean(TABLE.COLUMN)``.
        horizon: The forecast's span, such as ``28d``, ``3mo`` or ``1y``. It starts at the date, which it includes.
        at: The date to forecast from; by default just after the last row. Nothing dated then or later is read.
        examples: In place of ``forecast``, a table of id, ``date``, ``label`` and optionally ``split``.
        keys: Links, such as ``orders.buyer=customers``, ``a.x+y=b.x+y`` or ``orders.code=none``.
        times: The columns that date the tables' rows, such as ``orders.placed`` or ``products=none``.
    """

    path: str | None = None
    target: str | None = None
    _: KW_ONLY
    forecast: str | None = None
    horizon: int | str | None = None
    at: int | str | None = None
    examples: Any = None
    keys: Names = None
    times: Names = None

    @property
    def is_asked(self) -> bool:
        """Whether the settings ask a question, rather than only name a database."""
        return any(value is not None for value in (self.target, self.label, self.forecast, self.examples))
