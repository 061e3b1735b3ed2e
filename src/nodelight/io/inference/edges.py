"""An edge table: its header, the ids at its ends, and what it says of itself."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nodelight.errors import InputError
from nodelight.io.edge_rows import EdgeRows, table_ends, united
from nodelight.io.formats import neo4j
from nodelight.io.inference import kinds, roles
from nodelight.io.inference.edge_columns import KONECT, direction_column, read_other_columns
from nodelight.io.inference.ends import end_columns
from nodelight.io.inference.headers import edges_have_header
from nodelight.io.reader import Reader
from nodelight.io.tables.ids import (
    composed,
    expand_exponents,
    has_float_marks,
    index_in,
    refuse_blank,
    refuse_short_floats,
    saved_as_floats,
    without_float_marks,
)
from nodelight.io.tables.table import plain

MAX_COMPARED = 100_000


def is_edge_header(reader: Reader, cells: Sequence[str]) -> bool:
    """Return whether these cells are surely the header of an edge table."""
    if reader.header is False:
        return False
    names, pairs = set(map(plain, cells)), [reader.asked("source") + reader.asked("target"), *roles.ENDS]
    if any(pair and names >= set(map(plain, pair)) for pair in pairs):
        return True
    return reader.rules.infers_keys and (neo4j.is_neo4j_header(cells) or kinds.familiar_ends(cells[:50]) is not None)


def read_edges(reader: Reader, source: Any, ids: pd.Index | None) -> EdgeRows:
    """Read a table with a row for each edge. ``ids`` are the node table's, which help to tell a header from an edge."""
    table = reader.table(source, lambda cells: is_edge_header(reader, cells), "edges")
    if table.frame.shape[1] < 2:
        raise InputError(f"{table.name} has one column, but needs two, split by commas, semicolons, tabs or blanks.")
    if table.has_header is None:
        present = edges_have_header(table, ids, reader.rules) if reader.header is None else reader.header
        if present and reader.header is None and table.frame.shape[1] == 2:  # Otherwise the ends are announced.
            reader.notes.append(f"{table.where(0)} is read as the header (--data.header false).")
        table = table.with_header(present)
    columns = end_columns(reader, table)
    if len(table) and plain(table.frame.iat[-1, 0]) in roles.TOTALS and "" in table.frame[columns].iloc[-1].tolist():
        reader.notes.append(f"{table.where(len(table) - 1)}: skipped, as a total.")
        table = table.head(-1)
    rows = EdgeRows(table, table_ends(table, columns))
    if reader.rules.expands_exponents:
        for column in columns:
            refuse_short_floats(table, column)
        if (whole := expand_exponents(rows.linked, rows.place_of)) is not rows.linked:
            rows = replace(rows, ends=united(*(end._replace(ids=whole) for end in rows.ends)))
    if reader.rules.tidies_cells:
        rows = _tidy_ids(reader, rows, ids)
    if not len(rows.table):
        raise InputError(f"{table.name} has a header but no edges.")
    for side, end in enumerate(rows.ends):
        refuse_blank(
            rows.table, end.column, rows.naming([""], side), "Fill it in, or skip such rows: --data.unknown_ids drop."
        )
    return read_other_columns(reader, _with_statements(reader, rows))


def _tidy_ids(reader: Reader, rows: EdgeRows, known: pd.Index | None) -> EdgeRows:
    """Skip the rows that name no node at one end, and read ``2.0`` as ``2``."""
    marks = [mark for mark in roles.NULL_IDS if known is None or not (known == mark).any()]
    marks += [""] if reader.unknown_ids == "drop" else []
    null = rows.naming(marks, 0) | rows.naming(marks, 1)
    if null.any():
        first = rows.table.where(int(null.argmax()))
        reader.notes.append(
            f"Skipped {null.sum():,} row(s) with a blank or a database null for an end, the first at {first}."
        )
        rows = rows.keep(~null)
    if known is None:  # With a node table, the join settles how each id is spelled.
        rows = _one_spelling(reader, rows)
    if not has_float_marks(rows.linked):
        return rows
    others = [rows.linked, *([] if known is None else [known])]
    ends = (
        end._replace(ids=without_float_marks(end.ids)) if saved_as_floats(end.ids, others) else end
        for end in rows.apart
    )
    return replace(rows, ends=united(*ends))


def _one_spelling(reader: Reader, rows: EdgeRows) -> EdgeRows:
    """Merge ids that are one text in two Unicode forms, and point out any that differ only in case."""
    ids = rows.linked
    if (same := composed(ids)) is not ids and not same.is_unique:
        source, target = (end._replace(ids=ids[index_in(same, same)]) for end in rows.together)
        rows = replace(rows, ends=united(source, target))
    ids = rows.linked[:MAX_COMPARED]
    if (again := np.flatnonzero(ids.str.lower().duplicated())).size:
        alike = " and ".join(f'"{node}"' for node in ids[ids.str.lower() == ids.str.lower()[again[0]]][:2])
        reader.notes.append(f"{len(again):,} id(s) differ from another only in case, and stay apart, such as {alike}.")
    return rows


def _with_statements(reader: Reader, rows: EdgeRows) -> EdgeRows:
    """Take what the file says of itself: in KONECT's or SNAP's comments, Gephi's Type, or Neo4j's id spaces."""
    comments, spaces = rows.table.comments, neo4j.id_spaces(rows.table)
    if konect := next(filter(None, map(KONECT.match, comments)), None):
        return replace(rows, directed=konect[1] == "asym", two_kinds=konect[1] == "bip")
    if {"START_ID", "END_ID"} <= set(spaces):
        start, end = spaces["START_ID"][1], spaces["END_ID"][1]
        if start and end and start != end:
            ends = rows.ends[0]._replace(kind=start), rows.ends[1]._replace(kind=end)
            return replace(rows, ends=ends, two_kinds=True)
        return replace(rows, two_kinds=False)
    if any(re.match(r"(?i)[#%]\s*undirected\b", comment) for comment in comments):
        return replace(rows, directed=False)
    for column in (name for name in direction_column(rows.table) if not reader.is_hidden(name)):
        ways = set(rows.table.text(column).str.lower().unique())
        return replace(rows, directed=None if len(ways) > 1 else ways == {"directed"})
    return rows
