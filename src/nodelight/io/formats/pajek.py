"""Pajek's ``.net`` files.

networkx has a reader, but it merges nodes that share a label, and fails on lists of arcs and on unlisted vertices.
"""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from nodelight.errors import InputError
from nodelight.io import limits
from nodelight.io.edge_rows import EdgeRows, End, listed_rows
from nodelight.io.reader import Reader
from nodelight.io.tables.weights import with_weights

WORD = re.compile(r'"([^"]*)"|(\S+)')
EDGE_SECTIONS = ("*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix")
Row = tuple[int, int, float, int, bool]
"""A source, a target, a weight, the line, and whether the row has a direction."""


def read_pajek(path: Path, reader: Reader) -> tuple[EdgeRows, pd.DataFrame | None]:
    """Return the edges. Labels are the ids, unless two vertices share one; they then come as a table of names."""
    labels, rows, first_kind = _parse(path, reader)
    if not rows:
        raise InputError(f"{path.name} has no edges: a Pajek file needs *Vertices, then *Edges or *Arcs.")
    directed = any(row[-1] for row in rows)
    rows += [(row[1], row[0], *row[2:]) for row in rows if directed and not row[-1]]
    source, target, weight, lines, _ = map(np.array, zip(*rows))
    numbers = pd.RangeIndex(1, len(labels) + 1).astype("str")
    ids, names = pd.Index(labels, dtype="str"), None
    ids = ids.where(ids != "", numbers)
    if not ids.is_unique:
        ids, names = numbers, pd.DataFrame({"id": numbers, "name": ids})
    edges = replace(listed_rows(path.name, ids, source, target, lines), directed=directed)
    low, high = np.minimum(source, target), np.maximum(source, target)
    if (low < first_kind).all() and (high >= first_kind).all():
        ends = End("source", low, ids[:first_kind]), End("target", high - first_kind, ids[first_kind:])
        edges = replace(edges, ends=ends, two_kinds=True)
    return with_weights(reader, edges, weight), names


def _parse(path: Path, reader: Reader) -> tuple[list[str], list[Row], int]:
    """The labels, the rows, and the number of vertices of the first kind if the network has two modes."""
    labels, rows = list[str](), list[Row]()
    section, first_kind, matrix_row = "", 0, 0
    for number, line in enumerate(limits.read_markup(path).decode(reader.codec).splitlines(), 1):
        if len(line) > limits.MAX_LINE:
            limits.refuse_long_line(path.name, number)
        words = [quoted or bare for quoted, bare in WORD.findall(line)]
        if not words or line.lstrip().startswith("%"):
            continue
        try:
            if line.lstrip().startswith("*"):
                section, matrix_row = words[0].lower(), 0
                if section == "*vertices" and labels:
                    break  # A project file goes on with partitions and other networks.
                if section == "*vertices":
                    limits.check_nodes(path.name, int(words[1]))
                    labels, first_kind = [""] * int(words[1]), int([*words, "0"][2])
            elif section == "*vertices":
                labels[_vertex(words[0], len(labels))] = "".join(words[1:2]).strip()
            elif section == "*matrix":
                cells = [(first_kind + column, float(word)) for column, word in enumerate(words) if float(word)]
                rows += [(matrix_row, _vertex(str(at + 1), len(labels)), cell, number, True) for at, cell in cells]
                matrix_row = _vertex(str(matrix_row + 1), len(labels)) + 1
            elif section in EDGE_SECTIONS:
                source, *targets = (_vertex(word, len(labels)) for word in (words if "list" in section else words[:2]))
                has_weight = "list" not in section and len(words) > 2 and not words[2][:1].isalpha()
                if not targets and "list" not in section:
                    raise ValueError
                weight = float(words[2]) if has_weight else 1
                rows += [(source, target, weight, number, "arcs" in section) for target in targets]
        except InputError:
            raise
        except (ValueError, IndexError):
            raise InputError(
                f'{path.name}, line {number}: "{line.strip()[:60]}" is not Pajek, with its {len(labels):,} vertices.'
            ) from None
    return labels, rows, first_kind


def _vertex(word: str, count: int) -> int:
    if not 1 <= int(word) <= count:
        raise ValueError(word)
    return int(word) - 1
