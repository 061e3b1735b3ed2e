"""A database as a typed graph, with no clock: a kind of node for each table, and a relation for each link."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from nodelight.errors import InputError
from nodelight.io.database.features.aggregates import Aggregator
from nodelight.io.database.features.columns import is_listed, value_columns
from nodelight.io.database.features.definitions import FeatureMaker
from nodelight.io.database.features.paths import find_anchors, find_paths
from nodelight.io.database.features.prepared import Prepared
from nodelight.io.database.features.selection import informative, remembered, within_budget
from nodelight.io.database.opening import Opened, find_target, name_column, require_key
from nodelight.io.database.options import DatabaseOptions
from nodelight.io.database.plan import Plan
from nodelight.io.database.schema.drawing import draw, table_facts
from nodelight.io.database.schema.layout import Link
from nodelight.io.database.workspace import RawTable
from nodelight.io.graph_tables import Attributes, Nodes, Relation
from nodelight.io.inference.nodes import NodeTable, read_nodes
from nodelight.io.relations import RelationRows
from nodelight.io.tables.table import TEXT, Table

MAX_KIND_ROWS = 2_000_000
"""A larger table is no kind of node, and counts only through its aggregates."""
MAX_AGGREGATES = 120


class DatabaseGraph(NamedTuple):
    """The kinds of node and the relations, with the target's kind and the record of what was decided."""

    nodes: dict[str, Nodes]
    relations: dict[Relation, RelationRows]
    target: str
    columns: dict[str, str]


def read_graph(database: Opened, options: DatabaseOptions, trained: Plan | None) -> DatabaseGraph:
    """Read the tables that are linked to the target. Its own table gains aggregates along the keys, as columns."""
    clock, space, layout = database.clock, database.clock.space, database.clock.layout
    database.settle(options, None, is_remembered=trained is not None)
    target = find_target(
        clock, trained.target if trained else options.target or _owner_of_label(database, options.label)
    )
    database.refuse_doubts(target, with_times=False)
    require_key(clock, target)
    reader, raw = space.reader, space.tables[target]
    named = options.label or reader.remembered.get("label")
    label = raw.require(options.label.removeprefix(f"{target}.")) if options.label else raw.find(named or "label")
    for link in [link for link in layout.links_from(target) if label in link.columns]:
        layout.links.remove(link)
        layout.remarks[target].append(f'"{label}" is the answer, so its link to {link.parent} is not followed')
    reader.label = label if options.label else None
    reader.notes += draw(table_facts(clock))

    plan = trained or Plan(target, layout)
    prepared = Prepared(clock, target, columns=plan.columns)
    prepared.hidden = {(target, label)}
    prepared.table(target)
    kinds = [
        name for name in layout.connected(target) if name == target or 0 < space.tables[name].num_rows <= MAX_KIND_ROWS
    ]
    rows = {name: _rows(prepared, space.tables[name]) for name in kinds}
    relations = {
        (link.table, link.name, link.parent): _relation(prepared, link, rows)
        for link in layout.links
        if link.table in rows and link.parent in rows
    }
    aggregates = _aggregates(prepared, plan, rows[target]["k"].to_numpy(np.uint64))
    nodes = {name: _other_nodes(prepared, space.tables[name], rows[name]) for name in kinds[1:]}
    nodes = {target: _target_nodes(prepared, raw, rows[target], aggregates, label)} | nodes
    plan.columns = plan.columns or prepared.columns
    return DatabaseGraph(nodes, relations, target, reader.columns | plan.to_record())


def _owner_of_label(database: Opened, label: str | None) -> str | None:
    """With no target named, the one table that has the label, or the only table."""
    tables = database.clock.space.tables
    owners = [name for name, table in tables.items() if label is None or table.find(label.removeprefix(f"{name}."))]
    return owners[0] if len(owners) == 1 else None


def _rows(prepared: Prepared, raw: RawTable) -> pd.DataFrame:
    """A table's cells, hashed key ``k`` and links, in the order of its key."""
    key = prepared.layout.keys.get(raw.name, ())
    order = ", ".join(f"TRY_CAST({raw.columns[name]} AS DOUBLE), {raw.columns[name]}" for name in key or raw.columns)
    links = [prepared.link(link) for link in prepared.layout.links_from(raw.name)]
    hashes = ", ".join(f"coalesce({link}, 0)::UBIGINT AS {link}" for link in links)
    own, where = (raw.hashed(key), f"WHERE {raw.hashed(key)} IS NOT NULL") if key else ("0", "")
    return prepared.space.frame(
        f"SELECT {', '.join(raw.columns.values())}, ({own})::UBIGINT AS k, {hashes} "
        f"FROM {prepared.rows(raw.name)} {where} ORDER BY {order}"
    )


