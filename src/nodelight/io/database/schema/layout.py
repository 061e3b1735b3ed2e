"""How the tables fit together: their keys, the links between them, and the columns that date their rows."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self


class Link(NamedTuple):
    """A foreign key: each row of ``table`` points to the row of ``parent`` that has the same values.

    Args:
        why: The evidence for it, in a few words.
    """

    table: str
    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]
    why: str = ""

    @property
    def name(self) -> str:
        """The child's columns, as ``--data.keys`` takes them."""
        return "+".join(self.columns)

    def __str__(self) -> str:
        return f"{self.table}.{self.name} -> {self.parent}.{'+'.join(self.parent_columns)}"


@dataclass
class Layout:
    """What was declared, given or found.

    Args:
        keys: The columns that tell each table's rows apart, if it has any.
        links: Every foreign key.
        times: The column that dates each table's rows, if it has one of its own.
        remarks: For each table, other decisions, in sentences.
        link_questions: For each table, the links that only the user can settle.
        time_questions: The same for its time.
    """

    keys: dict[str, tuple[str, ...]] = field(default_factory=dict)
    links: list[Link] = field(default_factory=list)
    times: dict[str, str] = field(default_factory=dict)
    remarks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    link_questions: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    time_questions: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def links_from(self, table: str) -> list[Link]:
        return [link for link in self.links if link.table == table]

    def links_to(self, table: str) -> list[Link]:
        return [link for link in self.links if link.parent == table]

    def connected(self, table: str) -> list[str]:
        """Return the tables that links lead to from this one, in either direction, nearest first."""
        found = [table]
        for name in found:
            near = [link.table for link in self.links_to(name)] + [link.parent for link in self.links_from(name)]
            found += [other for other in dict.fromkeys(near) if other not in found]
        return found

    def ancestors(self, table: str) -> list[str]:
        """Return the table and all that it points to, directly or not."""
        found = [table]
        for name in found:
            found += [parent for parent in {link.parent: 0 for link in self.links_from(name)} if parent not in found]
        return found

    def time_links(self, table: str) -> list[Link]:
        """Return the links along which a table with no time of its own takes one. The latest parent decides."""
        if table in self.times:
            return []
        return [
            link
            for link in self.links_from(table)
            if link.parent in self.times or (table not in self.ancestors(link.parent) and self.time_links(link.parent))
        ]

    def time_origins(self, table: str) -> set[str]:
        """Return the tables whose own times date this one's rows. There are none if it is undated."""
        if table in self.times:
            return {table}
        return {origin for link in self.time_links(table) for origin in self.time_origins(link.parent)}

    def dates_rows(self, down: tuple[Link, ...]) -> bool:
        """Return whether the rows at the end of these links have times, other than the time of where they start."""
        return any(link.table in self.times or set(self.time_links(link.table)) - {link} for link in down)

    def to_plain(self) -> dict[str, Any]:
        """Return what a trained model remembers, in a form that JSON can hold."""
        return {"keys": self.keys, "links": self.links, "times": self.times}

    @classmethod
    def from_plain(cls, saved: dict[str, Any]) -> Self:
        links = [
            Link(table, tuple(own), parent, tuple(other), "as in training")
            for table, own, parent, other, _ in saved["links"]
        ]
        return cls({table: tuple(key) for table, key in saved["keys"].items()}, links, saved["times"])
