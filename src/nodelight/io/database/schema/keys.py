"""Finding each table's key, and the foreign keys that point to it, from names and values."""

import itertools
from functools import cache

import pandas as pd

from nodelight.errors import InputError, listing
from nodelight.io.database.schema.layout import Layout, Link
from nodelight.io.database.schema.names import AMOUNT_WORDS, column_stem, has_word, is_id, table_stem
from nodelight.io.database.workspace import RawTable, Workspace
from nodelight.io.tables.table import plain

MIN_FOUND_BY_NAME, MIN_FOUND = 0.2, 0.95
"""The share of a column's values that the parent must have: where the name says that it is a key, and otherwise."""
MIN_SPAN_BY_NAME, MIN_SPAN = 0.3, 0.75
"""Small whole numbers are in every table's ids, so they must also range over this share of the parent's rows."""
MIN_VALUES_ALONE = 20
"""Fewer different whole numbers may fit a table by chance."""
MAX_KEY_PARTS, MAX_SHARED_COLUMNS = 3, 6
STAFF = ("employee", "staff", "salesperson", "salesrep", "agent", "worker", "emp")
STAFF_ROLES = ("rep", "representative", "manager", "mgr", "supervisor", "boss", "reportsto", "agent", "salesperson")
PEOPLE = (*STAFF, "user", "person", "people", "member", "customer", "client", "account")
PEOPLE_ROLES = (
    *("owner", "author", "sender", "receiver", "recipient", "buyer", "seller", "creator", "createdby", "assignee"),
    *("assignedto", "referrer", "referredby", "follower", "followee", "friend", "host", "guest", "reviewer"),
)
ENDS = ("source", "target", "from", "to", "src", "dst", "citing", "cited", "origin", "destination", "winner", "loser")
WHOLE_NUMBER = r"-?\d+"


