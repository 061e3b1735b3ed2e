"""The page for labels."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.metrics import f1_score

from nodelight.report import words
from nodelight.report.groupings import Grouping
from nodelight.report.payload import Field
from nodelight.report.tasks.base import MAX_ROWS, Approach, Comparison, Measure, Verdict, confidence_ranges, shares
from nodelight.report.tasks.supervised import FEW_TESTED, SupervisedView

MAX_CLASSES, MAX_IN_MATRIX, MAX_CONFUSIONS = 200, 16, 10
HIGH_CONFIDENCE = 0.9
IMBALANCED_SHARE = 0.8
"""If the commonest class has this share of the tested nodes, the run is judged by macro-F1 and not by accuracy."""
MIN_CONFIDENCE_TO_DOUBT = 0.8
"""A tested node's label is listed as doubtful if a prediction this confident contradicts it."""
MEASURES = {
    "acc": Measure("Accuracy", "the share of tested nodes that get the right label", words.percent),
    "f1": Measure("Balanced score", "how well it does on the average label, however rare, from 0 to 1 (macro-F1)"),
}


class ClassRow(NamedTuple):
    """A label: how many nodes were given it, were filled in with it, were tested on it, and then got it right."""

    code: int
    given: int
    filled: int
    tested: int
    right: int


