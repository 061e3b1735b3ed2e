"""The page for missing links."""

from functools import cached_property
from typing import Any

import numpy as np

from nodelight.graph.links.pairs import LinkGraph
from nodelight.report import words
from nodelight.report.context import Context
from nodelight.report.groupings import Grouping, ranges
from nodelight.report.payload import Field
from nodelight.report.tasks.base import Approach, Comparison, Measure, TaskView, Verdict
from nodelight.tasks.link_scores import index_list
from nodelight.tasks.links.task import ScoredLinks

MAX_LISTED = 100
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


def link_comparison(run: Context) -> Comparison:
    """Return the run beside the classic rules for links. It is empty unless edges were held out."""

    def scores(group: str) -> dict[str, float]:
        return {name: run.metrics[key] for name in MEASURES if (key := f"{group}/{name}") in run.metrics}

    rivals = [Approach(*RULES[rule], scores(rule)) for rule in RULES if scores(rule)]
    shared = {
        name: measure
        for name, measure in MEASURES.items()
        if all(scores(rule).keys() >= {name} for rule in RULES if scores(rule))
    }
    return Comparison(shared or MEASURES, [Approach(run.method, "this run", scores("link")), *rivals])


class LinksView(TaskView):
    """The suggested links, with their reasons."""

    template = "links.html"

    @cached_property
    def links(self) -> list[tuple[int, int, float, str]]:
        """The rows of ``links.csv``: both nodes, the chance and the reason."""
        table = self.run.files["links.csv"]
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

    def trust(self) -> Verdict:
        forecast, share = self.run.prediction.details.get("forecast"), self.run.metrics.get("link/precision_100")
        if share is not None:
            reasons = (
                f"As a test, some real edges were hidden from it, and they made up {words.percent(share)} of its first "
                "100 suggestions. The list below leaves those out, as you have them already."
            )
        elif forecast and forecast["count"]:
            share = forecast["expected"] / forecast["count"]
            number = (
                f"{forecast['low']} to {forecast['high']}" if "low" in forecast else f"about {forecast['expected']:.0f}"
            )
            reasons = (
                f"It expects {number} of its first {forecast['count']:,} suggestions to be "
                f"real, {forecast['assumption']}. That is its own forecast: no edges were held out to test it."
            )
        else:
            return super().trust()
        if share >= 0.6:
            return Verdict("Yes: its first suggestions mostly hold.", reasons, "good")
        if share >= 0.05:
            return Verdict("As leads to check, not as facts.", reasons, "fair")
        return Verdict("No: few suggestions will hold.", reasons, "poor")

    @cached_property
    def comparison(self) -> Comparison:
        return link_comparison(self.run)

    def against_alternatives(self) -> Verdict:
        if self.comparison:
            return self.comparison.verdict()
        assert isinstance(self.run.prediction, ScoredLinks)
        graph, first = self.run.prediction.scorer.links, np.array([link[:2] for link in self.listed], np.int64)
        if not len(first) or not isinstance(graph, LinkGraph):
            return super().against_alternatives()
        rule, doing = "adamic_adar", "Counting shared neighbours (Adamic-Adar)"
        if graph.kind is not None:
            rule, doing = "item_to_item", "Picking items like those that a user has"
        shared = np.isin(graph.key(*first.T), index_list(graph, rule, len(first))).sum()
        return Verdict(
            "It was not tested against simple rules.",
            f"{doing} would suggest {shared or 'none'} of the same first "
            f"{len(first)}. Only a run that hides some edges from both (link_holdout) can tell which list is better.",
        )

    @cached_property
    def groupings(self) -> list[Grouping]:
        counts = self.run.table["suggestions"].to_numpy(float)
        suggested = ranges("suggestions", "Suggested links", np.where(counts > 0, counts, np.nan))
        suggested.blank = "None"
        return [*self.plain_groupings(), suggested]

    def fields(self) -> dict[str, Field]:
        return self.other_fields("degree", "suggestions")

    def suggestions(self, position: np.ndarray) -> list[list[Any]]:
        return [
            [position[source], position[target], words.percent(chance), words.shorten(reason, 400)]
            for source, target, chance, reason in self.links
        ]
