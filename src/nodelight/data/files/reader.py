"""Making sense of a graph's tables: which column is what, and which row is which node."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from nodelight.data.files import roles
from nodelight.data.files.headers import edges_have_header, nodes_have_header
from nodelight.data.files.numbers import Decimal, is_missing, read_numbers
from nodelight.data.files.tables import Table, plain, read_table
from nodelight.data.source import Attributes, Nodes, Source, adjacency
from nodelight.errors import InputError, listing

Names = str | list[str] | None


@dataclass
class EdgeRows:
    table: Table
    source: pd.Series
    target: pd.Series
    weight: Tensor | None

    @cached_property
    def _numbered(self) -> tuple[np.ndarray, pd.Index]:
        """Each end as a number, ``[2, E]``, and the ids in order of first appearance. The text is hashed only once."""
        codes, ids = pd.factorize(pd.concat([self.source, self.target], ignore_index=True))
        codes = codes.reshape(2, -1)
        first = np.full(len(ids), codes.size)
        for side, ends in enumerate(codes):
            np.minimum.at(first, ends, np.arange(side, codes.size, 2))
        order = first.argsort()
        return order.argsort()[codes], ids[order]

    @property
    def linked(self) -> pd.Index:
        return self._numbered[1]

    def positions(self, side: int, ids: pd.Index, node_table: str) -> Tensor:
        """Where in ``ids`` each row's source (side 0) or target (1) is."""
        codes, linked = self._numbered
        if ids is linked:
            return torch.from_numpy(codes[side])
        positions = ids.get_indexer(linked).astype(np.int64)[codes[side]]
        fix = "Add a row for it, or remove the edge."
        return torch.from_numpy(_found(positions, self.table, (self.source, self.target)[side], node_table, fix))


