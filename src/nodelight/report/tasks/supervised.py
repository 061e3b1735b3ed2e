"""What the pages for labels and for numbers share."""

from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from nodelight.report import words
from nodelight.report.payload import Field
from nodelight.report.tasks.base import TaskView, Verdict
from nodelight.tasks.supervised import SupervisedTask

MIN_TESTED, MAX_IMPORTANT = 30, 15
USES = {"train": "Learning", "val": "Tuning", "test": "Testing: the method never saw its answer", "": ""}


class SupervisedView(TaskView):
    """A run that learned from some known answers, and was tested on others."""

    min_tested: ClassVar[int] = 0
    """With fewer tested nodes, the run is neither judged nor compared."""

    @cached_property
    def part(self) -> str | None:
        """The part whose scores the run reports: ``test`` if it can be, or else ``val``."""
        scored = {key.partition("/")[0] for key in self.run.metrics}
        return next((part for part in ("test", "val") if part in scored), None)

    @cached_property
    def tested(self) -> np.ndarray:
        return self.run.part(self.part or "")

    @cached_property
    def learned(self) -> np.ndarray:
        """The nodes whose answers a simple alternative may use, as the method did."""
        if self.run.dataset.is_new:
            return self.tested[:0]
        return np.setdiff1d(np.append(self.run.part("train"), self.run.part("val")), self.tested)

    @cached_property
    def unknown(self) -> np.ndarray:
        """The nodes that get an answer, and were given none."""
        assert isinstance(self.run.task, SupervisedTask)
        return self.run.task.unknown(self.run.dataset).numpy()

    @cached_property
    def asked(self) -> np.ndarray:
        """Whether each node gets an answer. Those of a kind that had no known answers do not."""
        asked = self.run.dataset.asked
        return np.ones(len(self.run.table), bool) if asked is None else asked.numpy()

    @property
    def tested_nodes(self) -> str:
        """The nodes behind the scores, in words."""
        how = "whose answers it never saw" if self.part == "test" else "that it was tuned on, which flatters it"
        return f"{words.count(len(self.tested), 'node')} {how}"

    def scores(self, prefix: str = "") -> dict[str, float]:
        """Return the run's scores on ``part``, or with a prefix those of one of its baselines."""
        start = f"{self.part}/{prefix}"
        return {key.removeprefix(start): value for key, value in self.run.metrics.items() if key.startswith(start)}

    def untested(self) -> Verdict:
        """Return the verdict on a run that has no scores."""
        reasons = "This run scored no known answers. The run that trained the model says how well it did there."
        return Verdict("It was not tested here.", reasons)

    def against_alternatives(self) -> Verdict:
        verdict = super().against_alternatives()
        if self.comparison and self.too_few_tested:
            return Verdict("Too few were tested to compare.", verdict.reasons)
        return verdict

    @property
    def too_few_tested(self) -> bool:
        return len(self.tested) < self.min_tested

    def use(self) -> dict[str, Field]:
        """Return the card's line on what the node's known answer was used for."""
        return {"Used for": Field.of(self.run.table["split"], USES.__getitem__)} if "split" in self.run.table else {}

    def important_columns(self) -> list[tuple[str, float]]:
        """Return the columns that mattered most, with their shares."""
        table = self.run.files.get("importance.csv", pd.DataFrame())
        return list(table.head(MAX_IMPORTANT).itertuples(index=False, name=None))

    def suspects(self) -> np.ndarray | None:
        """Return the nodes of ``suspects.csv``, or None if the method wrote no such file."""
        table = self.run.files.get("suspects.csv")
        return None if table is None else self.run.nodes_in(table)
