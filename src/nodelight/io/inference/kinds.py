"""Whether an edge table joins one kind of node or two, as a table of users and items does."""

import re
from collections.abc import Sequence
from itertools import combinations, permutations

import pandas as pd

from nodelight.errors import InputError
from nodelight.io.edge_rows import EdgeRows, End
from nodelight.io.formats import neo4j
from nodelight.io.inference import roles
from nodelight.io.inference.headers import split_words
from nodelight.io.inference.nodes import NodeTable
from nodelight.io.reader import Reader
from nodelight.io.tables.ids import are_whole_numbers, index_in
from nodelight.io.tables.table import plain

MIN_COVERED = 0.8
"""A node table describes an end if it lists this share of that end's ids."""
MAX_SHARED = 0.01
"""Two kinds of node may have this share of their ids in common by chance."""


def header_words(header: str) -> list[str]:
    """Return the words of a column's name, in the singular, without those that only say that it holds ids."""
    stems = (
        next((stem for ending in ("id", "s", "name") if (stem := word.removesuffix(ending)) in roles.NOUNS), word)
        for word in split_words(header)
    )
    return [word for word in stems if word not in roles.ID_WORDS]


def kind_name(header: str) -> str:
    """Return what a column's ids stand for: "movie" for ``movieId``."""
    return "_".join(header_words(header)) or header


def familiar_ends(headers: Sequence[str]) -> tuple[str, str] | None:
    """Return the two columns whose names mark them as an edge's ends, if any two do."""
    by_kind = {kind_name(header): header for header in reversed(headers) if not re.search(r"\d", header)}
    for first, second in roles.ONE_KIND_ENDS:
        if first in by_kind and second in by_kind:
            return by_kind[first], by_kind[second]
    actor, thing = (next((by_kind[noun] for noun in nouns if noun in by_kind), None) for nouns in roles.TWO_KINDS)
    return (actor, thing) if actor and thing else None


def twin_ends(headers: Sequence[str]) -> tuple[str, str] | None:
    """Return two columns that name the same thing, as ``gene1`` and ``gene2``, or ``id`` and ``parent`` do."""
    words = {header: set(header_words(header)) for header in headers[:20] if not is_moment(header)}
    for (first, one), (second, other) in permutations(words.items(), 2):
        if one & roles.STARTS and other & roles.STOPS and one - roles.STARTS == other - roles.STOPS:
            return first, second
    for (first, one), (second, other) in combinations(words.items(), 2):
        twins = one & other & roles.NOUNS and all(len(word) == 1 for word in one ^ other)
        if twins or (plain(first) == "id" and other and other <= roles.RELATIVES):
            return first, second
    return None


def is_moment(header: str) -> bool:
    """Return whether a column is named for a time, as ``start_date`` and ``created_at`` are."""
    return bool({*roles.TIME, "at", "year"} & set(header_words(header)))


def two_kinds(reader: Reader, rows: EdgeRows, nodes: NodeTable | None) -> tuple[str, str] | None:
    """Return the names of the two kinds of node, or None if there is one kind. The choice is noted."""
    asked = reader.choice("bipartite")
    if reader.target_nodes is not None and asked is False:
        raise InputError("target_nodes is the table of a second kind of node, but this graph is read as one kind.")
    if asked is None:
        asked = reader.target_nodes is not None or _guess(rows, nodes)
    reader.columns["bipartite"] = str(asked)
    if not asked:
        return None
    first, second = (end.kind or kind_name(end.column) for end in rows.ends)
    return ("source", "target") if first == second else (first, second)


def side_of(nodes: NodeTable, rows: EdgeRows, kinds: tuple[str, str], default: int | None = None) -> int | None:
    """Return the end that a node table describes, 0 or 1; or None if it lists the nodes of both.

    The name of its id column decides, or else the name of its file. After that come ``default``, and then its ids.
    """
    if not len(_shared_ids(rows)) and all(_covered(end, nodes) >= MIN_COVERED for end in rows.apart):
        return None
    space = neo4j.id_spaces(nodes.table).get("ID", ("", ""))[1]
    for name in (space, nodes.id_column, nodes.table.name.partition(".")[0]):
        if plain(kind_name(name)) in (plain_kinds := [plain(kind_name(kind)) for kind in kinds]):
            return plain_kinds.index(plain(kind_name(name)))
    if default is not None:
        return default
    shared = [_covered(end, nodes) * len(end.ids) for end in rows.apart]
    likeness = [count / (len(end.ids) + len(nodes.ids) - count) for count, end in zip(shared, rows.apart)]
    if likeness[0] == likeness[1] > 0:
        raise InputError(
            f"{nodes.table.name} could describe either {kinds[0]} or {kinds[1]}. Call its id column "
            f'"{rows.ends[0].column}" or "{rows.ends[1].column}".'
        )
    return int(likeness[1] > likeness[0])


def _guess(rows: EdgeRows, nodes: NodeTable | None) -> bool:
    if rows.two_kinds is not None or not rows.table.has_header:
        return bool(rows.two_kinds)
    headers = [end.column for end in rows.ends]
    words = [set(header_words(header)) for header in headers]
    actors, things = ([bool(own & set(nouns)) for own in words] for nouns in roles.TWO_KINDS)
    familiar = not words[0] & words[1] and ((actors[0] and things[1]) or (things[0] and actors[1]))
    if not familiar and _one_kind_by_name(headers, words):
        return False
    shared = _shared_ids(rows)
    covered = nodes is not None and all(_covered(end, nodes) >= MIN_COVERED for end in rows.apart)
    if familiar and len(shared):
        return True
    if covered or familiar or not len(shared):
        return not covered
    if not are_whole_numbers(shared):
        return len(shared) < MAX_SHARED * min(len(end.ids) for end in rows.apart)
    raise InputError(
        f'{rows.table.name}: is {shared[0]} in "{headers[0]}" the same node as {shared[0]} in "{headers[1]}"? '
        "Say --data.bipartite false if so, or --data.bipartite true if they are two kinds of node."
    )


def _one_kind_by_name(headers: list[str], words: list[set[str]]) -> bool:
    usual = {*roles.ENDS, *roles.ONE_KIND_ENDS}
    names = tuple(plain(kind_name(header)) for header in headers)
    return (
        bool({names, names[::-1], tuple(map(plain, headers))} & usual)
        or bool(words[0] & words[1] or (words[0] | words[1]) & roles.RELATIVES)
        or all(own & roles.SIDES or all(len(word) == 1 for word in own) for own in words)
    )


def _shared_ids(rows: EdgeRows) -> pd.Index:
    source, target = rows.apart
    return source.ids[index_in(source.ids, target.ids) >= 0]


def _covered(end: End, nodes: NodeTable) -> float:
    return float((index_in(end.ids, nodes.ids) >= 0).mean())
