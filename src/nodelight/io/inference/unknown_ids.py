"""Edge ends that the node table lacks: a few missing rows, or a join that has gone wrong?"""

import numpy as np
import pandas as pd

from nodelight.errors import InputError, listing
from nodelight.io.edge_rows import EdgeRows
from nodelight.io.inference.nodes import NodeTable
from nodelight.io.reader import Reader
from nodelight.io.tables.ids import composed, index_in, loosely

MIN_LISTED, MIN_LINKED = 0.25, 0.5
"""A join is plausible if this share of the table's ids are in the edges, or this share of the edges' in the table."""
MAX_NEAR_MATCHES = 0.05


def with_unknown_ids(reader: Reader, rows: EdgeRows, linked: pd.Index, nodes: NodeTable) -> tuple[pd.Index, np.ndarray]:
    """Return the table's ids followed by any that are added, and where among them each ``linked`` id is, or -1."""
    places = index_in(linked, nodes.ids)
    if (places < 0).any():
        places[places < 0] = index_in(composed(linked[places < 0]), composed(nodes.ids))
    unknown = linked[places < 0]
    if not len(unknown) or not _are_added(reader, rows, linked, unknown, nodes):
        return nodes.ids, places
    places[places < 0] = len(nodes.ids) + np.arange(len(unknown))
    return nodes.ids.append(unknown), places


def _are_added(reader: Reader, rows: EdgeRows, linked: pd.Index, unknown: pd.Index, nodes: NodeTable) -> bool:
    name, examples = nodes.table.name, listing(f'"{node}"' for node in unknown[:3])
    first = f'{rows.place_of(unknown[0])}: node "{unknown[0]}" is not in {name}'
    if reader.unknown_ids == "refuse":
        raise InputError(f"{first}. Add a row for it, or remove the edge.")
    if reader.unknown_ids != "force":
        _refuse_near_matches(rows, unknown, nodes)
        _refuse_wrong_join(first, linked, len(linked) - len(unknown), nodes)
    count = f"{len(unknown):,} id(s) of the edges are not in {name}, such as {examples}"
    if reader.unknown_ids == "drop":
        reader.notes.append(f"{count}. Their edges are dropped (--data.unknown_ids add keeps them).")
        return False
    if reader.features is not None:
        raise InputError(f"{first}, so the feature matrix has no row for it. Add both, or say --data.unknown_ids drop.")
    reader.notes.append(f"{count}. They are added, with blank attributes (--data.unknown_ids drop or refuse).")
    return True


def _refuse_near_matches(rows: EdgeRows, unknown: pd.Index, nodes: NodeTable) -> None:
    """Among thousands of ids, a few may be alike by chance."""
    near = index_in(loosely(unknown), loosely(nodes.ids))
    if np.mean(near >= 0) >= MAX_NEAR_MATCHES:
        at = int((near >= 0).argmax())
        raise InputError(
            f'{rows.place_of(unknown[at])}: node "{unknown[at]}" is not in {nodes.table.name}, but '
            f'"{nodes.ids[near[at]]}" is. Spell them alike, or say --data.unknown_ids force if they are two nodes.'
        )


def _refuse_wrong_join(first: str, linked: pd.Index, shared: int, nodes: NodeTable) -> None:
    if shared >= MIN_LISTED * len(nodes.ids) or shared >= MIN_LINKED * len(linked):
        return
    table = nodes.table
    held = {column: (index_in(linked, pd.Index(table.text(column))) >= 0).sum() for column in table.columns[:50]}
    best = max(held, key=held.__getitem__)
    fix = f"Say --data.id_column {best}" if held[best] >= MIN_LINKED * len(linked) else "Check both files"
    raise InputError(
        f'{first}, and only {shared:,} of its {len(nodes.ids):,} ids (in "{nodes.id_column}") occur in the edges. '
        f"{fix}, or say --data.unknown_ids force."
    )
