"""Which two columns of an edge table are its ends."""

import pandas as pd

from nodelight.errors import InputError, listing
from nodelight.io.formats import neo4j
from nodelight.io.inference import kinds, roles
from nodelight.io.inference.headers import NUMBER, counts_rows, split_words
from nodelight.io.reader import Reader
from nodelight.io.tables.table import Table, plain
from nodelight.io.tables.times import holds_dates

FLAGS = "--data.source_column, --data.target_column"
SAMPLE_ROWS = 20_000


def end_columns(reader: Reader, table: Table) -> list[str]:
    """Return the source and the target: those that are named, or have usual names, or else the likeliest."""
    ends = [reader.pick(table, "source"), reader.pick(table, "target")]
    for pair in roles.ENDS:
        usual = [table.find([name]) for name in pair]
        if None not in usual:
            ends = [chosen or default for chosen, default in zip(ends, usual)]
    weight = reader.pick(table, "weight", roles.WEIGHT)
    rest = [name for name in table.columns if name not in (*ends, weight) and not name.startswith("Unnamed: ")]
    if None not in ends:
        return [end for end in ends if end]
    if reader.rules.infers_keys and ends == [None, None]:
        rest = _likely_ends(reader, table, rest)
    chosen = [end or rest.pop(0) for end in ends] if len(rest) >= ends.count(None) else []
    if not chosen or (reader.rules.infers_keys and any(plain(name) in roles.TIME for name in {*chosen} - {*ends})):
        raise InputError(f"{table.name} needs a source and a target column, but has: {listing(table.columns)}.")
    if len(table.columns) > (2 if table.has_header else 4) or chosen != table.columns[:2]:
        reader.notes.append(f'{table.name}: took "{chosen[0]}" and "{chosen[1]}" as the two ends ({FLAGS}).')
    return chosen


def _likely_ends(reader: Reader, table: Table, names: list[str]) -> list[str]:
    spaces, checks = neo4j.id_spaces(table), reader.rules.checks_ends
    if {"START_ID", "END_ID"} <= set(spaces):
        return [spaces["START_ID"][0], spaces["END_ID"][0]]
    about_ends = [name for name in names if checks and set(split_words(name)) & roles.ABOUT_EDGES]
    if checks and [plain(name) for name in names[:3]] in (["h", "r", "t"], ["s", "p", "o"], ["s", "r", "o"]):
        return [names[0], names[2]]
    own = [name for name in names if name not in about_ends]
    if table.has_header and (pair := kinds.familiar_ends(own) or kinds.twin_ends(own)):
        return list(pair)
    likely = [name for name in own[:20] if plain(name) not in (*roles.TIME, *roles.NOT_ENDS)]
    dated = [name for name in likely if checks and kinds.is_moment(name) and holds_dates(table, name)]
    likely = [name for name in likely if not reader.is_hidden(name) and name not in dated]
    sample = table.sample(SAMPLE_ROWS)
    while checks and len(likely) > 2 and _numbers_the_rows(table, sample, likely):
        del likely[0]
    if len(likely) > 2 and (_is_triple(sample, likely[:3]) or (checks and _has_relation(sample, likely[:3]))):
        del likely[1]
    return likely if len(likely) >= 2 or dated else names


def _numbers_the_rows(table: Table, sample: Table, columns: list[str]) -> bool:
    """Whether the first column is the number or the id of each edge, and the two after it are nodes."""
    name, (first, second, third) = columns[0], (sample.text(column) for column in columns[:3])
    words = set(kinds.header_words(name)) if table.has_header else {"column"}
    is_generic, is_counter = words <= roles.ROW_WORDS, counts_rows(table, name)
    if len(sample) < 3 or not first.is_unique or not (is_generic or is_counter):
        return False
    if _are_words(second):
        if not _are_words(third) or _share(second, first) >= 0.5:
            return False
        # A table of students, their schools and their grades starts with an end.
        return _share(second, third) > 0 or (third.nunique() > 2 and not words & roles.ENTITIES)
    is_measure = set(split_words(columns[2])) & {*roles.WEIGHT_WORDS, *roles.MEASURES}
    if is_measure or not all(cells.str.fullmatch(r"\d+").all() or _are_words(cells) for cells in (second, third)):
        return False
    are_alike = min(_share(second, third), _share(third, second)) >= 0.5
    if not is_generic:  # Without a header, the third column may be a weight that takes the same values by chance.
        return are_alike and len(sample) > 5 and third.nunique() > 3 and not words & roles.ENTITIES
    are_named = all(set(split_words(column)) & set(roles.ID_WORDS) for column in columns[1:3])
    if are_alike or are_named or (is_counter and plain(name) != "id"):
        return True
    raise InputError(f'{table.name}: does "{name}" number the edges, or is it an end? Name the two ends: {FLAGS}.')


def _is_triple(sample: Table, columns: list[str]) -> bool:
    """Whether the middle one of three columns is a relation: a few words, between two columns of nodes."""
    first, middle, last = (pd.Series(sample.text(column).unique()) for column in columns)
    if middle.str.fullmatch(NUMBER).any() or middle.isin(first).any() or middle.isin(last).any() or (last == "").any():
        return False
    if last.str.fullmatch(NUMBER).all():  # They may be weights or times, unless the two ends are numbered alike.
        return len(middle) < len(last) and min(_share(last, first), _share(first, last)) >= 0.3
    return _share(last, first) > 0 or (len(middle) < len(last) / 2 and not last.str.match(r"\d+[-/.:]\d").any())


def _has_relation(sample: Table, columns: list[str]) -> bool:
    """The same for words that are many, or that are sometimes nodes too, between two columns of the same nodes."""
    first, middle, last = (sample.text(column) for column in columns)
    if not _are_words(middle) or min(_share(last, first), _share(first, last)) < 0.3 or _share(middle, first) > 0.2:
        return False
    if not last.str.fullmatch(NUMBER).all():
        return True
    # Ratings and counts are small numbers, which the ids of the first column may cover by chance.
    sources, targets = (pd.to_numeric(cells, errors="coerce") for cells in (first, last))
    return bool(targets.max() > 10 and sources.median() / 3 <= targets.median())


def _are_words(cells: pd.Series) -> bool:
    """Whether the column is filled with something else than numbers and dates."""
    return not cells.str.fullmatch(rf"{NUMBER}|\d+[-/.:]\d.*|").mean() > 0.5


def _share(cells: pd.Series, others: pd.Series) -> float:
    """The share of one column's distinct values that the other has too."""
    return float(cells.drop_duplicates().isin(others).mean())
