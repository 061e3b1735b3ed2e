"""The ways to colour the map. Each one puts the nodes in groups, which the legend lists and a reader can select."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from nodelight.report import words
from nodelight.report.colours import RAMP

MAX_CATEGORIES, MAX_COLUMNS = 300, 8
AROUND = "around node "
"""Starts the title of a cluster whose members have numbers but no names. The map then shows only its number, if any."""


@dataclass(eq=False)
class Grouping:
    """A group for each node.

    Args:
        key: Names it in links, which look like ``#group-<key>-<code>``.
        name: What the reader sees.
        codes: Each node's group, or -1, ``[N]``.
        titles: One for each code.
        blank: The title of the nodes in no group.
        numbered: Whether the codes mean something to the reader, as cluster numbers do.
        ramp: For ranges of a number, the colour of each. Other groups get theirs from where they lie on the map.
        colours_of: The key of an earlier grouping with the same codes, whose colours this one shares.
        kept_colours: The colours that some of the groups must have, by code.
        notes: A sentence about some of the groups, by code.
        on_card: Whether a node's card names its group.
    """

    key: str
    name: str
    codes: np.ndarray
    titles: list[str]
    blank: str = "None"
    numbered: bool = False
    ramp: list[str] | None = None
    colours_of: str | None = None
    kept_colours: dict[int, str] = field(default_factory=dict)
    notes: dict[int, str] = field(default_factory=dict)
    on_card: bool = False

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.titles))

    @cached_property
    def order(self) -> np.ndarray:
        """The codes that have members, in the legend's order: ranges from the highest, and others from the largest."""
        order = np.arange(len(self.titles))[::-1] if self.ramp else np.argsort(-self.sizes, kind="stable")
        return order[self.sizes[order] > 0]


def ranges(
    key: str,
    name: str,
    values: np.ndarray,
    write: Callable[[float], str] = words.number,
    cuts: list[float] | None = None,
    ramp: list[str] = RAMP,
) -> Grouping:
    """Group numbers at these cuts, or else into ranges that hold about as many nodes each. NaN is in no group."""
    known = np.isfinite(values)
    ordered, shares = np.sort(values[known]), np.arange(1, len(ramp)) / len(ramp)
    if not len(ordered):
        return Grouping(key, name, np.full(len(values), -1), [], "Unknown", ramp=RAMP)
    at = np.asarray(cuts or ordered[(shares * len(ordered)).astype(int)])
    starts = np.unique([0, *ordered.searchsorted(at)])
    starts = starts[starts < len(ordered)]
    ends = zip(ordered[starts], ordered[np.append(starts[1:], len(ordered)) - 1])
    titles = [" to ".join(dict.fromkeys([write(low), write(high)])) for low, high in ends]
    codes = np.where(known, ordered[starts].searchsorted(values, "right") - 1, -1)
    colours = [ramp[round(place)] for place in np.linspace(len(ramp) - 1, 0, len(titles))[::-1]]
    return Grouping(key, name, codes, titles, "Unknown", ramp=colours)


def categories(key: str, name: str, cells: pd.Series) -> Grouping:
    """Group equal texts. An empty text is in no group."""
    codes, titles = pd.factorize(cells.where(cells != ""))
    return Grouping(key, name, codes, [words.shorten(title, 200) for title in titles], "Blank")


def column_groupings(columns: dict[str, pd.Series]) -> list[Grouping]:
    """Return groupings by the first few of the user's columns that hold numbers or categories."""
    found: list[Grouping] = []
    for index, (name, cells) in enumerate(columns.items()):
        codes, texts = pd.factorize(cells.where(cells != ""))
        numbers = pd.to_numeric(texts[:100], errors="coerce").to_numpy(float)
        if len(texts) > 12 and np.isfinite(numbers).mean() > 0.9:
            values = np.append(pd.to_numeric(texts, errors="coerce"), np.nan)[codes]
            found.append(ranges(f"column_{index}", name, values))
        elif 1 < len(texts) <= min(MAX_CATEGORIES, len(cells) // 2):
            found.append(categories(f"column_{index}", name, cells))
        if len(found) == MAX_COLUMNS:
            break
    return found