class KeyFinder:
    """Fills in the keys and links of a layout.

    Args:
        sources: For each table, SQL for the rows to judge by. Rows after the forecast's date are not among them.
    """

    def __init__(self, space: Workspace, layout: Layout, sources: dict[str, str]) -> None:
        self.space, self.layout, self.sources = space, layout, sources
        self.samples = {name: space.sample(table, sources[name]) for name, table in space.tables.items()}
        self.is_unique, self.values = cache(self._is_unique), cache(self._values)
        self.settled: set[tuple[str, str]] = set()

    def find(self, given: list[str]) -> None:
        """Take the links that the user gives, then those that are declared, and then look for more."""
        tables, layout = self.space.tables.values(), self.layout
        layout.keys = {table.name: key for table in tables if (key := self._own_key(table))}
        for entry in given:
            self._add_given(entry)
        for table in tables:
            self._add_declared(table)
        for table, parent in itertools.permutations(tables, 2):
            self._add_composite(table, parent)
        for add in (self._add_single, self._add_by_other_key):
            for table in tables:
                for column in table.columns:
                    if (table.name, column) not in self.settled and len(self.values(table, column)):
                        add(table, column)
        places = {(table.name, column): index for table in tables for index, column in enumerate(table.columns)}
        layout.links.sort(key=lambda link: (link.table.casefold(), [places[link.table, own] for own in link.columns]))

    # What is given or declared

    def _add_given(self, entry: str) -> None:
        start, equals, end = entry.replace("->", "=").partition("=")
        table, own = self.space.split_name(start)
        if not (equals and own):
            raise InputError(f'--data.keys has "{entry}", but takes TABLE.COLUMN=PARENT, or TABLE.COLUMN=none.')
        columns = _columns(table, own)
        self.settled.add((table.name, "+".join(columns)))
        if end.strip().lower() == "none":
            return
        parent, other = self.space.split_name(end)
        others = _columns(parent, other) if other else self.layout.keys.get(parent.name, ())
        if len(others) != len(columns):
            raise InputError(f'--data.keys has "{entry}". Name {len(columns)} column(s) of {parent.name} after it.')
        link = Link(table.name, columns, parent.name, others, "given")
        if len(self.samples[table.name]) and not self._found(link):
            raise InputError(f"--data.keys links {link}, but none of the first's values is among the second's.")
        self._add(link)

    def _add_declared(self, table: RawTable) -> None:
        for own, name, other in table.references:
            if (parent := self.space.find(name)) is None:
                continue
            columns, others = (
                tuple(filter(None, map(owner.find, names)))
                for owner, names in ((table, own), (parent, other or parent.key))
            )
            if len(columns) == len(others) == len(own) and (table.name, "+".join(columns)) not in self.settled:
                self._add(Link(table.name, columns, parent.name, others, "declared"))

    def _add(self, link: Link) -> None:
        self.layout.links.append(link)
        self.layout.keys.setdefault(link.parent, link.parent_columns)
        self.settled.add((link.table, link.name))

    # A table's own key

    def _own_key(self, table: RawTable) -> tuple[str, ...]:
        if table.key and set(table.key) <= set(table.columns):
            return table.key
        first = next(iter(table.columns))
        own = [name for name in table.columns if is_id(name) and _names_table(column_stem(name), table)]
        own.sort(key=lambda name: not plain(name).endswith("id"))
        for column in [*own, first, *filter(is_id, table.columns)]:
            is_amount = column == self.layout.times.get(table.name) or self._has_fractions(table, column)
            if not is_amount and self.is_unique(table, (column,)):
                return (column,)
        # A key with a few repeats is still the key. Whatever needs it will name a repeat.
        rows = self.samples[table.name]
        return next(((name,) for name in own[:1] if name == first and rows[name].nunique() >= 0.98 * len(rows)), ())

    def _is_unique(self, table: RawTable, columns: tuple[str, ...]) -> bool:
        rows = self.samples[table.name][list(columns)]
        if rows.isna().any(axis=None) or rows.duplicated().any():
            return False
        query = f"SELECT count(DISTINCT {table.hashed(columns)}) = count(*) FROM {self.sources[table.name]}"
        return len(rows) == table.num_rows or self.space.value(query)

    # Links by one column

    def _add_single(self, table: RawTable, column: str) -> None:
        stem, is_key = column_stem(column), self.layout.keys.get(table.name) == (column,)
        if not stem or (is_key and stem == table_stem(table.name)):
            return
        links = [
            Link(table.name, (column,), parent, key)
            for parent, key in self.layout.keys.items()
            if len(key) == 1 and (parent, key) != (table.name, (column,))
        ]
        tests = (self._has_its_name, self._resembles, self._fits_by_values)
        for test, why in zip(tests[: 1 if is_key else 3], ("name and values", "a like name, and values", "values")):
            if fitting := [link for link in links if test(link)]:
                # Of two tables with the same key, the one that is named after it is the parent.
                named = [link for link in fitting if stem == table_stem(link.parent)]
                fitting = named or [
                    link for link in fitting if (link.parent, link.parent_columns[0]) not in self.settled
                ]
                if len(fitting) == 1 and not (why == "values" and self._may_be_chance(fitting[0])):
                    self._add(fitting[0]._replace(why=why))
                elif fitting:
                    self._choose(table, column, fitting, why)
                return
        for link in links:
            if is_id(column) and stem == table_stem(link.parent) and link.parent != table.name:
                self.layout.remarks[table.name].append(
                    f'"{column}" is no link, as {link.parent} has only {self._found(link):.0%} of its values'
                )

    def _choose(self, table: RawTable, column: str, fitting: list[Link], why: str) -> None:
        """Several parents are no doubt if they share one key, and all but one of them point to the last."""
        leading = [link for link in fitting if all(self._outranks(link, other) for other in fitting if other != link)]
        if len(fitting) > 1 and len(leading) == 1:
            self._add(leading[0]._replace(why=why))
        elif not table.references:  # A table that declares links has declared them all.
            self.layout.link_questions[table.name].append(
                f"Does {table.name}.{column} point to {' or '.join(link.parent for link in fitting)}? "
                f'Say --data.keys "{table.name}.{column}={fitting[0].parent}", or "{table.name}.{column}=none".'
            )

    def _outranks(self, link: Link, other: Link) -> bool:
        """Whether the other's parent is itself a one-to-one child of this link's parent."""
        between = Link(other.parent, other.parent_columns, link.parent, link.parent_columns)
        return bool(column_stem(between.name)) and self._has_its_name(between)

    def _has_its_name(self, link: Link) -> bool:
        """Whether the column is named after the parent or its key, as ``billing_address_id`` is after ``addresses``."""
        column, table, parent = link.name, self.space.tables[link.table], self.space.tables[link.parent]
        stem, key_stem = column_stem(column), column_stem(link.parent_columns[0])
        names = {table_stem(parent.name), key_stem} - {""}
        if self.layout.keys.get(table.name) == link.columns:
            if stem == table_stem(parent.name) or (_names_table(stem, parent) and not _names_table(stem, table)):
                return self._found(link) >= MIN_FOUND
            # Both are keyed by it, and neither is named after it. The fuller table is the parent.
            sizes = [(own.num_rows, len(own.columns), own.name) for own in (table, parent)]
            is_shared = stem == key_stem and not _names_table(stem, table)
            return is_shared and sizes[0] < sizes[1] and self._found(link) >= MIN_FOUND
        if is_id(column) and any(stem == name or (len(name) > 3 and stem.endswith(name)) for name in names):
            return self._found(link) >= (MIN_FOUND_BY_NAME if stem in names else MIN_FOUND)
        return stem in names and self._found(link) >= MIN_FOUND and self._span(link) >= MIN_SPAN_BY_NAME

    def _resembles(self, link: Link) -> bool:
        """Whether the name is a role's, as ``ReportsTo`` is, or shares a part with the parent's, as ``shipVia``."""
        stem, parent = column_stem(link.name), table_stem(link.parent)
        if has_word(link.name, AMOUNT_WORDS):
            return False
        if (stem.endswith(STAFF_ROLES) and parent.endswith(STAFF)) or (stem == "parent" and link.table == link.parent):
            return self._found(link) >= MIN_FOUND
        is_role = stem.endswith(PEOPLE_ROLES) and parent.endswith(PEOPLE)
        shares_a_part = (len(stem) > 3 and parent.startswith(stem[:4])) or stem.endswith(parent)
        is_alike = is_role or (shares_a_part and link.table != link.parent)
        return is_alike and self._found(link) >= MIN_FOUND and self._span(link) >= MIN_SPAN

    def _fits_by_values(self, link: Link) -> bool:
        """Whether the values alone show a link: texts that the parent has, or ids that cover the parent's range."""
        values = self.values(self.space.tables[link.table], link.name)
        keys = self.values(self.space.tables[link.parent], link.parent_columns[0])
        if len(values) < 2 or _are_whole(values) != _are_whole(keys):
            return False
        if not _are_whole(values):
            return self._found(link) >= MIN_FOUND
        if column_stem(link.name) in ENDS:
            return self._found(link) >= MIN_FOUND and self._span(link) >= 0.5
        return is_id(link.name) and self._found(link) >= MIN_FOUND and self._span(link) >= MIN_SPAN

    def _may_be_chance(self, link: Link) -> bool:
        """Whether whole numbers are too few, or cover too little of the parent's range, to show a link alone."""
        values = self.values(self.space.tables[link.table], link.name)
        # A random draw of n ids misses about 2/n of the range.
        is_narrow = column_stem(link.name) not in ENDS and self._span(link) < 0.98 - 6 / len(values)
        return _are_whole(values) and (len(values) < MIN_VALUES_ALONE or is_narrow)

    def _add_by_other_key(self, table: RawTable, column: str) -> None:
        """Look for a link to a code that is unique beside the parent's key, such as ``sku``."""
        values = self.values(table, column)
        linked = {link.parent for link in self.layout.links_from(table.name)}
        linked |= {link.table for link in self.layout.links_to(table.name)}
        is_code = not values.str.contains(r"[ .:/]").any() and (is_id(column) or not _are_whole(values))
        if not is_code or len(values) < 2 or self.is_unique(table, (column,)):
            return
        for parent in self.space.tables.values():
            for other in parent.columns if parent.name not in (table.name, *linked) else ():
                link = Link(table.name, (column,), parent.name, (other,), "values")
                is_alike = plain(column).endswith(plain(other)) or not _are_whole(values)
                is_free = (parent.name, other) not in self.settled and self.layout.keys.get(parent.name) != (other,)
                if is_alike and is_free and self.is_unique(parent, (other,)) and self._found(link) >= MIN_FOUND:
                    return self._add(link)

    # Links by several columns

    def _add_composite(self, table: RawTable, parent: RawTable) -> None:
        """A parent that no one column tells apart may be pointed to by several, of the same names as its own."""
        key = self.layout.keys.get(parent.name, ())
        is_linked = any({link.table, link.parent} == {table.name, parent.name} for link in self.layout.links)
        if len(key) == 1 or is_linked or not len(self.samples[parent.name]):
            return
        shared = [name for name in parent.columns if table.find(name) and not self._has_fractions(parent, name)]
        shared = sorted(shared, key=lambda name: not is_id(name))[:MAX_SHARED_COLUMNS]
        shared = [name for name in parent.columns if name in shared]
        for size in range(2, MAX_KEY_PARTS + 1):
            for others in itertools.combinations(shared, size):
                if (key and set(others) != set(key)) or not self.is_unique(parent, others):
                    continue
                link = Link(table.name, tuple(map(table.require, others)), parent.name, others, "names and values")
                # Of two tables with the same key, the dated one is the parent.
                is_parent = table.name in self.layout.times and parent.name not in self.layout.times
                if (table.name, link.name) in self.settled or (is_parent and self.is_unique(table, link.columns)):
                    return
                if self._found(link) >= (MIN_FOUND_BY_NAME if all(map(is_id, others)) and key else MIN_FOUND):
                    return self._add(link)

    # Evidence

    def _values(self, table: RawTable, column: str) -> pd.Series:
        return self.samples[table.name][column].dropna().drop_duplicates()

    def _has_fractions(self, table: RawTable, column: str) -> bool:
        return bool(self.values(table, column).str.fullmatch(r"-?\d*\.\d+").any())

    def _found(self, link: Link) -> float:
        """The share of the child's different values that the parent has."""
        rows, parent = self.samples[link.table][list(link.columns)].dropna(), self.space.tables[link.parent]
        if len(link.columns) == 1:  # These often stand for no parent.
            rows = rows[~rows.iloc[:, 0].isin(["0", "-1"])]
        if not len(rows := rows.drop_duplicates()):
            return 0
        wanted = self.space.store(**{f"v{index}": rows[column] for index, column in enumerate(link.columns)})
        same = " AND ".join(f"{parent.columns[own]} = v{index}" for index, own in enumerate(link.parent_columns))
        return self.space.value(f"SELECT count(*) FROM {wanted} SEMI JOIN {parent.sql} ON {same}") / len(rows)

    def _span(self, link: Link) -> float:
        """The share of the parent's rows whose ids lie within the child's range. It is 1 unless they are numbers."""
        own = self.values(self.space.tables[link.table], link.name)
        keys = self.values(self.space.tables[link.parent], link.parent_columns[0])
        if not (_are_whole(own) and _are_whole(keys)):
            return 1
        own = own.astype(float)
        return float(keys.astype(float).between(own.min(), own.max()).mean())


def _columns(table: RawTable, text: str) -> tuple[str, ...]:
    return (text,) if text in table.columns else tuple(table.require(part.strip()) for part in text.split("+"))


def _names_table(stem: str, table: RawTable) -> bool:
    """Whether a key with this stem is the table's own, as ``id`` and ``line_id`` are in ``order_lines``."""
    return table_stem(table.name).endswith(stem)


def _are_whole(values: pd.Series) -> bool:
    return bool(values.str.fullmatch(WHOLE_NUMBER).all())


def missing_link(table: str, target: str, layout: Layout) -> InputError:
    """Return the error for a table whose rows do not lead to the target."""
    known = listing(map(str, layout.links_from(table))) or "none"
    return InputError(
        f"No key leads from {table} to {target}. Name it, as in --data.keys {table}.COLUMN={target}. "
        f"The links from {table}: {known}."
    )
