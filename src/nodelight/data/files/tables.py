"""Tables as people really save them, read into cells that remember their line."""

import csv
import itertools
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import fsspec
import numpy as np
import pandas as pd
import pyarrow

from nodelight.errors import InputError, unknown

MAX_TEXT_BYTES = 8 * 2**30
MAX_COLUMNS = 20_000
SAMPLE_LINES, SAMPLE_LINE_LENGTH, PREAMBLE_ROWS = 200, 2**20, 20
DELIMITERS = ("\t", ";", ",", "|")
BLANKS, NO_DELIMITER = " ", "\x1f"
COMMENT = re.compile(r"\s*([#%]+(\s|$)|```)")

HeaderTest = Callable[[Sequence[str]], bool]


def plain(name: object) -> str:
    """A column's name, whatever its case, padding and separators."""
    return re.sub(r"[\s_.\-:]+", "", str(name).casefold()).lstrip("#%")


@dataclass
class Table:
    """Rows whose index is their line (or row) number. In a text file every cell is a string, and a blank is ""."""

    name: str
    frame: pd.DataFrame
    delimiter: str | None = None
    has_header: bool | None = True
    """None until the caller has decided whether the first row is a header."""

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def where(self, position: int) -> str:
        if self.delimiter is None:
            return f"{self.name}, row {self.frame.index[position]}"
        breaks = sum(int(cells.str.count("\n").sum()) for _, cells in self.frame.iloc[:position].items())
        return f"{self.name}, line {self.frame.index[position] + breaks}"

    def first(self, bad: Any, cells: pd.Series) -> tuple[str, str]:
        """The place and the value of the first cell that ``bad`` marks."""
        position = int(np.asarray(bad).argmax())
        return self.where(position), str(cells.iloc[position])

    def find(self, names: Iterable[str]) -> str | None:
        """The column that goes by the earliest of these names."""
        by_plain = {plain(column): column for column in reversed(self.columns)}
        matches = (name if name in self.frame else by_plain.get(plain(name)) for name in names)
        return next((match for match in matches if match is not None), None)

    def require(self, name: str) -> str:
        if (column := self.find([name])) is None:
            raise unknown(f"column in {self.name} called", name, self.columns)
        return column

    def text(self, column: str) -> pd.Series:
        """A column as strings. Whole numbers lose the ".0" that a blank among them would have caused."""
        cells = self.frame[column]
        if self.delimiter is not None:
            return cells
        if pd.api.types.is_float_dtype(cells) and (cells.dropna() % 1 == 0).all() and not cells.abs().max() > 2**53:
            cells = cells.astype("Int64")
        return cells.astype("str").fillna("").str.strip()

    def keep(self, rows: Any) -> "Table":
        return replace(self, frame=self.frame[np.asarray(rows)])

    def with_header(self, present: bool) -> "Table":
        """Settle whether the first row names the columns. If not, they are ``column_1``, ``column_2``..."""
        frame = self.frame
        names = [f"column_{index + 1}" for index in range(frame.shape[1])]
        if present:
            names = self._names()
            frame = frame.iloc[1:]
            again = np.logical_and.reduce([frame.iloc[:, at] == cell for at, cell in enumerate(self.frame.iloc[0, :3])])
            frame = frame[~again] if again.any() else frame  # joined files repeat their header
        return replace(self, frame=frame.set_axis(names, axis=1), has_header=present)

    def _names(self) -> list[str]:
        names = [re.sub(r"^[#%]\s*(?=\w)", "", self.frame.iat[0, 0]), *self.frame.iloc[0, 1:]]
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


def read_table(source: Any, is_header: HeaderTest, encoding: str, notes: list[str], role: str = "table") -> Table:
    """Read a DataFrame, a Parquet file or delimited text.

    Args:
        is_header: Whether these cells are surely the header. Titles above such a row are skipped.
        notes: Told of what was skipped.
    """
    if isinstance(source, pd.DataFrame):
        return from_frame(source, f"the {role} DataFrame")
    path = existing(source)
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            return from_frame(pd.read_parquet(path), path.name)
        return _read_text(path, is_header, encoding, notes)
    except UnicodeError:
        raise not_text(path, encoding) from None
    except pd.errors.ParserError as error:
        cause = str(error).split("C error: ")[-1].strip()
        raise InputError(f"{path.name}: {cause}. Look for an unclosed quote, or a separator inside a cell.") from None
    except (OSError, EOFError, LookupError, csv.Error, zlib.error, pyarrow.ArrowException) as error:
        raise InputError(f"{path.name} cannot be read: {error}") from None


