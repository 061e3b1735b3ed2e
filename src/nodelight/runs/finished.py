"""The questions that a finished run answers from its files. Asking them imports neither torch nor Lightning."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from nodelight.errors import InputError, unknown
from nodelight.messages import working
from nodelight.runs.exports import EXPORTS
from nodelight.runs.folder import CHECKPOINT
from nodelight.runs.links import needs_its_method, saved_scorer, suggestions_of
from nodelight.runs.ranking import ranking
from nodelight.runs.saved import Outputs, read_outputs
from nodelight.runs.similar import similar
from nodelight.tasks.links.scorers import LISTED, Forecast, LinkScorer
from nodelight.tasks.links.suggestions import Suggestions

if TYPE_CHECKING:
    from nodelight.methods.base import AnyMethod


@dataclass(repr=False)
class FinishedRun(Outputs):
    """What a run found, and the lists that follow from that.

    Args:
        folder: The run folder, if one was written.
    """

    folder: Path | None = None
    _method: "AnyMethod | None" = None
    _scorer: LinkScorer | None = None
    _suggestions: Suggestions | None = None

    @classmethod
    @working("reading the run")
    def read(cls, folder: str | Path) -> Self:
        """Open a run folder, given its path or that of any file in it."""
        path = Path(folder).expanduser()
        path = path.parent if path.is_file() else path
        return cls(**vars(read_outputs(path)), folder=path)

    @property
    def method(self) -> "AnyMethod":
        """The trained method. A run that was loaded reads it from its checkpoint."""
        if self._method is None:
            from nodelight.runs.checkpoint import load_method

            assert self.folder is not None
            self._method = load_method(self.folder)
        return self._method

    @working("finding similar nodes")
    def similar(self, node: Any, count: int = 10) -> pd.DataFrame:
        """The nodes nearest to that one in the embedding."""
        return similar(self, str(node), count)

    @working("listing links")
    def links(
        self,
        count: int = 20,
        node: Any = None,
        pairs: Any = None,
        *,
        each: int | None = None,
        relation: str | None = None,
        incoming: bool = False,
    ) -> pd.DataFrame:
        """Return the likeliest links that the graph lacks, best first, each with its chance and a reason.

        Unless the run is a links method's own, the first call fits AutoLink to the run's graph.

        Args:
            count: How many.
            node: An id, a name or ``type:id``, to list the links of that node alone.
            pairs: A file or a DataFrame with ``source`` and ``target`` columns, and perhaps ``relation``, to score all
                its rows in their order.
            each: List this many for every node instead. On two kinds of node, for every node of the first kind.
            relation: Keep to the links of this relation.
            incoming: With ``node`` or ``each``, list the links that lead to a node, rather than from it.
        """
        if sum(part is not None for part in (node, pairs, each)) > 1:
            raise InputError("Ask for the links of one node, or of each node, or for the scores of a table of pairs.")
        if incoming and node is None and each is None:
            raise InputError("incoming lists the links that lead to a node, so it needs --for or --each.")
        if each is not None:
            return pd.concat(self.links_in_blocks(each, relation, incoming), ignore_index=True)
        check_count(count)
        if pairs is not None:
            from nodelight.io.pairs import read_pairs

            ends = read_pairs(pairs, self._links().directory, relation, self._links().end_kinds())
            return self._links().score(*ends)
        if node is not None:
            return self._links().best_for(np.array([self._links().directory.find(node)]), count, relation, incoming)
        if self.first_links is not None and relation is None and count <= LISTED:
            said = self.info["details"].get("forecast")
            table, forecast = self.first_links[:count].copy(), said and Forecast(**said)
        else:
            table, forecast = self._links().best(count, relation), relation is None and self._links().scorer.forecast()
        # With a hold-out, the forecast is about the hidden edges, which this list leaves out.
        if forecast and not self.features.hidden.size:
            table.attrs["forecast"] = str(forecast)
        return table

    def links_in_blocks(self, each: int, relation: str | None = None, incoming: bool = False) -> Iterator[pd.DataFrame]:
        """Yield ``links(each=each)`` a few thousand rows at a time, so that memory stays flat."""
        check_count(each)
        return self._links().each(each, relation, incoming)

    @working("preparing to list links")
    def _links(self) -> Suggestions:
        if self._suggestions is None:
            if self._scorer is None:
                has_method = self._method is not None or (
                    self.folder is not None and (self.folder / CHECKPOINT).exists()
                )
                is_needed = needs_its_method(self) and (has_method or "decoder" in self.info["details"])
                self._scorer = saved_scorer(self, self.method if is_needed else None)
            self._suggestions = suggestions_of(self, self._scorer)
        return self._suggestions

    @working("ranking the nodes")
    def rank(self, by: str = "pagerank", count: int | None = 20) -> pd.DataFrame:
        """Return the most central nodes, by ``pagerank``, ``degree``, ``betweenness``, ``core`` or ``bridging``."""
        check_count(1 if count is None else count)
        return ranking(self, by, count)

    @working("exporting")
    def export(self, format: str = "graphml", path: str | Path | None = None) -> Path:
        """Write ``graphml`` for Gephi, or ``netkit`` predictions: to a new file, by default in the run folder."""
        if format not in EXPORTS:
            raise unknown("format", format, EXPORTS)
        write, name = EXPORTS[format]
        path = Path(path or (self.folder or Path()) / name)
        if path.exists():
            raise InputError(f"{path} exists already, and is never overwritten. Choose another --out.")
        if not path.parent.is_dir():
            raise InputError(f"There is no folder {path.parent}.")
        write(self, path)
        return path


def check_count(count: int) -> None:
    """Refuse a list of no rows."""
    if count < 1:
        raise InputError(f"count is {count}, but must be at least 1.")