@dataclass
class Reader:
    """The user's choices for reading tables (see ``Files``), and the notes that reading leaves.

    Args:
        remembered: The columns of a trained model's tables, preferred where nothing else is asked for.
    """

    id_column: str | None = None
    source_column: str | None = None
    target_column: str | None = None
    weight_column: str | None = None
    label: str | None = None
    ignore: Names = None
    use: Names = None
    categorical: Names = None
    header: bool | None = None
    encoding: str = "utf-8"
    decimal: Decimal = None
    text_model: str | None = None
    remembered: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)

    @property
    def codec(self) -> str:
        return "utf-8-sig" if plain(self.encoding) == "utf8" else self.encoding

    def graph(self, name: str, edges: Any, nodes: Any) -> Source:
        """Join an edge table and, if there is one, a node table."""
        node_table = None if nodes is None else self.node_table(nodes)
        ids = None if node_table is None else pd.Index(node_table.text(self._id_column(node_table)))
        rows = self.edge_rows(edges, ids)
        members = Nodes(rows.linked) if node_table is None else self.nodes(node_table, [rows])
        return self.join(name, rows, members, node_table.name if node_table else "")

    def join(self, name: str, rows: EdgeRows, members: Nodes, node_table: str) -> Source:
        source, target = (rows.positions(side, members.ids, node_table) for side in (0, 1))
        adj = adjacency(source, target, rows.weight, len(members.ids), self.notes)
        return Source(name, members, adj, self.notes, self.columns, weighted=rows.weight is not None)

    def node_table(self, source: Any, role: str = "nodes") -> Table:
        """The table, its header settled if its names allow."""
        known = {*roles.ID, *roles.LABEL, *(plain(name) for name in self._asked("id", "label"))}
        return self._read(source, lambda cells: any(plain(cell) in known for cell in cells), role)

    def nodes(self, table: Table, edges: Sequence[EdgeRows]) -> Nodes:
        if table.has_header is None:
            linked = edges[0].linked.append([rows.linked for rows in edges[1:]])
            table = table.with_header(nodes_have_header(table, linked))
        id_column = self.columns["id"] = self._id_column(table)
        table = self._without_total(table, id_column, edges)
        ids = distinct_ids(table, id_column)
        label = self._pick(table, "label", roles.LABEL)
        labels = None if label is None else self._labels(table, label)
        attributes = Attributes(
            table,
            self._feature_columns(table, id_column, label),
            self._listed(table, self.categorical),
            self.decimal,
            self.text_model,
        )
        members = Nodes(ids, attributes, labels=labels)
        if (column := table.find(["split"])) and table.text(column).str.lower().isin(list(roles.PART_NAMES)).all():
            members.splits = {column: _parts(table, column)}
        return members

    def edge_rows(self, source: Any, ids: pd.Index | None) -> EdgeRows:
        pairs = [self._asked("source") + self._asked("target"), *roles.ENDS]

        def is_header(cells: Sequence[str]) -> bool:
            names = set(map(plain, cells))
            return self.header is not False and any(pair and names >= set(map(plain, pair)) for pair in pairs)

        table = self._read(source, is_header, "edges")
        if table.frame.shape[1] < 2:
            raise InputError(
                f"{table.name} has one column, but needs two, split by commas, semicolons, tabs or blanks."
            )
        if table.has_header is None:
            table = table.with_header(edges_have_header(table, ids) if self.header is None else self.header)
        ends = self._end_columns(table)
        if len(table) and plain(table.frame.iat[-1, 0]) in roles.TOTALS and "" in table.frame[ends].iloc[-1].tolist():
            self.notes.append(f"{table.where(len(table) - 1)}: skipped, as a total.")
            table = table.keep(np.arange(len(table)) < len(table) - 1)
        if not len(table):
            raise InputError(f"{table.name} has a header but no edges.")
        source_ids, target_ids = (_filled(table, column) for column in ends)
        return EdgeRows(table, source_ids, target_ids, self._weights(table, ends))

    def splits(self, source: Any, ids: pd.Index) -> dict[str, np.ndarray]:
        table = self.node_table(source, "splits")
        if table.has_header is None:
            table = table.with_header(table.frame.iat[0, 0] not in ids)
        id_column = table.find([self.columns.get("id", "id"), *roles.ID]) or table.columns[0]
        distinct_ids(table, id_column)
        rows = locate(table, table.text(id_column), ids.astype("str"), "the graph", "Remove the row.")
        splits = {}
        for column in table.columns:
            if column != id_column and not column.startswith("Unnamed: "):
                splits[column] = np.full(len(ids), -1)
                splits[column][rows] = _parts(table, column)
        if not splits or not len(table):
            raise InputError(f"{table.name} needs a column of train, val and test after the ids.")
        return splits

    def _read(self, source: Any, is_header: Any, role: str) -> Table:
        return source if isinstance(source, Table) else read_table(source, is_header, self.codec, self.notes, role)

    def _named(self, role: str) -> str | None:
        return self.label if role == "label" else getattr(self, f"{role}_column")

    def _asked(self, *wanted: str) -> list[str]:
        names = (self._named(role) or self.remembered.get(role) for role in wanted)
        return [name for name in names if name and not name.startswith("column_")]

    def _pick(self, table: Table, role: str, usual: Sequence[str] = ()) -> str | None:
        """The column in that role: the one named, the one remembered, or one with a usual name."""
        named = self._named(role)
        column = table.require(named) if named else table.find([*filter(None, [self.remembered.get(role)]), *usual])
        if column is not None:
            self.columns[role] = column
        return column

    def _listed(self, table: Table, names: Names) -> list[str]:
        if isinstance(names, str):
            names = [names] if table.find([names]) else names.split(",")
        return [table.require(name) for name in names or []]

    def _id_column(self, table: Table) -> str:
        if table.has_header is None:
            return table.columns[0]
        sure = self._pick(table, "id", roles.ID[:-1])
        if sure is None and not plain(table.columns[0]).endswith("id"):
            sure = table.find(roles.ID[-1:])
        return sure or table.columns[0]

    def _end_columns(self, table: Table) -> list[str]:
        ends = [self._pick(table, "source"), self._pick(table, "target")]
        for pair in roles.ENDS:
            usual = [table.find([name]) for name in pair]
            if None not in usual:
                ends = [chosen or default for chosen, default in zip(ends, usual)]
        weight = self._pick(table, "weight", roles.WEIGHT)
        rest = [name for name in table.columns if name not in (*ends, weight) and not name.startswith("Unnamed: ")]
        if len(rest) < ends.count(None):
            raise InputError(f"{table.name} needs a source and a target column, but has: {listing(table.columns)}.")
        if None in ends and table.has_header:
            ends = [end or rest.pop(0) for end in ends]
            self.notes.append(f'{table.name}: took "{ends[0]}" and "{ends[1]}" as the two ends.')
        return [end or rest.pop(0) for end in ends]

    def _weights(self, table: Table, ends: list[str]) -> Tensor | None:
        column = self._pick(table, "weight", roles.WEIGHT)
        rest = [name for name in table.columns if name not in (*ends, column)]
        unnamed = column is None and rest and not table.has_header
        if unnamed and not np.isnan(read_numbers(table, rest[0], self.decimal)).all():
            column = rest.pop(0)
            self.notes.append(f"{table.name} has no header: took its third column as the weight.")
        if rest:
            self.notes.append(f"{table.name}: not used: {listing(rest)}. --data.weight_column names a weight.")
        if column is None or (table.text(column) == "").all():
            return None
        with np.errstate(over="ignore"):
            weights = read_numbers(table, column, self.decimal).astype(np.float32)
        if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
            place, value = table.first(bad, table.text(column))
            raise InputError(
                f'{place}: the weight "{value}" is not a finite number of 0 or more. Correct it, or remove the row.'
            )
        return torch.from_numpy(weights)

    def _without_total(self, table: Table, id_column: str, edges: Sequence[EdgeRows]) -> Table:
        if not len(table):
            raise InputError(f"{table.name} has a header but no nodes.")
        last = table.text(id_column).iloc[-1]
        linked = (last in rows.linked for rows in edges)
        if plain(last or table.frame.iat[-1, 0]) not in roles.TOTALS or any(linked):
            return table
        self.notes.append(f"{table.where(len(table) - 1)}: skipped, as a total.")
        return table.keep(np.arange(len(table)) < len(table) - 1)

    def _labels(self, table: Table, column: str) -> pd.Series | None:
        labels = table.text(column).reset_index(drop=True)
        counts = labels[labels != ""].value_counts().sort_index().sort_values(ascending=False, kind="stable")
        if self.label is None and len(counts) == len(labels) > 5:
            self.notes.append(f'"{column}" differs for every node, so it is taken as a name and not as a class.')
            return None
        renamed = class_spellings(list(counts.index))
        if renamed:
            readings = (f'"{old}" as ' + (f'"{new}"' if new else "unknown") for old, new in renamed.items())
            self.notes.append(f'"{column}": read {listing(readings)}.')
            labels = labels.replace(renamed)
        return labels if (labels != "").any() else None

    def _feature_columns(self, table: Table, id_column: str, label: str | None) -> list[str]:
        ignored, wanted = self._listed(table, self.ignore), self._listed(table, self.use)
        if label in wanted:
            raise InputError(f'"{label}" is the label, so it cannot be a feature too.')
        rest = [name for name in table.columns if name not in (id_column, label, *ignored)]
        if not table.has_header and not self.remembered and label is None and rest and rest[-1] not in wanted:
            last = table.text(rest[-1])
            if (len(rest) == 1 and not last.str.contains(r"[.\s]").any()) or not last.str.match(r"[-+.\d]|$").all():
                raise InputError(
                    f"{table.name} has no header, and its last column may be the class. "
                    f"Say --data.label {rest[-1]} if so, or --data.use {rest[-1]} if it is a feature."
                )
        unfit = [name for name in rest if plain(name) in roles.ANSWERS or name.startswith("Unnamed: ")]
        if unfit := [name for name in unfit if name not in wanted]:
            self.notes.append(
                f"Not features, as they look like answers or row numbers: {listing(unfit)}. "
                "--data.label makes one the class; --data.use makes it a feature."
            )
        return [name for name in rest if name not in unfit]


