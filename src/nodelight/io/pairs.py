"""A table of pairs of nodes that the user wants scored."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nodelight.errors import InputError
from nodelight.io.directory import NodeDirectory
from nodelight.io.inference import roles
from nodelight.io.reader import read_table
from nodelight.io.tables.table import Table, plain

MAX_SAMPLED_ROWS = 200
RELATIONS = ("relation", "predicate", "relationship", "edgetype", "type")
ROW_IDS = ("id", "pairid", "pair", "edgeid", "linkid", "rowid", "row", "index")


def read_pairs(
    source: Any, directory: NodeDirectory, relation: str | None, end_kinds: dict[str, tuple[int, int]]
) -> tuple[np.ndarray, np.ndarray, pd.Series | None]:
    """Return the positions of both nodes of each row of a file or a DataFrame, and any column of relations.

    A node goes by its id or its name. On two kinds of node, an id that both kinds have is of the kind that its column
    is named after. Failing that, a source is of the first kind and a target of the second.

    Args:
        relation: That of every row, in place of any column.
        end_kinds: The kinds to prefer instead for each relation's source and target.
    """
    kinds = [plain(kind) for kind in directory.table["type"].unique()] if "type" in directory.table else []
    usual = [*([kinds, [f"{kind}id" for kind in kinds]] if len(kinds) == 2 else []), *roles.ENDS]

    def is_header(cells: Sequence[str]) -> bool:
        return any(set(names) <= set(map(plain, cells)) for names in usual)

    table = read_table(source, is_header, "utf-8-sig", [], "pairs")
    if table.frame.shape[1] < 2:
        raise InputError(f"{table.name} needs two columns, source and target.")
    if table.has_header is None:
        first = table.frame.iloc[0, :2]
        table = table.with_header(bool((directory.search(first) == -1).all() and not first.str.isdigit().any()))
        if table.has_header and not len(table):
            raise InputError(f"{table.name}: {directory.explain(first.iloc[0])}")
    named = ([column for name in names if (column := table.find([name]))] for names in usual)
    columns = next((found for found in named if len(found) == 2), None)
    own = table.find(RELATIONS)
    relations = table.text(own) if own else None
    relations = relations if relation is None else pd.Series(relation, table.frame.index)
    codes, names = (np.zeros(len(table), int), [""]) if relations is None else relations.factorize()
    preferred = np.array([end_kinds.get(name, (0, 1)) for name in names], int).reshape(-1, 2)[codes]
    ends = columns or _columns_of_nodes(table.without(own) if own else table, directory)
    sources, targets = (_positions(table, column, directory, kind) for column, kind in zip(ends, preferred.T))
    return sources, targets, relations


def _columns_of_nodes(table: Table, directory: NodeDirectory) -> list[str]:
    """The two columns that hold nodes, in a table whose header does not say. A row's own id or number is neither."""
    columns = [name for name in table.columns if not name.startswith("Unnamed: ")]
    if len(columns) <= 2:
        return list(table.columns[-2:]) if len(columns) < 2 else columns
    shares = {}
    for name in columns:
        cells = table.text(name)[:MAX_SAMPLED_ROWS]
        counts_rows = len(cells) > 2 and (pd.to_numeric(cells, errors="coerce").diff()[1:] == 1).all()
        is_row_id = plain(name) in ROW_IDS
        shares[name] = (directory.search(cells) != -1).mean().round(1) - 0.05 * counts_rows - is_row_id
    best = sorted(columns, key=lambda name: -shares[name])[:2]
    return [name for name in columns if name in best]


def _positions(table: Table, column: str, directory: NodeDirectory, kinds: np.ndarray) -> np.ndarray:
    cells, types = table.text(column), table.find([f"{column}_type"])  # links.csv has such a column
    prefix = table.text(types) + ":" if types and "type" in directory.table else ""

    def search(names: pd.Series) -> np.ndarray:
        codes, texts = (prefix + names).factorize()
        found = np.zeros(len(codes), np.int64)
        for kind in np.unique(kinds):
            found[kinds == kind] = directory.search(texts, prefer=kind)[codes[kinds == kind]]
        return found

    positions = search(cells)
    if (positions == -1).any():  # Our own CSV files put an apostrophe before an id that looks like a formula.
        positions = np.where(positions == -1, search(cells.str.removeprefix("'")), positions)
    if (positions < 0).any():
        place, text = table.first(positions < 0, prefix + cells)
        raise InputError(f"{place}: {directory.explain(text)}")
    return positions
