"""A node table: which column is the id, which the name and the answer, and which are features or splits."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nodelight.errors import InputError, listing
from nodelight.io.formats import neo4j
from nodelight.io.graph_tables import Attributes, Nodes
from nodelight.io.inference import roles
from nodelight.io.inference.headers import nodes_have_header
from nodelight.io.reader import Reader
from nodelight.io.tables.cells import Cells
from nodelight.io.tables.ids import distinct_ids, index_in, saved_as_floats, without_float_marks
from nodelight.io.tables.table import Table, plain
from nodelight.io.target import read_target


class NodeTable(NamedTuple):
    """A node table whose header is settled, and its ids."""

    table: Table
    id_column: str
    ids: pd.Index


def node_table(reader: Reader, source: Any, role: str = "nodes") -> Table:
    """Return the table, with its header settled if its names allow."""
    known = {*roles.ID, *roles.LABEL, *(plain(name) for name in reader.asked("id", "label"))}

    def is_header(cells: Any) -> bool:
        return any(plain(cell) in known for cell in cells) or (not reader.legacy and neo4j.is_neo4j_header(cells))

    return reader.table(source, is_header, role)


def settle_nodes(reader: Reader, table: Table, linked: pd.Index, ends: tuple[str, ...] = ()) -> NodeTable:
    """Find the table's header and ids, given the ids that the edges name, and the names of the edges' end columns."""
    if table.has_header is None:
        named = not reader.legacy and any(plain(cell) in map(plain, ends) for cell in table.frame.iloc[0, :50])
        table = table.with_header((named and table.frame.iat[0, 0] not in linked) or nodes_have_header(table, linked))
    id_column = find_id_column(reader, table, ends)
    table = _without_total(reader, table, id_column, linked)
    ids = distinct_ids(table, id_column)
    if not reader.legacy and saved_as_floats(ids, [linked]) and (whole := without_float_marks(ids)).is_unique:
        ids = whole if (index_in(whole, linked) >= 0).sum() >= (index_in(ids, linked) >= 0).sum() else ids
    return NodeTable(table, id_column, ids)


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
    attributes = Attributes(table, features, categorical, reader.decimal, reader.text_model, kept, wanted)
    members = Nodes(ids, attributes, target=target, names=_names(table, name_columns), legacy=reader.legacy)
    if (column := table.find(["split"])) and table.text(column).str.lower().isin(list(roles.PART_NAMES)).all():
        members.splits = {column: _parts(table, column)}
    return members


def read_splits(reader: Reader, source: Any, nodes: Nodes) -> dict[str, np.ndarray]:
    """Return each column of a table of splits as the nodes' indices into ``PARTS``."""
    table, directory = node_table(reader, source, "splits"), nodes.directory
    if table.has_header is None:
        table = table.with_header(directory.search([table.frame.iat[0, 0]])[0] == -1)
    id_column = table.find([reader.columns.get("id", "id"), *roles.ID]) or table.columns[0]
    kinds, type_column = directory.node_type, None if nodes.types is None else table.find(["type"])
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
        if column not in (id_column, type_column) and not column.startswith("Unnamed: "):
            splits[column] = np.full(len(nodes.ids), -1)
            splits[column][rows] = _parts(table, column)
    if not splits or not len(table):
        raise InputError(f"{table.name} needs a column of train, val and test after the ids.")
    return splits


def find_id_column(reader: Reader, table: Table, ends: tuple[str, ...] = ()) -> str:
    """Return the column of ids: the one named, one with a usual name or an end column's name, or else the first."""
    if table.has_header is None:
        return table.columns[0]
    if not reader.legacy and not reader.id_column and "ID" in (spaces := neo4j.id_spaces(table)):
        return spaces["ID"][0]
    if reader.target_nodes is not None and reader.id_column and not table.find([reader.id_column]):
        sure = table.find(roles.ID[:-1])  # The setting is for the other kind's table.
    else:
        sure = reader.pick(table, "id", roles.ID[:-1])
    if sure is None and not reader.legacy:
        named = (table.find([end]) for end in ends if plain(end) not in ("source", "target"))
        sure = min(filter(None, named), key=table.columns.index, default=None)
    if sure is None and not plain(table.columns[0]).endswith("id"):
        sure = table.find(roles.ID[-1:])
    return sure or table.columns[0]


def _without_total(reader: Reader, table: Table, id_column: str, linked: pd.Index) -> Table:
    if not len(table):
        raise InputError(f"{table.name} has a header but no nodes.")
    last = table.text(id_column).iloc[-1]
    if plain(last or table.frame.iat[-1, 0]) not in roles.TOTALS or last in linked:
        return table
    reader.notes.append(f"{table.where(len(table) - 1)}: skipped, as a total.")
    return table.keep(np.arange(len(table)) < len(table) - 1)


def _is_name(reader: Reader, table: Table, column: str, id_column: str) -> bool:
    """Whether a column called label is a name, as it is in Gephi's files."""
    if reader.remembered.get("answers"):
        return False
    labels = table.text(column)[~table.added]
    if not labels[:1000].is_unique:
        return False
    in_gephi = not reader.legacy and (id_column, column) == ("Id", "Label")
    fractions = not reader.legacy and labels.str.fullmatch(r"-?\d*[.,]\d+").mean() > 0.5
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
    if label in wanted:
        raise InputError(f'"{label}" is the label, so it cannot be a feature too.')
    rest = [name for name in table.columns if name not in (id_column, label) and not reader.is_ignored(name)]
    if not table.has_header and not reader.remembered and label is None and rest and rest[-1] not in (*wanted, *names):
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
    return [name for name in names if plain(name) == "name" and name not in wanted and not reader.legacy]


def _parts(table: Table, column: str) -> np.ndarray:
    cells, distinct = table.text(column), Cells(table, column)
    parts = cells.str.lower().where(~distinct.missing[distinct.codes], "").map(roles.PART_NAMES)
    if parts.isna().any():
        place, value = table.first(parts.isna(), cells)
        raise InputError(f'{place}: "{value}" is not train, val, test or blank.')
    return parts.to_numpy(np.int64)
