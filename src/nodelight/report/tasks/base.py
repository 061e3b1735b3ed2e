"""The base of each task's part of the page. It is also the page of a task that has no view of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd
from torch import Tensor

from nodelight.report import words
from nodelight.report.colours import QUIET_RAMP
from nodelight.report.context import Context
from nodelight.report.groupings import Grouping, categories, ranges
from nodelight.report.key_nodes import KeyNodes, key_nodes
from nodelight.report.payload import Field

MAX_ROWS = 50
"""The length of a list of nodes to look at."""
Tone = Literal["good", "fair", "poor", "plain"]


class Verdict(NamedTuple):
    """A short answer to one of the reader's questions, and the reasons for it."""

    lead: str
    reasons: str
    tone: Tone = "plain"


class Measure(NamedTuple):
    """A score in a comparison, with its meaning in plain words."""

    title: str
    meaning: str
    write: Callable[[float], str] = words.score
    higher_is_better: bool = True


class Approach(NamedTuple):
    """A row of a comparison, with its scores by key. The name reads well in the middle of a sentence."""

    name: str
    how: str
    scores: dict[str, float]


@dataclass
class Comparison:
    """The run beside simple alternatives.

    Args:
        measures: By key. The first that all approaches have decides the verdict.
        approaches: The run comes first.
        margin: Differences in the deciding measure up to this count as a tie.
    """

    measures: dict[str, Measure]
    approaches: list[Approach]
    margin: float = 0.01

    def __post_init__(self) -> None:
        self.measures = {
            key: measure
            for key, measure in self.measures.items()
            if all(np.isfinite(each.scores.get(key, np.nan)) for each in self.approaches)
        }

    def __bool__(self) -> bool:
        return len(self.approaches) > 1 and bool(self.measures)

    def best(self, key: str, among: slice = slice(None)) -> Approach:
        """Return the approach that does best by one measure."""
        choose = max if self.measures[key].higher_is_better else min
        return choose(self.approaches[among], key=lambda each: each.scores[key])

    def verdict(self) -> Verdict:
        """Compare the run with the best of the alternatives."""
        key, measure = next(iter(self.measures.items()))
        own, rival = self.approaches[0], self.best(key, slice(1, None))
        lead = (own.scores[key] - rival.scores[key]) * (1 if measure.higher_is_better else -1)
        reasons = (
            f"{own.name} scores {measure.write(own.scores[key])}, against {measure.write(rival.scores[key])} for "
            f"{rival.name} ({rival.how}). The score is {measure.meaning}."
        )
        if abs(lead) <= self.margin:
            return Verdict("A simple alternative does about as well.", reasons)
        if lead < 0:
            return Verdict("A simple alternative does better.", reasons, "poor")
        return Verdict("It beats the simple alternatives.", reasons, "good")


class TaskView:
    """Computes the texts, tables and colourings of a run's page.

    Args:
        run: The finished run.
    """

    template: ClassVar[str] = "page.html"

    def __init__(self, run: Context) -> None:
        self.run = run

    # The answer

    @property
    def title(self) -> str:
        return self.run.task.headline(self.run.table)

    @property
    def terminal_title(self) -> str:
        return self.title

    @property
    def warnings(self) -> list[str]:
        """What the run warned of."""
        notes = (
            note.removeprefix("Warning: ") for note in self.run.outputs.info["notes"] if note.startswith("Warning")
        )
        return [note[:1].upper() + note[1:] for note in notes]

    def found(self) -> Verdict:
        """Return what the run found."""
        return Verdict("An answer for each node.", "It is in the predictions, and on the node's card in the report.")

    def trust(self) -> Verdict:
        """Return whether to trust it."""
        metrics, titles = self.run.metrics, self.run.task.headline_scores
        scores = [f"{title} {words.score(metrics[key])}" for key, title in titles.items() if key in metrics]
        if scores:
            return Verdict("Judge it by its scores.", f"They are: {words.series(scores)}.")
        return Verdict("It was not tested.", "This run had no known answers to be scored against.")

    @cached_property
    def comparison(self) -> Comparison:
        return Comparison({}, [])

    def against_alternatives(self) -> Verdict:
        """Return how it compares with simple alternatives."""
        if self.comparison:
            return self.comparison.verdict()
        return Verdict("No comparison was possible.", "There was nothing to score a simple alternative against.")

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        """The three answers, by question. The comparison never reads as the opposite of the verdict on trust."""
        trust, comparison = self.trust(), self.against_alternatives()
        if trust.tone == "poor" and comparison.tone == "good":
            comparison = Verdict("The simple alternatives do no better.", comparison.reasons)
        elif trust.tone == "good" and comparison.tone == "poor":
            comparison = comparison._replace(tone="fair")
        return {"What was found": self.found(), "Can it be trusted?": trust, "How does it compare?": comparison}

    @cached_property
    def has_structure(self) -> bool | None:
        """Whether the graph has groups beyond chance. None if that was not tested."""
        return None

    def key_nodes(self) -> KeyNodes:
        """Return the central nodes and the bridging ones."""
        return key_nodes(self.run, has_groups=self.has_structure is not False)

    # The map and the cards

    @property
    def embedding(self) -> Tensor | None:
        """The embedding that lays out the map. A supervised one would only repeat the predictions, so it is None."""
        return None if self.run.task.supervised else self.run.prediction.embedding

    @property
    def gathered(self) -> np.ndarray | None:
        """The groups whose members the map draws together, if there are any."""
        return None

    @cached_property
    def groupings(self) -> list[Grouping]:
        """The ways to colour the map. It opens with the first."""
        return self.plain_groupings()

    def plain_groupings(self, with_labels: bool = True) -> list[Grouping]:
        """Return the groupings that need no answer: by given label, by kind of node, and by number of neighbours."""
        run, classes, found = self.run, self.run.dataset.classes, []
        if with_labels and classes is not None:
            found.append(
                Grouping("given", f"Given {run.target}", classes.numpy(), run.dataset.class_names, "Not given")
            )
        if "type" in run.table:
            found.append(categories("type", "Kind of node", run.table["type"]))
        return [*found, ranges("degree", "Number of neighbours", run.degree, ramp=QUIET_RAMP)]

    def fields(self) -> dict[str, Field]:
        """Return the lines of the answer on a node's card, by title."""
        return self.other_fields()

    def other_fields(self, *shown: str) -> dict[str, Field]:
        """Return a line for each column of the predictions, other than those that are shown already."""
        table = self.run.table.drop(columns=["id", "name", "type", *shown], errors="ignore")
        return {
            name.replace("_", " ").capitalize(): Field.of(
                cells, words.number if pd.api.types.is_float_dtype(cells) else str
            )
            for name, cells in table.iloc[:, :20].items()
        }

    def suggestions(self, position: np.ndarray) -> dict[str, Any]:
        """Return the ``best`` links of the graph, and the ``own`` links of the nodes that were ``asked`` for theirs.

        A link is the ``position`` of each end on the page, a chance and a reason.
        """
        return {"best": [], "own": [], "asked": []}


def shares(values: Any) -> Field:
    """Return numbers between 0 and 1 as percentages."""
    return Field.of(np.asarray(values, float).round(4), words.percent)


def confidence_ranges(confidence: np.ndarray) -> Grouping:
    """Group the nodes by how sure their answers are."""
    return ranges("confidence", "Confidence", confidence, words.percent, [0.5, 0.7, 0.9])
