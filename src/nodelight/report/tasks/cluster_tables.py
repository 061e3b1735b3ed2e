"""The clusters as rows of a table, and their hierarchy as a tree."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from nodelight.report import words
from nodelight.report.context import Context
from nodelight.report.groupings import AROUND, Grouping

MAX_CLUSTERS, MAX_BRANCHES, MEMBERS = 300, 600, 5


class ClusterRow(NamedTuple):
    """One cluster.

    Args:
        traits: What sets it apart, beyond its title.
        inside: Of the edges that touch it, each counted once, the share of the weight inside it. NaN if it has none.
        unlinked: How many members have no edge.
        label: The commonest given label among its members and that label's share, if any member has one.
        mixed: Why it is not a clear group, or "".
    """

    code: int
    size: int
    traits: str
    members: list[int]
    borders: list[int]
    inside: float
    unlinked: int
    label: tuple[str, float] | None
    mixed: str

    def note(self, weighted: bool) -> str:
        """Return what the map's panel says of it."""
        edges = "its edges, by weight," if weighted else "its edges"
        return words.sentences(
            self.traits and f"Also marked by: {self.traits}.",
            f"{words.percent(self.inside)} of {edges} stay inside it." if np.isfinite(self.inside) else "",
            f"{words.count(self.unlinked, 'member has', 'members have')} no edge." if self.unlinked else "",
            self.mixed and f"It is mixed: {self.mixed}.",
        )


@dataclass
class Branch:
    """A group at one level of the hierarchy, with those inside it that the page has room for."""

    grouping: Grouping
    code: int
    members: list[int]
    num_children: int = 0
    children: list["Branch"] = field(default_factory=list)


def cluster_rows(run: Context, clusters: Grouping, weights: tuple[np.ndarray, np.ndarray]) -> list[ClusterRow]:
    """Return a row for each of the largest clusters in ``clusters.csv``, given each node's inner and total weight."""
    described, commonest = run.files["clusters.csv"].head(MAX_CLUSTERS), _commonest_labels(run, clusters.codes)
    # A cluster counts as mixed for its labels only if the labels follow the clusters overall.
    labels_follow = (
        sum(clusters.sizes[code] * share for code, (_, share) in commonest.items()) > 0.6 * clusters.sizes.sum()
    )
    members, linked = (
        pd.Series(clusters.codes).groupby(clusters.codes).indices,
        run.dataset.graph.adj.counts.numpy() > 0,
    )
    confidence, rows = run.table["confidence"].to_numpy(), []
    for row in described.to_dict("records"):
        nodes = members[row["cluster"]]
        inner, total = (each[nodes].sum() for each in weights)
        # An inner edge has two ends in the cluster, so both sums count it twice.
        inside, label = min(1, inner / (2 * total - inner)) if total else np.nan, commonest.get(row["cluster"])
        reasons = [
            "over two thirds of its edges lead outside it" if inside < 1 / 3 else "",
            "most of its members could belong elsewhere" if (confidence[nodes] < 0.5).mean() > 0.5 else "",
            "no label covers half of it" if labels_follow and label and label[1] < 0.5 else "",
        ]
        rows.append(
            ClusterRow(
                row["cluster"],
                len(nodes),
                _beyond_title(row["traits"], row["title"]),
                _typical(run, nodes, row["central_members"]),
                [int(code) for code in row["borders"].split("; ") if code],
                inside,
                int((~linked[nodes]).sum()),
                label,
                words.series(filter(None, reasons)),
            )
        )
    return rows


def hierarchy(run: Context, levels: list[Grouping]) -> Branch:
    """Return a root whose children are the coarsest groups. If there are too many, each level keeps its largest."""
    root = Branch(levels[0], -1, [])
    parents, above = {-1: root}, np.full(len(levels[0].codes), -1)
    for level in levels:
        best_first = pd.Series(np.argsort(-run.degree, kind="stable"))
        members = best_first.groupby(level.codes[best_first]).head(MEMBERS)
        best_linked = members.groupby(level.codes[members]).indices
        branches: dict[int, Branch] = {}
        for code in level.order.tolist():
            nodes = members.to_numpy()[best_linked[code]].tolist()
            if parent := parents.get(int(above[nodes[0]])):
                parent.num_children += 1
                if len(branches) < MAX_BRANCHES // len(levels):
                    branches[code] = Branch(level, code, nodes)
                    parent.children.append(branches[code])
        parents, above = branches, level.codes
    return root


def titles_of(described: pd.DataFrame, count: int) -> list[str]:
    """Return a title for each of ``count`` codes, from rows like those of ``clusters.csv``."""
    titles = np.full(count, "", object)
    described = described[described["cluster"] < count]
    # Beside a cluster's own number, a list of numbered members would be hard to read.
    title, members = described["title"].astype("str"), described["central_members"].astype("str")
    first = members.str.extract(r"^(\d+)(?:;|$)", expand=False)
    numbered = title.str.extract(r"^(\d+)(?:, \d+)*$", expand=False) == first
    titles[described["cluster"]] = title.str.slice(0, 200).mask(numbered, AROUND + first)
    return titles.tolist()


def told_apart(level: pd.DataFrame, titles_above: list[str]) -> pd.DataFrame:
    """Return a level's rows. A title that another group or the parent has too starts with the most typical member."""
    title, parent = level["title"], np.array([*titles_above, ""], object)[level["parent"].clip(upper=len(titles_above))]
    member = level.get("central_names", level["central_members"]).str.partition("; ")[0]
    is_named_after = np.array([text.startswith(name) for text, name in zip(title, member)], bool)
    is_shared = (title.duplicated(keep=False) | (title == parent)) & ~is_named_after
    return level.assign(title=title.mask(is_shared, "around " + member + ", " + title))


def _commonest_labels(run: Context, codes: np.ndarray) -> dict[int, tuple[str, float]]:
    if (classes := run.dataset.classes) is None:
        return {}
    known = pd.DataFrame({"cluster": codes, "label": classes.numpy()}).query("cluster >= 0 and label >= 0")
    best = known.groupby("cluster")["label"].value_counts(normalize=True).groupby("cluster").head(1)
    return {cluster: (run.dataset.class_names[label], share) for (cluster, label), share in best.items()}


def _beyond_title(traits: str, title: str) -> str:
    """Return the traits that the title leaves out. A bare matrix's numbered columns would tell a reader nothing."""
    said = title.split(", ")
    rest = [trait for trait in traits.split("; ") if trait not in said and trait.rpartition(" = ")[2] not in said]
    return "; ".join(trait for trait in rest if not re.fullmatch(r"(high |low )?feature \d+", trait))


def _typical(run: Context, nodes: np.ndarray, listed: str) -> list[int]:
    """Return the members that the file lists. If their ids cannot be told apart there, return the best-linked."""
    found = run.keys.get_indexer(pd.Index(listed.split("; "), dtype=object))
    found = found[np.isin(found, nodes)]
    return (found if len(found) else nodes[np.argsort(-run.degree[nodes], kind="stable")])[:MEMBERS].tolist()