def existing(source: str | Path) -> Path:
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"{path} is a folder, not a file." if path.is_dir() else f"There is no file {path}.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".pkl", ".pickle", ".pt", ".json"):
        raise InputError(f"{path.name}: {path.suffix} files are not read. Save the table as CSV or Parquet.")
    if not path.stat().st_size:
        raise InputError(f"{path.name} is empty.")
    return path


def not_text(path: Path, encoding: str) -> InputError:
    return InputError(
        f"{path.name} is not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or name its encoding: "
        "--data.encoding cp1252 (Western Windows), utf-16 (Excel's Unicode text), gb18030..."
    )


def open_text(path: Path, encoding: str) -> Any:
    return fsspec.core.OpenFile(fsspec.filesystem("file"), str(path), "rt", "infer", encoding)


def from_frame(frame: pd.DataFrame, name: str) -> Table:
    if frame.index.name is not None or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(names=frame.index.name or "Unnamed: 0") if frame.index.name not in frame else frame
    frame = frame.set_axis(_distinct([str(column).strip() for column in frame.columns], name), axis=1)
    return Table(name, frame.set_axis(pd.RangeIndex(1, len(frame) + 1)))


def _distinct(names: list[str], table: str) -> list[str]:
    for name, times in Counter(names).most_common(1):
        if times > 1:
            raise InputError(f'{table}: {times} columns are called "{name}". Give each its own name.')
    return names


