"""Reading a table, and finding its columns, under the user's settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import pandas as pd

from nodelight.io.formats import excel, neo4j
from nodelight.io.formats.delimited import HeaderTest, read_delimited, read_text
from nodelight.io.formats.parquet import read_parquet
from nodelight.io.inference import roles
from nodelight.io.options import FileOptions, Names, TableOptions
from nodelight.io.paths import existing, reading
from nodelight.io.tables.table import Table, blank_marks, from_frame, plain

PARQUET = (".parquet", ".pq")
BINARY_TABLES = (*PARQUET, *excel.SUFFIXES)
OPTIONAL_ROLES = ("weight", "time", "name")


@dataclass(kw_only=True)
class Reader(FileOptions):
    """The user's settings, and what reading has decided so far.

    Args:
        remembered: ``columns`` of a trained model's graph, which are preferred where nothing else is asked for.
        notes: Sentences for the user.
        columns: The column that has played each role, and each rule that was chosen, such as ``directed``.
    """

    remembered: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, options: TableOptions, remembered: dict[str, str]) -> Self:
        """Return a fresh reader with these settings."""
        names = [option.name for option in fields(FileOptions if isinstance(options, FileOptions) else TableOptions)]
        return cls(**{name: getattr(options, name) for name in names}, remembered=remembered)

    def __post_init__(self) -> None:
        if self.legacy:
            self.columns["rules"] = "1"

    @property
    def legacy(self) -> bool:
        """Whether the rules of format 1 apply, so that a run of that format keeps the graph that it had."""
        return self.rules == 1 or self.remembered.get("rules") == "1"

    @cached_property
    def ignored(self) -> list[str]:
        """The names that ``ignore`` lists."""
        return self.ignore.split(",") if isinstance(self.ignore, str) else self.ignore or []

    @cached_property
    def _plain_ignored(self) -> set[str]:
        return set(map(plain, [*self.ignored, self.ignore] if isinstance(self.ignore, str) else self.ignored))

    def is_ignored(self, column: str) -> bool:
        """Return whether ``ignore`` lists this column."""
        return plain(column) in self._plain_ignored

    def choice(self, setting: str) -> bool | None:
        """Return a yes/no setting, or else what was decided for a trained model's graph, or else None."""
        value = getattr(self, setting)
        return {"True": True, "False": False}.get(self.remembered.get(setting, "")) if value is None else value

    def is_off(self, role: str) -> bool:
        """Return whether the user has said ``none`` for this role's column."""
        return role in OPTIONAL_ROLES and (self._named(role) or self.remembered.get(role, "")).lower() == "none"

    @property
    def codec(self) -> str:
        """The encoding to open text with. For UTF-8 it drops the byte-order mark that Excel writes."""
        return "utf-8-sig" if plain(self.encoding) == "utf8" else self.encoding

    def table(self, source: Any, is_header: HeaderTest, role: str) -> Table:
        """Read a file or a DataFrame as the table of that role, such as ``edges``."""
        table = source if isinstance(source, Table) else read_table(source, is_header, self.codec, self.notes, role)
        if self.legacy:
            return table
        if table.has_header and neo4j.is_neo4j_header(table.columns):
            table = neo4j.without_types(table)
        return table if role == "edges" else blank_marks(table, roles.NULL_MARKS)

    def _named(self, role: str) -> str | None:
        return self.label if role == "label" else getattr(self, f"{role}_column")

    def asked(self, *wanted: str) -> list[str]:
        """Return the names that the user, or a trained model, gives to the columns in these roles."""
        names = (self._named(role) or self.remembered.get(role) for role in wanted)
        return [name for name in names if name and not name.startswith("column_")]

    def pick(self, table: Table, role: str, usual: Sequence[str] = ()) -> str | None:
        """Return the column in that role: the one named, the one remembered, or one with a usual name."""
        named = self._named(role)
        if self.is_off(role):
            self.columns[role] = "none"
            return None
        column = table.require(named) if named else table.find([*filter(None, [self.remembered.get(role)]), *usual])
        if column is not None:
            self.columns[role] = column
        return column

    def listed(self, table: Table, names: Names) -> list[str]:
        """Return the columns that a setting lists, as a list or with commas between them."""
        if isinstance(names, str):
            names = [names] if table.find([names]) else names.split(",")
        return [table.require(name) for name in names or []]


def read_table(source: Any, is_header: HeaderTest, encoding: str, notes: list[str], role: str = "table") -> Table:
    """Read a DataFrame, a Parquet file, an Excel sheet or delimited text.

    Args:
        is_header: Whether these cells are surely the header. Titles above such a row are skipped.
        notes: Told of what was skipped.
    """
    if isinstance(source, pd.DataFrame):
        return from_frame(source, f"the {role} DataFrame")
    path = existing(source)
    if path.suffix.lower() in excel.SUFFIXES:
        with reading(path, "an Excel workbook"):
            return read_text(path.name, excel.sheet_as_csv(path, role, notes), is_header, notes)
    if path.suffix.lower() in PARQUET:
        with reading(path, "Parquet"):
            return from_frame(read_parquet(path), path.name)
    with reading(path, "a text table", encoding):
        return read_delimited(path, is_header, encoding, notes)