class ClassificationView(SupervisedView):
    """The labels, the mistakes, the answers to check, and the given labels that look wrong."""

    template = "classification.html"

    @cached_property
    def chances(self) -> np.ndarray:
        assert self.run.prediction.probabilities is not None
        return self.run.prediction.probabilities.float().numpy()

    @cached_property
    def predicted(self) -> np.ndarray:
        """Each node's likeliest class."""
        return self.chances.argmax(1)

    @cached_property
    def given(self) -> np.ndarray:
        """Each node's given class, or -1. It is -1 for all if nodes may have several."""
        dataset = self.run.dataset
        return (
            np.full(len(self.chances), -1) if dataset.multilabel or dataset.classes is None else dataset.classes.numpy()
        )

    @cached_property
    def confidence(self) -> np.ndarray:
        return self.run.table["confidence"].to_numpy()

    # The answer

    @property
    def title(self) -> str:
        if 0 < len(self.unknown) < len(self.chances):
            return f"{words.count(len(self.unknown), 'missing label')} filled in"
        return super().title

    def found(self) -> Verdict:
        run, unknown, names = self.run, self.unknown, self.run.dataset.class_names
        suspects = len(run.files.get("suspects.csv", ()))
        choice = f"{'Any' if run.dataset.multilabel else 'One'} of {words.count(len(names), 'label')}"
        if run.target != "label":
            choice += f" ({words.quoted(run.target)})"
        answer = "answer for those" if len(unknown) else "answer"
        counts = np.bincount(self.predicted[unknown] if len(unknown) else self.predicted[self.asked])
        return Verdict(
            f"{choice} for each node.",
            words.sentences(
                f"{len(unknown):,} of the {self.asked.sum():,} nodes had none."
                if len(unknown)
                else "Every node had one already, so this run tests how well they can be predicted.",
                f"The commonest {answer} is {words.quoted(names[counts.argmax()])} "
                f"({words.percent(counts.max() / counts.sum())}).",
                f"{words.count(suspects, 'given label looks', 'given labels look')} wrong." if suspects else "",
            ),
        )

    def trust(self) -> Verdict:
        if self.part is None:
            return self.untested()
        scores, tested = self.scores(), self.tested
        if self.run.dataset.multilabel:
            quality = scores["micro_f1"]
            reasons = (
                f"It scores {words.score(quality)} on {self.tested_nodes}. That score (micro-F1) is 1 if it gives "
                "every true label and no other."
            )
        else:
            right, sure = self.predicted[tested] == self.given[tested], self.confidence[tested] >= HIGH_CONFIDENCE
            # Accuracy alone would praise a model that never finds the rare class.
            commonest = np.bincount(self.given[tested]).max() / len(tested)
            quality = scores["f1" if commonest >= IMBALANCED_SHARE else "acc"]
            if right.mean() <= commonest + 0.01 and scores.get("auc", 0) < 0.7:
                quality = 0
            reasons = words.sentences(
                f"It was right for {words.percent(scores['acc'])} of {self.tested_nodes}.",
                f"Where it was at least {HIGH_CONFIDENCE:.0%} sure ({words.percent(sure.mean())} of them), "
                f"it was right for {words.percent(right[sure].mean())}."
                if sure.sum() >= 10
                else "",
                self._rare_class_sentence() if commonest >= IMBALANCED_SHARE else "",
            )
        if len(tested) < FEW_TESTED:
            return Verdict("Too few nodes were tested to tell.", reasons, "fair")
        if quality >= 0.85:
            return Verdict("Yes: it is usually right.", reasons, "good")
        if quality >= 0.5:
            return Verdict("In part: check the unsure answers.", reasons, "fair")
        return Verdict("No: it is often wrong, or no better than a guess.", reasons, "poor")

    def _rare_class_sentence(self) -> str:
        given, predicted = self.given[self.tested], self.predicted[self.tested]
        rare = given != np.bincount(given).argmax()
        share = words.percent((given == predicted)[rare].mean()) if rare.any() else ""
        return share and f"One label covers most nodes; of the others, it found {share}."

    @cached_property
    def comparison(self) -> Comparison:
        approaches = [Approach(self.run.method, "this run", self.scores())]
        if columns := self.scores("baseline_columns_"):
            approaches.append(Approach("the columns alone", "the same models, without the edges", columns))
        if len(self.learned) and len(self.tested) and not self.run.dataset.multilabel:
            approaches.append(
                Approach("a vote of neighbours", "the commonest known label next to a node", self._vote())
            )
        if majority := self.scores("baseline_majority_"):
            approaches.append(Approach("a blind guess", "always the commonest label", majority))
        if self.run.dataset.multilabel:
            measure = Measure("Overall score", "1 for every true label and no other (micro-F1)")
            return Comparison({"micro_f1": measure, "f1": MEASURES["f1"]}, approaches)
        imbalanced = majority.get("acc", 0) >= IMBALANCED_SHARE
        return Comparison(dict(reversed(MEASURES.items())) if imbalanced else MEASURES, approaches)

    def _vote(self) -> dict[str, float]:
        labels, truth = self.given[self.learned], self.given[self.tested]
        shape = len(self.given), len(self.run.dataset.class_names)
        known = scipy.sparse.csr_array((np.ones(len(labels)), (self.learned, labels)), shape)
        votes = self.run.dataset.graph.adj.to_scipy()[self.tested] @ known
        guess = np.where(np.diff(votes.indptr) > 0, votes.argmax(1), np.bincount(labels).argmax())
        return {"acc": float((guess == truth).mean()), "f1": float(f1_score(truth, guess, average="macro"))}

    # The map and the cards

    @cached_property
    def groupings(self) -> list[Grouping]:
        run, names = self.run, self.run.dataset.class_names
        title = f"{'Likeliest' if run.dataset.multilabel else 'Predicted'} {run.target}"
        found = [Grouping("label", title, np.where(self.asked, self.predicted, -1), names, "Not asked", on_card=True)]
        if (self.given >= 0).any():
            found.append(
                Grouping(
                    "given", f"Given {run.target}", self.given, names, "Not given", colours_of="label", on_card=True
                )
            )
            if len(self.tested):
                outcome = np.full(len(self.given), -1)
                outcome[self.tested] = self.predicted[self.tested] != self.given[self.tested]
                found.append(
                    Grouping(
                        "outcome",
                        "Right or wrong",
                        outcome,
                        ["Right", "Wrong"],
                        "Not tested",
                        ramp=["#85b4f2", "#b3202c"],
                    )
                )
        return [*found, confidence_ranges(self.confidence), *self.plain_groupings(with_labels=False)]

    def fields(self) -> dict[str, Field]:
        table, names = self.run.table, self.run.dataset.class_names
        fields = {"Confidence": shares(self.confidence)}
        if self.run.dataset.multilabel:
            fields["All predicted"] = Field.of(table["label"], lambda labels: labels.replace(";", "; "))
        elif self.chances.shape[1] > 1:
            second, chance = self.runner_up
            both = np.where((chance >= 0.01) & self.asked, 101 * second + (100 * chance).round().astype(np.int64), -1)
            fields["Next likeliest"] = Field.of(
                both, lambda code: f"{names[code // 101]} ({code % 101}%)" if code >= 0 else ""
            )
        shown = "label", "given", "confidence", "split", *table.filter(regex="^p_")
        return fields | self.use() | self.other_fields(*shown)

    # The sections

    @cached_property
    def runner_up(self) -> tuple[np.ndarray, np.ndarray]:
        """Each node's second likeliest class, and its probability."""
        others = self.chances.copy()
        others[np.arange(len(others)), self.predicted] = 0
        return others.argmax(1), others.max(1)

    def classes(self) -> list[ClassRow]:
        """Return a row for each of the commonest labels."""
        count, tested = len(self.run.dataset.class_names), self.tested[self.given[self.tested] >= 0]
        y = self.run.dataset.graph.y
        if self.run.dataset.multilabel:
            flags = np.zeros_like(self.chances, bool) if y is None else y.numpy() > 0
            chosen, truth = self.chances > 0.5, flags[self.tested]
            columns = [each.sum(0) for each in (flags, chosen[self.unknown], truth, truth & chosen[self.tested])]
        else:
            right = tested[self.predicted[tested] == self.given[tested]]
            codes = self.given[self.given >= 0], self.predicted[self.unknown], self.given[tested], self.given[right]
            columns = [np.bincount(each, minlength=count) for each in codes]
        order = np.argsort(-columns[0] - columns[1], kind="stable")[:MAX_CLASSES]
        return [ClassRow(code, *(int(column[code]) for column in columns)) for code in order.tolist()]

    @cached_property
    def mistakes(self) -> np.ndarray:
        """The tested nodes with a wrong prediction, most confident first."""
        wrong = self.tested[(self.given[self.tested] >= 0) & (self.predicted[self.tested] != self.given[self.tested])]
        return wrong[np.argsort(-self.confidence[wrong], kind="stable")]

    def confusions(self) -> list[tuple[tuple[int, int], int]]:
        """Return the commonest pairs of a given class and a wrong prediction, with their counts."""
        pairs = pd.DataFrame({"given": self.given[self.mistakes], "predicted": self.predicted[self.mistakes]})
        return list(pairs.value_counts().head(MAX_CONFUSIONS).items())

    def matrix(self) -> pd.DataFrame | None:
        """Return the tested nodes' counts by given class and predicted class, if there are few enough classes."""
        given, predicted = self.given[self.tested], self.predicted[self.tested]
        codes = np.union1d(given, predicted)
        if len(codes) > MAX_IN_MATRIX:
            return None
        return pd.crosstab(given, predicted).reindex(index=codes, columns=codes, fill_value=0)

    def to_check(self) -> np.ndarray:
        """Return the least sure of the nodes that were given no label."""
        return self.unknown[np.argsort(self.confidence[self.unknown], kind="stable")[:MAX_ROWS]]

    def doubted(self) -> np.ndarray:
        """Return the given labels that look wrong. Without ``suspects.csv``, only tested nodes can be judged fairly."""
        suspects = self.suspects()
        return (
            self.mistakes[self.confidence[self.mistakes] >= MIN_CONFIDENCE_TO_DOUBT][:MAX_ROWS]
            if suspects is None
            else suspects
        )

    def given_text(self, node: int) -> str:
        """Return all the labels that a node was given."""
        y = self.run.dataset.graph.y
        assert y is not None
        return "; ".join(self.run.dataset.class_names[code] for code in np.flatnonzero(y[node].numpy() > 0))

    def neighbours_labels(self, node: int) -> list[tuple[int, int]]:
        """Return the commonest given classes among a node's neighbours, with their counts."""
        labels = self.given[self.run.outputs.adj[node : node + 1].col.numpy()]
        return list(pd.Series(labels[labels >= 0]).value_counts().head(2).items())