def _read_text(path: Path, is_header: HeaderTest, encoding: str, notes: list[str]) -> Table:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path.name} is past the limit of {MAX_TEXT_BYTES // 2**30} GiB for text. Use Parquet.")
    with open_text(path, encoding) as file:
        lines = list(itertools.islice(iter(lambda: file.readline(SAMPLE_LINE_LENGTH), ""), SAMPLE_LINES))
    if any("\0" in line for line in lines):
        raise not_text(path, encoding)
    if any(len(line) >= SAMPLE_LINE_LENGTH for line in lines):
        raise InputError(f"{path.name} has a line past the limit of {SAMPLE_LINE_LENGTH:,} characters.")
    delimiter = _choose_delimiter(lines, is_header)
    _uncomment_header(lines, delimiter, is_header)
    rows = _split(lines, delimiter)
    if not rows:
        raise InputError(f"{path.name} has no rows.")
    start, sure = _first_row(rows, is_header, path.name)
    if titles := [line for line in rows if line < start]:
        notes.append(f"{path.name}: skipped {len(titles)} line(s) above the table, as a title.")
    width = max(len(cells) for line, cells in rows.items() if line >= start)
    if width > MAX_COLUMNS:
        raise InputError(f"{path.name} has {width:,} columns, past the limit of {MAX_COLUMNS:,}. Use --data.features.")
    with open_text(path, encoding) as file:
        for _ in range(start):
            file.readline()
        frame = _parse(file, delimiter, width, start)
    table = Table(path.name, _tidy(frame, delimiter), delimiter, has_header=None)
    return table.with_header(True) if sure else table


def _parse(file: Any, delimiter: str, width: int, skipped: int) -> pd.DataFrame:
    try:
        frame = pd.read_csv(
            file,
            sep=r"\s+" if delimiter == BLANKS else delimiter,
            names=range(width),
            dtype=pd.ArrowDtype(pyarrow.string()),  # ten times as fast as str
            na_filter=False,
            index_col=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        message = re.sub(r"line (\d+)", lambda match: f"line {int(match[1]) + skipped}", str(error))
        raise pd.errors.ParserError(message) from None
    return frame.astype("str").fillna("").set_axis(pd.RangeIndex(skipped + 1, skipped + 1 + len(frame)))


def _tidy(frame: pd.DataFrame, delimiter: str) -> pd.DataFrame:
    """Strip the cells, and drop comment lines, empty rows and empty columns."""
    frame = frame.apply(lambda cells: cells.str.strip())
    marked = frame[0][frame[0].str.startswith(("#", "%", "`"))]
    comments = marked.str.fullmatch("[#%]+") if delimiter == BLANKS else marked.str.match(r"[#%]+\s|```")
    filled = (frame != "").to_numpy(copy=True)
    filled[marked.index[comments & (marked.index > frame.index[0])] - frame.index[0]] = False
    return frame.loc[filled.any(axis=1), filled.any(axis=0)]


def _uncomment_header(lines: list[str], delimiter: str, is_header: HeaderTest) -> None:
    """NumPy and SNAP write the header as the last of the opening comments."""
    first, cells = next(iter(_split(lines, delimiter).items()), (0, []))
    if first and delimiter != BLANKS and not is_header(cells):
        line = lines[first - 1].lstrip("#% ")
        names = line.strip().split(delimiter)
        if len(names) == len(cells) and is_header(names):
            lines[first - 1] = line


def _split(lines: list[str], delimiter: str) -> dict[int, list[str]]:
    """The cells of each row that is neither empty nor a comment, by the index of the line where it starts."""
    kept = ["" if COMMENT.match(line) or re.fullmatch(r'"?sep=."?\s*', line) else line for line in lines]
    if delimiter == BLANKS:
        kept = [line.replace("\t", " ").strip() for line in kept]
    csv.field_size_limit(2**30)
    reader = csv.reader(kept, delimiter=delimiter, skipinitialspace=True)
    rows, start = {}, 0
    for cells in reader:
        if any(cell.strip() for cell in cells):
            rows[start] = [cell.strip() for cell in cells]
        start = reader.line_num
    return rows


def _choose_delimiter(lines: list[str], is_header: HeaderTest) -> str:
    """The one that makes a known header, or else the most even rows. Blanks are the last resort."""

    def merit(delimiter: str) -> tuple[bool, float, int]:
        rows = list(_split(lines, delimiter).values())
        known = any(len(cells) > 1 and is_header(cells) for cells in rows[:PREAMBLE_ROWS])
        width, times = max(Counter(map(len, rows)).items(), key=lambda item: item[::-1], default=(0, 0))
        return known, times / len(rows) if width > 1 else 0, width

    best = max(DELIMITERS, key=merit)
    known, evenness, width = merit(best)
    if best == "|" and not known and (merit(BLANKS)[1], -merit(BLANKS)[2]) > (evenness, -width):
        return BLANKS  # bars are common inside ids
    if known or evenness:
        return best
    first = next(iter(_split(lines, NO_DELIMITER).values()), [])
    return NO_DELIMITER if is_header(first) and merit(BLANKS)[1] < 1 else BLANKS


def _first_row(rows: dict[int, list[str]], is_header: HeaderTest, name: str) -> tuple[int, bool]:
    """The line where the table starts, and whether that is surely its header."""
    filled = {line: sum(map(bool, cells)) for line, cells in rows.items()}
    usual = Counter(filled.values()).most_common(1)[0][0]
    top = list(rows)[:PREAMBLE_ROWS]

    def is_title(line: int) -> bool:
        comment = rows[line][0].startswith(("#", "%")) and filled[line] != usual
        return comment or (filled[line] == 1 < usual and bool(rows[line][0]))

    headers = [line for line in top if is_header(rows[line]) and not (filled[line] == 1 and is_title(line))]
    if headers:
        # Details of an export may hold a header's words too, but an empty line parts them from the table.
        line = next((line for line in headers if line + 1 in rows or filled[line] == usual), headers[-1])
        touching = itertools.takewhile(rows.__contains__, range(line - 1, -1, -1))
        full = [above for above in touching if filled[above] >= filled[line] and not rows[above][0].endswith(":")]
        if not full:
            return line, True
        if len(full) == 1 and filled[line] == len(rows[line]) and is_header(rows[line][:1]):
            raise InputError(f"{name}, line {line + 1} looks like the header, but a row stands above it. Remove one.")
    return next((line for line in top if not is_title(line)), top[0]), False
