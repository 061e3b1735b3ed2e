"""Labels of which one covers most nodes. Accuracy would then praise a model that never finds the others."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nodelight.report import words
from nodelight.report.tasks.base import Verdict

COMMON_SHARE = 0.8
MIN_GOOD_SHARE = 0.7
"""For a "yes", this share of the flagged nodes must be real, and this share of the real ones found."""
MIN_GAIN = 0.15
"""A ranking is of use if its top gets this share of the way from chance to all real."""


@dataclass
class RareClass:
    """The label that few nodes have. If there are several such labels, it stands for them all.

    Args:
        name: Reads well after "flagged as".
        share: Of the given labels, or None if there are none.
        chance: Each node's chance of it, ``[N]``. The other arrays are of that length too.
        is_flagged: Whether that is the node's predicted label.
        is_real: Whether that is the node's given label.
        is_right: Whether the predicted label is the given one.
    """

    name: str
    share: float | None
    chance: np.ndarray
    is_flagged: np.ndarray
    is_real: np.ndarray
    is_right: np.ndarray

    @classmethod
    def of(cls, chances: np.ndarray, given: np.ndarray, asked: np.ndarray, names: list[str]) -> Self | None:
        """Return it, if one class has most of the given labels, or most of the predictions where none is given."""
        predicted, is_given = chances.argmax(1), given >= 0
        counts = np.bincount(given[is_given] if is_given.any() else predicted[asked])
        common, share = counts.argmax(), 1 - counts.max() / counts.sum()
        if chances.shape[1] < 2 or (is_given.any() and not share) or counts.max() < COMMON_SHARE * counts.sum():
            return None
        name = words.quoted(names[1 - common]) if chances.shape[1] == 2 else f"other than {words.quoted(names[common])}"
        chance = np.where(asked, np.delete(chances, common, axis=1).sum(1), np.nan)
        is_flagged, is_real = asked & (predicted != common), is_given & (given != common)
        return cls(name, share if is_given.any() else None, chance, is_flagged, is_real, predicted == given)

    def how_rare(self, has_unknown: bool) -> str:
        """Return how many nodes have it, and what flagging means."""
        return words.sentences(
            "" if self.share is None else f"Only {words.percent(self.share)} of the given labels are {self.name}.",
            "A node is flagged if that is its likeliest label. The report lists them by their chance."
            if has_unknown
            else "",
        )

    def trust(self, tested: np.ndarray, tested_nodes: str) -> Verdict:
        """Judge the flags of the tested nodes, and their order."""
        is_real = self.is_real[tested]
        real, flagged = int(is_real.sum()), int(self.is_flagged[tested].sum())
        found = int((is_real & self.is_right[tested]).sum())
        # Ties are broken at random, since the file's order may follow the labels.
        order = np.lexsort((np.random.default_rng(0).random(len(tested)), -self.chance[tested]))
        at_top, by_chance = int(is_real[order[:real]].sum()), real / len(tested)
        is_good = real > 0 and found >= MIN_GOOD_SHARE * max(real, flagged)
        reasons = words.sentences(
            f"Of the {flagged:,} that it flagged as {self.name}, {found:,} {'was' if found == 1 else 'were'} real "
            f"({words.percent(found / flagged)})."
            if flagged
            else f"It flagged none as {self.name}.",
            f"It found {found:,} of the {real:,} real ones ({words.percent(found / real)}), among {tested_nodes}."
            if real
            else f"There was none among {tested_nodes}.",
            f"The {real:,} that it ranks highest hold {at_top:,} of them, where chance would give "
            f"{real * by_chance:,.1f}."
            if real and not is_good
            else "",
        )
        if is_good:
            return Verdict("Yes: most flags are real, and most are found.", reasons, "good")
        if real and at_top / real >= by_chance + MIN_GAIN * (1 - by_chance):
            return Verdict("As a list to check from the top.", reasons, "fair")
        return Verdict("No: it finds them little better than chance.", reasons, "poor")
