"""Delimited text as people really save it: its separator, and the titles and comments around the table."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nodelight.errors import InputError
from nodelight.io import limits
from nodelight.io.paths import not_text, open_text
from nodelight.io.tables.cells import contains
from nodelight.io.tables.table import BLANKS, TEXT, Table, stripped

SAMPLE_LINES, PREAMBLE_ROWS = 200, 20
DELIMITERS = ("\t", ";", ",", "|")
BLANK = pa.scalar("", pa.large_string())
NO_DELIMITER = "\x1f"
COMMENT = re.compile(r"\s*([#%]+(\s|$)|```)")

HeaderTest = Callable[[Sequence[str]], bool]


class Shape(NamedTuple):
    """What the first lines show: the delimiter, the line where the table starts, and whether that is a header."""

    delimiter: str
    start: int
    width: int
    has_header: bool
    comments: tuple[str, ...]


def read_delimited(path: Path, is_header: HeaderTest, encoding: str, notes: list[str]) -> Table:
    """Read a text table. Its header is settled only if ``is_header`` knows one of its first rows."""
    shape = _find_shape(path.name, first_lines(path, encoding), is_header, notes)
    limits.check_text(path, encoding, shape.width if shape else 1)
    with open_text(path, encoding) as file:
        return _read(path.name, file, shape)


def read_text(name: str, text: str, is_header: HeaderTest, notes: list[str]) -> Table:
    """As ``read_delimited``, for comma-separated text that is in memory already."""
    shape = _find_shape(name, list(itertools.islice(io.StringIO(text), SAMPLE_LINES)), is_header, notes, ",")
    limits.check_table(name, text.count("\n"), shape.width if shape else 1)
    return _read(name, io.StringIO(text), shape)


def first_lines(path: Path, encoding: str) -> list[str]:
    """Return the lines by which a file's form is judged."""
    lines: list[str] = []
    with open_text(path, encoding) as file:
        while len(lines) < SAMPLE_LINES and (line := file.readline(limits.MAX_LINE + 1)):
            if len(line.rstrip("\n")) > limits.MAX_LINE:
                limits.refuse_long_line(path.name, len(lines) + 1)
            if "\0" in line:
                raise not_text(path, encoding)
            lines.append(line)
    return lines


def _find_shape(
    name: str, lines: list[str], is_header: HeaderTest, notes: list[str], delimiter: str | None = None
) -> Shape | None:
    delimiter = delimiter or _choose_delimiter(lines, is_header)
    _uncomment_header(lines, delimiter, is_header)
    if not (rows := _split(lines, delimiter)):
        return None
    start, sure = _first_row(rows, is_header, name)
    if titles := [line for line in rows if line < start]:
        notes.append(f"{name}: skipped {len(titles)} line(s) above the table, as a title.")
    width = max(len(cells) for line, cells in rows.items() if line >= start)
    comments = tuple(line.strip() for line in lines[:start] if line.startswith(("#", "%")))
    return Shape(delimiter, start, width, sure, comments)


def _read(name: str, file: IO[str], shape: Shape | None) -> Table:
    if shape is None:
        raise InputError(f"{name} has no rows.")
    for _ in range(shape.start):
        file.readline()
    frame = _tidy(_parse(file, name, shape.delimiter, shape.width, shape.start), shape.delimiter, shape.start + 1)
    table = Table(name, frame, shape.delimiter, None, shape.comments)
    return table.with_header(True) if shape.has_header else table


def _parse(file: IO[str], name: str, delimiter: str, width: int, skipped: int) -> pd.DataFrame:
    try:
        frame = pd.read_csv(
            file,
            sep=r"\s+" if delimiter == BLANKS else delimiter,
            names=range(width),
            dtype=pd.ArrowDtype(pa.large_string()),  # This is ten times as fast as str.
            na_filter=False,
            index_col=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        cause = str(error).split("C error: ")[-1].strip()
        if "out of memory" in cause:
            raise MemoryError from None
        cause = re.sub(r"line (\d+)", lambda match: f"line {int(match[1]) + skipped}", cause)
        raise InputError(f"{name}: {cause}. Look for an unclosed quote, or a separator inside a cell.") from None
    return frame


def _tidy(frame: pd.DataFrame, delimiter: str, first_line: int) -> pd.DataFrame:
    """Strip the cells, number the rows by their line, and drop comment lines, empty rows and empty columns."""
    columns = [stripped(cells) for _, cells in frame.items()]
    filled = np.stack([np.asarray(pc.not_equal(cells, BLANK)) for cells in columns])
    # A pattern is slow to match, so only the cells that sort before the digits and letters are tried.
    comments = np.asarray(pc.or_(pc.less(columns[0], "&"), pc.starts_with(columns[0], "`"))).copy()
    marked = columns[0].filter(comments)
    comments[comments] = contains(marked, "^[#%]+$" if delimiter == BLANKS else r"^(?:[#%]+\s|```)")
    filled[:, 1:][:, comments[1:]] = False
    rows = filled.any(axis=0)
    lines = pd.RangeIndex(first_line, first_line + len(frame))
    if not rows.all():
        columns, lines = [cells.filter(rows) for cells in columns], lines[rows]
    used = np.flatnonzero(filled.any(axis=1)).tolist()
    return pd.DataFrame({index: pd.array(columns[index], TEXT) for index in used}, lines, copy=False)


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
        return BLANKS  # Bars are common inside ids.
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
