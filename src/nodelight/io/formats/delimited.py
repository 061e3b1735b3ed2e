"""Delimited text as people really save it: its separator, and the titles and comments around the table."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nodelight.errors import InputError
from nodelight.io import limits
from nodelight.io.formats.comments import COMMENT, find_comments, marked_rows, stray_rows
from nodelight.io.formats.registry import HeaderTest, TableRequest
from nodelight.io.paths import not_text, open_text
from nodelight.io.tables.table import BLANKS, TEXT, Table, stripped

SAMPLE_LINES, PREAMBLE_ROWS = 200, 20
DELIMITERS = ("\t", ";", ",", "|")
BLANK = pa.scalar("", pa.large_string())
NO_DELIMITER = "\x1f"


class Shape(NamedTuple):
    """What the first lines show.

    Args:
        start: The index of the line where the table starts.
        has_header: Whether that line is surely a header.
        comments: The comment lines above it.
        above: Rows of data that stand above it in another form, by the index of their line.
    """

    delimiter: str
    start: int
    width: int
    has_header: bool
    comments: tuple[str, ...]
    above: dict[int, list[str]]


def read_delimited(path: Path, request: TableRequest) -> Table:
    """Read a text table. Its header is settled only if the request knows one of its first rows."""
    shape = _find_shape(path.name, first_lines(path, request.encoding), request)
    limits.check_text(path, request.encoding, shape.width if shape else 1)
    return _read(path.name, lambda: open_text(path, request.encoding), shape, request)


def read_text(name: str, text: str, request: TableRequest) -> Table:
    """As ``read_delimited``, for comma-separated text that is in memory already."""
    shape = _find_shape(name, list(itertools.islice(io.StringIO(text), SAMPLE_LINES)), request, ",")
    limits.check_table(name, text.count("\n"), shape.width if shape else 1)
    return _read(name, lambda: io.StringIO(text), shape, request)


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


def _find_shape(name: str, lines: list[str], request: TableRequest, delimiter: str | None = None) -> Shape | None:
    delimiter = delimiter or _choose_delimiter(lines, request.is_header)
    _uncomment_header(lines, delimiter, request.is_header)
    if not (rows := _split(lines, delimiter)):
        return None
    start, sure = _first_row(rows, request.is_header, name)
    body = [cells for line, cells in rows.items() if line >= start]
    above = {} if sure or not request.rules.keeps_marked_rows else stray_rows(lines[:start], body, delimiter)
    if titles := [line for line in rows if line < start and line not in above]:
        request.notes.append(f"{name}: skipped {len(titles)} line(s) above the table, as a title.")
    if above:
        request.notes.append(f"{name}, line {min(above) + 1}: read as a row, though it is written unlike the rest.")
    elif start and not sure and COMMENT.match(last := lines[start - 1]) and len(last.split(delimiter)) == len(body[0]):
        request.notes.append(f"{name}, line {start}: skipped, as a comment.")
    comments = tuple(line.strip() for line in lines[:start] if line.startswith(("#", "%")))
    return Shape(delimiter, start, max(map(len, body)), sure, comments, above)


def _read(name: str, opened: Callable[[], Any], shape: Shape | None, request: TableRequest) -> Table:
    if shape is None:
        raise InputError(f"{name} has no rows.")
    with opened() as file:
        for _ in range(shape.start):
            file.readline()
        frame = _stripped(_parse(file, name, shape.delimiter, shape.width, shape.start), shape.start + 1)
    if shape.above:
        above = pd.DataFrame(shape.above.values(), [line + 1 for line in shape.above], dtype=TEXT)
        frame = pd.concat([above, frame]).fillna("")
    table = Table(name, frame, shape.delimiter, None, shape.comments)
    comments = marked_rows(table)
    comments[: len(shape.above) + 1] = False
    if comments.any() and request.rules.keeps_marked_rows:
        with opened() as file:
            comments = find_comments(table, comments, itertools.islice(file, shape.start, None), request.notes)
    table = replace(table, frame=_without_empty(frame, comments))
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


def _stripped(frame: pd.DataFrame, first_line: int) -> pd.DataFrame:
    """The cells without their blanks, and the rows numbered by their line."""
    lines = pd.RangeIndex(first_line, first_line + len(frame))
    return pd.DataFrame({at: pd.array(stripped(cells), TEXT) for at, cells in frame.items()}, lines, copy=False)


def _without_empty(frame: pd.DataFrame, comments: np.ndarray) -> pd.DataFrame:
    """The frame without its comment rows, empty rows and empty columns."""
    filled = np.stack([np.asarray(pc.not_equal(pa.array(cells.array), BLANK)) for _, cells in frame.items()])
    filled[:, comments] = False
    rows, columns = filled.any(axis=0), filled.any(axis=1)
    frame = frame if columns.all() else frame.loc[:, columns]
    return frame if rows.all() else frame[rows]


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
