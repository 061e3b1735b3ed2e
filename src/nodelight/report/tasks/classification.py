"""The page for labels."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.metrics import f1_score

from nodelight.report import words
from nodelight.report.groupings import Grouping, ranges
from nodelight.report.payload import Field
from nodelight.report.tasks.base import MAX_ROWS, Approach, Comparison, Measure, Verdict, confidence_ranges, shares
from nodelight.report.tasks.rare_class import RareClass
from nodelight.report.tasks.supervised import MIN_TESTED, SupervisedView
from nodelight.tasks.class_metrics import AveragePrecision

MAX_CLASSES, MAX_IN_MATRIX, MAX_CONFUSIONS, MAX_LIKELIEST = 200, 16, 50, 100
RIGHT, WRONG = "#85b4f2", "#b3202c"
HIGH_CONFIDENCE = 0.9
MIN_TO_JUDGE = 10
"""A class needs this many tested nodes to be judged by itself."""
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
    min_tested = MIN_TESTED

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

    @cached_property
    def rare(self) -> RareClass | None:
        """What the page is about instead of accuracy, if one label covers most nodes."""
        if self.run.dataset.multilabel:
            return None
        return RareClass.of(self.chances, self.given, self.asked, self.run.dataset.class_names)

    # The answer

    @property
    def title(self) -> str:
        if self.rare and len(self.unknown):
            flagged = self.rare.is_flagged[self.unknown].sum()
            return f"{flagged:,} of {words.count(len(self.unknown), 'unlabelled node')} flagged as {self.rare.name}"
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
        lead = f"{choice} for each node."
        commonest = (
            f"The commonest {answer} is {words.quoted(names[counts.argmax()])} "
            f"({words.percent(counts.max() / counts.sum())})."
        )
        if self.rare:
            lead, commonest = f"Each node's chance of being {self.rare.name}.", self.rare.how_rare(len(unknown) > 0)
        return Verdict(
            lead,
            words.sentences(
                f"{len(unknown):,} of the {self.asked.sum():,} nodes had no label."
                if len(unknown)
                else "Every node had a label already, so this run tests how well they can be predicted.",
                commonest,
                f"{words.count(suspects, 'given label looks', 'given labels look')} wrong." if suspects else "",
            ),
        )

    @property
    def too_few_tested(self) -> bool:
        return super().too_few_tested or bool(self.rare and self.rare.is_real[self.tested].sum() < MIN_TO_JUDGE)

    def trust(self) -> Verdict:
        if self.part is None:
            return self.untested()
        scores, tested, missed = self.scores(), self.tested, ""
        if self.rare:
            verdict = self.rare.trust(tested, self.tested_nodes)
            return Verdict("Too few were tested to tell.", verdict.reasons, "fair") if self.too_few_tested else verdict
        if self.run.dataset.multilabel:
            quality = scores["micro_f1"]
            reasons = (
                f"It scores {words.score(quality)} on {self.tested_nodes}. That score (micro-F1) is 1 if it gives "
                "every true label and no other."
            )
        else:
            right, sure = self.predicted[tested] == self.given[tested], self.confidence[tested] >= HIGH_CONFIDENCE
            commonest, missed = np.bincount(self.given[tested]).max() / len(tested), self._missed_class()
            quality = 0 if right.mean() <= commonest + 0.01 and scores.get("auc", 0) < 0.7 else scores["acc"]
            reasons = words.sentences(
                f"It was right for {words.percent(scores['acc'])} of {self.tested_nodes}.",
                missed,
                f"Where it was at least {HIGH_CONFIDENCE:.0%} sure ({words.percent(sure.mean())} of the nodes), "
                f"it was right for {words.percent(right[sure].mean())}."
                if sure.sum() >= 10
                else "",
            )
        if self.too_few_tested:
            return Verdict("Too few nodes were tested to tell.", reasons, "fair")
        if quality >= 0.85:
            if missed:
                return Verdict("For most labels, but not for all.", reasons, "fair")
            return Verdict("Yes: it is usually right.", reasons, "good")
        if quality >= 0.5:
            return Verdict("In part: check the unsure answers.", reasons, "fair")
        return Verdict("No: it is often wrong, or no better than a guess.", reasons, "poor")

    def _missed_class(self) -> str:
        """Return a sentence on the class that is found least often, if most of its tested nodes are missed."""
        given = self.given[self.tested]
        sizes, found = np.bincount(given), np.bincount(given, given == self.predicted[self.tested]).astype(int)
        recall = np.where(sizes >= MIN_TO_JUDGE, found / sizes.clip(1), 1)
        code = recall.argmin()
        name = words.quoted(self.run.dataset.class_names[code])
        return (
            f"But it found only {found[code]:,} of the {sizes[code]:,} that are {name}." if recall[code] < 0.5 else ""
        )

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
        if not self.rare:
            return Comparison(MEASURES, approaches)
        meaning = (
            f"how far to the top of its list the nodes that are {self.rare.name} come, up to 1 (average precision)"
        )
        ranking = {"ap": Measure("Ranking", meaning)} if self.chances.shape[1] == 2 else {}
        return Comparison(ranking | dict(reversed(MEASURES.items())), approaches)

    def _vote(self) -> dict[str, float]:
        labels, truth = self.given[self.learned], self.given[self.tested]
        shape = len(self.given), len(self.run.dataset.class_names)
        known = scipy.sparse.csr_array((np.ones(len(labels)), (self.learned, labels)), shape)
        votes = self.run.dataset.graph.adj.to_scipy()[self.tested] @ known
        guess = np.where(np.diff(votes.indptr) > 0, votes.argmax(1), np.bincount(labels).argmax())
        scores = {"acc": float((guess == truth).mean()), "f1": float(f1_score(truth, guess, average="macro"))}
        if self.rare and shape[1] == 2:
            scores["ap"] = AveragePrecision().score(truth, votes.toarray() / votes.sum(1).clip(1e-300)[:, None])
        return scores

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
                        ramp=[RIGHT, WRONG],
                    )
                )
                found.append(self._pair_grouping())
        if self.rare:
            title = f"Chance of {self.rare.name}"
            found.append(ranges("chance", title, self.rare.chance, words.percent, [0.05, 0.2, 0.5, 0.8]))
        return [*found, confidence_ranges(self.confidence), *self.plain_groupings(with_labels=False)]

    def _pair_grouping(self) -> Grouping:
        """Group the tested nodes as the cells of the tables of mistakes do."""
        names, pairs = [words.shorten(name, 80) for name in self.run.dataset.class_names], self.pair_codes
        codes = np.full(len(self.given), -1)
        tested = zip(self.given[self.tested].tolist(), self.predicted[self.tested].tolist())
        codes[self.tested] = [pairs.get(pair, -1) for pair in tested]
        titles = [f"Given {names[given]}, predicted {names[guess]}" for given, guess in pairs]
        colours = [RIGHT if given == guess else WRONG for given, guess in pairs]
        return Grouping("pair", "Given against predicted", codes, titles, "Other nodes", ramp=colours)

    def fields(self) -> dict[str, Field]:
        table, names = self.run.table, self.run.dataset.class_names
        fields = {"Confidence": shares(self.confidence)}
        if self.rare:
            fields[f"Chance of {self.rare.name}"] = shares(self.rare.chance)
        if self.run.dataset.multilabel:
            fields["All predicted"] = Field.of(table["label"], lambda labels: labels.replace(";", "; "))
        elif self.chances.shape[1] > (2 if self.rare else 1):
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

    @cached_property
    def confusions(self) -> list[tuple[tuple[int, int], int]]:
        """The pairs of a given class and a wrong prediction, with their counts, from the commonest."""
        pairs = pd.DataFrame({"given": self.given[self.mistakes], "predicted": self.predicted[self.mistakes]})
        return list(pairs.value_counts().items())

    def listed_confusions(self) -> list[tuple[tuple[int, int], int]]:
        """Return the commonest of those."""
        return self.confusions[:MAX_CONFUSIONS]

    @cached_property
    def pair_codes(self) -> dict[tuple[int, int], int]:
        """A code for each pair of a given and a predicted class that a table shows. The key starts at the highest."""
        if (matrix := self.matrix()) is None:
            pairs = [pair for pair, _ in self.listed_confusions()]
        else:
            pairs = [pair for pair, _ in self.confusions] + [(code, code) for code in matrix if matrix.at[code, code]]
        return {pair: code for code, pair in enumerate(reversed(pairs))}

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

    def likeliest(self) -> np.ndarray:
        """Return the unlabelled nodes with the highest chance of the rare class, if there is one."""
        if not self.rare:
            return self.unknown[:0]
        return self.unknown[np.argsort(-self.rare.chance[self.unknown], kind="stable")[:MAX_LIKELIEST]]

    def doubted(self) -> np.ndarray:
        """Return the given labels that look wrong. Without ``suspects.csv``, only tested nodes can be judged fairly."""
        suspects = self.suspects()
        return (
            self.mistakes[self.confidence[self.mistakes] >= MIN_CONFIDENCE_TO_DOUBT] if suspects is None else suspects
        )

    def given_text(self, node: int) -> str:
        """Return all the labels that a node was given."""
        y = self.run.dataset.graph.y
        assert y is not None
        return "; ".join(self.run.dataset.class_names[code] for code in np.flatnonzero(y[node].numpy() > 0))

    def neighbours_labels(self, node: int) -> list[tuple[int, int]]:
        """Return the commonest given classes among a node's neighbours, with their counts."""
        labels = self.given[self.run.outputs.adjacency[[node]].indices]
        return list(pd.Series(labels[labels >= 0]).value_counts().head(2).items())
