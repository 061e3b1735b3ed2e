"""The page for communities."""

from functools import cached_property

import numpy as np
import pandas as pd
import torch

from nodelight.graph.partition import weight_inside
from nodelight.report import words
from nodelight.report.groupings import Grouping
from nodelight.report.payload import Field
from nodelight.report.tasks.base import Comparison, TaskView, Verdict, confidence_ranges, shares
from nodelight.report.tasks.cluster_baselines import ClusterBaselines
from nodelight.report.tasks.cluster_changes import Changes
from nodelight.report.tasks.cluster_tables import Branch, ClusterRow, cluster_rows, hierarchy, titles_of, told_apart
from nodelight.tasks.clustering import Communities

HIGH_CONFIDENCE, MIN_MODULARITY, MAX_GROUPS = 0.7, 0.05, 5
ROLES = {
    "core": "Core: well inside its cluster",
    "boundary": "Boundary: it has ties to other clusters, or its place is unsure",
    "isolated": "Isolated: it has no edge",
}


class ClusteringView(TaskView):
    """The clusters, their hierarchy, and what changed since an earlier run."""

    template = "clustering.html"

    @cached_property
    def clusters(self) -> Grouping:
        codes = self.run.table["cluster"].to_numpy()
        titles = titles_of(self.run.files["clusters.csv"], codes.max() + 1)
        return Grouping("cluster", "Cluster", codes, titles, "Not placed", numbered=True, on_card=True)

    @cached_property
    def changes(self) -> Changes | None:
        prediction = self.run.prediction
        return (
            Changes(self.run, prediction.before) if isinstance(prediction, Communities) and prediction.before else None
        )

    @cached_property
    def weights(self) -> tuple[np.ndarray, np.ndarray]:
        """For each node, the weight of its edges into its own cluster, and that of all its edges."""
        adj, codes = self.run.dataset.graph.adj, torch.tensor(self.clusters.codes, device="cpu")
        return weight_inside(adj, codes).double().numpy(), adj.row_sums().double().numpy()

    @cached_property
    def rows(self) -> list[ClusterRow]:
        return cluster_rows(self.run, self.clusters, self.weights)

    @cached_property
    def levels(self) -> list[Grouping]:
        """The hierarchy from its coarsest level, if it has more than one. One of the levels is ``clusters``."""
        described = self.run.files.get("levels.csv")
        levels: list[Grouping] = []
        for depth, rows in [] if described is None else described.groupby("level"):
            codes = self.run.table[f"level_{depth}"].to_numpy()
            # A method may number the clusters' own level differently.
            if np.array_equal(pd.factorize(codes)[0], pd.factorize(self.clusters.codes)[0]):
                levels.append(self.clusters)
                continue
            titles = titles_of(told_apart(rows, levels[-1].titles if levels else []), codes.max() + 1)
            levels.append(Grouping(f"level_{depth}", f"Level {depth}", codes, titles, "Not placed", on_card=True))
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
    def terminal_title(self) -> str:
        """A terminal has no table of the clusters, so their sizes go here."""
        return self.run.task.headline(self.run.table)

    @property
    def warnings(self) -> list[str]:
        return [warning for warning in super().warnings if not warning.startswith("No structure")]

    def found(self) -> Verdict:
        clusters = self.clusters
        sizes, unplaced = clusters.sizes[clusters.order], int((clusters.codes < 0).sum())
        if self.has_structure is False or not len(sizes):
            listed = f"The {len(sizes):,} clusters below are only the best split on offer." if len(sizes) > 1 else ""
            source = "edges" if self.run.degree.any() else "columns"
            return Verdict(
                "No real groups.", words.sentences(f"The {source} do not divide the nodes into groups.", listed)
            )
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
                self._overlap_sentence(),
                self.changes.sentence() if self.changes else "",
            ),
        )

    def trust(self) -> Verdict:
        if not self.run.degree.any():
            return self._trust_of_a_table()
        if self.has_structure is False:
            reasons = "A copy of this graph with its edges shuffled clusters about as well, so any split is chance."
            return Verdict("No: there is no structure.", reasons, "poor")
        sizes, codes, (kept, total) = self.clusters.sizes, self.clusters.codes, self.weights
        inside = min(1, kept.sum() / max(total.sum(), 1e-300))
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

    def _trust_of_a_table(self) -> Verdict:
        if self.has_structure is False:
            return Verdict("No: there is no structure.", "The rows form one cloud, so any split is chance.", "poor")
        sure = (self.run.table["confidence"] >= HIGH_CONFIDENCE).mean()
        reasons = f"{words.percent(sure)} of the rows are placed with a confidence of {HIGH_CONFIDENCE:.0%} or more."
        if sure < 0.8:
            return Verdict("In outline, but not row by row.", reasons, "fair")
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
        if self.baselines.is_skipped:
            reasons = "On a graph of this size, Leiden and k-means are run beside it only for the report."
            return Verdict("It was not compared.", reasons)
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
        self.clusters.notes = {row.code: row.note(self.run.dataset.source.weighted) for row in self.rows}
        own = [
            *dict.fromkeys([self.clusters, *self.levels]),
            confidence_ranges(self.run.table["confidence"].to_numpy()),
        ]
        if self.changes:
            self.clusters.kept_colours = self.changes.colours(len(self.clusters.titles))
            own += [self.changes.kinds, self.changes.earlier]
        *given, by_degree = self.plain_groupings()
        # With no structure the map opens coloured by degree, since coloured clusters would suggest that there is some.
        return [by_degree, *own, *given] if self.has_structure is False else [*own, *given, by_degree]

    def fields(self) -> dict[str, Field]:
        table = self.run.table
        fields = {"Confidence": shares(table["confidence"])}
        if "stability" in table:
            fields["Stays in repeats"] = shares(table["stability"])
        fields["Role"] = Field.of(table["role"], lambda role: ROLES.get(role, role))
        if (memberships := self.run.files.get("memberships.csv")) is not None:
            fields["Also in"] = Field.of(self._other_groups(memberships))
        return fields | self.other_fields("cluster", "confidence", "stability", "role", *table.filter(regex=r"^level_"))

    def _other_groups(self, memberships: pd.DataFrame) -> np.ndarray:
        """For each node, its strongest communities besides its own cluster, in words."""
        rows = memberships.assign(node=self.run.nodes_in(memberships))
        rows = rows[rows["cluster"] != self.clusters.codes[rows["node"]]].groupby("node").head(MAX_GROUPS)
        titles = np.array([title[:40] for title in self.clusters.titles], object)[rows["cluster"]]
        named = ("Cluster " + rows["cluster"].astype("str") + ": " + titles + "; ").groupby(rows["node"]).sum()
        groups = np.full(len(self.run.table), "", object)
        groups[named.index] = named.str.removesuffix("; ")
        return groups

    def _overlap_sentence(self) -> str:
        if (table := self.run.files.get("memberships.csv")) is None:
            return ""
        several = int((np.bincount(self.run.nodes_in(table)) > 1).sum())
        return f"{words.count(several, 'node is', 'nodes are')} in more than one group."
