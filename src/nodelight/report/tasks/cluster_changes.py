"""What changed since an earlier clustering, under that run's own titles and colours."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet

from nodelight.report import words
from nodelight.report.colours import PALETTE
from nodelight.report.context import Context
from nodelight.report.groupings import Grouping
from nodelight.report.payload import read_part
from nodelight.report.tasks.cluster_tables import titles_of
from nodelight.tasks.cluster_changes import Before
from nodelight.tasks.cluster_descriptions import Describer

MAX_CHANGES = 200
KINDS = {"Moved with its group": "#3a6fd8", "Arrived": "#2e9e5b", "Moved alone": "#d9434e"}
WITH_GROUP, ARRIVED, ALONE = range(3)


class Changes:
    """The rows of ``changes.csv``, with the nodes that moved alone told from those of a split or a merge.

    Args:
        run: A clustering run that was given ``previous``.
        before: The earlier run's clusters.
    """

    def __init__(self, run: Context, before: Before) -> None:
        self.run, self.before, table = run, before, run.files["changes.csv"]
        of_nodes = table["change"].isin(["moved", "arrived", "left"])
        self.of_clusters, self.left = table[~of_nodes], table[table["change"] == "left"]
        self.then, self.now = before["clusters"].numpy(), run.table["cluster"].to_numpy()

    @cached_property
    def kinds(self) -> Grouping:
        """How each node changed."""
        is_known, rows = self.before["is_known"].numpy(), self.of_clusters
        flows = [(old, new) for row in rows.itertuples() for old in _numbers(row.before) for new in _numbers(row.after)]
        codes = np.where(is_known, -1, ARRIVED)
        moved = np.flatnonzero(is_known & (self.then != self.now))
        together = pd.MultiIndex.from_arrays([self.then[moved], self.now[moved]]).isin(flows)
        together |= np.isin(self.now[moved], rows["after"][rows["change"] == "appeared"].astype(int))
        codes[moved] = np.where(together, WITH_GROUP, ALONE)
        name = "Since the earlier run"
        return Grouping("change", name, codes, list(KINDS), "Stayed", ramp=list(KINDS.values()), on_card=True)

    @cached_property
    def earlier(self) -> Grouping:
        """Each node's cluster in the earlier run."""
        count = 1 + max([self.then.max(), *map(int, self.before["left"]["cluster"])])
        titles = titles_of(self._described(), count)
        return Grouping(
            "earlier",
            "Earlier cluster",
            self.then,
            titles,
            "None",
            numbered=True,
            colours_of="cluster",
            kept_colours=self.colours(count),
            on_card=True,
        )

    def colours(self, count: int) -> dict[int, str]:
        """Return the colours that the earlier run's page gave to its clusters with numbers under ``count``."""
        return {code: colour for code, colour in self._colours.items() if code < count}

    def sentence(self) -> str:
        """Return the changes in brief."""
        counts, sizes = self.of_clusters["change"].value_counts(), self.kinds.sizes
        verbs = {"merged": "formed by merging", "split": "split", "appeared": "appeared", "vanished": "vanished"}
        parts = [(counts.get(change, 0), "cluster", verb) for change, verb in verbs.items()]
        parts += [(sizes[ALONE], "node", "moved alone"), (sizes[ARRIVED], "node", "arrived")]
        parts.append((len(self.left), "node", "left"))
        said = words.series(f"{words.count(amount, noun)} {verb}" for amount, noun, verb in parts if amount)
        return f"Since the earlier run, {said or 'nothing has changed'}."

    def cluster_rows(self) -> list[dict[str, Any]]:
        """Return the largest changes to clusters, with the numbers of the clusters before and after."""
        rows = self.of_clusters.sort_values("size", ascending=False, kind="stable").head(MAX_CHANGES)
        return rows.assign(before=rows["before"].map(_numbers), after=rows["after"].map(_numbers)).to_dict("records")

    def nodes(self, title: str) -> tuple[list[int], int]:
        """Return the best-linked of the nodes that changed in one of the ``KINDS`` of way, and how many did."""
        nodes = np.flatnonzero(self.kinds.codes == list(KINDS).index(title))
        return nodes[np.argsort(-self.run.degree[nodes], kind="stable")[:MAX_CHANGES]].tolist(), len(nodes)

    def left_rows(self) -> list[dict[str, Any]]:
        """Return the first of the nodes that today's graph lacks."""
        return self.left.head(MAX_CHANGES).to_dict("records")

    def _file(self, name: str) -> Path | None:
        """Return a file of the earlier run. Its folder may be gone by now."""
        folder = getattr(self.run.model, "previous", None)
        return Path(folder, name) if folder and Path(folder, name).is_file() else None

    @cached_property
    def _colours(self) -> dict[int, str]:
        page = self._file("report.html")
        part = page and read_part(page.read_text("utf-8", "replace"), "grouping-cluster")
        return (
            {code: part["colours"][code] for code in part["order"] if part["colours"][code] in PALETTE} if part else {}
        )

    def _described(self) -> pd.DataFrame:
        """Return the earlier ``clusters.csv``. If its titles may quote a column that is now ignored, make new ones."""
        described, columns, own = self._file("clusters.csv"), self._file("graph_nodes.parquet"), self.run.outputs
        earlier_columns = set(pyarrow.parquet.read_schema(columns).names if columns else ())
        if described and earlier_columns <= set(() if own.attributes is None else own.attributes):
            return pd.read_csv(described, dtype={"title": str, "central_members": str}, keep_default_na=False)
        return Describer(self.run.dataset).clusters(self.before["clusters"])


def _numbers(cell: str) -> list[int]:
    return [int(number) for number in cell.split("; ") if number]
