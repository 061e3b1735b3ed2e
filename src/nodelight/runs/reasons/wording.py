"""Reasons in the user's own words: their columns, values and neighbours."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from nodelight.runs.saved import Outputs

MAX_NAMED, MAX_CHARACTERS = 3, 60


@dataclass
class Wording:
    """Writes the reasons of one run's nodes.

    Args:
        value_of: Gives a node's value of a column that ``outputs.attributes`` lacks, or None if it has no one value.
    """

    outputs: Outputs
    value_of: Callable[[int, str], float | None]

    def column(self, node: int, name: str, words: list[str]) -> str:
        """Return the column with the node's value, or with those of its words that matter most."""
        if words:
            return f"{name}: {', '.join(words[:MAX_NAMED])}"
        table = self.outputs.attributes
        value = table[name].iloc[node] if table is not None and name in table else self.value_of(node, name)
        if value is None and (table is None or name not in table):
            return name
        text = _text(value)
        return f"{name} = {text}" if text else f"{name} is blank"

    def neighbours(self, node: int) -> str:
        """Return what the node's neighbours have in common, and the names of those with the heaviest edges."""
        if not self.outputs.adjacency.nnz:
            return "the rows most like it"
        row = self.outputs.adjacency[[node]]
        near = row.indices[np.argsort(-row.data, kind="stable")]
        if not len(near):
            return "it has no neighbours"
        answers = self._answers.iloc[near].dropna()
        if not len(answers):
            return f"its neighbours: {self._named(near)}"
        if "value" in self.outputs.predictions:
            return f"its neighbours: {len(answers):,} with a mean of {_text(answers.mean())} ({self._named(near)})"
        commonest = answers.value_counts().index[0]
        alike, noun = answers.index[answers == commonest].to_numpy(), self._answers.name
        return f"its neighbours: {len(alike):,} of {len(near):,} with the {noun} {commonest} ({self._named(alike)})"

    @cached_property
    def _answers(self) -> pd.Series:
        """Each node's known answer, or else the predicted one."""
        table = self.outputs.predictions.reset_index(drop=True)
        if "cluster" in table:
            return table["cluster"]
        own = table["value" if "value" in table else "label"]
        if "given" not in table:
            return own.replace("", None)
        known = table["given"].notna() & (table["given"] != "")
        if "split" in table:
            known &= table["split"] != "test"
        return own.mask(known, table["given"]).replace("", None)

    @cached_property
    def _names(self) -> np.ndarray:
        return self.outputs.directory.display

    def _named(self, nodes: np.ndarray) -> str:
        more = f" and {len(nodes) - MAX_NAMED:,} more" if len(nodes) > MAX_NAMED else ""
        return ", ".join(map(_text, self._names[nodes[:MAX_NAMED]])) + more


def _text(value: object) -> str:
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else f"{value:,.0f}" if abs(float(value)) >= 1e4 else f"{value:z.5g}"
    text = "" if value is None or value is pd.NA or value is pd.NaT else " ".join(str(value).split())
    return text if len(text) <= MAX_CHARACTERS else f"{text[: MAX_CHARACTERS - 1]}…"
