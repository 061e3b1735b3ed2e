"""The page for communities."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nodelight.report import words
from nodelight.report.groupings import AROUND, Grouping
from nodelight.report.payload import Field
from nodelight.report.tasks.base import Comparison, TaskView, Verdict, confidence_ranges, shares
from nodelight.report.tasks.cluster_baselines import ClusterBaselines
from nodelight.report.tasks.cluster_tables import Branch, ClusterRow, cluster_rows, hierarchy

HIGH_CONFIDENCE, MIN_MODULARITY, MAX_CHANGES = 0.7, 0.05, 200
ROLES = {
    "core": "Core: well inside its cluster",
    "boundary": "Boundary: it has ties to other clusters",
    "isolated": "Isolated: it has no edge",
}


class ClusteringView(TaskView):
    """The clusters, their hierarchy, and what changed since an earlier run."""

    template = "clustering.html"

    @cached_property
    def clusters(self) -> Grouping:
        codes = self.run.table["cluster"].to_numpy()
        titles = _titles(codes, self.run.files["clusters.csv"])
        return Grouping("cluster", "Cluster", codes, titles, "Not placed", numbered=True, on_card=True)

    @cached_property
    def rows(self) -> list[ClusterRow]:
        return cluster_rows(self.run, self.clusters)

    @cached_property
    def levels(self) -> list[Grouping]:
        """The hierarchy from its coarsest level, if it has more than one. One of the levels is ``clusters``."""
        described, levels = self.run.files.get("levels.csv"), []
        for depth, rows in [] if described is None else described.groupby("level"):
            codes = self.run.table[f"level_{depth}"].to_numpy()
            level = Grouping(
                f"level_{depth}", f"Level {depth}", codes, _titles(codes, rows), "Not placed", on_card=True
            )
            # A method may number the clusters' own level differently.
            same = np.array_equal(pd.factorize(codes)[0], pd.factorize(self.clusters.codes)[0])
            levels.append(self.clusters if same else level)
        return list(dict.fromkeys(levels))

    def tree(self) -> Branch:
        """Return the hierarchy as the page lists it."""
        return hierarchy(self.run, self.levels)

    @cached_property
    def baselines(self) -> ClusterBaselines:
        return ClusterBaselines(self.run, len(self.clusters.order))

    @cached_property
    def has_structure(self) -> bool | None:
        """The method's own finding, or else that of the same kind of test. None if the graph is too large for it."""
        details = self.run.prediction.details
        return bool(details["has_structure"]) if "has_structure" in details else self.baselines.has_structure()

    # The answer

    @property
    def title(self) -> str:
        found = (
            "No structure found" if self.has_structure is False else words.count(len(self.clusters.order), "cluster")
        )
        return f"{found} among {len(self.run.table):,} nodes"

    @property
    def warnings(self) -> list[str]:
        return [warning for warning in super().warnings if not warning.startswith("No structure")]

    def found(self) -> Verdict:
        clusters = self.clusters
        sizes, unplaced = clusters.sizes[clusters.order], int((clusters.codes < 0).sum())
        if self.has_structure is False or not len(sizes):
            listed = f"The {len(sizes):,} clusters below are only the best split on offer." if len(sizes) > 1 else ""
            return Verdict("No real groups.", words.sentences("The edges do not divide the nodes into groups.", listed))
        largest = words.quoted(clusters.titles[clusters.order[0]])
        span = words.count(sizes[0], "node")
        if sizes[-1] < sizes[0]:
            span = f"{sizes[-1]:,} to {span}"
        return Verdict(
            f"{words.count(len(sizes), 'group')} of {span}.",
            words.sentences(
                "A cluster is a group of nodes that are closely linked, or alike.",
                f"The largest, {largest}, holds {words.percent(sizes[0] / len(clusters.codes))} of the nodes.",
                f"{words.count(unplaced, 'node has', 'nodes have')} nothing to be placed by." if unplaced else "",
                self._changes_sentence(),
            ),
        )

    def trust(self) -> Verdict:
        if self.has_structure is False:
            reasons = "A copy of this graph with its edges shuffled clusters about as well, so any split is chance."
            return Verdict("No: there is no structure.", reasons, "poor")
        sizes, adj, codes = self.clusters.sizes, self.run.dataset.graph.adj, self.clusters.codes
        weights = adj.values.double().numpy()
        inside = weights[codes[adj.row.numpy()] == codes[adj.col.numpy()]].sum() / max(weights.sum(), 1e-300)
        by_weight = ", by weight," if self.run.dataset.source.weighted else ""
        fit, stability = self.baselines.own.scores["modularity"], self.run.prediction.details.get("stability")
        sure = (self.run.table["confidence"][codes >= 0] >= HIGH_CONFIDENCE).mean()
        mixed = sum(row.size for row in self.rows if row.mixed) / max(1, sizes.sum())
        reasons = words.sentences(
            f"{words.percent(inside)} of the edges{by_weight} stay inside a cluster, where chance would give "
            f"{words.percent(min(1, max(0, inside - fit)))}.",
            f"{words.percent(sure)} of the nodes are placed with a confidence of {HIGH_CONFIDENCE:.0%} or more."
            if stability is None
            else f"When the search is repeated, a node stays with its group {words.percent(stability)} of the time.",
            f"{words.count(sum(bool(row.mixed) for row in self.rows), 'cluster is', 'clusters are')} marked as mixed."
            if mixed
            else "",
        )
        if fit < MIN_MODULARITY:
            return Verdict("No: these clusters hardly follow the edges.", reasons, "poor")
        if fit < 0.2 or mixed > 0.5 or (sure if stability is None else stability) < 0.8:
            return Verdict("In outline, but not node by node.", reasons, "fair")
        return Verdict("Yes: the groups are clear.", reasons, "good")

    @cached_property
    def comparison(self) -> Comparison:
        return Comparison({}, []) if self.has_structure is False else self.baselines.comparison()

    def against_alternatives(self) -> Verdict:
        if self.has_structure is False:
            return Verdict(
                "There is nothing to compare.",
                "Other tools will show clusters here too, as they do for any random graph.",
            )
        verdict, rival = super().against_alternatives(), self.baselines.by_edges
        if "ami" in self.comparison.measures or rival is None:
            return verdict
        # With no labels only modularity is left. Leiden maximises it directly, so the comparison favours Leiden.
        own = self.baselines.own.scores
        fit, other = own["modularity"], rival.scores["modularity"]
        reasons = (
            f"Leiden, the usual method, scores {words.score(other)} for modularity, against {words.score(fit)} here. "
            "That is the share of edges inside clusters beyond chance, and it is all that Leiden aims at."
        )
        if "explained" in own:
            reasons += (
                f" These clusters explain {words.percent(own['explained'])} of the variation in the columns, and "
                f"Leiden's {words.percent(rival.scores['explained'])}."
            )
        if fit < other - self.comparison.margin:
            return Verdict("A simple alternative fits the edges better.", reasons, "fair")
        return Verdict("It fits the edges as well as the usual method.", reasons, "good")

    # The map and the cards

    @property
    def gathered(self) -> np.ndarray | None:
        # Drawing clusters together would mislead if the edges do not support them.
        is_real = self.has_structure is not False and self.baselines.own.scores["modularity"] >= MIN_MODULARITY
        return self.clusters.codes if is_real else None

    @cached_property
    def groupings(self) -> list[Grouping]:
        self.clusters.notes = {row.code: row.note() for row in self.rows}
        own = [
            *dict.fromkeys([self.clusters, *self.levels]),
            confidence_ranges(self.run.table["confidence"].to_numpy()),
        ]
        *given, by_degree = self.plain_groupings()
        # With no structure the map opens coloured by degree, since coloured clusters would suggest that there is some.
        return [by_degree, *own, *given] if self.has_structure is False else [*own, *given, by_degree]

    def fields(self) -> dict[str, Field]:
        table = self.run.table
        fields = {"Confidence": shares(table["confidence"])}
        if "stability" in table:
            fields["Stays in repeats"] = shares(table["stability"])
        fields["Role"] = Field.of(table["role"], lambda role: ROLES.get(role, role))
        if (changes := self.run.files.get("changes.csv")) is not None:
            before = np.full(len(table), "", object)
            for row in self._node_changes(changes[changes["change"].isin(["moved", "arrived"])]):
                before[row["node"]] = f"In cluster {row['before']}" if row["change"] == "moved" else "Not in the graph"
            fields["Earlier run"] = Field.of(before)
        return fields | self.other_fields("cluster", "confidence", "stability", "role", *table.filter(regex=r"^level_"))

    # What changed

    def changes(self) -> tuple[list[dict[str, Any]], list[dict[str, Any]], int]:
        """Return the changes to clusters, those to the best-linked nodes, and how many more of either there are."""
        table = self.run.files["changes.csv"]
        of_nodes = table["change"].isin(["moved", "arrived", "left"])
        clusters, nodes = table[~of_nodes].head(MAX_CHANGES), table[of_nodes]
        degree = np.append(self.run.degree, 0)[self.run.nodes_in(nodes)]
        nodes = nodes.iloc[np.argsort(-degree, kind="stable")].groupby("change").head(MAX_CHANGES // 2)
        return clusters.to_dict("records"), self._node_changes(nodes), len(table) - len(clusters) - len(nodes)

    def _node_changes(self, rows: pd.DataFrame) -> list[dict[str, Any]]:
        return rows.assign(node=self.run.nodes_in(rows)).to_dict("records")

    def _changes_sentence(self) -> str:
        if (table := self.run.files.get("changes.csv")) is None:
            return ""
        counts = table["change"].value_counts()
        nouns = dict.fromkeys(["moved", "arrived", "left"], "node")
        nouns |= dict.fromkeys(["split", "appeared", "vanished"], "cluster")
        parts = [f"{words.count(counts[change], noun)} {change}" for change, noun in nouns.items() if change in counts]
        parts += [f"{words.count(counts['merged'], 'cluster')} formed by merging"] if "merged" in counts else []
        return f"Since the earlier run, {words.series(parts) or 'nothing has changed'}."


def _titles(codes: np.ndarray, described: pd.DataFrame) -> list[str]:
    titles = np.full(codes.max() + 1, "", object)
    # Beside a cluster's own number, a list of numbered members would be hard to read.
    title, members = described["title"], described["central_members"]
    first = members.str.extract(r"^(\d+)(?:;|$)", expand=False)
    numbered = title.str.extract(r"^(\d+)(?:, \d+)*$", expand=False) == first
    titles[described["cluster"]] = title.str.slice(0, 200).mask(numbered, AROUND + first)
    return titles.tolist()
