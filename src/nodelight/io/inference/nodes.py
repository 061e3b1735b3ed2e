"""A node table: which column is the id, which the name and the answer, and which are features or splits."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nodelight.errors import InputError, listing
from nodelight.io.formats import neo4j
from nodelight.io.graph_tables import Attributes, Nodes
from nodelight.io.inference import roles
from nodelight.io.inference.headers import NUMBER, counts_rows, nodes_have_header, split_words
from nodelight.io.reader import Reader
from nodelight.io.tables.cells import Cells
from nodelight.io.tables.ids import (
    distinct_ids,
    index_in,
    saved_as_floats,
    with_exponents_expanded,
    without_float_marks,
)
from nodelight.io.tables.spellings import without_marks
from nodelight.io.tables.table import Table, plain
from nodelight.io.target import read_target

ROW_NUMBER = "row number"


class NodeTable(NamedTuple):
    """A node table whose header is settled, and its ids."""

    table: Table
    id_column: str
    ids: pd.Index


def node_table(reader: Reader, source: Any, role: str = "nodes") -> Table:
    """Return the table, with its header settled if its names allow."""
    known = {*roles.ID, *roles.LABEL, *(plain(name) for name in reader.asked("id", "label"))}

    def is_header(cells: Any) -> bool:
        return any(plain(cell) in known for cell in cells) or (
            reader.rules.infers_keys and neo4j.is_neo4j_header(cells)
        )

    return reader.table(source, is_header, role)


def settle_nodes(
    reader: Reader, table: Table, linked: pd.Index, ends: tuple[str, ...] = (), kinds: str | None = None
) -> NodeTable:
    """Find the table's header and ids, given the ids that the edges name, and the names of the edges' end columns.

    Args:
        kinds: The table's column of kinds, if it has one. An id then need only be distinct within its kind.
    """
    if table.has_header is None:
        named = reader.rules.infers_keys and any(plain(cell) in map(plain, ends) for cell in table.frame.iloc[0, :50])
        table = table.with_header((named and table.frame.iat[0, 0] not in linked) or nodes_have_header(table, linked))
    id_column = find_id_column(reader, table, ends)
    if reader.rules.checks_ends and "id" not in reader.remembered and not reader.id_column:
        id_column = _past_row_numbers(table, id_column, linked)
    for column in () if reader.id_column else filter(reader.is_hidden, table.columns):
        if column == id_column or _num_linked(table, column, linked) > 2 * _num_linked(table, id_column, linked):
            reader.refuse_ignored(table.name, column, "the ids, which are in every output,")
    table = _without_total(reader, table, id_column, linked)
    if reader.rules.expands_exponents:
        table = with_exponents_expanded(table, id_column)
    ids = distinct_ids(table, id_column, kinds)
    if (
        reader.rules.tidies_cells
        and saved_as_floats(ids, [linked])
        and (whole := without_float_marks(ids)).nunique() == ids.nunique()
    ):
        ids = whole if (index_in(whole, linked) >= 0).sum() >= (index_in(ids, linked) >= 0).sum() else ids
    return NodeTable(table, id_column, ids)


def settle_lone_nodes(reader: Reader, table: Table) -> NodeTable:
    """As ``settle_nodes``, where there are no edges. If no column holds ids, the rows are numbered from 0."""
    linked = pd.Index([], dtype="str")
    if table.has_header is None:
        table = table.with_header(nodes_have_header(table, linked) if reader.header is None else reader.header)
    if not reader.id_column and (reader.remembered.get("id") == ROW_NUMBER or not _has_ids(reader, table)):
        reader.notes.append(f"{table.name} has no column of ids, so its rows are numbered from 0 (--data.id_column).")
        numbers = pd.Series(pd.RangeIndex(len(table)).astype("str"), table.frame.index)
        table, reader = table.with_column(ROW_NUMBER, numbers), replace(reader, id_column=ROW_NUMBER)
    return settle_nodes(reader, table, linked)


def _has_ids(reader: Reader, table: Table) -> bool:
    """Whether the likeliest column is named for ids, or counts the rows, or holds short texts that never repeat."""
    column = find_id_column(reader, table)
    if reader.is_hidden(column) or column in reader.asked("label") or not len(table):
        return not len(table)
    if plain(column) in roles.ID[:-1] or column == reader.remembered.get("id") or counts_rows(table, column):
        return True
    cells = table.text(column)
    if not cells.is_unique or (cells == "").any():
        return False
    is_named = column.startswith("Unnamed: ") or bool(set(split_words(column)) & set(roles.ID_WORDS))
    return is_named or bool(not cells.str.fullmatch(NUMBER).any() and cells.str.count(" ").mean() < 4)


def read_nodes(reader: Reader, nodes: NodeTable) -> Nodes:
    """Give each of the table's other columns its role."""
    table, id_column, ids = nodes
    label = reader.pick(table, "label", roles.LABEL)
    label_is_name = label is not None and reader.label is None and _is_name(reader, table, label, id_column)
    target = None if label is None or label_is_name else read_target(reader, table, label)
    name_columns = _name_columns(reader, table, id_column, label if label_is_name else None)
    features = _feature_columns(reader, table, id_column, label, name_columns)
    categorical = reader.listed(table, reader.categorical)
    kept = [name for name in table.columns if name != id_column and not reader.is_ignored(name)]
    wanted = reader.listed(table, reader.use)
    public = table.with_blanks([name for name in table.columns if reader.is_ignored(name)])
    public = without_marks(public, features, reader.missing_marks or [])
    attributes = Attributes(public, features, categorical, reader.decimal, reader.text_model, kept, wanted)
    members = Nodes(ids, attributes, target=target, names=_names(table, name_columns), rules=reader.rules)
    if column := split_column(reader, table):
        members.splits = {column: read_parts(table, column)}
    return members