def _relation(prepared: Prepared, link: Link, rows: dict[str, pd.DataFrame]) -> RelationRows:
    prepared.table(link.parent)  # This refuses a repeated key.
    parents = pd.Index(rows[link.parent]["k"]).get_indexer(rows[link.table][prepared.link(link)])
    children = np.flatnonzero(parents >= 0)
    return RelationRows((len(parents), len(rows[link.parent])), children, parents[children])


def _aggregates(prepared: Prepared, plan: Plan, keys: np.ndarray) -> pd.DataFrame:
    anchors = find_anchors(prepared.layout, plan.target, [])
    maker = FeatureMaker(prepared, find_paths(prepared.layout, anchors))
    features = [feature for anchor in anchors[1:] for feature in maker.of_anchor(anchor)]
    features += [feature for path in maker.paths for feature in maker.of_path(path)]
    is_trained = bool(plan.columns)
    features = remembered(plan, features) if is_trained else within_budget(features, len(keys), MAX_AGGREGATES)
    values = Aggregator(prepared, keys, None, None).matrix(features)
    places = range(len(features)) if is_trained else informative(features, values)
    plan.features = {features[place].name: None for place in places}
    return pd.DataFrame(
        {features[place].name: values[:, place].astype(np.float64) for place in places}, range(len(keys))
    )


def _table(raw: RawTable, rows: pd.DataFrame, columns: list[str]) -> Table:
    frame = pd.DataFrame({name: rows[raw.columns[name]].astype(TEXT).fillna("") for name in columns}, rows.index)
    return Table(raw.name, frame.set_axis(pd.RangeIndex(1, len(rows) + 1)))


def _ids(prepared: Prepared, raw: RawTable, rows: pd.DataFrame) -> pd.Index:
    parts = [rows[raw.columns[name]].astype(TEXT) for name in prepared.layout.keys.get(raw.name, ())]
    if not parts:
        return pd.Index(rows.index.astype(TEXT))
    return pd.Index((parts[0].str.cat(parts[1:], sep="|") if parts[1:] else parts[0]).array)


def _listed(names: str | list[str] | None, raw: RawTable, columns: list[str]) -> list[str]:
    return [column for column in columns if is_listed(names, raw.name, column)]


def _other_nodes(prepared: Prepared, raw: RawTable, rows: pd.DataFrame) -> Nodes:
    """Only the columns that were read as numbers, dates or categories are features."""
    reader, described = prepared.space.reader, prepared.columns_of(raw.name)
    columns = [column.name for column in described if column.kind in ("number", "category", "date")]
    categorical = [column.name for column in described if column.kind == "category"]
    table = _table(raw, rows, columns)
    for column in (column.name for column in described if column.kind in ("number", "date")):
        table = table.with_column(
            column, pd.Series(prepared.numbers(raw, column, table.frame[column]), table.frame.index)
        )
    return Nodes(_ids(prepared, raw, rows), Attributes(table, columns, categorical, reader.decimal, kept=columns))


def _target_nodes(
    prepared: Prepared, raw: RawTable, rows: pd.DataFrame, aggregates: pd.DataFrame, label: str | None
) -> Nodes:
    """Its own columns are read as those of any node table are."""
    reader, layout, ids = prepared.space.reader, prepared.layout, _ids(prepared, raw, rows)
    if label in layout.keys[raw.name]:
        raise InputError(f'"{label}" is the key of {raw.name}, so it cannot be the label too.')
    own = {*value_columns(raw, layout), layout.times.get(raw.name), label}
    columns, id_column = [name for name in raw.columns if name in own], "+".join(layout.keys[raw.name])
    table = _table(raw, rows, columns)
    table = replace(
        table, frame=table.frame.assign(**{id_column: ids.array}).join(aggregates.set_axis(table.frame.index))
    )
    reader.use, reader.categorical = _listed(reader.use, raw, columns), _listed(reader.categorical, raw, columns)
    reader.name_column = reader.name_column or name_column(reader, raw)
    return read_nodes(reader, NodeTable(table, id_column, ids))
