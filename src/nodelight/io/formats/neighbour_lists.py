"""Text with a line for each node and its neighbours: adjacency lists, and Cytoscape's SIF."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from nodelight.errors import InputError
from nodelight.io import limits
from nodelight.io.edge_rows import EdgeRows, listed_rows
from nodelight.io.formats.comments import COMMENT
from nodelight.io.formats.delimited import first_lines
from nodelight.io.formats.python_lists import TUPLE
from nodelight.io.inference.edge_columns import with_relations
from nodelight.io.inference.headers import sound_like_headers
from nodelight.io.paths import open_text
from nodelight.io.reader import Reader

Line = tuple[int, list[str]]


def split_lines(lines: Iterable[str], sample: list[str], skipped: list[int] | None = None) -> Iterator[Line]:
    """Yield the number and the filled cells of each line. The ``sample`` of first lines shows the separator.

    Args:
        skipped: Gets the numbers of the comments below the first row. If it is given, a hashtag there is a node.
    """
    has_comments = any(re.match(r"[#%]+\s", line) for line in sample)
    marks = ("```", "sep=", *("#%" if has_comments else ""))
    text = "".join(line for line in sample if not line.startswith(marks))
    delimiter = next((mark for mark in "\t;," if mark in text), " ")
    has_tuples = bool(re.match(TUPLE, text))
    csv.field_size_limit(2**30)
    filled_cells = [sum(bool(cell.strip()) for cell in line.split(delimiter)) for line in sample[:2]]
    has_title = filled_cells == [1, 0]
    has_begun = False
    for number, line in enumerate(lines, 1):
        is_comment = line.startswith(marks)
        if is_comment and has_begun and skipped is not None:
            is_comment = bool(COMMENT.match(line)) and (delimiter == " " or delimiter not in line or ", " in line)
            skipped += [number] if is_comment else []
        if not is_comment and number > has_title:
            line = re.sub(r"^([^:,;\t]+):(?:\s|$)", rf"\1{delimiter}", line.strip())  # Some write "a: b, c".
            if has_tuples:
                cells = re.findall(rf"{TUPLE}|\S+", line)
            else:
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if filled := list(filter(None, map(str.strip, cells))):
                has_begun = True
                yield number, filled


def has_header(reader: Reader, sample: list[str]) -> bool:
    """Return whether the first line names the columns: it starts with a word like "node", and nothing in it recurs."""
    if reader.header is not None:
        return reader.header
    first, *rest = [cells for _, cells in split_lines(sample, sample)] or [[""]]
    return sound_like_headers(first[:1]) and not set(first) & {cell for cells in rest for cell in cells}


def are_neighbour_lists(rows: list[list[str]], complete: bool) -> bool:
    """Return whether each of these first rows is a node and its neighbours, rather than one edge and its columns.

    Args:
        complete: Whether they are all the rows of the file.
    """
    heads, widths = {row[0] for row in rows}, Counter(map(len, rows))
    far = [cell for row in rows for cell in row[2:]]
    if (
        not far
        or len(heads) < len(rows)
        or len(rows) < 2
        or np.mean([len(set(r[1:])) < len(r) - 1 for r in rows]) > 0.1
    ):
        return False
    numbered = {cell.isdigit() for row in rows for cell in row}
    if numbered == {True, False} and not set(far) <= {cell for row in rows for cell in row[:2]}:
        return False
    if any(re.fullmatch(r"[-+]?\d*[.,:/-]\d[\d.,:/ TZe+-]*", cell) for cell in far if cell not in heads):
        return False
    if len(widths) > 2 and max(widths.values()) < 0.9 * len(rows):
        return True
    near = {cell for row in rows for cell in row[:2]}
    known = np.mean([cell in near for cell in far])
    if numbered != {True}:
        # The middle cell of a triple is a relation, and so never a node.
        return bool(known >= 0.5 and any(row[1] in heads or row[1] in far for row in rows if len(row) > 1))
    if len(widths) > 1:
        return bool(known >= 0.9)
    pairs = {(row[0], cell) for row in rows for cell in row[1:]}
    if complete and all(pair[::-1] in pairs for pair in pairs):
        return True
    tops = np.array(rows, float)[:, 1:].max(0)
    return len(tops) > 2 and (known == 1 if complete else tops.max() < 2 * tops.min())


def read_adjacency_list(path: Path, reader: Reader) -> tuple[EdgeRows, None]:
    """Return an edge from the first node of each line to each of the others."""
    sample = first_lines(path, reader.codec)
    if any(line.startswith("# GMT ") for line in sample[:2]) and any(line.endswith("}\n") for line in sample[3:]):
        raise InputError(f"{path.name} is a multiline adjacency list, which is not read. Use write_edgelist.")
    reader.notes.append(f"{path.name}: read each line as a node and its neighbours (--data.layout edges).")
    return _read(path, reader, sample, relations=False), None


def read_sif(path: Path, reader: Reader) -> tuple[EdgeRows, None]:
    """Return the edges of a file whose lines are a node, a relation and the node's neighbours."""
    return _read(path, reader, first_lines(path, reader.codec), relations=True), None


def _read(path: Path, reader: Reader, sample: list[str], relations: bool) -> EdgeRows:
    limits.check_text(path, reader.codec)
    cells, counts, lines, kinds = list[str](), list[int](), list[int](), list[str]()
    skipped = list[int]()
    with open_text(path, reader.codec) as file:
        rows_of_cells = split_lines(file, sample, skipped if reader.rules.keeps_marked_rows else None)
        if not relations and has_header(reader, sample):
            next(rows_of_cells)
        for number, row in rows_of_cells:
            if relations and len(row) == 2:
                raise InputError(
                    f"{path.name}, line {number} is not SIF, which has a node, a relation and other nodes."
                )
            kinds.append(row.pop(1) if relations and len(row) > 1 else "")
            cells += row
            counts.append(len(row) - 1)
            lines.append(number)
            limits.check_bytes(path.name, len(cells), limits.MAX_MARKUP_BYTES)
    if not any(counts):
        raise InputError(f"{path.name} has no edges.")
    if skipped:
        reader.notes.append(f"{path.name}: skipped {len(skipped):,} comment(s), the first on line {skipped[0]}.")
    codes, ids = pd.factorize(pd.Index(cells, dtype="str"))
    heads = np.cumsum([0, *counts[:-1]]) + np.arange(len(counts))
    if not relations:  # The order of the lines is the file's order of the nodes.
        order = pd.unique(np.concatenate([codes[heads], codes]))
        codes, ids = order.argsort()[codes], ids[order]
    rows = listed_rows(path.name, ids, codes[heads].repeat(counts), np.delete(codes, heads), np.repeat(lines, counts))
    if relations and not reader.is_ignored("interaction"):
        rows.columns = pd.DataFrame({"interaction": np.repeat(kinds, counts)})
        if reader.rules.reads_relations:
            rows = with_relations(reader, rows, "interaction", rows.columns["interaction"])
    return rows