def split_column(reader: Reader, table: Table) -> str | None:
    """Return the table's column called split, if it holds only the names of parts."""
    column = table.find(["split"])
    if column is None or reader.is_hidden(column):
        return None
    return column if all(text.lower() in roles.PART_NAMES for text in table.text(column).unique()) else None


def read_splits(reader: Reader, source: Any, nodes: Nodes) -> dict[str, np.ndarray]:
    """Return each column of a table of splits as the nodes' indices into ``PARTS``."""
    table, directory = node_table(reader, source, "splits"), nodes.directory
    if table.has_header is None:
        table = table.with_header(directory.search([table.frame.iat[0, 0]])[0] == -1)
    id_column = table.find([reader.columns.get("id", "id"), *roles.ID]) or table.columns[0]
    kinds, type_column = directory.node_type, None if nodes.types is None else table.find(["type"])
    if reader.rules.expands_exponents:
        table = with_exponents_expanded(table, id_column)
    if type_column:
        table = table.with_column(id_column, table.text(type_column) + ":" + table.text(id_column))
    texts = distinct_ids(table, id_column)
    labelled_kind = None if kinds is None or nodes.target is None else round(kinds[nodes.target.known].mean())
    rows = directory.search(texts, labelled_kind)
    if (rows < 0).any():
        place, value = table.first(rows < 0, table.text(id_column))
        why = f'node "{value}" is not in the graph. Remove the row.'
        raise InputError(f"{place}: {why if rows[rows < 0][0] == -1 else directory.explain(value)}")
    splits = {}
    for column in table.columns:
        if (
            column not in (id_column, type_column)
            and not column.startswith("Unnamed: ")
            and not reader.is_hidden(column)
        ):
            splits[column] = np.full(len(nodes.ids), -1)
            splits[column][rows] = read_parts(table, column)
    if not splits or not len(table):
        raise InputError(f"{table.name} needs a column of train, val and test after the ids.")
    return splits


def find_id_column(reader: Reader, table: Table, ends: tuple[str, ...] = ()) -> str:
    """Return the column of ids: the one named, one with a usual name or an end column's name, or else the first."""
    if table.has_header is None:
        return table.columns[0]
    if reader.rules.infers_keys and not reader.id_column and "ID" in (spaces := neo4j.id_spaces(table)):
        return spaces["ID"][0]
    if reader.target_nodes is not None and reader.id_column and not table.find([reader.id_column]):
        sure = table.find(roles.ID[:-1])  # The setting is for the other kind's table.
    else:
        sure = reader.pick(table, "id", roles.ID[:-1])
    if sure is None and reader.rules.infers_keys:
        named = (table.find([end]) for end in ends if plain(end) not in ("source", "target"))
        sure = min(filter(None, named), key=table.columns.index, default=None)
    first = next((column for column in table.columns if not reader.is_hidden(column)), table.columns[0])
    if sure is None and not plain(first).endswith("id"):
        sure = table.find(name for name in roles.ID[-1:] if not reader.is_hidden(name) or not table.find([name]))
    return sure or first


def _past_row_numbers(table: Table, column: str, linked: pd.Index) -> str:
    """The second column, if the first holds R's or pandas' row numbers and the second the ids that the edges name."""
    is_generic = column.startswith("Unnamed: ") or plain(column) in ("x", "v1", "1", "index", "row", "rownames")
    if not is_generic or column != table.columns[0] or len(table.columns) < 2 or not counts_rows(table, column):
        return column
    second = table.columns[1]
    is_linked = _num_linked(table, second, linked) >= max(_num_linked(table, column, linked), 1)
    return second if is_linked and table.text(second).is_unique else column


