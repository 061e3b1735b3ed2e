"""The headers of Neo4j's import files, such as ``personId:ID``, ``:START_ID(Person)`` and ``age:int``."""

import re
from collections.abc import Sequence
from dataclasses import replace

from nodelight.io.tables.table import Table

KEY = re.compile(r".*:(ID|START_ID|END_ID)(?:\((.*)\))?(?:\{.*\})?")
TYPED = re.compile(
    r"(?i)(.+):(?:int|long|float|double|boolean|byte|short|char|string|point|duration|\w*date|\w*time)(?:\[\])?"
)


def is_neo4j_header(cells: Sequence[str]) -> bool:
    """Return whether a row is such a header, or that of APOC's export."""
    return any(KEY.fullmatch(cell) for cell in cells) or {"_start", "_end"} <= set(cells)


def id_spaces(table: Table) -> dict[str, tuple[str, str]]:
    """Return the column and the id space ("" for none) of ``ID``, ``START_ID`` and ``END_ID``, where they occur."""
    found = (KEY.fullmatch(column) for column in table.columns)
    return {match[1]: (match[0], match[2] or "") for match in found if match}


def without_types(table: Table) -> Table:
    """Return the table with ``age:int`` as ``age``, and without ignored columns or a constant ``:LABEL``."""
    frame = table.frame
    unused = [name for name in frame if name.endswith(":IGNORE") or (name == ":LABEL" and frame[name].nunique() == 1)]
    names = {name: match[1] for name in frame if (match := TYPED.fullmatch(name)) and match[1] not in frame}
    return replace(table, frame=frame.drop(columns=unused).rename(columns=names))


def is_whole_export(table: Table) -> bool:
    """Return whether the table is APOC's export of a whole database, with its nodes and then its relationships."""
    return bool(table.has_header) and {"_id", "_start", "_end"} <= set(table.columns)


def split_export(table: Table) -> tuple[Table, Table]:
    """Return the relationships and the nodes of such an export, each without the other's empty columns."""
    is_node = (table.text("_id") != "").to_numpy()
    edges, nodes = (
        replace(
            part, frame=part.frame[[name for name in part.columns if name in keys or (part.text(name) != "").any()]]
        )
        for part, keys in ((table.keep(~is_node), ("_start", "_end")), (table.keep(is_node), ("_id",)))
    )
    edges = replace(edges, frame=edges.frame.rename(columns={"_start": ":START_ID", "_end": ":END_ID"}))
    nodes = replace(nodes, frame=nodes.frame.rename(columns={"_id": ":ID", "_labels": ":LABEL"}))
    return edges, nodes
