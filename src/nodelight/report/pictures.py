"""The pictures of a dashboard, as arrays of RGB pixels. They use no window and none of pyplot's global state."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nodelight.report.colours import BLANK, PALETTE
from nodelight.report.words import shorten

DPI = 110
MAX_BARS = 60
MAX_MATRIX_SIDE = 20
MAX_NAME_LENGTH = 22


class Colouring(NamedTuple):
    """One panel of a map: its title, and each node's place in the palette, or -1 for grey."""

    title: str
    codes: np.ndarray


def embedding_map(places: np.ndarray, colourings: Sequence[Colouring], title: str) -> np.ndarray:
    """Draw the nodes at their places, ``[N, 2]``, once for each colouring."""
    figure = _figure(title, 4.8 * len(colourings), 4.2)
    size = float(np.clip(14_000 / len(places), 6, 60))
    for axes, (name, codes) in zip(figure.subplots(1, len(colourings), squeeze=False)[0], colourings):
        order = np.argsort(codes >= 0, kind="stable")  # Grey dots lie underneath.
        axes.scatter(*places[order].T, s=size, c=_colours(codes[order]), linewidths=0, alpha=0.85)
        axes.set_title(name, fontsize=10)
        axes.set_aspect("equal", "datalim")
        axes.set_axis_off()
    return _pixels(figure)


def cluster_sizes(sizes: np.ndarray, codes: np.ndarray, title: str) -> np.ndarray:
    """Draw a bar for each of the largest clusters, in the colour that ``codes`` gives it on the map."""
    shown = np.argsort(-sizes, kind="stable")[: min(MAX_BARS, np.count_nonzero(sizes))]
    figure = _figure(title, 6, 3.6)
    axes = figure.subplots()
    bars = axes.bar(np.arange(len(shown)), sizes[shown], color=_colours(codes[shown]))
    if len(shown) <= MAX_MATRIX_SIDE:
        axes.bar_label(bars, fmt="{:,.0f}", fontsize=8)
    axes.set_xticks(np.arange(len(shown)), shown.astype(str), fontsize=8 if len(shown) <= MAX_MATRIX_SIDE else 4)
    axes.set(xlabel=_first_of(len(shown), int((sizes > 0).sum()), "cluster"), ylabel="nodes")
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    return _pixels(figure)


def confusion_matrix(
    labels: np.ndarray, answers: np.ndarray, names: Sequence[str], is_clustering: bool, title: str
) -> np.ndarray:
    """Count the nodes by label and by answer, for the commonest labels. Shades are shares of a label's nodes.

    Args:
        labels: Class indices, ``[N]``.
        answers: Predicted classes, or clusters, ``[N]``. Clusters are put in the order of their commonest labels.
        names: One for each class index.
    """
    rows = np.sort(_commonest(labels))
    columns = _commonest(answers) if is_clustering else np.union1d(rows, _commonest(answers))[: 2 * MAX_MATRIX_SIDE]
    counts = np.array([np.bincount(answers[labels == row], minlength=columns.max() + 1)[columns] for row in rows])
    if is_clustering:
        order = np.argsort(counts.argmax(0), kind="stable")
        counts, columns = counts[:, order], columns[order]
    shares = counts / np.bincount(labels)[rows, None]
    row_names = [shorten(names[row], MAX_NAME_LENGTH) for row in rows]
    column_names = [str(each) if is_clustering else shorten(names[each], MAX_NAME_LENGTH) for each in columns]
    margin = 0.07 * max(map(len, row_names))
    figure = _figure(title, max(4.6, 1.2 + margin + 0.45 * len(columns)), max(3.6, 1.2 + margin + 0.36 * len(rows)))
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    _write_counts(axes, counts, shares)
    slant: dict[str, Any] = {}
    if max(map(len, column_names)) > 3:
        slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(columns)), column_names, fontsize=8, parse_math=False, **slant)
    axes.set_yticks(range(len(rows)), row_names, fontsize=8, parse_math=False)
    axes.set_xlabel(_first_of(len(columns), len(np.unique(answers)), "cluster" if is_clustering else "predicted label"))
    axes.set_ylabel(_first_of(len(rows), len(np.unique(labels)), "known label"))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return _pixels(figure)


def _write_counts(axes: Axes, counts: np.ndarray, shares: np.ndarray) -> None:
    for row, column in zip(*counts.nonzero()):
        count, colour = counts[row, column], "white" if shares[row, column] > 0.55 else "#222222"
        text = f"{count:,}" if count < 10_000 else f"{count / 1000:,.0f}k"
        axes.text(column, row, text, ha="center", va="center", fontsize=8, color=colour, in_layout=False)


def _commonest(values: np.ndarray) -> np.ndarray:
    kinds, counts = np.unique(values, return_counts=True)
    return kinds[np.argsort(-counts, kind="stable")[:MAX_MATRIX_SIDE]]


def _first_of(shown: int, total: int, what: str) -> str:
    return what if shown >= total else f"{what} (the largest {shown} of {total:,})"


def _colours(codes: np.ndarray) -> np.ndarray:
    return np.where(codes < 0, BLANK, np.array(PALETTE)[codes % len(PALETTE)])


def _figure(title: str, width: float, height: float) -> Figure:
    figure = Figure((width, height), DPI, layout="constrained")
    figure.suptitle(title, fontsize=11, parse_math=False)
    return figure


def _pixels(figure: Figure) -> np.ndarray:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]
