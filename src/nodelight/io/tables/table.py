"""A table whose cells remember their line, so that an error can name it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nodelight.errors import InputError, unknown
from nodelight.io.rules import CURRENT_RULES, Rules
from nodelight.io.tables.frames import plain_frame

TEXT = pd.StringDtype("pyarrow", np.nan)
BLANKS = " "
"""The delimiter of a file whose cells are parted by any run of white space."""


def plain(name: object) -> str:
    """Return a column's name in a form that ignores its case, padding and separators."""
    return re.sub(r"[\s_.\-:]+", "", str(name).casefold()).lstrip("#%")


@dataclass(frozen=True)
class Table:
    """Rows whose index is their line (or row) number. In a text file every cell is a string, and a blank is ""."""

    name: str
    frame: pd.DataFrame
    delimiter: str | None = None
    has_header: bool | None = True
    """None until the caller has decided whether the first row is a header."""
    comments: tuple[str, ...] = ()
    """The comment lines that open the file."""
    parts: tuple[tuple[int, "Table"], ...] = ()
    """If it was stacked from other tables, each of those and the index of its first row."""

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> list[str]:
        """The columns' names."""
        return list(self.frame.columns)

    @cached_property
    def _by_plain_name(self) -> dict[str, str]:
        return {plain(column): column for column in reversed(self.columns)}

    def where(self, position: int) -> str:
        """Return the file and the line of the row at that position."""
        for start, part in self.parts:
            if 0 <= (row := self.frame.index[position] - start) < len(part):
                return part.where(row)
        if self.delimiter is None:
            return f"{self.name}, row {self.frame.index[position]}"
        breaks = sum(int(cells.str.count("\n").sum()) for _, cells in self.frame.iloc[:position].items())
        return f"{self.name}, line {self.frame.index[position] + breaks}"

    def first(self, bad: Any, cells: pd.Series) -> tuple[str, str]:
        """Return the place and the value of the first cell that ``bad`` marks."""
        position = int(np.asarray(bad).argmax())
        return self.where(position), str(cells.iloc[position])

    def find(self, names: Iterable[str]) -> str | None:
        """Return the column that goes by the earliest of these names."""
        matches = (name if name in self.frame else self._by_plain_name.get(plain(name)) for name in names)
        return next((match for match in matches if match is not None), None)

    def require(self, name: str) -> str:
        """Return the column that goes by this name, or raise an error that lists the columns."""
        if (column := self.find([name])) is None:
            raise unknown(f"column in {self.name} called", name, self.columns)
        return column

    def text(self, column: str) -> pd.Series:
        """Return a column as strings. Whole numbers lose the ".0" that a blank among them would have caused."""
        cells = self.frame[column]
        if self.delimiter is not None:
            return cells
        if pd.api.types.is_float_dtype(cells):
            numbers = cells.to_numpy("float64", na_value=np.nan)
            if ((numbers == np.trunc(numbers)) & (np.abs(numbers) <= 2**53) | np.isnan(numbers)).all():
                cells = cells.astype("Int64")
        return pd.Series(stripped(as_text(cells)), cells.index, TEXT, column)

    def to_frame(self, columns: list[str]) -> pd.DataFrame | None:
        """Return these columns as numbers or as text, which Parquet can hold; or None if there are none."""
        kept = {
            column: (cells if pd.api.types.is_float_dtype(cells) else self.text(column)).array
            for column, cells in self.frame[columns].items()
        }
        return pd.DataFrame(kept) if kept else None

    def keep(self, rows: Any) -> "Table":
        """Return the table with only the rows that ``rows`` marks."""
        return replace(self, frame=self.frame[np.asarray(rows)])

    def head(self, count: int) -> "Table":
        """Return the table with only its first rows."""
        return replace(self, frame=self.frame.iloc[:count])

    def sample(self, count: int) -> "Table":
        """Return the table with at most that many rows, evenly spaced."""
        return replace(self, frame=self.frame.iloc[:: len(self) // count + 1])

    @property
    def added(self) -> np.ndarray:
        """Which rows are in no file, as ``stack`` added them."""
        added = np.full(len(self), bool(self.parts))
        for start, part in self.parts:
            added[slice(*self.frame.index.searchsorted([start, start + len(part)]))] = False
        return added

    def without(self, column: str) -> "Table":
        """Return the table without that column."""
        return replace(self, frame=self.frame.drop(columns=column))

    def only(self, columns: list[str]) -> "Table":
        """Return the table with no trace of its other columns, and with these as numbers or as text.

        ``where`` still names the right line, as the line breaks inside the other columns are added to the index.
        """
        index, breaks = self.frame.index, np.zeros(len(self), np.int64)
        for column in set(self.columns) - set(columns) if self.delimiter is not None and not self.parts else ():
            texts = pa.array(self.frame[column].array)
            if any((content == ord("\n")).any() for content in _contents(texts)):
                breaks += np.asarray(pc.count_substring(texts, "\n").fill_null(0))
        if breaks.any():
            index = index + (breaks.cumsum() - breaks)
        kept = {
            column: (cells if pd.api.types.is_numeric_dtype(cells) else self.text(column)).set_axis(index)
            for column, cells in self.frame[columns].items()
        }
        parts = tuple((start, part.only([])) for start, part in self.parts)
        return replace(self, frame=pd.DataFrame(kept, index, copy=False), comments=(), parts=parts)

    def with_blanks(self, columns: list[str]) -> "Table":
        """Return the table with no trace of what these columns held."""
        if not columns:
            return self
        rest = self.only([column for column in self.columns if column not in columns])
        return replace(rest, frame=rest.frame.assign(**dict.fromkeys(columns, pd.Series("", rest.frame.index, TEXT))))

    def with_column(self, column: str, cells: pd.Series) -> "Table":
        """Return the table with these cells in that column."""
        return replace(self, frame=self.frame.assign(**{column: cells}))

    def with_header(self, present: bool) -> "Table":
        """Settle whether the first row names the columns. If not, they are ``column_1``, ``column_2``..."""
        frame = self.frame
        names = [f"column_{index + 1}" for index in range(frame.shape[1])]
        if present:
            names = self._names()
            frame = frame.iloc[1:]
            header = self.frame.iloc[:, :3].iloc[0]
            again = np.logical_and.reduce([frame.iloc[:, at] == cell for at, cell in enumerate(header)])
            frame = frame[~again] if again.any() else frame  # Files that were joined repeat their header.
        return replace(self, frame=frame.set_axis(names, axis=1), has_header=present)

    def _names(self) -> list[str]:
        names = [re.sub(r"^[#%]\s*(?=\w)", "", self.frame.iat[0, 0]), *self.frame.iloc[0].tolist()[1:]]
        if not names[-1]:
            filled = (self.frame.iloc[:, -1] != "").to_numpy()
            if not filled[1:].all():
                place, value = self.first(filled, self.frame.iloc[:, -1])
                raise InputError(
                    f'{place}: "{value}" lies past the last column. Quote cells that hold "{self.delimiter}".'
                )
            if self.delimiter in (BLANKS, "\t") and names[0]:
                names = ["", *names[:-1]]  # R leaves the column of row names out of the header
            else:
                raise InputError(f"{self.where(0)}: the rows have more cells than the header. Name every column.")
        return _distinct([name or f"Unnamed: {index}" for index, name in enumerate(names)], self.name)


def stack(parts: list[Table | int]) -> Table:
    """Return the tables one below the other, with all their columns. A number stands for that many blank rows."""
    tables = [part for part in parts if isinstance(part, Table)]
    sizes = [part if isinstance(part, int) else len(part) for part in parts]
    if sum(sizes) == len(tables[0]):
        return tables[0]
    placed = [(start, part) for start, part in zip(np.cumsum([0, *sizes]).tolist(), parts) if isinstance(part, Table)]
    delimiter = next((table.delimiter for table in tables if table.delimiter), None)
    frames = []
    for start, table in placed:
        frame = table.frame
        if delimiter and not table.delimiter:
            frame = pd.DataFrame({column: table.text(column) for column in table.columns}, frame.index)
        frames.append(frame.set_axis(pd.RangeIndex(start, start + len(frame))))
    frame = pd.concat(frames).reindex(pd.RangeIndex(sum(sizes)))
    name, has_header = " or ".join(table.name for table in tables), all(table.has_header for table in tables)
    return Table(name, frame.fillna("") if delimiter else frame, delimiter, has_header, parts=tuple(placed))


def blank_marks(table: Table, marks: Iterable[str]) -> Table:
    """Return the table with a blank in place of each of these texts."""
    wanted, frame = pa.array(marks), table.frame.copy(deep=False)
    for column, cells in table.frame.items():
        if cells.dtype == TEXT and (marked := np.asarray(pc.is_in(pa.array(cells.array), wanted))).any():
            frame[column] = cells.mask(marked, "")
    return replace(table, frame=frame)


def as_text(cells: pd.Series) -> pd.Series:
    """Return ``cells.astype("str")``. Arrow spells floats of a usual size with the same digits, and far sooner."""
    if cells.dtype not in (np.float32, np.float64) or len(cells) < 1000:
        return cells.astype("str")
    numbers = cells.to_numpy()
    texts = pa.array(numbers).cast(pa.large_string())
    usual = (np.abs(numbers) > 1.1e-4) & (np.abs(numbers) < 1e6) & (numbers != np.trunc(numbers))
    if not usual.all():
        distinct, codes = np.unique(numbers[~usual].view(f"i{numbers.itemsize}"), return_inverse=True)
        spelled = pa.array(pd.Series(distinct.view(numbers.dtype)).astype("str").array).take(codes)
        texts = pc.replace_with_mask(texts, ~usual, pa.chunked_array(spelled).combine_chunks())
    return pd.Series(texts, cells.index, TEXT, cells.name)


def stripped(cells: pd.Series) -> pa.Array | pa.ChunkedArray:
    """Return a column of strings without the blanks around them, and with "" for a missing one."""
    texts = pa.array(cells.array)
    texts = texts.fill_null("") if texts.null_count else texts
    # As signed bytes, every blank and all that is not ASCII lies below 33. Most long columns have none.
    if len(texts) > 10_000 and all(content.min(initial=33) > 32 for content in _contents(texts)):
        return texts
    return pc.utf8_trim_whitespace(texts)


def _contents(texts: pa.Array | pa.ChunkedArray) -> Iterator[np.ndarray]:
    """The signed bytes of each chunk of a column of strings."""
    return (np.frombuffer(chunk.buffers()[2] or b"", np.int8) for chunk in pa.chunked_array(texts).chunks)


def from_frame(frame: pd.DataFrame, name: str, rules: Rules = CURRENT_RULES) -> Table:
    """Return a DataFrame as a table."""
    frame = plain_frame(frame, rules)
    return Table(name, frame.set_axis(_distinct([str(column).strip() for column in frame.columns], name), axis=1))


def _distinct(names: list[str], table: str) -> list[str]:
    for name, times in Counter(names).most_common(1):
        if times > 1:
            raise InputError(f'{table}: {times} columns are called "{name}". Give each its own name.')
    return names
