"""A split of the nodes by time: the earliest train, and the latest test."""

from dataclasses import replace

import numpy as np

from nodelight.errors import InputError, listing
from nodelight.io.edge_table import EdgeTable
from nodelight.io.graph_tables import PARTS, TEST, TRAIN, GraphTables, Typed
from nodelight.io.inference.window import is_since
from nodelight.io.tables.cells import Cells
from nodelight.io.tables.table import plain
from nodelight.io.tables.times import describe_span, holds_dates, read_times

Moment = int | float | str
SHARES_BEFORE = 0.7, 0.85
"""Of the nodes with an answer, these come before validation starts and before testing starts."""


def with_time_split(tables: GraphTables, column: str | None, starts: list[Moment] | Moment | None) -> GraphTables:
    """Return the graph with a split by that column of times, if one is named, in place of the splits that it has.

    Args:
        starts: When validation and testing start, or testing alone. By default they get about 15% each.
    """
    if column is None:
        return tables
    nodes, (all_times, are_dates) = tables.nodes, _node_times(tables, column)
    known = np.ones(len(all_times), bool) if nodes.target is None else nodes.target.known
    judged = known & np.isfinite(all_times)
    if len(np.unique(times := all_times[judged])) < 2:
        raise InputError(f'The nodes with an answer have no two different times in "{column}" to be split by.')
    own = _even_parts(times) if starts is None else _parts_at(starts, times, are_dates)
    parts = np.full(len(all_times), -1)
    parts[judged] = own
    spans = [f"{PARTS[part]} {describe_span(times[own == part], are_dates)}" for part in np.unique(own)]
    note = f"Split by {column}: {'; '.join(spans)}."
    if undated := int((known & ~judged).sum()):
        note += f" {undated:,} nodes have no time, and are in no part."
    nodes, edges = replace(nodes, splits={f"by {column}": parts}), tables.edges
    if isinstance(edges, Typed):
        edges = replace(edges, nodes=edges.nodes | {edges.target: nodes})
    return replace(tables, nodes=nodes, edges=edges, notes=[*tables.notes, note])


def _node_times(tables: GraphTables, column: str) -> tuple[np.ndarray, bool]:
    """Return each node's time or NaN, and whether they were written as dates. In a log it is its first edge's."""
    attributes, edges, times = tables.nodes.attributes, tables.edges, np.full(len(tables.nodes.ids), np.nan)
    if attributes is not None and (found := attributes.table.find([column])) and found in attributes.kept:
        cells = Cells(attributes.table, found)
        if not (dated := ~cells.missing[cells.codes]).any():
            return times, False
        table = attributes.table.keep(dated)
        times[dated] = read_times(table, found, attributes.decimal)
        return times, holds_dates(table, found)
    is_edge_time = plain(column) in ("time", plain(tables.columns.get("time", "time")))
    if is_edge_time and isinstance(edges, EdgeTable) and edges.time is not None:
        for ends in (edges.source, edges.target):
            np.fmin.at(times, ends, edges.time)
        return times, False
    choices = f" The nodes have: {listing(attributes.kept)}." if attributes is not None and attributes.kept else ""
    raise InputError(f'split_by is "{column}", which is no column of the nodes, nor the time of the edges.{choices}')


def _parts_at(starts: list[Moment] | Moment, times: np.ndarray, are_dates: bool) -> np.ndarray:
    bounds = starts if isinstance(starts, list) else str(starts).split(",")
    if len(bounds) not in (1, 2):
        raise InputError("split_at takes the time at which testing starts, or those of validation and of testing.")
    after_train, in_test = (is_since("split_at", bound, times, are_dates) for bound in (bounds[0], bounds[-1]))
    parts = after_train.astype(int) + in_test
    if (in_test & ~after_train).any() or TRAIN not in parts or TEST not in parts:
        span = describe_span(times, are_dates)
        raise InputError(f"split_at must ascend, and leave nodes to train on and to test. Their times run {span}.")
    return parts


def _even_parts(times: np.ndarray) -> np.ndarray:
    """Return the parts that come nearest to the usual shares. Nodes of one time are never parted."""
    distinct, counts = np.unique(times, return_counts=True)
    starts, before = distinct[1:], counts.cumsum()[:-1] / len(times)
    val, test = (int(np.abs(before - share).argmin()) for share in SHARES_BEFORE)
    if val == test and len(starts) > 1:
        val, test = (val - 1, test) if val else (val, test + 1)
    return np.searchsorted(starts[[val, test]], times, side="right")
