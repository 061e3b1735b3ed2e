"""The geometry of the small charts. The templates draw them as SVG, so they print, and need no script."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from nodelight.report import words

MAX_POINTS = 300
TERMS = {
    "acc": "accuracy",
    "f1": "macro-F1",
    "auc": "AUC",
    "ap": "average precision",
    "nmi": "NMI",
    "ami": "AMI",
    "ari": "ARI",
    "r2": "R²",
    "kl": "clustering loss (KL)",
    "mae": "mean absolute error",
    "rmse": "root mean squared error",
}
MEANINGS = {
    "loss": "What training tries to lower.",
    "reconstruction": "How badly the embedding gives back the edges or the columns. Lower is better.",
    "clustering": "How far the nodes are from clear-cut clusters. Lower is better.",
    "kl": "How far the nodes are from clear-cut clusters. Lower is better.",
    "entropy": "The bits needed to describe a random walk, given the groups. Lower is better.",
    "change": "How much the answers moved in that epoch. Near 0, they have settled.",
    "acc": "The share of nodes that agree with their label. Higher is better.",
    "accuracy": "The share of nodes that agree with their label. Higher is better.",
    "f1": "How well it does on the average label, up to 1. Higher is better.",
    "auc": "How often a true case ranks above a false one. 0.5 is chance, and 1 is best.",
    "ap": "How near the top of the list the true cases come, up to 1. Higher is better.",
    "mrr": "The mean of 1 over the true answer's rank. Higher is better.",
    "modularity": "The share of edges inside clusters, beyond chance. Higher is better.",
    "count": "The number of clusters in use.",
    "r2": "The share of the variation that is explained. Higher is better.",
    "coverage": "The share of values inside their range. It should be near 0.9.",
    **dict.fromkeys(["nmi", "ami", "ari"], "How well the clusters agree with the labels, up to 1. Higher is better."),
    **dict.fromkeys(["mae", "rmse", "mse"], "How far the estimates are from the given values. Lower is better."),
}
"""By the last word of a term's name."""
GROUPS = {"train": "Training", "val": "Validation"}


class Axis(NamedTuple):
    """A range of values, on a logarithmic scale or a linear one."""

    low: float
    high: float
    log: bool = False

    @classmethod
    def around(cls, values: np.ndarray, log: bool = False) -> "Axis":
        """Return an axis that holds the values with a small margin."""
        scaled = np.log10(values) if log else values
        room = 0.04 * float(np.ptp(scaled) or abs(scaled[0]) or 1)
        return cls(float(scaled.min()) - room, float(scaled.max()) + room, log)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return how far along the axis the values lie, in percent."""
        scaled = np.log10(np.maximum(values, 1e-300)) if self.log else values
        return (100 * (scaled - self.low) / (self.high - self.low)).clip(0, 100).round(1)

    def ticks(self, max_ticks: int = 4, least_step: float = 0) -> list[tuple[float, str]]:
        """Return round values, each as its position in percent and its text."""
        rough = max((self.high - self.low) / max_ticks, least_step, 1 if self.log else 0)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
        values = np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1) * step
        values = 10**values if self.log else values
        return [(place, words.number(value, 6)) for place, value in zip(self(values).tolist(), values)]


class Curve(NamedTuple):
    """One logged term by epoch, with the epochs at which a new phase begins."""

    title: str
    meaning: str
    x: Axis
    y: Axis
    points: str
    phases: list[tuple[float, str]]
    last: str


def curves(history: pd.DataFrame) -> list[Curve]:
    """Return a curve for each term that was logged more than once. It ends at its last value."""
    terms = [name for name in history.columns if "/" in name and history[name].count() > 1]
    if not terms:
        return []
    x = Axis.around(history["epoch"].to_numpy(float))
    starts = history[history["phase"] != history["phase"].shift()].iloc[1:]
    phases = list(zip(x(starts["epoch"].to_numpy(float)).tolist(), starts["phase"]))
    result = []
    for term in terms:
        rows = history[["epoch", term]].dropna().to_numpy(float)
        epochs, values = rows[np.unique(np.linspace(0, len(rows) - 1, MAX_POINTS).round().astype(int))].T
        y = Axis.around(values)
        points = " ".join(f"{left:g},{100 - top:.1f}" for left, top in zip(x(epochs), y(values)))
        result.append(Curve(term_title(term), term_meaning(term), x, y, points, phases, words.number(values[-1])))
    return result


def term_meaning(term: str) -> str:
    """Return what a term measures, and which way is better."""
    if meaning := MEANINGS.get(term.replace("/", "_").rpartition("_")[2]):
        return meaning
    if term.startswith("train/"):
        return "A part of the loss, or a figure that the method logs as it trains."
    return f"The score that history.csv calls {term}."


def term_title(term: str) -> str:
    """Return "Validation accuracy" for ``val/acc``."""
    group, _, name = term.partition("/")
    name = " ".join(TERMS.get(word, word) for word in name.replace("/", "_").split("_"))
    return (
        f"{GROUPS[group]} {name}"
        if group in GROUPS and name in (*TERMS.values(), "loss")
        else f"{GROUPS.get(group, group.title())}: {name}"
    )
