"""A study's numbers: every run, the settings that validation selects, the means, and the significance tests."""

import re
from collections.abc import Container
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import ttest_1samp

from nodelight.errors import InputError, listing
from nodelight.experiments.study import Cell, Study, as_text

USUAL_METRICS = ("cluster/nmi", "test/acc", "test/r2", "link/auc", "probe/acc_10")
LOWER_IS_BETTER = re.compile(r"(?<![a-z])(loss|error|mae|mse|rmse|ece|brier|conductance|seconds|mb)$")
GROUP = ["method", "setting", "graph"]


def shown_metrics(study: Study, available: Container[str]) -> list[str]:
    """Return the metrics to tabulate and plot."""
    shown = [name for name in study.metrics or USUAL_METRICS if name in available]
    return shown or (["graph/modularity"] if "graph/modularity" in available else [])


def direction(metric: str) -> int:
    """Return 1 if a higher score is better, and -1 if a lower one is."""
    return -1 if LOWER_IS_BETTER.search(metric) else 1


def results_table(study: Study, cells: list[Cell], outcomes: dict[str, dict[str, Any]]) -> pd.DataFrame:
    """Return a row for each run. With ``select``, the column ``selected`` marks those that are reported."""
    rows = []
    for cell in cells:
        candidate = {flag: value for flag, value in cell.varied.items() if study.is_selected(flag)}
        setting = {flag: value for flag, value in cell.varied.items() if flag not in candidate}
        row = {"method": cell.method, "graph": cell.graph, "setting": as_text(setting), "preset": cell.preset}
        row |= {"candidate": as_text(candidate)} if study.select else {}
        facts = {"key": cell.key, "learns_from_validation": cell.learns_from_validation}
        rows.append(row | {"seed": cell.seed, "repeat": cell.repeat} | cell.varied | facts | outcomes[cell.key])
    results = pd.DataFrame(rows)
    if study.select:
        results.insert(5, "selected", _selected(results, study.select))
    return results


def check_selection(study: Study, results: pd.DataFrame) -> None:
    """Raise if a method has runs to choose among, but none with the score to choose by."""
    if study.select:
        finished = results[results["error"].isna()] if "error" in results else results
        for (method, _, graph), runs in finished.groupby(GROUP, sort=False):
            if not runs["selected"].any():
                scores = [name for name in runs.dropna(axis=1) if str(name).startswith(("val/", "graph/"))]
                raise InputError(
                    f"select is {study.select}, but {method} on {graph} has no such score. It has "
                    f"{listing(scores) if scores else 'none to select by'}. The runs are kept."
                )


def reported(results: pd.DataFrame) -> pd.DataFrame:
    """Return the runs that the tables show: all, or the selected ones."""
    return results[results["selected"]] if "selected" in results else results


def summarize(study: Study, results: pd.DataFrame) -> pd.DataFrame:
    """Return each metric's mean and deviation, and a t-test against the baseline, paired by seed and split.

    ``p_holm`` is corrected for all the tests of one metric.
    """
    facts, rows = ["preset", *(["candidate"] if study.select else []), "learns_from_validation"], []
    for metric in shown_metrics(study, results.columns):
        scored = reported(results).dropna(subset=metric).set_index("repeat")
        groups: dict[Any, pd.DataFrame] = dict(iter(scored.groupby(GROUP, sort=False)))
        for (method, setting, graph), runs in groups.items():
            baseline = groups.get((study.baseline_name, setting, graph)) if method != study.baseline_name else None
            test = paired_test(runs[metric], None if baseline is None else baseline[metric])
            row = {"metric": metric, "runs": len(runs), "mean": runs[metric].mean(), "std": runs[metric].std()}
            rows.append(row | runs.iloc[0][GROUP + facts].to_dict() | test)
    columns = ["metric", *GROUP, "runs", "mean", "std", "difference", "p_value", *facts]
    summary = pd.DataFrame(rows, columns=columns).rename(columns={"candidate": "selected"})
    summary.insert(columns.index("p_value") + 1, "p_holm", summary.groupby("metric")["p_value"].transform(holm))
    return summary


def paired_test(values: pd.Series, baseline: pd.Series | None) -> dict[str, float]:
    """Return the mean difference over the repeats that both have, and its two-sided p-value."""
    differences = pd.Series(dtype=float) if baseline is None else (values - baseline).dropna()
    if len(differences) < 2 or differences.std() < 1e-12:  # Identical repeats are no evidence.
        return {"difference": differences.mean(), "p_value": np.nan}
    return {"difference": differences.mean(), "p_value": float(ttest_1samp(differences, 0).pvalue)}


def holm(p_values: pd.Series) -> pd.Series:
    """Return the p-values under Holm's step-down correction. A missing one does not count as a test."""
    ascending = p_values.dropna().sort_values()
    return (ascending * np.arange(len(ascending), 0, -1)).cummax().clip(upper=1).reindex(p_values.index)


def _selected(results: pd.DataFrame, score: str) -> pd.Series:
    """Mark the runs of each method's best candidate on each graph, by its mean score. The first wins a tie."""
    selected = pd.Series(False, results.index)
    scores = direction(score) * results.get(score, pd.Series(np.nan, results.index))
    for _, runs in results.groupby(GROUP, sort=False):
        candidates = scores[runs.index].groupby(runs["candidate"], sort=False).agg(["count", "mean"])
        # A candidate with failed runs has a mean over other splits than the rest, so it does not compete.
        complete = candidates[candidates["count"] == candidates["count"].max()]
        if len(candidates) == 1 or complete["mean"].notna().any():
            best = complete["mean"].fillna(0).idxmax()
            selected[runs.index[runs["candidate"] == best]] = True
    return selected
