"""Nodes by id, by name or by ``type:id``."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from nodelight.errors import InputError, listing
from nodelight.io.tables.ids import composed, index_in, without_float_marks

IDS_AT_ONCE = 2**16
"""As Python strings, ids take several times their size, so only this many are made into those at a time."""


@dataclass
class NodeDirectory:
    """What the user calls each node.

    Args:
        table: A row for each node, with its ``id``, and its ``name`` and ``type`` if the graph has those.
    """

    table: pd.DataFrame

    @cached_property
    def ids(self) -> pd.Index:
        """The ids as text. On two kinds of node, one may occur twice."""
        return pd.Index(self.table["id"].astype("str"))

    @cached_property
    def keys(self) -> pd.Index:
        """A text for each node that no other has: its id, or ``type:id`` on two kinds of node."""
        return pd.Index(self.table["type"].astype("str") + ":" + self.ids.array) if "type" in self.table else self.ids

    @cached_property
    def names(self) -> pd.Index:
        """The names, with "" for a node that has none."""
        return pd.Index(self.table["name"] if "name" in self.table else [""] * len(self.table), dtype="str")

    @property
    def display(self) -> np.ndarray:
        """How to show each node where there is room for one text: its name, or else its key."""
        return self.names.where(self.names != "", self.keys).to_numpy(object)

    @property
    def node_type(self) -> np.ndarray | None:
        """Each node's kind, numbered from 0 in order of first appearance, ``[N]``, if there are several."""
        return pd.factorize(self.table["type"])[0].astype(np.int64) if "type" in self.table else None

    def find(self, text: object) -> int:
        """Return the position of the node with this id, ``type:id`` or name, in that order of preference."""
        return int(self.find_all([text])[0])

    def find_all(self, texts: Iterable[object], prefer: int | None = None) -> np.ndarray:
        """Return ``find`` of each text. Where both kinds of node have an id or a name, the kind ``prefer`` wins."""
        positions, wanted = self.search(texts := list(texts), prefer), pd.Index(map(str, texts), dtype="str")
        if (positions < 0).any():
            raise InputError(self.explain(wanted[int((positions < 0).argmax())].strip()))
        return positions

    def search(self, texts: Iterable[object], prefer: int | None = None) -> np.ndarray:
        """As ``find_all``, but return -1 for a text that names no node, and -2 for one that names several."""
        wanted = pd.Index([str(text).strip() for text in texts], dtype="str")
        positions, kinds = np.full(len(wanted), -1), self.node_type
        groups = [np.arange(len(self.table))]
        if prefer is not None and kinds is not None:
            groups.insert(0, np.flatnonzero(kinds == prefer))
        for known, spelled in self._spellings(wanted):
            for group in groups:
                if not (open_ := positions == -1).any():
                    return positions
                found = index_in(spelled[open_], known[group])
                shared = known[group].duplicated(keep=False)[found]
                positions[open_] = np.where((found < 0) | (wanted[open_] == ""), -1, np.where(shared, -2, group[found]))
        return positions

    def explain(self, text: str) -> str:
        """Return why a text names no single node, with the nodes that the user may have meant."""
        for known, spelled in self._spellings(pd.Index([text], dtype="str")):
            if text and (alike := np.flatnonzero(known == spelled[0])).size > 1:
                return f'{len(alike):,} nodes are called "{text}". Choose one by its id: {self._listed(alike)}.'
        holds = (known.str.contains(text, case=False, regex=False) for known in (self.keys, self.names))
        near = np.flatnonzero(np.logical_or(*holds))
        examples = self._listed(near[:5] if len(near) else np.arange(min(5, len(self.table))))
        return f'There is no node "{text}". {"Did you mean" if len(near) else "Ids look like"}: {examples}.'

    def _spellings(self, wanted: pd.Index) -> Iterable[tuple[pd.Index, pd.Index]]:
        """Each way to name the nodes, beside the wanted texts in the same form, from the strictest to the loosest."""
        yield self.ids, wanted
        if "type" in self.table:
            yield self.keys, wanted
            # The type may be written as its column was: movieId:1 for movie:1.
            yield self.keys.str.lower(), wanted.str.lower().str.replace(r"^([^:]+?)[_ ]?(?:id)?:", r"\1:", regex=True)
        yield self.names, wanted
        if "type" in self.table:
            yield pd.Index(self.table["type"].astype("str") + ":" + self.names.array), wanted
        yield self.ids, without_float_marks(wanted)
        yield composed(self.ids), composed(wanted)
        yield self.names.str.normalize("NFKC").str.lower(), wanted.str.normalize("NFKC").str.lower()

    def _listed(self, nodes: np.ndarray) -> str:
        return listing(self.keys[node] + (f" ({self.names[node]})" if self.names[node] else "") for node in nodes)


def hash_ids(ids: pd.Index | pd.Series) -> np.ndarray:
    """Return a 64-bit hash of each id, ``[N]``. It depends on the id's text alone, and is the same in every run."""
    hashes, texts = np.empty(len(ids), np.uint64), ids.astype("str").array
    for start in range(0, len(ids), IDS_AT_ONCE):
        rows = slice(start, start + IDS_AT_ONCE)
        hashes[rows] = pd.util.hash_array(texts[rows].to_numpy(object), categorize=False)
    return hashes.view(np.int64)
