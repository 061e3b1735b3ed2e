"""The settings for reading a database. The datamodule and ``inspect`` both take their flags and help from here."""

import re
from dataclasses import KW_ONLY, dataclass
from typing import Any
from urllib.parse import unquote

from nodelight.io.options import Names, TableOptions

URL = re.compile(r"[A-Za-z][\w+]+://")
PASSWORDS = re.compile(
    r"(^[\w+]+://[^:/@]*):(?!\d+/)(.*)(?=@)|([?&;]\w*(?:password|passwd|pwd|token|secret)=)([^&;]*)", re.I
)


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


def is_url(path: str) -> bool:
    return bool(URL.match(path))


def without_password(url: str) -> str:
    """Return a URL without the password in its login, and with any among its parameters left empty."""
    return PASSWORDS.sub(lambda match: match[1] or match[3], url)


def passwords(url: str) -> list[str]:
    """Return the passwords in a URL, both as they are written there and decoded."""
    found = [text for match in PASSWORDS.finditer(url) if (text := match[2] or match[4])]
    return found + [unquote(text) for text in found]
