"""Pajek's ``.net`` files, also as Infomap writes them.

networkx has a reader, but it merges nodes that share a label, and fails on lists of arcs and on unlisted vertices.
"""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from nodelight.errors import InputError
from nodelight.io import limits
from nodelight.io.edge_rows import EdgeRows, End, listed_rows
from nodelight.io.reader import Reader
from nodelight.io.tables.weights import with_weights

WORD = re.compile(r'"([^"]*)"|(\S+)')
EDGE_SECTIONS = ("*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix", "*links", "*bipartite")
LAYERED_SECTIONS = ("*states", "*multilayer", "*multiplex", "*intra", "*inter")


@dataclass
class Sections:
    """What a file has said so far, by its own vertex numbers.

    Args:
        count: The number of vertices, which Infomap may leave out.
        labels: Those of the listed vertices.
        rows: Each edge's source, target, weight and line, and whether it has a direction.
        second_mode: The first vertex of the second kind, if the network has two modes.
        states_direction: False if the edges are Infomap's links, which may be of either sort.
    """

    count: int | None = None
    labels: dict[int, str] = field(default_factory=dict)
    rows: list[tuple[int, int, float, int, bool]] = field(default_factory=list)
    second_mode: int = 1
    states_direction: bool = True

    def vertex(self, word: str | int) -> int:
        """Return the vertex's number, or raise ValueError if the file has no such vertex."""
        if not (self.count is None or 1 <= int(word) <= self.count or int(word) in self.labels):
            raise ValueError(word)
        return int(word)


def read_pajek(path: Path, reader: Reader) -> tuple[EdgeRows, pd.DataFrame | None]:
    """Return the edges. Labels are the ids, unless two vertices share one; they then come as a table of names."""
    found = _parse(path, reader)
    if not found.rows:
        raise InputError(f"{path.name} has no edges: a Pajek file needs *Vertices, then *Edges or *Arcs.")
    directed = any(row[-1] for row in found.rows)
    rows = found.rows + [(row[1], row[0], *row[2:]) for row in found.rows if directed and not row[-1]]
    source, target, weight, lines, _ = map(np.array, zip(*rows))
    unlisted = np.arange(1, 1 + (0 if found.count in (None, len(found.labels)) else found.count or 0))
    numbers = np.unique(np.concatenate([unlisted, np.fromiter(found.labels, np.int64), source, target]))
    source, target, split = (numbers.searchsorted(vertices) for vertices in (source, target, found.second_mode))
    numbered, names = pd.Index(numbers).astype("str"), None
    ids = pd.Index(pd.Series(found.labels, dtype="str").reindex(numbers, fill_value="").array)
    ids = ids.where(ids != "", numbered)
    if not ids.is_unique:
        ids, names = numbered, pd.DataFrame({"id": numbered, "name": ids})
    edges = listed_rows(path.name, ids, source, target, lines)
    edges.directed = directed if found.states_direction else None
    low, high = np.minimum(source, target), np.maximum(source, target)
    if found.second_mode > 1 and (low < split).all() and (high >= split).all():
        ends = End("source", low, ids[:split]), End("target", high - split, ids[split:])
        edges = replace(edges, ends=ends, two_kinds=True)
    return with_weights(reader, edges, weight), names


def _parse(path: Path, reader: Reader) -> Sections:
    found, section, matrix_row = Sections(), "", 0
    text = limits.read_markup(path).decode(reader.codec)
    if (count := len(re.findall(r"(?im)^\*network\b", text))) > 1:
        reader.notes.append(f"{path.name} holds {count:,} networks, of which the first is read.")
    for number, line in enumerate(text.splitlines(), 1):
        if len(line) > limits.MAX_LINE:
            limits.refuse_long_line(path.name, number)
        words = [quoted or bare for quoted, bare in WORD.findall(line)]
        if not words or line.lstrip().startswith(("%", "#")):
            continue
        try:
            if line.lstrip().startswith("*"):
                section, matrix_row = words[0].lower(), 0
                if section == "*vertices" and (found.count or found.rows):
                    break  # A project file goes on with partitions and other networks.
                _open_section(path.name, found, section, words[1:])
            elif section == "*vertices":
                found.labels[int(words[0])] = "".join(words[1:2]).strip()
                if found.count is not None and len(found.labels) > found.count:
                    raise ValueError
            elif section == "*matrix":
                matrix_row = found.vertex(matrix_row + 1)
                cells = ((at, float(word)) for at, word in enumerate(words, found.second_mode) if float(word))
                found.rows += [(matrix_row, found.vertex(at), cell, number, True) for at, cell in cells]
            elif section in EDGE_SECTIONS:
                source, *targets = map(found.vertex, words if "list" in section else [words[0], words[1]])
                has_weight = "list" not in section and len(words) > 2 and not words[2][:1].isalpha()
                weight = float(words[2]) if has_weight else 1
                found.rows += [(source, target, weight, number, "arcs" in section) for target in targets]
        except InputError:
            raise
        except (ValueError, IndexError):
            size = "" if found.count is None else f", with its {found.count:,} vertices"
            raise InputError(f'{path.name}, line {number}: "{line.strip()[:60]}" is not Pajek{size}.') from None
    return found


def _open_section(name: str, found: Sections, section: str, arguments: list[str]) -> None:
    if section in LAYERED_SECTIONS:
        raise InputError(f"{name} is a state or multilayer network of Infomap's, which is not read. List plain links.")
    if section == "*vertices" and arguments:
        found.count, found.second_mode = int(arguments[0]), int([*arguments, "0"][1]) + 1
        limits.check_nodes(name, found.count)
    elif section == "*bipartite":
        found.second_mode = int(arguments[0])
    found.states_direction &= section != "*links"
