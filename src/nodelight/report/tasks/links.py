"""The page for missing links."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nodelight.graph.links.pairs import LinkGraph
from nodelight.report import words
from nodelight.report.groupings import Grouping, ranges
from nodelight.report.payload import Field
from nodelight.report.tasks.base import Approach, Comparison, Measure, TaskView, Verdict
from nodelight.report.tasks.link_test import LinkTest, link_test
from nodelight.runs.links import suggestions_of
from nodelight.tasks.link_scores import index_list
from nodelight.tasks.links.task import ScoredLinks

MAX_LISTED, ON_A_CARD, MAX_CARDS, BLOCK_NODES = 100, 5, 15_000, 1_000
MIN_HIDDEN = 30
"""Fewer hidden links than this are too few to judge a list by."""
RULES = {
    "common_neighbours": ("common neighbours", "pairs that share the most neighbours"),
    "adamic_adar": ("Adamic-Adar", "shared neighbours, where well-linked ones count less"),
    "resource_allocation": ("resource allocation", "shared neighbours, where well-linked ones count much less"),
    "item_to_item": ("item-to-item", "items like those that a user has"),
    "popularity": ("popularity", "the nodes with the most links of that kind"),
    "recent_pairs": ("recent pairs", "the pairs that had the most rows lately"),
    "preferential_attachment": ("preferential attachment", "pairs of the best-linked nodes"),
}
MEASURES = {
    "precision_100": Measure(
        "Top 100 right", "the share of the first 100 suggestions that are hidden edges", words.percent
    ),
    "hits_100": Measure(
        "Hidden edges found",
        "the share of hidden edges that rank above all but 100 of as many random pairs (Hits@100)",
        words.percent,
    ),
    "hits_10": Measure(
        "In the first ten", "how often a hidden link's end is among the first ten (Hits@10)", words.percent
    ),
    "auc": Measure("Ranking", "how often a hidden edge ranks above a random pair (AUC)", words.percent),
}


def link_comparison(method: str, metrics: dict[str, float]) -> Comparison:
    """Return the run beside the classic rules for links. It is empty unless edges were held out."""

    def scores(group: str) -> dict[str, float]:
        return {name: metrics[key] for name in MEASURES if (key := f"{group}/{name}") in metrics}

    rivals = [Approach(*RULES[rule], scores(rule)) for rule in RULES if scores(rule)]
    shared = {
        name: measure
        for name, measure in MEASURES.items()
        if all(scores(rule).keys() >= {name} for rule in RULES if scores(rule))
    }
    return Comparison(shared or MEASURES, [Approach(method, "this run", scores("link")), *rivals])


class LinksView(TaskView):
    """The suggested links, with their reasons."""

    template = "links.html"

    @cached_property
    def links(self) -> list[tuple[int, int, float, str]]:
        """The rows of ``links.csv``: both nodes, the chance and the reason."""
        return self._rows(self.run.files["links.csv"])

    def _rows(self, table: pd.DataFrame) -> list[tuple[int, int, float, str]]:
        source, target = (self.run.nodes_in(table, end, f"{end}_type").tolist() for end in ("source", "target"))
        reasons = table["relation"] + ": " + table["reason"] if "relation" in table else table["reason"]
        return list(zip(source, target, table["score"], reasons))

    @property
    def listed(self) -> list[tuple[int, int, float, str]]:
        return self.links[:MAX_LISTED]

    @property
    def score_name(self) -> str:
        """A decoder's score is no chance, since it was trained on as many edges as non-edges."""
        return "score" if "decoder" in self.run.prediction.details else "chance"

    @property
    def title(self) -> str:
        return f"{words.count(len(self.links), 'suggested link')} among {len(self.run.table):,} nodes"

    def found(self) -> Verdict:
        if not self.links:
            return Verdict("Nothing to suggest.", "No pair of nodes is left that could be linked.")
        source, target, chance, _ = self.links[0]
        first, second = (words.quoted(self.run.names[node]) for node in (source, target))
        return Verdict(
            "Pairs that are not linked, but may well be.",
            f"The likeliest is {first} and {second}, with a {self.score_name} of {words.percent(chance)}. Each "
            "suggestion comes with its reason.",
        )

    @cached_property
    def test(self) -> LinkTest | None:
        return link_test(self.run)

    def trust(self) -> Verdict:
        forecast = self.run.prediction.details.get("forecast") or {"count": 0}
        if self.test:
            share, hidden = self.test.metrics["link/precision_100"], self.test.num_hidden
            reasons = (
                f"As a test, {words.count(hidden, 'real link was', 'real links were')} hidden from "
                f"{'a second fit' if self.test.is_second_fit else 'it'}, and they made up {words.percent(share)} of "
                "its first 100 suggestions. "
                + ("The list itself is from all the links." if self.test.is_second_fit else "The list leaves them out.")
            )
            if hidden < MIN_HIDDEN:
                return Verdict("Too few links could be hidden to tell.", reasons, "fair")
        elif earlier := forecast.get("earlier"):
            share = earlier[0] / 100
            reasons = (
                f"As a test, it was fitted to the log as it stood earlier. Of its first 100 suggestions, {earlier[0]} "
                "then came true" + (f", and {earlier[1]} in the period before." if earlier[1:] else ".")
            )
        elif forecast["count"]:
            reasons = (
                f"It expects about {forecast['expected']:.0f} of its first {forecast['count']:,} suggestions to be "
                f"real, {forecast['assumption']}. That is its own forecast, which --data.link_holdout would test."
            )
            return Verdict("It was not tested.", reasons)
        else:
            return Verdict("It was not tested.", "No links were hidden from it. --data.link_holdout would test it.")
        if share >= 0.6:
            return Verdict("Yes: its first suggestions mostly hold.", reasons, "good")
        if share >= 0.05:
            return Verdict("As leads to check, not as facts.", reasons, "fair")
        return Verdict("No: few suggestions will hold.", reasons, "poor")

    @cached_property
    def comparison(self) -> Comparison:
        return link_comparison(self.run.method, self.test.metrics if self.test else {})

    def against_alternatives(self) -> Verdict:
        if self.comparison and self.test:
            verdict = self.comparison.verdict()
            return verdict if self.test.num_hidden >= MIN_HIDDEN else Verdict("Too few to compare by.", verdict.reasons)
        assert isinstance(self.run.prediction, ScoredLinks)
        graph, first = self.run.prediction.scorer.links, np.array([link[:2] for link in self.listed], np.int64)
        if not len(first) or not isinstance(graph, LinkGraph) or not self.run.has_page:
            return Verdict("It was not tested against simple rules.", "--data.link_holdout would test both.")
        rule, doing = "adamic_adar", "Counting shared neighbours (Adamic-Adar)"
        if graph.kind is not None:
            rule, doing = "item_to_item", "Picking items like those that a user has"
        shared = np.isin(graph.key(*first.T), index_list(graph, rule, len(first))).sum()
        return Verdict(
            "It was not tested against simple rules.",
            f"{doing} would suggest {shared or 'none'} of the same first "
            f"{len(first)}. Only --data.link_holdout, which hides some edges from both, can tell which is better.",
        )

    @cached_property
    def groupings(self) -> list[Grouping]:
        counts = self.run.table["suggestions"].to_numpy(float)
        suggested = ranges("suggestions", "Suggested links", np.where(counts > 0, counts, np.nan))
        suggested.blank = "None"
        return [*self.plain_groupings(), suggested]

    def fields(self) -> dict[str, Field]:
        return self.other_fields("degree", "suggestions")

    def suggestions(self, position: np.ndarray) -> dict[str, Any]:
        def on_page(rows: list[tuple[int, int, float, str]]) -> list[list[Any]]:
            return [
                [int(position[source]), int(position[target]), words.percent(chance), words.shorten(reason, 400)]
                for source, target, chance, reason in rows
            ]

        nodes = np.flatnonzero(position >= 0)
        nodes = np.sort(nodes[np.argsort(-self.run.degree[nodes], kind="stable")[:MAX_CARDS]])
        own = [row for row in on_page(self._own_links(nodes)) if row[1] >= 0]
        return {"best": on_page(self.links), "own": own, "asked": position[nodes]}

    @property
    def cards_with_links(self) -> int:
        return min(MAX_CARDS, len(self.run.table))

    def _own_links(self, nodes: np.ndarray) -> list[tuple[int, int, float, str]]:
        """Return the best few links of each of these nodes, with that node first."""
        assert isinstance(self.run.prediction, ScoredLinks)
        scorer, rows = self.run.prediction.scorer, []
        suggestions, kind = suggestions_of(self.run.outputs, scorer), scorer.links.kind
        for group in [nodes] if kind is None else [nodes[kind[nodes] == each] for each in np.unique(kind[nodes])]:
            for block in np.array_split(group, -(-len(group) // BLOCK_NODES)):
                asked = set(block.tolist())
                for source, target, score, why in self._rows(suggestions.best_for(block, ON_A_CARD)):
                    rows.append((source, target, score, why) if source in asked else (target, source, score, why))
        return rows