def class_spellings(names: list[str]) -> dict[str, str]:
    """The class names that stand for another, which comes earlier in the list, or for an unknown class ("")."""
    # Among EU and ASIA, NA is North America.
    classes = [name for name in names if name not in roles.UNKNOWN_LABELS]
    has_codes = bool(classes) and all(re.fullmatch("[A-Z]{2,5}", name) for name in classes)
    first: dict[str, str] = {}
    renamed = {}
    for name in names:
        key = re.sub(r"(?<=\d)\.0$|(?<=\w\w\w)\.$", "", unicodedata.normalize("NFKC", name))
        if name in roles.UNKNOWN_LABELS and not (name == "NA" and has_codes):
            renamed[name] = ""
        elif first.setdefault(key.casefold() if len(key) > 2 else key, name) != name:  # "A" and "a" may well differ
            renamed[name] = first[key.casefold() if len(key) > 2 else key]
    return renamed


def distinct_ids(table: Table, column: str) -> pd.Index:
    ids = _filled(table, column)
    if (again := ids.duplicated()).any():
        place, value = table.first(again, ids)
        earlier = table.first(ids == value, ids)[0].rpartition(", ")[2]
        raise InputError(f'{place}: the id "{value}" is already on {earlier}. Keep one row for each node.')
    return pd.Index(ids.array)


def locate(table: Table, cells: pd.Series, ids: pd.Index, owner: str, fix: str) -> np.ndarray:
    """The position in ``ids`` of each cell."""
    return _found(ids.get_indexer(cells), table, cells, owner, fix)


def _found(positions: np.ndarray, table: Table, cells: pd.Series, owner: str, fix: str) -> np.ndarray:
    if (missing := positions < 0).any():
        place, value = table.first(missing, cells)
        raise InputError(f'{place}: node "{value}" is not in {owner}. {fix}')
    return positions


def _filled(table: Table, column: str) -> pd.Series:
    cells = table.text(column)
    if (blank := cells == "").any():
        raise InputError(f'{table.first(blank, cells)[0]}: "{column}" is blank. Fill it in, or remove the row.')
    return cells


def _parts(table: Table, column: str) -> np.ndarray:
    cells = table.text(column)
    parts = cells.str.lower().where(~is_missing(cells), "").map(roles.PART_NAMES)
    if parts.isna().any():
        place, value = table.first(parts.isna(), cells)
        raise InputError(f'{place}: "{value}" is not train, val, test or blank.')
    return parts.to_numpy(np.int64)