def _num_linked(table: Table, column: str, linked: pd.Index) -> int:
    return int((index_in(linked, pd.Index(table.text(column))) >= 0).sum())


def _without_total(reader: Reader, table: Table, id_column: str, linked: pd.Index) -> Table:
    if not len(table):
        raise InputError(f"{table.name} has a header but no nodes.")
    last = table.text(id_column).iloc[-1]
    if plain(last or table.frame.iat[-1, 0]) not in roles.TOTALS or last in linked:
        return table
    reader.notes.append(f"{table.where(len(table) - 1)}: skipped, as a total.")
    return table.head(-1)


def _is_name(reader: Reader, table: Table, column: str, id_column: str) -> bool:
    """Whether a column called label is a name, as it is in Gephi's files."""
    if reader.remembered.get("answers"):
        return False
    labels = table.text(column)[~table.added]
    if not labels[:1000].is_unique:
        return False
    in_gephi = reader.rules.reads_names and (id_column, column) == ("Id", "Label")
    fractions = reader.rules.infers_column_kinds and labels.str.fullmatch(r"-?\d*[.,]\d+").mean() > 0.5
    if fractions or not (labels != "").all() or not labels.is_unique or (len(labels) <= 5 and not in_gephi):
        return False
    reader.notes.append(f'"{column}" differs for every node, so it is a name and not a class (--data.label {column}).')
    return True


def _name_columns(reader: Reader, table: Table, id_column: str, label: str | None) -> list[str]:
    """The columns that hold names. Two kinds of node may each have their own, such as a name and a title."""
    chosen = reader.pick(table, "name", roles.NAME)
    if reader.is_off("name"):
        return []
    found = [chosen] if reader.name_column else [label, chosen, *(table.find([name]) for name in roles.NAME)]
    columns = [name for name in dict.fromkeys(found) if name and name != id_column and not reader.is_ignored(name)]
    columns = columns if reader.target_nodes is not None else columns[:1]
    if columns and columns != [label]:
        quoted = " and ".join(f'"{name}"' for name in columns)
        bare = "".join(f", which is no feature (--data.use {name})" for name in _bare_names(reader, table, columns))
        reader.notes.append(f"Nodes are named by {quoted} (--data.name_column){bare}.")
    return columns


def _names(table: Table, columns: list[str]) -> pd.Index | None:
    names = None
    for column in columns:
        names = table.text(column) if names is None else names.where(names != "", table.text(column))
    return None if names is None or not (names != "").any() else pd.Index(names.array)


def _feature_columns(reader: Reader, table: Table, id_column: str, label: str | None, names: list[str]) -> list[str]:
    wanted = reader.listed(table, reader.use)
    for name in wanted:
        reader.refuse_ignored(table.name, name, "a feature")
    if label in wanted:
        raise InputError(f'"{label}" is the label, so it cannot be a feature too.')
    rest = [name for name in table.columns if name not in (id_column, label) and not reader.is_ignored(name)]
    if (
        not table.has_header
        and "id" not in reader.remembered
        and label is None
        and rest
        and rest[-1] not in (*wanted, *names)
    ):
        last = table.text(rest[-1])
        if (len(rest) == 1 and not last.str.contains(r"[.\s]").any()) or not last.str.match(r"[-+.\d]|$").all():
            raise InputError(
                f"{table.name} has no header, and its last column may be the class. "
                f"Say --data.label {rest[-1]} if so, or --data.use {rest[-1]} if it is a feature."
            )
    unfit = [name for name in rest if plain(name) in roles.ANSWERS or name.startswith("Unnamed: ")]
    if unfit := [name for name in unfit if name not in wanted]:
        reader.notes.append(
            f"Not features, as they look like answers or row numbers: {listing(unfit)}. "
            "--data.label makes one the answer; --data.use makes it a feature."
        )
    left_out = {*unfit, *_bare_names(reader, table, names)}
    return [name for name in rest if name not in left_out]


def _bare_names(reader: Reader, table: Table, names: list[str]) -> list[str]:
    """The name columns that are no features. A shared first name says nothing, whereas the words of a title do."""
    wanted = reader.listed(table, reader.use)
    return [name for name in names if plain(name) == "name" and name not in wanted and reader.rules.reads_names]


def read_parts(table: Table, column: str) -> np.ndarray:
    """Return each row's index into ``PARTS``, or -1 for a blank."""
    cells, distinct = table.text(column), Cells(table, column)
    parts = cells.str.lower().where(~distinct.missing[distinct.codes], "").map(roles.PART_NAMES)
    if parts.isna().any():
        place, value = table.first(parts.isna(), cells)
        raise InputError(f'{place}: "{value}" is not train, val, test or blank.')
    return parts.to_numpy(np.int64)
