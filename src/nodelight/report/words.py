"""Numbers and names as a reader would write them."""

import math
from collections.abc import Iterable


def count(amount: int, noun: str, plural: str = "") -> str:
    """Return "1 node" or "1,200 nodes"."""
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    """Return a share in whole percent. It is never rounded to 0% or 100%, which would say none or all."""
    if not math.isfinite(share):
        return ""
    if 0 < share < 0.0095:
        return f"{share:.1%}" if share >= 0.0005 else "<0.1%"
    if 0.9905 < share < 1:
        return f"{share:.1%}" if share < 0.9995 else ">99.9%"
    return f"{share:.0%}"


def score(value: float) -> str:
    """Return a score with two decimals."""
    return f"{value:z.2f}" if math.isfinite(value) else ""


def number(value: float, digits: int = 3) -> str:
    """Return a number with this many significant digits, but with all of its whole part."""
    if not math.isfinite(value):
        return ""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:z.{digits}g}"


def shorten(text: str, max_length: int) -> str:
    """Return the text, cut to ``max_length`` characters with an ellipsis."""
    return text if len(text) <= max_length else text[: max_length - 1].rstrip() + "…"


def quoted(text: str) -> str:
    """Return a user's text as it goes in a sentence."""
    return f"“{shorten(text, 60)}”"


def series(items: Iterable[str]) -> str:
    """Return "a, b and c"."""
    *first, last = [*items] or [""]
    return f"{', '.join(first)} and {last}" if first else last


def sentences(*parts: str) -> str:
    """Join the parts that are not empty."""
    return " ".join(filter(None, parts))
