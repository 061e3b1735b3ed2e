"""The page for a ranking by likeness to the known members of one class."""

from functools import cached_property

import numpy as np

from nodelight.report import words
from nodelight.report.groupings import Grouping, ranges
from nodelight.report.payload import Field
from nodelight.report.tasks.base import MAX_ROWS, Approach, Comparison, Measure, Verdict, shares
from nodelight.report.tasks.supervised import SupervisedView

MIN_TESTED = 3
GOOD_AUC, FAIR_AUC = 0.85, 0.7
MEASURES = {"auc": Measure("Ranking score", "how often a hidden member ranks above a node with no label (AUC)")}


class PositivesView(SupervisedView):
    """The nodes that are most like the known members."""

    template = "positives.html"

    @cached_property
    def likeness(self) -> np.ndarray:
        return self.run.table["confidence"].to_numpy()

    def found(self) -> Verdict:
        name = words.quoted(self.run.dataset.class_names[0])
        alike = int((self.likeness[self.unknown] > 0.5).sum())
        return Verdict(
            f"A ranking of {words.count(len(self.unknown), 'node')} by their likeness to those labelled {name}.",
            f"No other label was given. {words.count(alike, 'node is', 'nodes are')} at least as alike as a typical "
            "known member, whose likeness is 50%.",
        )

    def trust(self) -> Verdict:
        if self.part is None:
            return self.untested()
        auc = self.scores()["auc"]
        reasons = (
            f"It was not told of {words.count(len(self.tested), 'known member')}. On average it ranked them above "
            f"{words.percent(auc)} of the nodes with no label, some of which will be members too."
        )
        if len(self.tested) < MIN_TESTED:
            return Verdict("Too few members were hidden to tell.", reasons, "fair")
        # The AUC of a random order has a variance of about 1 / 12 for each hidden member.
        if auc < max(FAIR_AUC, 0.5 + 2 * (12 * len(self.tested)) ** -0.5):
            return Verdict("No: it is not clearly better than a random order.", reasons, "poor")
        if auc >= GOOD_AUC:
            return Verdict("Yes: hidden members come near the top.", reasons, "good")
        return Verdict("In part: hidden members come early more often than not.", reasons, "fair")

    @cached_property
    def comparison(self) -> Comparison:
        approaches = [
            Approach(self.run.method, "this run", self.scores()),
            Approach("a blind guess", "a random order", self.scores("baseline_random_")),
        ]
        return Comparison(MEASURES, approaches)

    @cached_property
    def groupings(self) -> list[Grouping]:
        return [ranges("likeness", "Likeness", self.likeness, words.percent, [0.1, 0.25, 0.5]), *self.plain_groupings()]

    def fields(self) -> dict[str, Field]:
        return {"Likeness": shares(self.likeness)} | self.use()

    def most_alike(self) -> np.ndarray:
        """Return the first of the nodes that were given no label."""
        return self.unknown[np.argsort(-self.likeness[self.unknown], kind="stable")[:MAX_ROWS]]
