"""Reading a table, and finding its columns, under the user's settings."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

import pandas as pd

from nodelight.errors import InputError, unknown
from nodelight.io.formats import neo4j
from nodelight.io.formats.parts import read_parts
from nodelight.io.formats.registry import TEXT, HeaderTest, TableRequest, identify
from nodelight.io.inference import roles
from nodelight.io.options import FileOptions, Marks, Names, TableOptions
from nodelight.io.paths import existing, part_files
from nodelight.io.rules import CURRENT_RULES, Rules
from nodelight.io.tables.table import Table, blank_marks, from_frame, plain

OPTIONAL_ROLES = ("weight", "time", "relation", "name")
NAMED_ROLES = ("id", "source", "target", "label", *OPTIONAL_ROLES)


@dataclass(kw_only=True)
class Reader(FileOptions):
    """The user's settings, and what reading has decided so far.

    Args:
        remembered: ``columns`` of a trained model's graph, which are preferred where nothing else is asked for.
        notes: Sentences for the user.
        columns: The column that has played each role, and each rule that was chosen, such as ``directed``.
        found_ignored: The ignored names that some column has had.
    """

    remembered: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    found_ignored: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, options: TableOptions, remembered: dict[str, str]) -> Self:
        """Return a fresh reader with these settings."""
        names = [option.name for option in fields(FileOptions if isinstance(options, FileOptions) else TableOptions)]
        return cls(**{name: getattr(options, name) for name in names}, remembered=remembered)

    def __post_init__(self) -> None:
        self.rules = Rules.of(self.remembered)
        vars(self).update(self.rules.settings)
        if "rules" in self.remembered:
            self.columns["rules"] = self.remembered["rules"]
        # A column that training ignored stays private, unless the user now gives it a role.
        named = _plain_names([*filter(None, map(self._named, NAMED_ROLES)), *as_list(self.use)])
        earlier = json.loads(self.remembered.get("ignore", "[]"))
        self._ignored = _plain_names([*earlier, *as_list(self.ignore)]) - (named & _plain_names(earlier))
        self.found_ignored |= _plain_names(earlier)
        if self._ignored:
            self.columns["ignore"] = json.dumps(sorted(self._ignored))
        self.missing_marks: list[str] | None = json.loads(self.remembered.get("missing", "null"))
        if self.missing is not None:
            own = [mark.strip() for entry in as_list(self.missing) for mark in entry.split(",")]
            self.missing_marks = list(dict.fromkeys([*(self.missing_marks or []), *own]))
        if self.missing_marks is not None:
            self.columns["missing"] = json.dumps(self.missing_marks)

    def is_ignored(self, column: object) -> bool:
        """Return whether ``ignore`` lists this column, or a trained model's did."""
        if not self._ignored:
            return False
        found = self._ignored & {plain(column), plain(str(column).partition("[")[0])}  # address[street] is in address.
        self.found_ignored |= found
        return bool(found)

    def is_hidden(self, column: object) -> bool:
        """Return whether this column is ignored, and therefore cannot play a role."""
        return self.is_ignored(column) and self.rules.hides_roles

    def refuse_ignored(self, place: str, column: str, role: str) -> None:
        """Refuse to ignore a column whose role puts it in the outputs."""
        if self.is_hidden(column):
            raise InputError(f'{place}: "{column}" is in --data.ignore, so it cannot be {role} too. Choose one.')

    def check_ignored(self, place: str, columns: Sequence[str]) -> None:
        """Once all is read, refuse a name in ``ignore`` that no column has. A misspelling would publish that column."""
        for entry in as_list(self.ignore):
            for name in [] if plain(entry) in self.found_ignored else entry.split(","):
                if plain(name) not in self.found_ignored:
                    raise unknown(f"column in {place} called", name, columns)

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
        table = source
        if not isinstance(source, Table):
            table = read_table(source, is_header, self.codec, self.notes, role, self.rules)
        if not self.rules.tidies_cells:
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
        if named:
            column: str | None = table.require(named)
            self.refuse_ignored(table.name, named, f"the {role}")
        else:
            names = (*filter(None, [self.remembered.get(role)]), *usual)
            column = table.find(name for name in names if not (table.find([name]) and self.is_hidden(name)))
        if column is not None:
            self.columns[role] = column
        return column

    def listed(self, table: Table, names: Names) -> list[str]:
        """Return the columns that a setting lists, as a list or with commas between them."""
        parts = ([entry] if table.find([entry]) else entry.split(",") for entry in as_list(names))
        return [table.require(name) for part in parts for name in part]


def as_list(names: Marks | Names) -> list[str]:
    """Return the entries of a setting that takes one value or a list. An entry may hold commas."""
    return [] if names is None else list(map(str, names if isinstance(names, list) else [names]))


def _plain_names(entries: list[str]) -> set[str]:
    """A comma may be part of a column's name, or stand between two names."""
    return {plain(name) for entry in entries for name in (entry, *entry.split(","))}


def read_table(
    source: Any,
    is_header: HeaderTest,
    encoding: str,
    notes: list[str],
    role: str = "table",
    rules: Rules = CURRENT_RULES,
) -> Table:
    """Read a DataFrame, a file or a folder of parts. The other arguments are those of ``TableRequest``."""
    request = TableRequest(is_header, encoding, notes, role, rules)
    if isinstance(source, pd.DataFrame):
        return from_frame(source, f"the {role} DataFrame", rules)
    if part_files(folder := Path(source).expanduser()):
        return read_parts(folder, lambda path: _read_file(path, request), notes)
    return _read_file(existing(source), request)


def _read_file(path: Path, request: TableRequest) -> Table:
    found = identify(path, request.rules)
    if not found.table and found.signature:
        raise InputError(f"{path.name} is {found.name}, and not a table of {request.role}. Give it as --data.edges.")
    return found.read(found.table, path, request) if found.table else TEXT.read(TEXT.table, path, request)
