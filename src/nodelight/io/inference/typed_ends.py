"""An edge table that gives each end's kind in a column, such as ``source_type``. Author 1 is then not paper 1."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from nodelight.io.edge_rows import EdgeRows, united
from nodelight.io.inference.kinds import kind_name
from nodelight.io.inference.nodes import NodeTable
from nodelight.io.reader import Reader
from nodelight.io.tables.ids import index_in, refuse_blank
from nodelight.io.tables.spellings import in_common_spelling, match_spellings
from nodelight.io.tables.table import Table, plain

KIND_WORDS = ("type", "kind", "nodetype")
SEPARATOR = ":"


def kind_columns(reader: Reader, rows: EdgeRows) -> list[str]:
    """Return the two columns that give the kinds of the sources and of the targets, if the table has them."""
    if not reader.rules.reads_kinds or reader.choice("bipartite") is False:
        return []
    stems = [re.sub(r"^id|(?:id|name|key|index)$", "", plain(end.column)) for end in rows.ends]
    for pair in (stems, ("source", "target"), ("src", "dst"), ("from", "to")):
        names = ([text for word in KIND_WORDS for text in (stem + word, word + stem)] for stem in pair)
        found = {column: None for own in names if (column := rows.table.find(own)) and not reader.is_hidden(column)}
        if len(found) == 2:
            return list(found)
    return []


def keyed_rows(rows: EdgeRows, columns: list[str]) -> EdgeRows:
    """Return the rows with ``type:id`` at each end."""
    ends = []
    both = in_common_spelling(pd.concat([rows.table.text(column) for column in columns]))
    for end, column, types in zip(rows.ends, columns, (both.iloc[: len(rows.table)], both.iloc[len(rows.table) :])):
        refuse_blank(rows.table, column, (types == "").to_numpy())
        codes, ids = pd.factorize(as_keys(types, end.ids[end.codes]))
        ends.append(end._replace(codes=codes, ids=ids))
    return replace(rows, ends=united(*ends))


def as_keys(types: pd.Series | pd.Index, ids: pd.Series | pd.Index) -> pd.Index:
    """Return ``type:id`` for each node. A colon in a type becomes a hyphen, so that the first one parts the two."""
    return pd.Index(types.array).str.strip(SEPARATOR).str.replace(SEPARATOR, "-") + SEPARATOR + ids.array


def split_keys(keys: pd.Index) -> tuple[pd.Index, pd.Index]:
    """Return the types and the ids that ``as_keys`` joined."""
    return keys.str.replace(f"(?s){SEPARATOR}.*", "", regex=True), keys.str.replace(
        f"^[^{SEPARATOR}]*{SEPARATOR}", "", regex=True
    )


def node_kind_column(reader: Reader, table: Table, keys: pd.Index) -> str | None:
    """Return the node table's column of kinds: one with a usual name, whose values are those of the edges."""
    column = table.find(name for name in (*KIND_WORDS, "entitytype", ":LABEL") if not reader.is_hidden(name))
    return column if column and _as_in_edges(table.text(column), keys).isin(split_keys(keys)[0]).any() else None


def _as_in_edges(types: pd.Series, keys: pd.Index) -> pd.Index:
    codes, texts = types.str.strip(SEPARATOR).factorize()
    known = split_keys(keys)[0].unique()
    at = match_spellings(texts, known.tolist())
    return texts.where(at < 0, known[at])[codes]


def keyed_nodes(nodes: NodeTable, keys: pd.Index, column: str | None) -> NodeTable | None:
    """Return the node table with ``type:id`` for its ids; or None if the kinds of its rows cannot be told.

    With no ``column`` of kinds, a row is of the kind that the id column or the file is named after, or else of the one
    kind that the edges give its id.
    """
    if column is not None:
        own = as_keys(_as_in_edges(nodes.table.text(column), keys), nodes.ids)
        return NodeTable(nodes.table.without(column), nodes.id_column, own)
    types, ids = split_keys(keys)
    by_name = {plain(kind_name(kind)): kind for kind in types.unique()}
    names = (plain(kind_name(name)) for name in (nodes.id_column, nodes.table.name.partition(".")[0]))
    if kind := next((by_name[name] for name in names if name in by_name), None):
        return nodes._replace(ids=kind + SEPARATOR + nodes.ids)
    if ids[ids.duplicated()].isin(nodes.ids).any():
        return None
    at = index_in(nodes.ids, ids)
    return nodes._replace(ids=as_keys(pd.Index(np.where(at < 0, "node", types[at]), dtype="str"), nodes.ids))
