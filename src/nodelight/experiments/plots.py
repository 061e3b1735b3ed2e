"""A study's figures, as PNG and PDF files."""

import re
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from nodelight.experiments.study import Cell, Study
from nodelight.experiments.summary import reported, shown_metrics
from nodelight.experiments.tables import row_name
from nodelight.tasks.dataset import Dataset
from nodelight.writing import atomic_write

MAX_POINTS, PANELS_IN_A_ROW = 5_000, 4
MARKERS = "osD^vP*X<>hp"
"""Curves differ in shape as well as colour, so that they can be told apart in print."""
STYLE: Any = {
    "text.parse_math": False,  # A dollar sign in a name is text.
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@matplotlib.rc_context(STYLE)
def draw_scores(folder: Path, study: Study, results: pd.DataFrame) -> None:
    """Draw each metric along each varied setting, or the methods side by side if none is varied.

    A setting that ``select`` chooses is drawn against the validation score only.
    """
    flags = [flag for flag in study.varied_flags if not study.is_selected(flag)]
    for metric in shown_metrics(study, results.columns):
        for flag in flags or [""]:
            _draw_panels(folder, study, reported(results), metric, flag)
    if study.select in results:
        for flag in filter(study.is_selected, study.varied_flags):
            _draw_panels(folder, study, results, str(study.select), flag)


@matplotlib.rc_context(STYLE)
def draw_embedding(folder: Path, cell: Cell, embeddings: np.ndarray, dataset: Dataset) -> None:
    """Draw the t-SNE of a sample of the nodes, coloured by class."""
    nodes = np.random.default_rng(0).permutation(len(embeddings))[:MAX_POINTS]
    points = TSNE(perplexity=min(30, (len(nodes) - 1) / 3), random_state=0).fit_transform(embeddings[nodes])
    classes = np.full(len(nodes), -1) if dataset.classes is None else dataset.classes.numpy()[nodes]
    title = f"{cell.method} on {cell.graph} {cell.setting}"
    figure = Figure((6, 6), layout="constrained")
    axes = figure.add_subplot(title=title, xticks=[], yticks=[], frame_on=False)
    colours = ["lightgrey" if index < 0 else f"C{index}" for index in classes]
    axes.scatter(points[:, 0], points[:, 1], s=6, c=colours, linewidths=0)
    _save(figure, folder, f"tsne {title}")


def _draw_panels(folder: Path, study: Study, results: pd.DataFrame, metric: str, flag: str) -> None:
    """Draw one figure, with a panel for each graph."""
    results = results.dropna(subset=[metric, flag] if flag else [metric])
    if results.empty:
        return
    names = {method: row_name(runs) for method, runs in results.groupby("method", sort=False)}
    graphs = results.groupby("graph", sort=False)
    columns, rows = min(PANELS_IN_A_ROW, len(graphs)), -(-len(graphs) // PANELS_IN_A_ROW)
    height = 3.0 if flag else 1.1 + 0.3 * len(names)
    figure = Figure((3.0 * columns + 1.8, height * rows), layout="constrained")
    curves: dict[Any, Any] = {}
    for index, (graph, runs) in enumerate(graphs):
        axes = figure.add_subplot(rows, columns, index + 1, title=str(graph))
        axes.grid(alpha=0.3)
        if flag:
            curves |= _draw_curves(axes, runs, metric, flag, list(study.methods))
        else:
            _draw_methods(axes, runs, metric, names)
            axes.tick_params(labelleft=index % columns == 0)
    if flag:
        labels = [names[method] for method in curves]
        figure.legend(list(curves.values()), labels, loc="outside right center", frameon=False)
    _save(figure, folder, f"{metric} {flag}")


def _draw_methods(axes: Axes, runs: pd.DataFrame, metric: str, names: dict[Any, str]) -> None:
    scores = runs.groupby("method")[metric].agg(["mean", "std"]).reindex(list(names))
    axes.errorbar(scores["mean"], range(len(names)), xerr=scores["std"].fillna(0), fmt="o", capsize=3)
    axes.set_yticks(range(len(names)), list(names.values()))
    axes.set(xlabel=metric, ylim=(len(names) - 0.5, -0.5))
    axes.locator_params("x", nbins=4)


def _draw_curves(axes: Axes, runs: pd.DataFrame, metric: str, flag: str, methods: list[str]) -> dict[Any, Any]:
    """Draw a curve for each method, and return them by its name. Values are evenly spaced, in the study's order."""
    values = runs[flag].map(lambda value: f"{value:g}" if isinstance(value, float) else str(value))
    curves = {}
    for method, own in runs.groupby("method", sort=False):
        scores = own.groupby(values, sort=False)[metric].agg(["mean", "std"]).fillna(0)
        x, mean, deviation, index = list(scores.index), scores["mean"], scores["std"], methods.index(str(method))
        (curves[method],) = axes.plot(x, mean, color=f"C{index}", marker=MARKERS[index % len(MARKERS)], markersize=4)
        axes.fill_between(x, mean - deviation, mean + deviation, color=f"C{index}", alpha=0.1, linewidth=0)
    axes.set(xlabel=flag, ylabel=metric)
    return curves


def _save(figure: Figure, folder: Path, name: str) -> None:
    folder.mkdir(exist_ok=True)
    for suffix in (".png", ".pdf"):
        with atomic_write(folder / (re.sub(r"[^\w.]+", "-", name).strip("-") + suffix)) as part:
            figure.savefig(part, dpi=150)
