"""Rows of data that look like comments or titles, such as one that starts with ``% Arabica``."""

import csv
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nodelight.io.tables.cells import contains
from nodelight.io.tables.table import BLANKS, Table

COMMENT = re.compile(r"\s*([#%]+(\s|$)|```)")
MARK = r"^[#%]+\s+"


def marked_rows(table: Table) -> np.ndarray:
    """Return which rows start as a comment does."""
    cells = pa.array(table.frame.iloc[:, 0].array)
    # A pattern is slow to match, so only the cells that sort before the digits and letters are tried.
    marked = np.asarray(pc.or_(pc.less(cells, "&"), pc.starts_with(cells, "`"))).copy()
    marked[marked] = contains(cells.filter(marked), "^[#%]+$" if table.delimiter == BLANKS else rf"{MARK}|^```")
    return marked


def find_comments(table: Table, marked: np.ndarray, lines: Iterable[str], notes: list[str]) -> np.ndarray:
    """Return which of the marked rows are comments, and note the choice.

    One is data if its first cell is in quotes. It is also data if it has the table's cells, unless it reads as a
    sentence or as a row that was commented out.

    Args:
        lines: The table as it was written, from its first row on.
    """
    delimiter, lines, frame = table.delimiter or BLANKS, iter(lines), table.frame
    is_padded = f"{delimiter} " in next(lines)
    unquoted = {line.split(delimiter)[0].strip(): line.strip(" \n") for line in lines if COMMENT.match(line)}
    heads = frame.iloc[:, 0][marked]
    written = heads.map(lambda head: unquoted.get(head.partition("\t")[0], ""))
    comments = (written != "").to_numpy().copy()
    if delimiter != BLANKS:
        others = pd.concat([cells for _, cells in frame.iloc[:, :2][~marked].items()])
        usual = (frame[~marked][:200] != "").sum(axis=1).min()
        is_short = (written.map(lambda line: line.count(delimiter)) < max(1, usual - 1)) | _is_alone(frame[marked])
        is_sentence = written.str.contains(f"{delimiter} ", regex=False) & (not is_padded)
        is_disabled = heads.str.replace(MARK, "", regex=True).isin(others)
        comments &= (~heads.isin(others) & (is_short | is_sentence | is_disabled)).to_numpy()
    rows = np.flatnonzero(marked)
    for chosen, what in ((comments, "skipped, as comments"), (~comments & (written != "").to_numpy(), "read as rows")):
        if chosen.any():
            first = table.where(rows[chosen][0])
            notes.append(f"{chosen.sum():,} line(s) that start with # or % are {what}, the first at {first}.")
    return np.bincount(rows[comments], minlength=len(marked)) > 0


def _is_alone(rows: pd.DataFrame) -> pd.Series:
    return (rows.iloc[:, 1:] == "").all(axis=1)


def stray_rows(lines: list[str], body: list[list[str]], delimiter: str) -> dict[int, list[str]]:
    """Return the cells of those last lines above a table with no header that are rows of it, by their index.

    Such a line starts like a comment, or has another separator. It has as many cells as the table's first row, and
    names a node that the table names too, or is numbered as that row is.
    """
    first, found = [cell for cell in body[0] if cell], dict[int, list[str]]()
    known = {cell for cells in body for cell in cells[:2]}
    for index in reversed(range(len(lines))):
        line = lines[index].strip()
        if COMMENT.match(line):
            is_disabled = re.sub(MARK, "", line.split(delimiter)[0]) in known
            readings = [] if delimiter == BLANKS or is_disabled else [next(csv.reader([line], delimiter=delimiter))]
        else:
            readings = [re.split(pattern, line) for pattern in (r"\s{2,}|\t", r"\s*[,;|]\s*", r"\s+")]
        cells = next((cells for cells in readings if len(cells) == len(first) > 1), [])
        shapes = [[re.sub(r"\d+", "0", cell) for cell in row[:2]] for row in (cells, first)]
        if not (known & set(cells[:2]) or (shapes[0] == shapes[1] and all("0" in shape for shape in shapes[0]))):
            break
        found[index] = cells
    return dict(sorted(found.items()))
